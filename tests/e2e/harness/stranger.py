"""A pod without credentials, in a namespace of its own, that tries the ports of one of the lab's clusters."""

import http.client
import socket
import ssl
import struct
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.kube import Object
from harness.namespace import RESTRICTED_CONTAINER, RESTRICTED_POD, Namespace
from harness.network import Network
from harness.routes import Route

_LISTENING = {"tcp": "0A", "tcp6": "0A", "udp": "07", "udp6": "07"}
_LOOPBACK = ("0100007F", "00000000000000000000000001000000")
_DATA, _HEADERS, _SETTINGS, _GO_AWAY = 0, 1, 4, 7
_END_STREAM, _END_HEADERS = 1, 4
_STATUS_200 = 0x88  # in HPACK's static table


def process_of(pod: Object) -> Path:
    """The folder in /proc of a process that runs in the pod."""
    mark = f"/pods/{pod['metadata']['uid']}/etc-hosts /etc/hosts "
    for process in sorted(Path("/proc").glob("[0-9]*"), key=lambda path: int(path.name)):
        try:
            # A container's first process: the others may be probes, which end at once.
            first = (process / "status").read_text().split("NSpid:")[1].splitlines()[0].split()[-1] == "1"
            if first and mark in (process / "mountinfo").read_text():
                return process
        except OSError:
            continue
    raise AssertionError(f"pod {pod['metadata']['name']} has no process")


def listening_ports(pod: Object) -> set[int | str]:
    """As the kernel lists them, but for those on loopback. One of UDP is given as text."""
    process, ports = process_of(pod), set()
    for protocol, state in _LISTENING.items():
        table = process / "net" / protocol
        for row in map(str.split, table.read_text().splitlines()[1:] if table.exists() else []):
            address, port = row[1].split(":")
            if row[3] == state and address not in _LOOPBACK:
                ports.add(int(port, 16) if protocol.startswith("tcp") else f"{int(port, 16)}/udp")
    return ports


@dataclass(frozen=True)
class Answer:
    role: str
    port: int
    route: Route
    status: int
    body: bytes

    def __str__(self) -> str:
        return f"{self.role}:{self.port} {self.route} -> {self.status} {self.body[:120]!r}"


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


def _call_rpc(connection: socket.socket, scheme: str, path: str) -> tuple[int, bytes] | None:
    """Sends an empty message. gRPC gives its errors with status 200, so those count as answers too."""
    fields = {":method": "POST", ":scheme": scheme, ":path": path, ":authority": "localhost"}
    fields |= {"content-type": "application/grpc", "te": "trailers", "grpc-timeout": "2S"}
    block = b"".join(bytes([0, len(name), *name.encode(), len(text), *text.encode()]) for name, text in fields.items())
    opening = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + _frame(_SETTINGS, 0, 0, b"")
    connection.sendall(opening + _frame(_HEADERS, _END_HEADERS, 1, block) + _frame(_DATA, _END_STREAM, 1, bytes(5)))
    with connection.makefile("rb") as replies:
        while len(head := replies.read(9)) == 9 and not head.startswith((b"HTTP/", b"\x15\x03")):
            payload = replies.read(int.from_bytes(head[:3], "big"))
            if head[3] == _GO_AWAY:
                break
            if head[3] == _HEADERS and payload[0] != _STATUS_200:
                break
            if head[5:] == b"\0\0\0\1" and head[3] in (_HEADERS, 3):  # 3 resets the stream
                return 200, payload
    return None


def _call_http(connection: socket.socket, route: Route) -> tuple[int, bytes]:
    client = http.client.HTTPConnection("localhost")
    client.sock = connection
    client.request(route.method, route.path, headers=route.headers)
    with client.getresponse() as reply:
        return reply.status, reply.read()


class Stranger:
    def __init__(self, network: Network, pair: dict[str, str] | None = None) -> None:
        """With `pair`, it shows that Secret's certificate. It checks nobody else's."""
        self._network = network
        self._tls = {protocol: self._context(protocol, pair) for protocol in ("h2", "http/1.1")}

    @classmethod
    def in_pod(cls, namespace: Namespace, image: str, command: list[str]) -> "Stranger":
        """Its connections start from a new pod that runs `command`, which need only last."""
        container = {"name": "idle", "image": namespace.lab.load_image(image), "command": command}
        spec = {
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 0,
            "securityContext": RESTRICTED_POD,
            "containers": [container | {"securityContext": RESTRICTED_CONTAINER}],
        }
        namespace.create("Pod", "stranger", spec=spec)
        (pod,) = namespace.wait_pods(1)
        return cls(Network(str(process_of(pod) / "ns" / "net")))

    def showing(self, pair: dict[str, str]) -> "Stranger":
        return Stranger(self._network, pair)

    @staticmethod
    def _context(protocol: str, pair: dict[str, str] | None) -> ssl.SSLContext:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        tls.set_alpn_protocols([protocol])
        if pair:
            with tempfile.NamedTemporaryFile("w") as file:
                print(pair["tls.crt"], pair["tls.key"], sep="\n", file=file, flush=True)
                tls.load_cert_chain(file.name)
        return tls

    def call(self, address: str, port: int, route: Route, scheme: str) -> tuple[int, bytes] | None:
        """None if the server hangs up, or speaks something else. A port that cannot be reached is an error."""
        is_rpc = route.method == "RPC"
        with self._network.socket() as plain:
            plain.settimeout(60)
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            plain.connect((address, port))
            try:
                tls = self._tls["h2" if is_rpc else "http/1.1"]
                with tls.wrap_socket(plain) if scheme == "https" else plain as connection:
                    return _call_rpc(connection, scheme, route.path) if is_rpc else _call_http(connection, route)
            except (ssl.SSLError, ConnectionError, http.client.HTTPException):
                return None

    def try_pod(self, pod: Object, role: str, ports: set[int], routes: list[Route]) -> list[Answer]:
        """Calls each route on each port, with TLS and without."""
        return [
            Answer(role, port, route, *reply)
            for port in sorted(ports)
            for scheme in ("http", "https")
            for route in routes
            if (reply := self.call(pod["status"]["podIP"], port, route, scheme))
        ]
