"""A client that writes to an etcd cluster all through a test, and watches its quorum."""

import base64
import http.client
import json
import ssl
import tempfile
import threading
from pathlib import Path

from harness.cluster import Cluster
from harness.kube import Object
from harness.wait import wait_for


def encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


class Gateway:
    """etcd's JSON gateway, with whatever Secret N-client holds at the moment, or with a copy of it."""

    def __init__(self, cluster: Cluster, copy: dict[str, str] | None = None) -> None:
        self._copy = copy
        self._cluster = cluster
        self._secret: dict[str, str] = {}
        self._tls: ssl.SSLContext | None = None

    def _context(self) -> ssl.SSLContext | None:
        secret = self._copy or self._cluster.namespace.secret(f"{self._cluster.name}-client")
        if secret != self._secret:
            self._secret, self._tls = secret, ssl.create_default_context(cadata=secret["ca.crt"])
            self._tls.check_hostname = False  # pods are called by address
            with tempfile.TemporaryDirectory() as directory:
                pair = Path(directory) / "pair.pem"
                pair.write_text(secret["tls.crt"] + secret["tls.key"])
                self._tls.load_cert_chain(pair)
        return self._tls

    def running_pods(self) -> dict[str, str]:
        """Addresses by name."""
        return {
            pod["metadata"]["name"]: pod["status"]["podIP"]
            for pod in self._cluster.children("Pod")
            if "deletionTimestamp" not in pod["metadata"]
            and any("running" in c["state"] for c in pod["status"].get("containerStatuses", []))
            and pod["status"].get("podIP")
        }

    def connect(self) -> http.client.HTTPConnection:
        address = next(iter(self.running_pods().values()))
        return self._cluster.namespace.lab.network.connect(f"https://{address}:2379", self._context())

    def call(self, path: str, body: Object) -> Object | None:
        """The answer of the first member that gives one."""
        network, tls = self._cluster.namespace.lab.network, self._context()
        for address in self.running_pods().values():
            try:
                code, text = network.request(
                    "POST", f"https://{address}:2379/v3/{path}", json.dumps(body).encode(), tls=tls, timeout=3
                )
            except (OSError, http.client.HTTPException):
                continue
            if code == 200:
                return json.loads(text)
        return None

    def put(self, key: str, value: str) -> bool:
        return self.call("kv/put", {"key": encode(key), "value": encode(value)}) is not None

    def keys(self) -> set[str]:
        everything = {"key": "AA==", "range_end": "AA==", "keys_only": True}
        answer = wait_for("a read", lambda: self.call("kv/range", everything), explain=self._cluster.describe)
        return {base64.b64decode(pair["key"]).decode() for pair in answer.get("kvs", [])}

    def voters(self) -> set[str]:
        members = (self.call("cluster/member/list", {}) or {}).get("members", [])
        return {m["peerURLs"][0].split("//")[1].split(".")[0] for m in members if not m.get("isLearner")}


class Traffic:
    """Within `with`, writes a few keys a second. On leaving, every acknowledged key must be there."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._acknowledged: set[str] = set()
        self._faults: list[str] = []

    def __enter__(self) -> "Traffic":
        self._thread.start()
        return self

    def _run(self) -> None:
        gateway = Gateway(self._cluster)
        try:
            for number in range(20_000):
                if self._stopping.wait(0.4):
                    return
                if gateway.put(f"key-{number}", "value"):
                    self._acknowledged.add(f"key-{number}")
                voters, running = gateway.voters(), gateway.running_pods().keys()
                if voters and 2 * len(voters & running) <= len(voters) and gateway.voters() == voters:
                    self._faults.append(f"of the voters {sorted(voters)} only {sorted(running)} ran")
        except Exception as error:
            self._faults.append(repr(error))

    def verify(self) -> None:
        """Writes still get through, none that was acknowledged is lost, and a majority has always run."""
        before = len(self._acknowledged)
        wait_for("another write", lambda: self._faults or len(self._acknowledged) > before)
        assert not self._faults
        assert set(self._acknowledged) - Gateway(self._cluster).keys() == set()

    def __exit__(self, failure: type | None, *details: object) -> None:
        try:
            if not failure:
                self.verify()
        finally:
            self._stopping.set()
            self._thread.join()
