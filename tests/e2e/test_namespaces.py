"""Clusters in namespaces that are out of the ordinary: restored under another name, or with a range of uids."""

from collections.abc import Iterator

import pytest

from harness import etcd
from harness.cluster import CLAIM, KIND, Cluster
from harness.kube import Object, uids
from harness.namespace import Namespace
from harness.wait import wait_for

SHARD = "drover.dev/shard"


def restore(item: Object, kind: str, target: Namespace) -> None:
    """As a backup tool would, but always with the label of another shard."""
    metadata = {key: item["metadata"].get(key, {}) for key in ("labels", "annotations")}
    if SHARD in metadata["labels"]:
        metadata["labels"][SHARD] = "999"
    item.get("spec", {}).pop("nodeName", None)
    target.create(kind, item["metadata"]["name"], metadata, **{k: item[k] for k in ("spec", "data") if k in item})


@pytest.fixture
def original(tenant: Namespace) -> Cluster:
    growing = {"metadata": {"name": tenant.name}, "provisioner": "lab.drover.dev/none", "allowVolumeExpansion": True}
    tenant.lab.kube.create("StorageClass", None, growing)
    cluster = etcd.create(tenant, components={"member": {"storage": {"className": tenant.name}}})
    cluster.wait("Ready")
    return cluster


@pytest.fixture
def elsewhere(tenant: Namespace) -> Iterator[Namespace]:
    namespace = tenant.lab.namespace()
    yield namespace
    tenant.lab.kube.delete("Namespace", None, namespace.name)


def test_restored_claims_grow_and_are_deleted(original: Cluster, elsewhere: Namespace):
    for kind in (CLAIM, "Secret", "ConfigMap", "Pod"):
        for item in original.children(kind):
            restore(item, kind, elsewhere)
    claims = uids(elsewhere.list(CLAIM))
    cluster = Cluster.create(elsewhere, "db", original.get()["spec"])
    # The pods name the old namespace, so they are due for a restart, which needs a database.
    wait_for("the pods to be seen", lambda: cluster.status().get("readyPods") == "3/3", explain=cluster.describe)
    assert uids(cluster.children(CLAIM)) == claims

    cluster.edit(components={"member": {"storage": {"size": "20Gi"}}}, deletionPolicy="Delete")
    wait_for(
        "the claims to be asked to grow",
        lambda: {c["spec"]["resources"]["requests"]["storage"] for c in cluster.children(CLAIM)} == {"20Gi"},
        explain=cluster.describe,
    )
    cluster.delete()
    wait_for("the claims to go", lambda: not elsewhere.list(CLAIM), explain=elsewhere.describe)


@pytest.mark.parametrize("place", ["at home", "elsewhere"])
def test_restored_claims_get_no_new_identity_but_take_their_own_back(original: Cluster, elsewhere: Namespace, place):
    home, spec, claims = original.namespace, original.get()["spec"], original.children(CLAIM)
    identity, ca = home.get("Secret", "db-identity")["data"], home.secret("db-client")["ca.crt"]
    target = home if place == "at home" else elsewhere
    original.edit(deletionPolicy="Delete")
    original.wait("Ready")
    original.delete()
    wait_for("all of it to go", lambda: not home.list(CLAIM) + original.children("Secret"), explain=home.describe)
    for item in claims:
        restore(item, CLAIM, target)
    cluster = Cluster.create(target, "db", spec)
    cluster.wait("Stalled", reason="IdentityLost", timeout=120)
    assert not target.find("Secret", "db-identity")

    target.create("Secret", "db-identity", data=identity)
    if place == "at home":
        cluster.wait("Ready", timeout=120)
        assert target.secret("db-client")["ca.crt"] == ca
    else:
        cluster.wait("Stalled", reason="CopiedDisks", timeout=120)
    assert "db-identity" in [secret["metadata"]["name"] for secret in cluster.children("Secret")]


def test_pods_run_under_the_namespaces_range(tenant: Namespace):
    ranges = {
        "openshift.io/sa.scc.uid-range": "1000680000/10000",
        "openshift.io/sa.scc.supplemental-groups": "1000690000/10000",
    }
    tenant.lab.kube.patch("Namespace", None, tenant.name, {"metadata": {"annotations": ranges}})
    cluster = etcd.create(tenant)
    cluster.wait("Ready")
    contexts = [pod["spec"]["securityContext"] for pod in cluster.children("Pod")]
    assert [(c["runAsUser"], c["fsGroup"]) for c in contexts] == [(1000680000, 1000690000)] * 3


def test_an_operation_fails_when_its_cluster_is_deleted(original: Cluster):
    """Without a database behind the pods, the restart waits for ever."""
    tenant = original.namespace
    tenant.create("DroverOperation", "restart", spec={"cluster": "db", "type": "Restart"})

    def status() -> Object:
        return tenant.get("DroverOperation", "restart")["status"]

    wait_for("it to run", lambda: status().get("phase") == "Running", explain=original.describe)
    tenant.delete(KIND, "db")
    wait_for("it to fail", lambda: status().get("reason") == "ClusterDeleted")
    assert status()["phase"] == "Failed"
