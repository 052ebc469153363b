"""A lost node and a certificate that comes due, on the engines whose own stories do not have them."""

import pytest

from harness import cockroachdb, foundationdb, seaweedfs, standin, ytsaurus
from harness.cluster import Cluster
from harness.kube import uids
from harness.namespace import Namespace
from harness.wait import wait_for


def renew(cluster: Cluster, secret: str) -> None:
    """Brings the date forward, and waits until every pod runs on the new certificate."""
    selector = f"{cluster.selector},drover.dev/component!=job"
    old, pods = cluster.namespace.secret(secret)["tls.crt"], uids(cluster.namespace.list("Pod", selector))
    due = {"drover.dev/renew-after": "2020-01-01T00:00:00Z"}
    cluster.namespace.patch("Secret", secret, {"metadata": {"annotations": due}})
    wait_for("a renewal", lambda: cluster.namespace.secret(secret)["tls.crt"] != old, explain=cluster.describe)

    def restarted() -> bool:
        return not set(pods.values()) & set(uids(cluster.namespace.list("Pod", selector)).values())

    wait_for("every pod to restart", restarted, timeout=900, interval=1, explain=cluster.describe)


def assert_only_loss_is(cluster: Cluster, pod: str) -> None:
    assert [text for text in standin.violations(cluster) if not text.startswith(f"the disk of {pod}.")] == []


def test_seaweedfs_loses_a_node(node_tenant: Namespace):
    cluster = seaweedfs.create(node_tenant, components={"master": {"replicas": 1}, "s3": {"replicas": 1}})
    seaweedfs.wait_healthy(cluster)
    with seaweedfs.Writer(cluster) as writer:
        writer.wait_progress()
        cluster.lose_node(next(pod for pod, (_, _, volumes) in seaweedfs.placement(cluster).items() if volumes))
        seaweedfs.wait_healthy(cluster)
        writer.wait_progress()
    writer.read_back()


@pytest.mark.standin("cockroachdb")
def test_cockroachdb_renews_and_loses_a_node(node_tenant: Namespace):
    cluster = cockroachdb.create(node_tenant, cockroachdb={"checkVersion": False})
    cockroachdb.settle(cluster)
    client = cockroachdb.Client(cluster)
    renew(cluster, "db-node-tls")
    cockroachdb.settle(cluster)
    cluster.lose_node("db-node-2")
    cockroachdb.settle(cluster)
    client.verify()
    assert_only_loss_is(cluster, "db-node-2")


@pytest.mark.standin("foundationdb")
def test_foundationdb_renews_and_loses_a_node(node_tenant: Namespace):
    cluster = foundationdb.create(node_tenant, components=foundationdb.groups(storage=3, log=2, stateless=0))
    foundationdb.wait_serving(cluster)
    foundationdb.put(cluster, "greeting", "hello")
    renew(cluster, "db-server-tls")
    foundationdb.wait_serving(cluster)
    cluster.lose_node("db-storage-2")
    foundationdb.wait_serving(cluster)
    assert foundationdb.get(cluster, "greeting") == "hello"
    assert_only_loss_is(cluster, "db-storage-2")


@pytest.mark.standin("ytsaurus")
def test_ytsaurus_renews_and_loses_a_node(node_tenant: Namespace):
    cluster = ytsaurus.create(node_tenant, replicas={"data-node": 2})
    ytsaurus.wait_healthy(cluster)
    ytsaurus.write_file(cluster, "greeting", "hello")
    renew(cluster, "db-peer-tls")
    ytsaurus.wait_healthy(cluster)
    cluster.lose_node("db-data-node-1")
    ytsaurus.wait_healthy(cluster)
    assert ytsaurus.read_file(cluster, "greeting") == "hello"
    assert_only_loss_is(cluster, "db-data-node-1")
