"""A real kube-apiserver keeps its objects in a Drover etcd, through every operation and the loss of a node."""

import contextlib

import pytest

from harness import etcd
from harness.cluster import CLAIM, Cluster
from harness.etcd_judges import GuestKubernetes
from harness.etcd_traffic import Gateway, Traffic
from harness.kube import Kube, uids
from harness.namespace import Namespace
from harness.site import Site, node_of
from harness.wait import wait_for

MIB = 2**20


def ids(cluster: Cluster) -> dict[str, str | None]:
    return {member["name"]: member.get("id") for member in cluster.status()["members"]}


def pods(cluster: Cluster) -> dict[str, str]:
    return uids(cluster.children("Pod"))


def homes(cluster: Cluster) -> dict[str, str | None]:
    return {pod["metadata"]["name"]: node_of(pod) for pod in cluster.children("Pod")}


def file_sizes(cluster: Cluster) -> list[float]:
    """Of every member's database, by etcd's own metrics."""
    network, name = cluster.namespace.lab.network, "etcd_mvcc_db_total_size_in_bytes "
    pages = [network.request("GET", f"http://{p['status']['podIP']}:2381/metrics")[1] for p in cluster.children("Pod")]
    return [float(page.split("\n" + name)[1].split()[0]) for page in pages]


def leave_free_pages(kube: Kube, mebibytes: int) -> None:
    """The API server's own compaction then frees them."""
    for number in range(mebibytes):
        kube.create(
            "ConfigMap", "kube-public", {"metadata": {"name": f"large-{number}"}, "data": {"x": "x" * (MIB - 9)}}
        )
    kube.text("DELETE", kube.path("ConfigMap", "kube-public"))


@pytest.mark.site(nodes=4)
def test_api_server_loses_no_write_and_never_restarts(site: Site, site_tenant: Namespace):
    cluster = etcd.create(site_tenant, minor="3.5", etcd={"quota": "64Mi"})
    cluster.wait("Ready")

    with contextlib.closing(GuestKubernetes(cluster, site.directory / "guest")) as guest, Traffic(cluster) as traffic:

        def settle() -> None:
            cluster.wait("Ready", timeout=600)
            cluster.wait("Available", reason="Healthy")
            guest.verify()
            traffic.verify()  # which also requires that a majority of the voters has always run

        settle()
        founders, claims = pods(cluster), uids(cluster.children(CLAIM))
        for replicas in (5, 3):
            cluster.edit(components={"member": {"replicas": replicas}})
            settle()
            assert Gateway(cluster).voters() == {f"db-member-{i}" for i in range(replicas)}
            assert site_tenant.secret("db-client")["endpoints"].count(",") == replicas - 1
        assert (pods(cluster), uids(cluster.children(CLAIM))) == (founders, claims), "scaling restarts nobody"

        cluster.operate("Restart")
        settle()
        assert not set(pods(cluster).values()) & set(founders.values())

        site.load_image(etcd.image("3.6"))
        cluster.edit(version=etcd.VERSIONS["3.6"])
        settle()
        assert cluster.status()["version"] == etcd.VERSIONS["3.6"]

        certificate = site_tenant.secret("db-client")["tls.crt"]
        cluster.operate("RotateCA", timeout=900)
        settle()
        assert site_tenant.secret("db-client")["tls.crt"] != certificate

        before = ids(cluster)
        cluster.lose_disk("db-member-1")
        old = None, before["db-member-1"]
        wait_for("a new id", lambda: ids(cluster)["db-member-1"] not in old, 300, explain=cluster.describe)
        settle()
        cluster.operate("ReplaceMember", member="db-member-0")
        settle()
        assert [name for name, now in ids(cluster).items() if now == before[name]] == ["db-member-2"]
        assert "db-member-7" in cluster.operate("ReplaceMember", "Failed", member="db-member-7")["message"]
        assert "quorum" in cluster.operate("RecoverQuorum", "Failed")["message"]
        assert cluster.operate("FinalizeUpgrade", "Failed")["reason"] == "Unsupported"

        leave_free_pages(guest.kube, 38)
        assert max(file_sizes(cluster)) > 32 * MIB
        wait_for("a defragmentation", lambda: max(file_sizes(cluster)) < 16 * MIB, 300, 2, cluster.describe)
        settle()

        placed, claims = homes(cluster), uids(cluster.children(CLAIM))
        assert len(set(placed.values())) == 3, "members spread"
        first, second, third = (placed[f"db-member-{i}"] for i in range(3))
        assert site.drain(first).returncode == 0
        wait_for("the cause", lambda: "didn't match" in str(cluster.status()), explain=cluster.describe)
        assert homes(cluster)["db-member-0"] is None, "its disk is on the drained node"
        assert "disruption budget" in site.drain(second, timeout=3).stderr
        guest.verify()
        site.uncordon(first)
        site.uncordon(second)
        settle()
        assert (homes(cluster), uids(cluster.children(CLAIM))) == (placed, claims)

        site.power_off(third)
        cluster.wait("Available", reason="Degraded")
        wait_for("the cause", lambda: "node does not answer" in str(cluster.status()), explain=cluster.describe)
        guest.verify()
        cluster.edit(replaceAfter="10s")
        wait_for("a new home", lambda: homes(cluster).get("db-member-2") not in (None, third), 300, 1, cluster.describe)
        cluster.edit(replaceAfter=None)
        settle()
        assert set(homes(cluster).values()) == set(site.nodes) - {third}
        assert ids(cluster)["db-member-2"] != before["db-member-2"]
