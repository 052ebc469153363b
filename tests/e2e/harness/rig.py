"""What the tests of the Kubernetes client share: its surroundings, and a few paths and orders."""

import contextlib
import json
import sys
from collections.abc import Callable
from pathlib import Path

from harness.kube import Object
from harness.lab import Lab
from harness.namespace import Namespace
from harness.probe import Job, Probe
from harness.relay import Relay


class Rig:
    """Makes kubeconfigs, probes and relays for one lab, and cleans up after them."""

    def __init__(self, lab: Lab, directory: Path, cleanup: contextlib.ExitStack) -> None:
        self.lab, self.directory, self._cleanup = lab, directory, cleanup
        self.port = int(lab.kube.server.rsplit(":", 1)[1])
        self.ca = lab.directory / "server.crt"
        self.token = token_in(lab.kubeconfig)
        self._count = 0

    def file(self, text: str, name: str = "") -> Path:
        self._count += 1
        path = self.directory / (name or f"file-{self._count}")
        path.write_text(text)
        return path

    def kubeconfig(self, user: Object | None = None, cluster: Object | None = None) -> Path:
        cluster = {"server": self.lab.kube.server, "certificate-authority": str(self.ca), **(cluster or {})}
        config = {
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user or {"token": self.token}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        return self.file(json.dumps(config))

    def start(self, *flags: str, **env: str) -> Probe:
        return self._cleanup.enter_context(contextlib.closing(Probe(self.file(""), [*flags], env, self.lab.network)))

    def probe(self, user: Object | None = None, cluster: Object | None = None, **env: str) -> Probe:
        return self.start(f"--kubeconfig={self.kubeconfig(user, cluster)}", **env)

    def relay(self, **options) -> Relay:
        return self._cleanup.enter_context(contextlib.closing(Relay(self.port, **options)))

    def relayed_probe(self) -> tuple[Relay, Probe]:
        relay = self.relay()
        return relay, self.probe(cluster={"server": f"https://127.0.0.1:{relay.port}"})

    def account_token(self, namespace: Namespace, name: str) -> str:
        namespace.create("ServiceAccount", name)
        path = self.lab.kube.path("ServiceAccount", namespace.name, name) + "/token"
        return self.lab.kube.request("POST", path, {})["status"]["token"]

    def plugin(self, status: Object) -> tuple[Object, Path, Callable[[], int]]:
        """An exec plugin that prints the status in a file, or fails without one; that file; and its count of runs."""
        runs, printed = self.file(""), self.file(json.dumps(status))
        script = self.file(
            f"#!{sys.executable}\n"
            "import json, os, sys\n"
            "open(os.environ['RUNS'], 'a').write('.')\n"
            "if not os.path.exists(sys.argv[1]): sys.exit('please log in')\n"
            "asked = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
            "print(json.dumps({**asked, 'status': json.load(open(sys.argv[1]))}))"
        )
        script.chmod(0o700)
        stanza = {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": f"./{script.name}",
            "args": [str(printed)],
            "env": [{"name": "RUNS", "value": str(runs)}],
        }
        return {"exec": stanza}, printed, lambda: len(runs.read_text())


def token_in(kubeconfig: Path) -> str:
    return json.loads(kubeconfig.read_text())["users"][0]["user"]["token"]


def maps(namespace: Namespace) -> str:
    return f"/api/v1/namespaces/{namespace.name}/configmaps"


def account(namespace: Namespace, name: str) -> str:
    return f"system:serviceaccount:{namespace.name}:{name}"


def reflect(probe: Probe, namespace: Namespace) -> Job:
    """A reflector whose watch has proved to work, by the ConfigMap `first`."""
    job = probe.do("reflect", path=maps(namespace))
    job.wait("synced")
    namespace.create("ConfigMap", "first")
    job.wait("added")
    return job
