"""Who a real coordinator talks to, what it drops, and how its keys are changed."""

import base64
import contextlib
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import pytest
import zmq
from zmq.utils import z85

from harness.fleet import NAMESPACE
from harness.herd import Herd
from harness.ranch import Ranch, open_ranch
from harness.wait import wait_for

pytestmark = pytest.mark.xdist_group("wire")

SECRET = "drover-keys"
REFUSED = "drover_fleet_refused_peers_total"
GOODBYE = 4
FRAME_LIMIT = (4 << 20) + (128 << 10)

# Well-formed, but of a term that never was: any coordinator that hears it answers with a goodbye.
HEARTBEAT = struct.pack("<BBQQIQIQQQQIB96xI5sx", 1, 1, 1, 1, 1, 7, 1, 1, 1, 0, 0, 0, 1, 5, b"guest")


@dataclass(frozen=True)
class Keys:
    coordinator_public: bytes
    worker_secret: bytes

    @classmethod
    def read(cls, ranch: Ranch) -> "Keys":
        secret = wait_for("the keys", lambda: ranch.api.kube.find("Secret", NAMESPACE, SECRET))
        coordinator, worker = (z85.encode(base64.b64decode(secret["data"][key])) for key in ("coordinator", "worker"))
        return cls(zmq.curve_public(coordinator), worker)


@pytest.fixture(scope="module")
def herd(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Herd]:
    with open_ranch(tmp_path_factory.mktemp("wire")) as ranch:
        ranch.refill()
        yield Herd(ranch, 10, edits_per_second=10)


@contextlib.contextmanager
def peer(ranch: Ranch, coordinator: str, keys: Keys | None) -> Iterator[zmq.Socket]:
    """Without keys it speaks plain ZeroMQ. It does not try twice."""
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvtimeo, socket.sndtimeo, socket.reconnect_ivl = 0, 120_000, 120_000, -1
        if keys:
            socket.curve_serverkey = keys.coordinator_public
            socket.curve_secretkey = keys.worker_secret
            socket.curve_publickey = zmq.curve_public(keys.worker_secret)
        with socket.get_monitor_socket(zmq.EVENT_DISCONNECTED):
            socket.connect(f"tcp://127.0.0.1:{ranch.to_coordinator[coordinator].port}")
            yield socket


def is_answered(socket: zmq.Socket) -> bool:
    """Sends a heartbeat, and waits for either an answer or the end of the connection."""
    with contextlib.suppress(zmq.Again):
        socket.send(HEARTBEAT, zmq.DONTWAIT)
    assert zmq.select([socket, socket.get_monitor_socket()], [], [], timeout=120)[0], "neither came"
    if not socket.poll(0):
        return False
    assert socket.recv()[1] == GOODBYE
    return True


def admits(ranch: Ranch, coordinator: str, keys: Keys | None) -> bool:
    with peer(ranch, coordinator, keys) as socket:
        return is_answered(socket)


def test_peer_without_the_key_gets_nothing(herd: Herd):
    def strangers_call(herd: Herd) -> None:
        ranch, keys = herd.ranch, Keys.read(herd.ranch)
        other_public, other_secret = zmq.curve_keypair()
        for name in ranch.fleet.running("coordinator"):
            refused = ranch.fleet.metrics(name)[REFUSED]
            assert admits(ranch, name, keys)
            assert not admits(ranch, name, None)
            assert not admits(ranch, name, Keys(other_public, other_secret))
            assert not admits(ranch, name, Keys(keys.coordinator_public, other_secret))
            assert ranch.fleet.metrics(name)[REFUSED] == refused + 1  # only the last got as far as showing a key

    herd.suffer(strangers_call)


def test_bad_frames_are_dropped_and_counted(herd: Herd):
    frames = {
        "malformed": [b"", HEARTBEAT[:-3], HEARTBEAT + b"more", b"\x01\x63" + HEARTBEAT[2:]],
        "oversized": [HEARTBEAT.ljust(FRAME_LIMIT + 1, b"\0")],
        "version": [b"\x63\x02" + HEARTBEAT[2:]],
    }

    def bad_frames_arrive(herd: Herd) -> None:
        ranch, leader = herd.ranch, herd.ranch.leader()
        with peer(ranch, leader, Keys.read(ranch)) as socket:
            for reason, bad in frames.items():
                series = f'drover_dropped_frames_total{{reason="{reason}"}}'
                before = ranch.fleet.metrics(leader)[series]
                for frame in bad:
                    socket.send(frame)
                assert is_answered(socket)
                assert ranch.fleet.metrics(leader)[series] == before + len(bad)
            assert not socket.poll(0)
            socket.send(bytes(2 * FRAME_LIMIT + 1))
            assert not is_answered(socket)

    herd.suffer(bad_frames_arrive)


def test_deleting_the_secret_rotates_the_keys(herd: Herd):
    def keys_rotated(herd: Herd) -> None:
        ranch, old = herd.ranch, Keys.read(herd.ranch)
        ranch.api.kube.delete("Secret", NAMESPACE, SECRET)
        new = Keys.read(ranch)
        for name in ranch.fleet.running():
            ranch.fleet.wait_log(name, "the fleet's keys have changed")
        for name in ranch.fleet.running("coordinator"):
            wait_for("the new keys to work", lambda name=name: admits(ranch, name, new))
            assert not admits(ranch, name, old)
            assert not admits(ranch, name, Keys(new.coordinator_public, old.worker_secret))

    print(herd.suffer(keys_rotated))
