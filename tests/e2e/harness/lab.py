"""The Kubernetes clusters of tests/lab, as objects."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path

import yaml

from harness import paths
from harness.audit import Audit
from harness.kube import ApiError, Kube, is_true
from harness.namespace import Namespace
from harness.network import Network
from harness.process import Process
from harness.wait import wait_for

# A first start may have to download Kubernetes and build etcd.
_START_TIMEOUT = 1800


class Lab:
    """A running control plane or node, whoever started it."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.has_node = (directory / "netns").exists()
        self.network = Network((directory / "netns").read_text().strip() if self.has_node else None)
        self.kubeconfig = directory / "kubeconfig"
        self.kube = Kube(self.kubeconfig, self.network)
        self.audit = Audit(directory / "audit.log")

    def namespace(self, name: str | None = None) -> Namespace:
        """Creates a namespace that enforces Pod Security `restricted`."""
        name = name or f"test-{uuid.uuid4().hex[:8]}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.kube.create("Namespace", None, {"metadata": {"name": name, "labels": labels}})
        if self.has_node:
            wait_for("the default service account", lambda: self.kube.find("ServiceAccount", name, "default"))
        return Namespace(self, name)

    def run(self, *command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Runs a program that can reach this lab, with KUBECONFIG set."""
        env = {**os.environ, "KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(self.directory / "kubectl")}
        command = (*self.network.command_prefix(), *command)
        return subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, timeout=300, check=False)

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return self.run(paths.kubectl(), *arguments, stdin=stdin)

    def helm(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return self.run(paths.tool("helm"), *arguments)

    def drover(self, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return self.run(paths.program("drover"), *arguments, stdin=stdin)

    def install_crds(self) -> None:
        printed = subprocess.run([paths.program("drover"), "crds"], check=True, stdout=subprocess.PIPE).stdout
        kind = "CustomResourceDefinition"
        for crd in filter(None, yaml.safe_load_all(printed)):
            name = self.kube.create(kind, None, crd)["metadata"]["name"]
            wait_for(f"CRD {name}", lambda name=name: is_true(self.kube.get(kind, None, name), "Established"))
        wait_for("Drover's kinds in discovery", lambda: "drover.dev" in self.kube.text("GET", "/apis"))

    def kubeconfig_for(self, namespace: str, account: str) -> Path:
        """Creates a service account without permissions, and returns a kubeconfig that acts as it."""
        self.kube.create("ServiceAccount", namespace, {"metadata": {"name": account}})
        request = {"spec": {"expirationSeconds": 7 * 24 * 3600}}  # the default hour is too short for a soak
        reply = self.kube.request("POST", self.kube.path("ServiceAccount", namespace, account) + "/token", request)
        config = json.loads(self.kubeconfig.read_text())
        config["users"][0]["user"]["token"] = reply["status"]["token"]
        path = self.directory / f"kubeconfig-{namespace}-{account}"
        path.write_text(yaml.safe_dump(config))
        return path

    def load_image(self, name: str, archive: str | None = None) -> str:
        """Makes an image available to pods, from the archive or else tests/lab/images.sh, and returns its name."""
        subprocess.run([paths.LAB / "node", self.directory, "load", name, *filter(None, [archive])], check=True)
        return name


class OwnedLab(Lab):
    """A lab that this process started, and must close."""

    def __init__(self, script: str, directory: Path, *options: str) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self._command = [paths.LAB / script, directory, *options]
        self.start()
        super().__init__(directory)

    def start(self) -> None:
        ready = self.directory / "ready"
        self._process = process = Process(self._command, self.directory / "lab.log")
        try:
            wait_for("the lab", lambda: ready.exists() or process.exit_code() is not None, _START_TIMEOUT, 0.1)
            if not ready.exists():
                raise RuntimeError(f"the lab did not start\n{process.tail()}")
        except BaseException:
            process.stop()
            raise

    def stop(self) -> None:
        self._process.stop()

    def close(self) -> None:
        """Leaves only logs and configuration."""
        self.stop()
        shutil.rmtree(self.directory / "etcd", ignore_errors=True)


class ControlPlane(OwnedLab):
    """An API server without a node. After `stop`, `start` brings it back with the same address and objects."""

    def __init__(self, directory: Path, standin: bool = True, controllers: bool = False) -> None:
        options = ["--standin"] * standin + ["--controllers"] * controllers
        super().__init__("control-plane", directory, *options)

    def freeze(self) -> None:
        self._signal("apiserver", signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal("apiserver", signal.SIGCONT)

    def back_up(self) -> None:
        """Copies the running store, as a disk snapshot would."""
        self._signal("etcd", signal.SIGSTOP)
        try:
            subprocess.run(["cp", "-a", "--sparse=always", "etcd", "etcd-backup"], cwd=self.directory, check=True)
        finally:
            self._signal("etcd", signal.SIGCONT)

    def restore(self) -> None:
        """Between `stop` and `start`: puts the backup in place. Resource versions go back with it."""
        shutil.rmtree(self.directory / "etcd")
        (self.directory / "etcd-backup").rename(self.directory / "etcd")

    @contextlib.contextmanager
    def second_server(self) -> Iterator[int]:
        """Runs another API server on the same store and audit log, and gives its port."""
        port = self.network.free_port()
        command = Path(f"/proc/{self._pid('apiserver')}/cmdline").read_text().split("\0")[:-1]
        command[0] = os.readlink(f"/proc/{self._pid('apiserver')}/exe")
        command[command.index("--secure-port") + 1] = str(port)
        process = Process(["env", "--chdir", self.directory, *command], self.directory / "second-apiserver.log")
        kube = Kube(self.kubeconfig, self.network)
        kube.server = f"https://127.0.0.1:{port}"

        def serves() -> bool:
            with contextlib.suppress(OSError, ApiError):
                return kube.text("GET", "/readyz") == "ok"
            return False

        try:
            wait_for("a second API server", serves, timeout=300, explain=process.tail)
            yield port
        finally:
            process.kill()

    def _pid(self, name: str) -> int:
        return int((self.directory / f"{name}.pid").read_text())

    def _signal(self, name: str, number: int) -> None:
        os.kill(self._pid(name), number)


class Node(OwnedLab):
    """A control plane with a real kubelet, containerd, Services and DNS."""

    def __init__(self, directory: Path, *options: str) -> None:
        super().__init__("node", directory, *options)
