"""What Drover does, and does not do, to the objects of a cluster."""

import json

import pytest

from harness import etcd
from harness.cluster import Cluster
from harness.kube import Object, uids
from harness.namespace import Namespace
from harness.wait import stays, wait_for

CLAIM = "PersistentVolumeClaim"
CHILDREN = [
    ("Service", "db-member-peer"),
    ("Service", "db"),
    ("ConfigMap", "db-member"),
    ("StatefulSet", "db-member"),
    ("PodDisruptionBudget", "db-member"),
    ("Secret", "db-server-tls"),
    ("Secret", "db-peer-tls"),
    ("Secret", "db-client"),
]


@pytest.fixture
def cluster(tenant: Namespace) -> Cluster:
    cluster = etcd.create(tenant)
    cluster.wait("Ready")
    return cluster


def data_of(cluster: Cluster) -> dict[str, str]:
    """The uids of what holds the cluster's data: its claims and its identity."""
    identity = cluster.namespace.find("Secret", f"{cluster.name}-identity")
    found = cluster.children(CLAIM) + ([identity] if identity else [])
    return uids([resource for resource in found if "deletionTimestamp" not in resource["metadata"]])


def wait_children_gone(tenant: Namespace) -> None:
    for kind, name in [*CHILDREN, *(("Pod", f"db-member-{i}") for i in range(3))]:
        tenant.wait_gone(kind, name)


@pytest.mark.parametrize(("kind", "name"), CHILDREN)
def test_deleted_child_is_restored(tenant: Namespace, cluster: Cluster, kind: str, name: str):
    before, data = tenant.get(kind, name), data_of(cluster)
    tenant.delete(kind, name)
    after = wait_for(f"{kind} {name} to return", lambda: tenant.find(kind, name), explain=cluster.describe)
    assert after["metadata"]["uid"] != before["metadata"]["uid"]
    assert after["metadata"]["ownerReferences"] == before["metadata"]["ownerReferences"]
    assert after.get("data", {}).keys() == before.get("data", {}).keys()
    cluster.wait("Ready")
    assert data_of(cluster) == data


@pytest.mark.parametrize(
    ("kind", "name", "path", "value"),
    [
        ("Service", "db", "/spec/selector/drover.dev~1cluster", "other"),
        ("Service", "db-member-peer", "/spec/publishNotReadyAddresses", False),
        ("ConfigMap", "db-member", "/data/ETCD_INITIAL_CLUSTER", "other=http://localhost:2380"),
        ("StatefulSet", "db-member", "/spec/replicas", 1),
        ("StatefulSet", "db-member", "/spec/template/spec/containers/0/image", "lab.local/other:1"),
        ("PodDisruptionBudget", "db-member", "/spec/maxUnavailable", 3),
        ("Secret", "db-client", "/data/uri", "b3RoZXI="),
        ("Service", "db", "/metadata/labels/drover.dev~1shard", "none"),  # hides it from the worker's watch
    ],
)
def test_edited_child_is_restored(tenant: Namespace, cluster: Cluster, kind: str, name: str, path: str, value: object):
    def content(resource: Object) -> list[object]:
        return [resource["metadata"]["uid"], resource["metadata"]["labels"], resource.get("spec"), resource.get("data")]

    before = content(tenant.get(kind, name))
    assert content(tenant.patch(kind, name, [{"op": "replace", "path": path, "value": value}])) != before
    wait_for("the edit to be undone", lambda: content(tenant.get(kind, name)) == before, explain=cluster.describe)
    cluster.wait("Ready")


@pytest.mark.parametrize(
    ("kind", "name", "fields"),
    [
        ("ConfigMap", "db-member", {"data": {"mine": "yes"}}),
        ("Service", "db", {"spec": {"ports": [{"port": 80}]}}),
        ("Secret", "db-identity", {"stringData": {"mine": "yes"}}),
        ("Secret", "db-client", {"stringData": {"mine": "yes"}}),
    ],
)
def test_foreign_namesake_is_left_alone(tenant: Namespace, kind: str, name: str, fields: Object):
    foreign = tenant.create(kind, name, **fields)
    cluster = etcd.create(tenant)
    assert name in cluster.wait("Stalled", reason="NameConflict")["message"]
    stays(f"{kind} {name}", lambda: tenant.get(kind, name), seconds=2)
    assert tenant.get(kind, name) == foreign

    tenant.delete(kind, name)
    cluster.wait("Ready")


def test_what_kubectl_adds_or_renames_is_undone_but_annotations_stay(tenant: Namespace, cluster: Cluster):
    def edit(kind: str, name: str, *operations: Object) -> None:
        done = tenant.lab.kubectl("-n", tenant.name, "patch", kind, name, "--type=json", "-p", json.dumps(operations))
        assert done.returncode == 0, done.stderr

    before = [tenant.get("StatefulSet", "db-member")["spec"], tenant.get("Service", "db")["spec"]]
    edit(
        "StatefulSet",
        "db-member",
        {"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "MINE"}},
    )
    edit(
        "Service",
        "db",
        {"op": "replace", "path": "/spec/ports/0/port", "value": 1234},
        {"op": "add", "path": "/metadata/annotations/mine", "value": "yes"},
    )
    wait_for(
        "the edits to be undone",
        lambda: [tenant.get("StatefulSet", "db-member")["spec"], tenant.get("Service", "db")["spec"]] == before,
        explain=cluster.describe,
    )
    assert tenant.get("Service", "db")["metadata"]["annotations"]["mine"] == "yes"


def test_field_that_leaves_the_spec_leaves_the_child(tenant: Namespace):
    """Server-side apply alone would keep it, since the child was made by POST."""
    cluster = etcd.create(tenant, service={"type": "NodePort", "annotations": {"first": "1"}})
    cluster.wait("Ready")
    cluster.edit(service={"type": None, "annotations": {"first": None, "second": "2"}})
    cluster.wait("Ready")
    service = tenant.get("Service", "db")
    assert service["spec"]["type"] == "ClusterIP"
    assert service["metadata"]["annotations"].keys() & {"first", "second"} == {"second"}


def test_orphans_are_adopted_by_a_namesake(tenant: Namespace, cluster: Cluster):
    pods = uids(cluster.children("Pod"))
    children = uids([tenant.get(kind, name) for kind, name in CHILDREN if kind == "Secret"])
    tenant.delete("DroverCluster", "db", "Orphan")
    tenant.wait_gone("DroverCluster", "db")

    cluster = etcd.create(tenant)
    cluster.wait("Ready")
    for kind, name in CHILDREN:
        assert [o["uid"] for o in tenant.get(kind, name)["metadata"]["ownerReferences"]] == [
            cluster.get()["metadata"]["uid"]
        ]
    assert uids([tenant.get("Secret", name) for name in children]) == children
    assert uids(cluster.children("Pod")) == pods


def test_stray_is_pruned_but_a_lookalike_is_not(tenant: Namespace, cluster: Cluster):
    child = tenant.get("ConfigMap", "db-member")["metadata"]
    lookalike = tenant.create("ConfigMap", "db-lookalike", {"labels": child["labels"]})
    tenant.create("ConfigMap", "db-stray", {"labels": child["labels"], "ownerReferences": child["ownerReferences"]})
    tenant.wait_gone("ConfigMap", "db-stray")
    stays("the lookalike", lambda: tenant.find("ConfigMap", "db-lookalike"), seconds=2)
    assert tenant.get("ConfigMap", "db-lookalike") == lookalike


def test_paused_cluster_gets_status_and_nothing_else(tenant: Namespace, cluster: Cluster):
    cluster.edit(paused=True)
    cluster.wait_reason("Paused")
    mark = tenant.lab.audit.mark()

    tenant.delete("ConfigMap", "db-member")
    tenant.patch("Pod", "db-member-0", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}, "status")
    wait_for("status to follow", lambda: cluster.status()["components"]["member"]["ready"] == 2)
    stays("the missing ConfigMap", lambda: tenant.find("ConfigMap", "db-member"), seconds=3)
    assert [w for w in cluster.writes(mark) if w.subresource != "status" and w.resource != "events"] == []

    cluster.edit(paused=False)
    wait_for("the ConfigMap to return", lambda: tenant.find("ConfigMap", "db-member"), explain=cluster.describe)


def test_policy_retain_keeps_the_data_for_a_namesake(tenant: Namespace, cluster: Cluster):
    data = data_of(cluster)
    assert data.keys() == {"db-identity", *(f"etcd-data-db-member-{i}" for i in range(3))}
    authority = tenant.secret("db-client")["ca.crt"]
    assert "finalizers" not in cluster.get()["metadata"]

    cluster.delete()
    wait_children_gone(tenant)
    assert data_of(cluster) == data

    etcd.create(tenant).wait("Ready")
    assert data_of(cluster) == data
    assert tenant.secret("db-client")["ca.crt"] == authority


def test_policy_delete_removes_its_own_data_only(tenant: Namespace):
    cluster = etcd.create(tenant, deletionPolicy="Delete")
    neighbour = etcd.create(tenant, "db2")
    cluster.wait("Ready")
    neighbour.wait("Ready")
    assert cluster.get()["metadata"]["finalizers"] == ["drover.dev/delete-data"]
    assert len(data_of(cluster)) == 4
    spared = data_of(neighbour)

    cluster.delete()
    assert data_of(cluster) == {}
    wait_children_gone(tenant)
    wait_for("the claims to go", lambda: not cluster.children(CLAIM), explain=tenant.describe)
    assert data_of(neighbour) == spared


def test_returning_to_policy_retain_drops_the_finalizer(cluster: Cluster):
    cluster.edit(deletionPolicy="Delete")
    wait_for("the finalizer", lambda: cluster.get()["metadata"].get("finalizers"), explain=cluster.describe)
    cluster.edit(deletionPolicy="Retain")
    wait_for("no finalizer", lambda: not cluster.get()["metadata"].get("finalizers"), explain=cluster.describe)


def test_full_quota_holds_back_one_object_until_it_is_raised(tenant: Namespace):
    tenant.create("ResourceQuota", "tight", spec={"hard": {"services": "1"}})
    wait_for("the quota to count", lambda: tenant.get("ResourceQuota", "tight").get("status"))
    cluster = etcd.create(tenant)

    assert "tight" in cluster.wait_reason("QuotaExceeded")["message"]
    wait_for("a later step", lambda: tenant.find("PodDisruptionBudget", "db-member"), explain=cluster.describe)
    cluster.wait("Ready", "False")
    assert not tenant.find("Service", "db")

    tenant.patch("ResourceQuota", "tight", {"spec": {"hard": {"services": "2"}}})
    cluster.wait("Ready")
    assert tenant.find("Service", "db")
