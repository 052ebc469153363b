"""SeaweedFS's versions in the lab, and an S3 client that knows only a cluster's client Secret."""

import base64
import hashlib
import hmac
import http.client
import json
import ssl
import tempfile
import threading
import time
from urllib.parse import urlsplit

from harness.cluster import Cluster
from harness.kube import ApiError, Object
from harness.namespace import Namespace
from harness.wait import wait_for

OLD = "4.09"
NEW = "4.18"
BUCKET = "photos"
_ROLE_OF_PORT = {9333: "master", 8080: "volume", 8888: "filer"}

# Only shorter waits: for an election, and before a volume server stops.
_QUICK = {"master": {"electionTimeout": "2s"}, "volume": {"preStopSeconds": "0"}}


def image(version: str = NEW) -> str:
    return f"docker.io/chrislusf/seaweedfs:{version}"


def spec(version: str = NEW, **fields: object) -> Object:
    return {"engine": "seaweedfs", "version": version, **fields}


def create(namespace: Namespace, version: str = NEW, components: Object | None = None, **fields: object) -> Cluster:
    """A cluster named `db` on the real node, whose volumes are small enough for any disk."""
    namespace.lab.load_image(image(version))
    components = {"master": {}, "volume": {}, **(components or {})}
    for name, component in components.items():
        if flags := _QUICK.get(component.get("role", name)):
            components[name] = {**component, "flags": flags}
    settings = fields.get("seaweedfs", {})
    store = {} if "filerStore" in settings else {"embeddedStore": True}  # the default is a further cluster
    fields["seaweedfs"] = {"volumeSize": "16Mi", **store, **settings}
    return Cluster.create(namespace, "db", spec(version, components=components, **fields))


def wait_healthy(cluster: Cluster, timeout: float = 600) -> None:
    __tracebackhide__ = True
    cluster.wait("Ready", timeout=timeout)
    cluster.wait("Available", reason="Healthy", timeout=timeout)


def client_tls(secret: dict[str, str]) -> ssl.SSLContext:
    """Trusts the Secret's CA, and shows its certificate if it has one."""
    tls = ssl.create_default_context(cadata=secret["ca.crt"])
    tls.check_hostname = False  # pods are reached by their addresses
    if "tls.crt" in secret:
        with tempfile.NamedTemporaryFile("w") as pair:
            print(secret["tls.crt"], secret["tls.key"], sep="\n", file=pair, flush=True)
            tls.load_cert_chain(pair.name)
    return tls


def _tls_for(cluster: Cluster, port: int) -> ssl.SSLContext | None:
    """With the certificate that the cluster's own pods show to that port, if it speaks TLS."""
    namespace = cluster.namespace
    security = namespace.get("ConfigMap", f"{cluster.name}-master")["data"].get("security.toml", "")
    if f"[https.{_ROLE_OF_PORT.get(port)}]" not in security:
        return None
    if not namespace.find("Secret", f"{cluster.name}-http-tls"):
        return client_tls(namespace.secret(f"{cluster.name}-server-tls"))
    authority = namespace.secret(cluster.get()["spec"]["tls"]["server"]["secretName"])["ca.crt"]
    return client_tls(namespace.secret(f"{cluster.name}-http-tls") | {"ca.crt": authority})


def call_for_bytes(
    cluster: Cluster, pod: str, port: int, path: str, method: str = "GET", body: bytes | None = None
) -> tuple[int, bytes]:
    """HTTP to a pod of the cluster, without a token."""
    tls = _tls_for(cluster, port)
    connection = http.client.HTTPConnection(cluster.namespace.get("Pod", pod)["status"]["podIP"], port)
    try:
        connection.sock = cluster.namespace.lab.network.socket()
        connection.sock.settimeout(60)
        connection.sock.connect((connection.host, port))
        if tls:
            connection.sock = tls.wrap_socket(connection.sock)
        connection.request(method, path, body)
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()


def call(
    cluster: Cluster, pod: str, port: int, path: str, method: str = "GET", body: bytes | None = None
) -> tuple[int, str]:
    code, reply = call_for_bytes(cluster, pod, port, path, method, body)
    return code, reply.decode(errors="replace")


def token(key: str, **claims: object) -> str:
    def encode(data: bytes) -> bytes:
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    parts = {"alg": "HS256", "typ": "JWT"}, {"exp": int(time.time()) + 3600, **claims}
    signed = b".".join(encode(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encode(hmac.digest(key.encode(), signed, "sha256"))).decode()


def client_key(cluster: Cluster) -> str:
    """Signs tokens for the filer, and for reads from volume servers."""
    return cluster.namespace.secret(f"{cluster.name}-client")["filer-jwt-key"]


def read_needle(cluster: Cluster, pod: str, file_id: str) -> tuple[int, bytes]:
    """From that volume server. One that lacks the volume fetches it from another."""
    return call_for_bytes(cluster, pod, 8080, f"/{file_id}?jwt={token(client_key(cluster), fid=file_id)}")


def ask_master(cluster: Cluster, path: str) -> Object:
    code, text = call(cluster, f"{cluster.name}-master-0", 9333, path)
    assert code == 200, text
    return json.loads(text)


def volumes_of(cluster: Cluster, pod: str) -> list[Object]:
    """As the volume server itself lists them."""
    return json.loads(call(cluster, pod, 8080, "/status")[1])["Volumes"] or []


def placement(cluster: Cluster) -> dict[str, tuple[str, str, list[int]]]:
    """By pod: its data centre, its rack and the ids of its volumes."""
    return {
        address.split(".")[0]: (center, rack, sorted(volume["Id"] for volume in volumes or []))
        for center, racks in ask_master(cluster, "/vol/status")["Volumes"]["DataCenters"].items()
        for rack, servers in racks.items()
        for address, volumes in servers.items()
    }


class S3:
    """Goes through the Service that `uri` names, and checks the certificate against that name."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def request(self, method: str, path: str, body: bytes = b"", secret_key: str | None = None) -> tuple[int, bytes]:
        """An empty `secret_key` sends no signature."""
        code, reply, _ = self._exchange(method, path, body, secret_key, {})
        return code, reply

    def put_with(self, key: str, value: bytes, headers: dict[str, str]) -> None:
        code, reply, _ = self._exchange("PUT", f"/{BUCKET}/{key}", value, None, headers)
        assert code == 200, reply

    def describe(self, key: str) -> dict[str, str]:
        """The headers that are about the object, and not about the request."""
        code, _, headers = self._exchange("HEAD", f"/{BUCKET}/{key}", b"", None, {})
        assert code == 200
        return {name: value for name, value in headers.items() if name not in ("date", "x-amz-request-id")}

    def _exchange(
        self, method: str, path: str, body: bytes, secret_key: str | None, more: dict[str, str]
    ) -> tuple[int, bytes, dict[str, str]]:
        namespace = self._cluster.namespace
        secret = namespace.secret(f"{self._cluster.name}-client")
        uri = urlsplit(secret["uri"])
        key = secret["secret-key"] if secret_key is None else secret_key
        headers = sign(method, uri.netloc, path, body, secret["access-key"], key) if key else {}
        connection = http.client.HTTPConnection(uri.hostname, uri.port)
        try:
            connection.sock = namespace.lab.network.socket()
            connection.sock.settimeout(10)
            connection.sock.connect(
                (namespace.get("Service", uri.hostname.split(".")[0])["spec"]["clusterIP"], uri.port)
            )
            if uri.scheme == "https":
                tls = ssl.create_default_context(cadata=secret["ca.crt"])
                connection.sock = tls.wrap_socket(connection.sock, server_hostname=uri.hostname)
            connection.request(method, path, body, headers | more)
            reply = connection.getresponse()
            return reply.status, reply.read(), {name.lower(): value for name, value in reply.getheaders()}
        finally:
            connection.close()

    def attempt(self, method: str, path: str, body: bytes = b"") -> tuple[int, bytes]:
        """The status is 0 if there is no answer."""
        try:
            return self.request(method, path, body)
        except (OSError, http.client.HTTPException, ApiError) as error:
            return 0, repr(error).encode()

    def _until(self, good: tuple[int, ...], method: str, path: str, body: bytes = b"") -> bytes:
        def probe() -> list[bytes]:
            code, reply = self.attempt(method, path, body)
            assert code in good, (code, reply)
            return [reply]

        return wait_for(f"{method} {path}", probe, interval=0.5, explain=self._cluster.describe)[0]

    def make_bucket(self) -> None:
        self._until((200, 409), "PUT", f"/{BUCKET}")

    def put(self, key: str, value: bytes) -> None:
        self._until((200,), "PUT", f"/{BUCKET}/{key}", value)

    def get(self, key: str) -> bytes:
        return self._until((200,), "GET", f"/{BUCKET}/{key}")


def sign(method: str, host: str, path: str, body: bytes, access_key: str, secret_key: str) -> dict[str, str]:
    """AWS Signature Version 4, for a path that needs no escaping."""
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    digest = hashlib.sha256(body).hexdigest()
    headers = {"host": host, "x-amz-content-sha256": digest, "x-amz-date": now}
    names = ";".join(headers)
    request = "\n".join([method, path, "", *(f"{name}:{value}" for name, value in headers.items()), "", names, digest])
    scope = f"{now[:8]}/us-east-1/s3/aws4_request"
    signature = f"AWS4{secret_key}".encode()
    for part in [
        *scope.split("/"),
        f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}",
    ]:
        signature = hmac.digest(signature, part.encode(), "sha256")
    credentials = f"Credential={access_key}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
    return {**headers, "authorization": f"AWS4-HMAC-SHA256 {credentials}"}


class Writer:
    """Writes new objects for as long as its `with` block lasts, and remembers which were acknowledged."""

    def __init__(self, cluster: Cluster) -> None:
        self._s3 = S3(cluster)
        self._acknowledged: list[str] = []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._write)

    def __enter__(self) -> "Writer":
        self._s3.make_bucket()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._thread.join()

    @staticmethod
    def _content(key: str) -> bytes:
        return hashlib.shake_128(key.encode()).digest(4096)

    def _write(self) -> None:
        for number in range(10_000):
            key = f"object-{number}"
            if self._s3.attempt("PUT", f"/{BUCKET}/{key}", self._content(key))[0] == 200:
                self._acknowledged.append(key)
            if self._stop.wait(0.5):
                return

    def wait_progress(self) -> None:
        before = len(self._acknowledged)
        wait_for("more writes to be acknowledged", lambda: len(self._acknowledged) >= before + 2)

    def read_back(self) -> None:
        assert self._acknowledged
        for key in self._acknowledged:
            assert self._s3.get(key) == self._content(key), key
