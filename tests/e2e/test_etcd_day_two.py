"""Real etcd clusters through every operation, most of them under a client's writes."""

import contextlib
import itertools
import json
import re
from pathlib import Path

import pytest

from harness import etcd
from harness.cluster import CLAIM, Cluster
from harness.etcd_traffic import Gateway, Traffic, encode
from harness.kube import Object, uids
from harness.namespace import Namespace
from harness.wait import stays, wait_for


def settle(cluster: Cluster) -> None:
    cluster.wait("Ready", timeout=600)
    cluster.wait("Available", reason="Healthy")


def start(namespace: Namespace, minor: str = etcd.DEFAULT, **spec: object) -> Cluster:
    cluster = etcd.create(namespace, minor=minor, **spec)
    settle(cluster)
    wait_for("the members' ids", lambda: all(ids(cluster).values()), explain=cluster.describe)
    return cluster


def ids(cluster: Cluster) -> dict[str, str | None]:
    return {member["name"]: member.get("id") for member in cluster.status()["members"]}


def pods(cluster: Cluster) -> dict[str, str]:
    return uids(cluster.children("Pod"))


def member(**fields: object) -> dict:
    return {"components": {"member": fields}}


def deleted_pods(cluster: Cluster, mark: int) -> list[str]:
    return [w.name for w in cluster.writes(mark) if w.verb == "delete" and w.resource == "pods" and w.code < 300]


def test_member_of_a_lost_node_is_replaced(node_tenant: Namespace):
    cluster = start(node_tenant)
    before = ids(cluster)
    with Traffic(cluster):
        cluster.lose_node("db-member-2")
        settle(cluster)
        assert ids(cluster)["db-member-2"] != before["db-member-2"]


def test_restart_bad_image_and_upgrade(node_tenant: Namespace):
    node_tenant.create("ConfigMap", "extra", data={"GOGC": "90"})
    container = {
        "name": "etcd",
        "env": [{"name": "GOGC", "valueFrom": {"configMapKeyRef": {"name": "extra", "key": "GOGC"}}}],
    }
    cluster = start(node_tenant, "3.5", **member(podTemplate={"spec": {"containers": [container]}}))
    audit = node_tenant.lab.audit
    with Traffic(cluster) as traffic:
        leader = wait_for("a leader", lambda: [m["name"] for m in cluster.status()["members"] if m.get("leader")])[0]
        before, mark = pods(cluster), audit.mark()
        node_tenant.patch("ConfigMap", "extra", {"data": {"GOGC": "80"}})
        node_tenant.wait_pods(3, cluster.selector, replacing=before)
        settle(cluster)
        order = deleted_pods(cluster, mark)
        assert sorted(order) == sorted(before)
        assert order[-1] == leader
        traffic.verify()

        before = pods(cluster)
        cluster.edit(version="3.7.0")
        assert "one minor" in cluster.wait("Stalled", reason="UpgradeRefused")["message"]
        assert pods(cluster) == before

        mark = audit.mark()
        cluster.edit(version=etcd.VERSIONS["3.6"], image="lab.local/missing")
        wait_for(
            "the cause", lambda: "lab.local/missing" in cluster.status().get("waitingFor", ""), explain=cluster.describe
        )
        stays("the restarted pods", lambda: deleted_pods(cluster, mark), seconds=6)
        assert len(deleted_pods(cluster, mark)) == 1
        assert cluster.status()["version"] == etcd.VERSIONS["3.5"]

        node_tenant.lab.load_image(etcd.image("3.6"))
        cluster.edit(image=None)
        settle(cluster)
        assert cluster.status()["version"] == etcd.VERSIONS["3.6"]
        assert {pod["spec"]["containers"][0]["image"] for pod in cluster.children("Pod")} == {etcd.image("3.6")}

        cluster.edit(version=etcd.VERSIONS["3.5"])
        assert "downgrade" in cluster.wait("Stalled", reason="UpgradeRefused")["message"]


def test_rotate_the_ca_and_restart_one_member(node_tenant: Namespace):
    cluster = start(node_tenant)
    first = node_tenant.secret("db-client")
    reads_it_once = Gateway(cluster, first)
    with Traffic(cluster):
        cluster.operate("RotateCA", timeout=900)
        settle(cluster)
        assert node_tenant.secret("db-client")["tls.crt"] != first["tls.crt"]
        wait_for("a write with the old Secret", lambda: reads_it_once.put("old", "yes"))

        cluster.operate("FinishCARotation", timeout=900)
        settle(cluster)
        bundle = node_tenant.secret("db-client")["ca.crt"]
        assert first["ca.crt"] not in bundle
        assert bundle.count("BEGIN CERTIFICATE") == 1
        assert not reads_it_once.put("old", "no")

        mark = node_tenant.lab.audit.mark()
        cluster.operate("Restart", member="db-member-1")
        settle(cluster)
        assert deleted_pods(cluster, mark) == ["db-member-1"]


def test_grow_disks_renew_certificates_and_hibernate(node_tenant: Namespace):
    cluster = start(node_tenant, **member(replicas=1, storage={"size": "1Gi"}))
    gateway, before = Gateway(cluster), pods(cluster)
    wait_for("a write", lambda: gateway.put("kept", "yes"))
    assert "only copy" in cluster.operate("ReplaceMember", "Failed", member="db-member-0")["message"]

    cluster.edit(**member(storage={"size": "2Gi"}))
    settle(cluster)
    assert [claim["status"]["capacity"]["storage"] for claim in cluster.children(CLAIM)] == ["2Gi"]
    template = node_tenant.get("StatefulSet", "db-member")["spec"]["volumeClaimTemplates"][0]
    assert template["spec"]["resources"]["requests"]["storage"] == "2Gi"
    cluster.edit(**member(storage={"size": "1Gi"}))
    cluster.wait("Stalled", reason="ShrinkRefused")

    cluster.edit(tls={"lifetime": "30s"}, **member(storage={"size": "2Gi"}))
    cluster.wait("Ready")
    short_lived = node_tenant.secret("db-server-tls")["tls.crt"]
    wait_for("a renewal", lambda: node_tenant.secret("db-server-tls")["tls.crt"] != short_lived)
    cluster.edit(tls={"lifetime": None})
    cluster.wait("Ready")
    assert pods(cluster) == before, "neither a larger disk nor a new certificate restarts etcd"

    cluster.edit(hibernate=True)
    cluster.wait("Ready", reason="Hibernated")
    assert not pods(cluster)
    cluster.edit(hibernate=False)
    settle(cluster)
    assert gateway.keys() == {"kept"}


def test_class_that_is_missing_or_cannot_grow_is_named(node_tenant: Namespace):
    cluster = etcd.create(node_tenant, **member(replicas=1, storage={"className": "fast"}))
    wait_for(
        "the cause", lambda: '"fast" not found' in cluster.status().get("waitingFor", ""), explain=cluster.describe
    )
    cluster.edit(**member(storage={"className": "lab-fixed"}))
    settle(cluster)

    cluster.edit(**member(storage={"size": "20Gi"}))
    assert "resize" in cluster.wait("Stalled")["message"]
    cluster.edit(**member(storage={"size": "10Gi"}))
    settle(cluster)


def test_space_alarm_costs_little_history_and_a_larger_quota_ends_it(node_tenant: Namespace):
    cluster = start(node_tenant, etcd={"quota": "8Mi"})
    gateway, value = Gateway(cluster), "x" * 200_000

    def alarms() -> list:
        return (gateway.call("maintenance/alarm", {"action": "GET"}) or {}).get("alarms", [])

    def read(key: str, revision: int = 0) -> Object | None:
        return gateway.call("kv/range", {"key": encode(key), "revision": revision, "keys_only": True})

    wait_for("history to fill it", lambda: not gateway.put("large", value) and alarms(), interval=0)
    newest = int(read("large")["header"]["revision"])
    wait_for("writes to resume", lambda: gateway.put("after", "yes"), timeout=300, interval=1, explain=cluster.describe)
    settle(cluster)
    assert not alarms()
    assert gateway.keys() == {"large", "after"}
    assert read("large", newest - 10), "a watcher that is a little behind can go on"
    assert not read("large", 2)

    names = (f"key-{number}" for number in itertools.count())
    wait_for("keys to fill it", lambda: not gateway.put(next(names), value) and alarms(), interval=0)
    assert "space alarm" in cluster.wait("Available", "False")["message"]
    cluster.edit(etcd={"quota": "32Mi"})
    settle(cluster)
    assert gateway.put("again", "yes")


@pytest.mark.parametrize("minor", ["3.6", pytest.param("3.4", marks=pytest.mark.soak)])
def test_corrupt_leader_is_replaced_under_authentication(node_tenant: Namespace, minor: str):
    cluster = start(node_tenant, minor)
    before = ids(cluster)
    etcd.put(cluster, "balance", "one-hundred")
    etcd.enable_authentication(cluster)
    assert Gateway(cluster).call("kv/range", {"key": "AA=="}) is None

    leader = next(m["name"] for m in cluster.status()["members"] if m.get("leader"))
    volume = node_tenant.lab.kube.get("PersistentVolume", None, cluster.claim_of(leader)["spec"]["volumeName"])
    with (Path(volume["spec"]["local"]["path"]) / "data/member/snap/db").open("r+b") as database:
        for found in re.finditer(b"one-hundred", database.read()):
            database.seek(found.start())
            database.write(b"two")

    # The members are compared when one has restarted, and otherwise only every few minutes.
    node_tenant.delete("Pod", next(name for name in before if name != leader))
    wait_for("a new id", lambda: ids(cluster)[leader] not in (None, before[leader]), 300, explain=cluster.describe)
    settle(cluster)
    assert ids(cluster) | {leader: before[leader]} == before
    hashes = json.loads(etcd.etcdctl(cluster, "endpoint", "hashkv", "--cluster", "-w", "json"))
    assert len(hashes) == 3
    assert len({one["HashKV"]["hash"] for one in hashes}) == 1
    assert etcd.get(cluster, "balance") == "one-hundred"


@pytest.mark.soak
@pytest.mark.parametrize(("size", "batch"), [(1, 128), (200 << 10, 1), (1 << 20, 1)])
def test_default_quota_fits_the_default_memory(node_tenant: Namespace, size: int, batch: int):
    cluster = start(node_tenant, **member(replicas=1))
    gateway, value, numbers = Gateway(cluster), encode("x" * size), itertools.count()

    def puts() -> Object:
        keys = [f"{next(numbers):x}" if size == 1 else "one" for _ in range(batch)]
        return {"success": [{"request_put": {"key": encode(key), "value": value}} for key in keys]}

    if size == 1:
        with contextlib.closing(gateway.connect()) as connection:

            def is_refused() -> bool:
                connection.request("POST", "/v3/kv/txn", json.dumps(puts()))
                return b"space exceeded" in connection.getresponse().read()

            wait_for("tiny keys to fill it", is_refused, timeout=3000, interval=0)
        assert "space alarm" in cluster.wait("Available", "False")["message"]
    else:
        for _ in range((600 << 20) // size):
            wait_for(
                "a write", lambda: gateway.call("kv/txn", puts()), timeout=300, interval=1, explain=cluster.describe
            )

    (pod,) = cluster.children("Pod")
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
    _, metrics = node_tenant.lab.network.request("GET", f"http://{pod['status']['podIP']}:2381/metrics")
    assert float(re.findall(r"^go_memstats_sys_bytes (\S+)", metrics, re.MULTILINE)[0]) < 900 << 20


@pytest.mark.soak
def test_defragmentation_outlasts_a_short_call_and_the_liveness_probe(node_tenant: Namespace):
    cluster = start(node_tenant, etcd={"quota": "64Mi"}, **member(replicas=1))
    gateway = Gateway(cluster)
    cluster.edit(paused=True)
    cluster.wait_reason("Paused")

    def status() -> Object:
        return gateway.call("maintenance/status", {}) or {}

    def metric(name: str) -> float:
        _, metrics = node_tenant.lab.network.request("GET", f"http://{address}:2381/metrics")
        return float(re.findall(rf"^{name} (\S+)", metrics, re.MULTILINE)[0])

    (address,) = gateway.running_pods().values()
    wait_for("history to fill it", lambda: not gateway.put("large", "x" * 900_000) and "errors" in status(), interval=0)
    gateway.call("kv/compaction", {"revision": status()["header"]["revision"], "physical": True})
    wait_for("free pages", lambda: int(status().get("dbSizeInUse", 1 << 30)) < 32 << 20)

    # A snapshot that nobody reads keeps the old file open, and a defragmentation must wait to close it.
    with contextlib.closing(gateway.connect()) as connection:
        connection.request("POST", "/v3/maintenance/snapshot", "{}")
        with connection.getresponse():
            cluster.edit(paused=False)
            wait_for("it to begin", lambda: metric("etcd_disk_defrag_inflight"), explain=cluster.describe)
            stays("the defragmentation", lambda: metric("etcd_disk_defrag_inflight"), seconds=75)

    wait_for("writes to resume", lambda: gateway.put("after", "yes"), timeout=120, interval=1, explain=cluster.describe)
    settle(cluster)
    assert metric("etcd_disk_backend_defrag_duration_seconds_count") == 1
    assert metric("etcd_disk_backend_defrag_duration_seconds_sum") > 75
    assert cluster.children("Pod")[0]["status"]["containerStatuses"][0]["restartCount"] == 0


def test_quorum_is_recovered_only_on_request(node_tenant: Namespace):
    cluster = start(node_tenant)
    gateway = Gateway(cluster)
    wait_for("a write", lambda: gateway.put("kept", "yes"))
    revision = int(gateway.call("kv/range", {"key": "AA=="})["header"]["revision"])
    survivor = uids(cluster.children(CLAIM))["etcd-data-db-member-1"]
    for pod in ("db-member-0", "db-member-2"):
        node_tenant.delete(CLAIM, f"etcd-data-{pod}")
    for pod in ("db-member-0", "db-member-2"):
        node_tenant.delete("Pod", pod)
    cluster.wait("Available", "False")
    wait_for("no pod to be Ready", lambda: cluster.status()["components"]["member"]["ready"] == 0)
    stays("the operation", lambda: cluster.status().get("operation"), seconds=5)

    cluster.operate("RecoverQuorum")
    settle(cluster)
    assert gateway.voters() == {f"db-member-{i}" for i in range(3)}
    assert gateway.keys() == {"kept"}
    assert int(gateway.call("kv/range", {"key": "AA=="})["header"]["revision"]) >= revision + 10**9
    assert gateway.call("kv/range", {"key": "AA==", "revision": revision}) is None, "watchers must list again"
    assert uids(cluster.children(CLAIM))["etcd-data-db-member-1"] == survivor
