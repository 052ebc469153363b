"""What an administrator may do to a real cluster in a hurry."""

from harness import etcd
from harness.cluster import CLAIM
from harness.kube import is_true, uids
from harness.namespace import Namespace
from harness.wait import wait_for


def test_older_identity_is_restored_and_a_broken_member_is_evicted(node_tenant: Namespace):
    cluster = etcd.create(node_tenant, components={"member": {"replicas": 1}})
    cluster.wait("Available", reason="Healthy")
    older = node_tenant.get("Secret", "db-identity")["data"]
    cluster.edit(components={"member": {"replicas": 3}})
    cluster.wait("Ready")
    etcd.put(cluster, "kept", "yes")
    before = uids(cluster.children("Pod") + cluster.children(CLAIM))

    node_tenant.patch("Secret", "db-identity", {"data": older})
    wait_for("the mending", lambda: node_tenant.list("Event", fields="reason=RecordMended"), explain=cluster.describe)
    wait_for(
        "three active members in the record",
        lambda: (
            (record := node_tenant.secret("db-identity")["record"]).count('"ordinal"') == 3 and '"state"' not in record
        ),
        explain=cluster.describe,
    )
    cluster.wait("Ready")
    assert etcd.get(cluster, "kept") == "yes"
    assert uids(cluster.children("Pod") + cluster.children(CLAIM)) == before

    # With two down the budget is overdrawn, and by default Kubernetes would then evict neither.
    for pod in ("db-member-1", "db-member-2"):
        node_tenant.patch(
            "Pod", pod, [{"op": "replace", "path": "/spec/containers/0/image", "value": "lab.local/missing"}]
        )
    wait_for(
        "both to be down",
        lambda: not any(is_true(p, "Ready") for p in cluster.children("Pod")),
        explain=cluster.describe,
    )
    wait_for(
        "the budget to know",
        lambda: node_tenant.get("PodDisruptionBudget", "db-member")["status"]["currentHealthy"] == 0,
    )
    kube = node_tenant.lab.kube
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "db-member-2"}}
    reply = kube.request("POST", kube.path("Pod", node_tenant.name, "db-member-2") + "/eviction?dryRun=All", eviction)
    assert reply["status"] == "Success"
