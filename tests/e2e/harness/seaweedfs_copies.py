"""Fast S3 traffic, and a judge that reads every acknowledged object back from each of its copies."""

import hashlib
import http.client
import json
import random
import ssl
import threading
import time
from collections import defaultdict
from urllib.parse import urlsplit

from harness import seaweedfs
from harness.cluster import Cluster
from harness.wait import wait_for

BUCKETS = (seaweedfs.BUCKET, "sounds", "texts")
_FAILURES = (OSError, http.client.HTTPException)


def _content(path: str) -> bytes:
    digest = hashlib.shake_128(path.encode())
    return digest.digest(500 + 8 * digest.digest(1)[0])


class _Connection:
    """Stays open between requests, since a handshake costs more than a small object."""

    def __init__(
        self, cluster: Cluster, address: str, port: int, tls: ssl.SSLContext | None, timeout: float = 10
    ) -> None:
        self._network = cluster.namespace.lab.network
        self._http = http.client.HTTPConnection(address, port)
        self._tls = tls
        self._timeout = timeout

    def request(self, method: str, path: str, body: bytes = b"", headers: dict | None = None) -> tuple[int, bytes]:
        """The status is 0 if there is no answer."""
        try:
            if not self._http.sock:
                self._http.sock = self._network.socket()
                self._http.sock.settimeout(self._timeout)
                self._http.sock.connect((self._http.host, self._http.port))
                if self._tls:
                    self._http.sock = self._tls.wrap_socket(self._http.sock)
            self._http.request(method, path, body, headers or {})
            reply = self._http.getresponse()
            return reply.status, reply.read()
        except _FAILURES as error:
            self.close()
            return 0, repr(error).encode()

    def close(self) -> None:
        self._http.close()


class Gateway:
    """An S3 client that reads the client Secret once. It is for one thread."""

    def __init__(self, cluster: Cluster, timeout: float = 10) -> None:
        self._secret = cluster.namespace.secret(f"{cluster.name}-client")
        self._uri = urlsplit(self._secret["uri"])
        address = cluster.namespace.get("Service", f"{cluster.name}-s3")["spec"]["clusterIP"]
        tls = seaweedfs.client_tls({"ca.crt": self._secret["ca.crt"]}) if self._uri.scheme == "https" else None
        self._connection = _Connection(cluster, address, self._uri.port, tls, timeout)
        self._probes = 0

    def request(self, method: str, path: str, body: bytes = b"") -> tuple[int, bytes]:
        keys = self._secret["access-key"], self._secret["secret-key"]
        return self._connection.request(method, path, body, seaweedfs.sign(method, self._uri.netloc, path, body, *keys))

    def until(self, good: tuple[int, ...], method: str, path: str) -> tuple[int, bytes]:
        def probe() -> tuple[int, bytes]:
            answer = self.request(method, path)
            assert answer[0] in good, answer
            return answer

        return wait_for(f"{method} {path}", probe, interval=0.5)

    def works(self) -> bool:
        """Whether a new object can be written and read back."""
        self._probes += 1
        path = f"/{seaweedfs.BUCKET}/probe-{self._probes}"
        return self.request("PUT", path, _content(path))[0] == 200 and self.request("GET", path) == (
            200,
            _content(path),
        )

    def close(self) -> None:
        self._connection.close()


class Traffic:
    """Within `with`, writes `rate` new objects a second into three buckets, and deletes one in ten again."""

    def __init__(self, cluster: Cluster, rate: float = 30, seed: int = 1) -> None:
        self._cluster = cluster
        self._pause = len(BUCKETS) / rate
        self._kept: dict[str, list[str]] = {bucket: [] for bucket in BUCKETS}
        self._written = dict.fromkeys(BUCKETS, 0)
        self._deleted: list[str] = []
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._write, args=(bucket, seed)) for bucket in BUCKETS]

    def __enter__(self) -> "Traffic":
        gateway = Gateway(self._cluster)
        for bucket in BUCKETS:
            gateway.until((200, 409), "PUT", f"/{bucket}")
        gateway.close()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _write(self, bucket: str, seed: int) -> None:
        gateway, dice, kept = Gateway(self._cluster), random.Random(f"{seed} {bucket}"), self._kept[bucket]
        number, due = 0, time.monotonic()
        while not self._stop.wait(due - time.monotonic()):
            number, due = number + 1, time.monotonic() + self._pause
            path = f"/{bucket}/object-{number}"
            if gateway.request("PUT", path, _content(path))[0] != 200:
                continue
            kept.append(path)
            self._written[bucket] += 1
            if dice.random() < 0.1:
                doomed = kept.pop(dice.randrange(len(kept)))
                if gateway.request("DELETE", doomed)[0] == 204:
                    self._deleted.append(doomed)
        gateway.close()

    def wait_progress(self) -> None:
        before = dict(self._written)
        wait_for(
            "more writes to each bucket to be acknowledged",
            lambda: all(self._written[bucket] >= before[bucket] + 2 for bucket in BUCKETS),
            explain=self._cluster.describe,
        )

    def read_back(self) -> None:
        """Through the gateway, after the block has ended."""
        gateway = Gateway(self._cluster)
        for path in (path for kept in self._kept.values() for path in kept):
            assert gateway.until((200,), "GET", path)[1] == _content(path), path
        for path in self._deleted:
            gateway.until((404,), "GET", path)
        gateway.close()

    def read_each_copy(self, copies: int = 2) -> None:
        """Straight from the volume servers, while no volume moves. It may run under the traffic."""
        __tracebackhide__ = True
        paths = {path for kept in self._kept.values() for path in list(kept)}
        assert paths
        file_ids = _file_ids(self._cluster)
        holders = defaultdict(list)
        servers = seaweedfs.placement(self._cluster)
        for pod in servers:
            for volume in seaweedfs.volumes_of(self._cluster, pod):
                holders[str(volume["Id"])].append(pod)
        connections = {pod: _connect(self._cluster, pod, 8080) for pod in servers}
        faults, key = {}, seaweedfs.client_key(self._cluster)
        for path in paths:
            file_id = file_ids.get(path, "0,")
            pods = holders[file_id.split(",")[0]]
            signed = f"/{file_id}?jwt={seaweedfs.token(key, fid=file_id)}"
            intact = [pod for pod in pods if connections[pod].request("GET", signed) == (200, _content(path))]
            if len(intact) < max(len(pods), copies):
                faults[path] = f"{path} ({file_id}) is on {intact} of {pods}"
        for connection in connections.values():
            connection.close()
        still_kept = {path for kept in self._kept.values() for path in list(kept)}
        missing = sorted(fault for path, fault in faults.items() if path in still_kept)
        assert not missing, f"{len(missing)} of {len(paths)} acknowledged objects lack a copy: {missing[:5]}"


def _connect(cluster: Cluster, pod: str, port: int) -> _Connection:
    address = cluster.namespace.get("Pod", pod)["status"]["podIP"]
    return _Connection(cluster, address, port, seaweedfs._tls_for(cluster, port), 60)


def _bearer(key: str, **claims: object) -> dict[str, str]:
    return {"Authorization": f"Bearer {seaweedfs.token(key, **claims)}"}


def change_one_copy(cluster: Cluster, pod: str, method: str, file_id: str, body: bytes = b"") -> None:
    """As another volume server would, so that this one does not pass the change on."""
    headers = _bearer(cluster.namespace.secret(f"{cluster.name}-identity")["volume-jwt-key"], fid=file_id)
    server = _connect(cluster, pod, 8080)
    code, reply = server.request(method, f"/{file_id}?type=replicate", body, headers)
    server.close()
    assert code in (201, 202), reply


def _file_ids(cluster: Cluster) -> dict[str, str]:
    """By path, as the filer lists them. Each object is small enough for one chunk."""
    filer = _connect(cluster, f"{cluster.name}-filer-0", 8888)
    headers = {"Accept": "application/json", **_bearer(seaweedfs.client_key(cluster))}
    found = {}
    for bucket in BUCKETS:
        page = {"LastFileName": "", "ShouldDisplayLoadMore": True}
        while page["ShouldDisplayLoadMore"]:
            path = f"/buckets/{bucket}/?limit=1000&lastFileName={page['LastFileName']}"
            code, reply = filer.request("GET", path, headers=headers)
            assert code == 200, reply
            page = json.loads(reply)
            for entry in page["Entries"] or []:
                if chunks := entry.get("chunks"):
                    found[entry["FullPath"].removeprefix("/buckets")] = chunks[0]["file_id"]
    filer.close()
    return found
