"""Real SeaweedFS on several nodes."""

from collections import defaultdict

import pytest

from harness import seaweedfs
from harness.kube import ApiError
from harness.namespace import Namespace
from harness.seaweedfs import BUCKET, ask_master, placement, wait_healthy
from harness.seaweedfs_copies import Traffic
from harness.site import Site, node_of
from harness.wait import wait_for


def evict(namespace: Namespace, pod: str) -> bool:
    """Whether the disruption budgets allow it."""
    kube = namespace.lab.kube
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    try:
        kube.request("POST", f"{kube.path('Pod', namespace.name, pod)}/eviction", eviction)
    except ApiError as error:
        if "disruption budget" not in error.message:
            raise
        return False
    return True


@pytest.mark.soak
@pytest.mark.site(nodes=3)
def test_copies_lie_on_distinct_nodes_and_a_drain_takes_one(site: Site, site_tenant: Namespace):
    one, two = {"replicas": 1}, {"replicas": 2}
    pools = {"master": one, "s3": one, "volume": two, "more": {"role": "volume", **two}}
    cluster = seaweedfs.create(site_tenant, components=pools)
    wait_healthy(cluster)
    nodes = {pod: node_of(site_tenant.get("Pod", pod)) for pod in placement(cluster)}
    assert set(nodes.values()) == set(site.nodes)
    neighbours = [pod for pod, node in nodes.items() if list(nodes.values()).count(node) == 2]

    def crowded() -> set[int]:
        places = defaultdict(list)
        for pod, (_, _, volumes) in placement(cluster).items():
            for volume in volumes:
                places[volume].append(nodes[pod])
        return {volume for volume, its in places.items() if len(set(its)) < len(its)}

    with Traffic(cluster) as writer:
        address = f"{neighbours[0]}.{neighbours[0][:-2]}-peer.{site_tenant.name}.svc.cluster.local:8080"
        while not crowded():
            ask_master(cluster, f"/vol/grow?collection={BUCKET}&count=1&dataNode={address}")
        wait_for(
            "the copies to be parted",
            lambda: not crowded() and "operation" not in cluster.status(),
            timeout=300,
            explain=cluster.describe,
        )
        wait_healthy(cluster)
        writer.wait_progress()

        # Its claim ties the first to a node that is closed, so it stays down.
        site.cordon(nodes["db-volume-0"])
        wait_for("an eviction to be allowed", lambda: evict(site_tenant, "db-volume-0"), interval=2)
        assert not evict(site_tenant, "db-more-0")
        cluster.wait("Ready", "False")
        site.uncordon(nodes["db-volume-0"])
        wait_healthy(cluster)
        writer.wait_progress()
    writer.read_each_copy()
