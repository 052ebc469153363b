"""What a tenant writes stalls its own cluster alone, and costs a daemon little memory."""

import contextlib
import itertools
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness import cockroachdb, etcd, seaweedfs
from harness.cluster import KIND, Cluster
from harness.fleet import Fleet
from harness.kube import Object, uids
from harness.lab import ControlPlane
from harness.namespace import Namespace
from harness.ranch import SMALL
from harness.wait import stays, wait_for

pytestmark = pytest.mark.xdist_group("containment")

MIB = 1 << 20
# ASan then reuses freed memory at once. Its red zones and shadow still count, so the measure errs on the high side.
LEAN = {"ASAN_OPTIONS": "quarantine_size_mb=0:thread_local_quarantine_size_kb=0:malloc_context_size=0"}


def memory(pid: int, field: str) -> int:
    return int(re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) << 10


class Bystander:
    """A fleet with one worker, and a cluster in another namespace that depends on it."""

    def __init__(self, api: ControlPlane, fleet: Fleet) -> None:
        self.api, self.fleet = api, fleet
        fleet.restrict()
        fleet.start_coordinator(env=LEAN)
        fleet.start_coordinator(env=LEAN)
        fleet.start_worker(env=LEAN)
        self.cluster = etcd.create(api.namespace(), **SMALL)
        self.cluster.wait("Ready")

    @contextlib.contextmanager
    def unharmed(self) -> Iterator[None]:
        pids = {name: self.fleet.pid(name) for name in self.fleet.running()}
        for pid in pids.values():
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
        before = {name: memory(pid, "VmRSS") for name, pid in pids.items()}
        mark = self.api.audit.mark()
        yield
        assert not self.cluster.writes(mark)
        self.cluster.edit(service={"annotations": {"mark": str(mark)}})
        self.cluster.wait("Ready")
        self.fleet.check()
        rises = {name: (memory(pid, "VmHWM") - before[name]) // MIB for name, pid in pids.items()}
        print("MiB:", rises)
        assert max(rises.values()) < 32


@pytest.fixture(scope="module")
def bystander(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Bystander]:
    directory = tmp_path_factory.mktemp("containment")
    with contextlib.closing(ControlPlane(directory / "api")) as api:
        api.install_crds()
        with contextlib.closing(Fleet(api, directory / "fleet")) as fleet:
            yield Bystander(api, fleet)


@pytest.fixture
def culprit(bystander: Bystander) -> Namespace:
    return bystander.api.namespace()


def cause(cluster: Cluster, reason: str) -> str:
    return cluster.wait("Stalled", reason=reason, timeout=120)["message"]


def with_config(namespace: Namespace, name: str, value: str, **components: Object) -> Cluster:
    """Through kubectl, and as text: Python's JSON does not nest so deep."""
    components["master"] = {"settings": {"config": {"x": "VALUE"}}}
    spec = {"engine": "ytsaurus", "version": "25.2.2", "components": components}
    text = json.dumps({"apiVersion": "drover.dev/v1", "kind": KIND, "metadata": {"name": name}, "spec": spec})
    path = namespace.lab.kube.path(KIND, namespace.name)
    done = namespace.lab.kubectl("create", "--raw", path, "-f-", stdin=text.replace('"VALUE"', value))
    assert done.returncode == 0, done.stderr
    return Cluster(namespace, name)


def nest(depth: int, width: int) -> str:
    return "[" * depth + ",".join("0" * width) + "]" * depth


@pytest.mark.usefixtures("deep_recursion")
@pytest.mark.parametrize(
    ("depth", "width", "limit"),
    [(2000, 70_000, "24 levels"), (90, 140_000, "24 levels"), (10, 140_000, "256 KiB"), (10, 70_000, "20000 values")],
)
def test_deep_or_wide_settings(bystander: Bystander, culprit: Namespace, depth: int, width: int, limit: str):
    with bystander.unharmed():
        message = cause(with_config(culprit, "deep", nest(depth, width)), "InvalidSpec")
    assert message.startswith("spec.components.master.settings.config.x: ")
    assert limit in message


def set_state(component: str, state: str) -> Callable[[Object], None]:
    return lambda record: record["components"][component]["members"][0].update(state=state)


RECORDS = {
    "seaweedfs": [
        (set_state("s3", "Joining"), "record.components.s3.members[0].state: "),
        (set_state("filer", "Evicting"), "record.components.filer.members[0].state: "),
        (set_state("volume", "Napping"), "record.components.volume.members[0].state: "),
    ],
    "cockroachdb": [
        (lambda record: record.pop("components"), "record.components: "),
        (lambda record: record["components"].clear(), "record.components.node.members: "),
        (lambda record: record["components"]["node"]["members"].clear(), "record.components.node.members: "),
        (lambda record: record["components"]["node"].update(spec=[[]] * 200_000), "record.components.node.spec: "),
    ],
}


@pytest.mark.parametrize("engine", RECORDS)
def test_damaged_records(bystander: Bystander, culprit: Namespace, engine: str):
    gateway = seaweedfs.spec(components={"s3": {"replicas": 1}}, seaweedfs={"embeddedStore": True})
    spec = gateway if engine == "seaweedfs" else cockroachdb.spec()
    cluster = Cluster.create(culprit, "db", spec)
    wait_for("its pods", lambda: cluster.children("Pod"), explain=cluster.describe)
    sound = culprit.secret("db-identity")["record"]
    with bystander.unharmed():
        for spoil, field in RECORDS[engine]:
            spoil(record := json.loads(sound))
            for text, is_stalled in (json.dumps(record), "True"), (sound, "False"):
                culprit.patch("Secret", "db-identity", {"stringData": {"record": text}})
                stalled = cluster.wait("Stalled", is_stalled, timeout=120)
                assert (field in stalled["message"]) == (stalled["reason"] == "IdentityDamaged") == (text != sound)


def test_long_resources(bystander: Bystander, culprit: Namespace):
    with bystander.unharmed():
        for cluster in [etcd.create(culprit, f"db{i}", podAnnotations={"x": "x" * 1_400_000}) for i in range(26)]:
            assert cause(cluster, "InvalidSpec").startswith(
                "spec.podAnnotations.x: takes spec past its limit of 256 KiB"
            )


def test_namespace_with_too_much(bystander: Bystander, culprit: Namespace):
    with bystander.unharmed():
        crowd = [etcd.create(culprit, f"db{i}", paused=True, podAnnotations={"x": "x" * 250_000}) for i in range(70)]
        assert cause(crowd[-1], "PastLimit").startswith("metadata.namespace: ")
        crowd[0].wait("Ready", "False", "Paused")


def is_blamed(cluster: Cluster) -> bool:
    """Whether a worker has left a note that it is in a long pass over the cluster."""
    for note in Path("/dev/shm").glob("drover-death-*"):
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if f"{cluster.namespace.name}\0".encode() in note.read_bytes():
                return True
    return False


def test_quarantine_and_its_release(bystander: Bystander, culprit: Namespace):
    """No known spec kills a worker. So the test does, as the kernel would, while a legal but heavy one is rendered."""
    fleet = bystander.fleet
    [worker] = fleet.running("worker")
    pods = uids(bystander.cluster.children("Pod"))
    for i in range(8):
        culprit.create("ConfigMap", f"large{i}", data={"text": "\n" * 480_000})
    volumes = [{"name": f"v{i}", "configMap": {"name": f"large{i}"}} for i in range(8)]
    cluster = etcd.create(
        culprit, components={"member": {"replicas": 1, "podTemplate": {"spec": {"volumes": volumes}}}}
    )
    polls = itertools.count(1)

    def caught() -> bool:
        if (poll := next(polls)) % 200 == 0:  # for another pass, should that one have been missed
            culprit.patch("ConfigMap", "large0", {"metadata": {"annotations": {"poll": str(poll)}}})
        if not is_blamed(cluster):
            return False
        fleet.freeze(worker)
        wait_for(
            "it to stop", lambda: "T (stopped)" in Path(f"/proc/{fleet.pid(worker)}/status").read_text(), 10, 0.001
        )
        if is_blamed(cluster):
            return True
        fleet.thaw(worker)
        return False

    for _ in range(2):
        wait_for("a long pass", caught, interval=0.002)
        fleet.kill(worker)
        fleet.start_worker(worker, env=LEAN)
        fleet.wait_log(worker, "last died in a cluster's pass")  # so it has taken the note
    assert "two workers have died" in cause(cluster, "Quarantined")

    mark = bystander.api.audit.mark()
    bystander.cluster.edit(service={"annotations": {"still": "served"}})
    bystander.cluster.wait("Ready")
    stays("its objects", lambda: [w for w in cluster.writes(mark) if w.resource not in ("events", "droverclusters")], 1)
    assert uids(bystander.cluster.children("Pod")) == pods

    cluster.edit(service={"annotations": {"edit": "any"}})
    cluster.wait("Ready")
    assert culprit.get("Service", "db")["metadata"]["annotations"]["edit"] == "any"
