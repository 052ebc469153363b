"""A worker's caches and queue under moves, outages and a neighbour whose writes hang."""

import socket

from harness import etcd
from harness.audit import Write
from harness.cluster import Cluster
from harness.fleet import Fleet
from harness.lab import ControlPlane
from harness.wait import stays, wait_for


def ready_clusters(api: ControlPlane, count: int) -> list[Cluster]:
    namespace = api.namespace()
    clusters = [etcd.create(namespace, f"db{i}") for i in range(count)]
    for cluster in clusters:
        cluster.wait("Ready")
    return clusters


def assert_all_heal(clusters: list[Cluster]) -> None:
    for cluster in clusters:
        cluster.namespace.delete("PodDisruptionBudget", cluster.children("PodDisruptionBudget")[0]["metadata"]["name"])
    for cluster in clusters:
        wait_for(f"the budget of {cluster.name}", lambda cluster=cluster: cluster.children("PodDisruptionBudget"))


def test_moves_write_nothing_and_moved_clusters_heal(api: ControlPlane, fleet: Fleet):
    fleet.start()
    clusters = ready_clusters(api, 12)
    [first] = fleet.running("worker")

    mark = api.audit.mark()
    fleet.start(coordinators=0, workers=2)
    assert fleet.stop(first) == 0
    fleet.wait_settled()

    def work() -> list[Write]:
        return [w for w in api.audit.writes(since=mark) if w.resource not in ("leases", "events")]

    stays("the list of writes", work, seconds=3)
    assert work() == []
    assert_all_heal(clusters)


def test_clusters_heal_after_the_api_server_restarts(api: ControlPlane, fleet: Fleet):
    fleet.start(workers=2)
    clusters = ready_clusters(api, 6)
    api.stop()
    api.start()
    assert_all_heal(clusters)
    etcd.create(api.namespace()).wait("Ready")


def test_a_frozen_worker_wakes_without_writing_for_lost_shards(api: ControlPlane, fleet: Fleet):
    fleet.start(workers=2)
    clusters = ready_clusters(api, 8)
    frozen = fleet.running("worker")[0]
    fleet.freeze(frozen)
    try:
        assert_all_heal(clusters)
        mark = api.audit.mark()
    finally:
        fleet.thaw(frozen)
    fleet.wait_settled()
    assert [w for w in api.audit.writes(since=mark) if w.identity == frozen] == []
    assert_all_heal(clusters)


def test_a_namespace_whose_webhook_hangs_holds_up_no_other(api: ControlPlane, fleet: Fleet):
    fleet.start()
    [worker] = fleet.running("worker")
    hung = api.namespace()
    with socket.create_server(("127.0.0.1", 0), backlog=256) as silent:
        webhook = {
            "name": "silent.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{silent.getsockname()[1]}/"},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": hung.name}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "timeoutSeconds": 30,
        }
        api.kube.create("ValidatingWebhookConfiguration", None, {"metadata": {"name": "silent"}, "webhooks": [webhook]})
        stuck = [etcd.create(hung, f"db{i}") for i in range(40)]
        in_flight = 'drover_worker_requests{target="api",state="in_flight"}'
        wait_for("the namespace to reach its cap", lambda: fleet.metrics(worker)[in_flight] == 12)

        quiet = etcd.create(api.namespace())
        quiet.wait("Ready")
        assert not any(cluster.children("StatefulSet") for cluster in stuck[-5:])
        api.kube.delete("ValidatingWebhookConfiguration", None, "silent")
    for cluster in stuck:
        cluster.wait("Ready")


def test_a_referenced_secret_wakes_its_cluster_and_then_all_rests(api: ControlPlane, fleet: Fleet):
    fleet.start()
    [worker] = fleet.running("worker")
    [donor] = ready_clusters(api, 1)
    namespace = donor.namespace
    provided = {role: {"secretName": "mine"} for role in ("server", "peer", "client")}
    cluster = etcd.create(namespace, "provided", tls={"mode": "Provided", **provided})

    def complaint() -> str:
        return next((c["message"] for c in cluster.status().get("conditions", []) if "mine" in c["message"]), "")

    missing = wait_for("the missing Secret to be named", complaint)
    namespace.create("Secret", "mine", stringData={"tls.crt": "x", "tls.key": "x", "ca.crt": "x"})
    wait_for("the Secret to be read", lambda: complaint() not in ("", missing), explain=cluster.describe)

    def passes() -> float:
        return sum(n for series, n in fleet.metrics(worker).items() if "reconcile_total" in series)

    before = passes()
    stays("whether passes spin", lambda: passes() > before + 50, seconds=3)
    assert passes() <= before + 50
