"""The daemons as processes: endpoints, signals, and what they say when their surroundings are wrong."""

import pytest

from harness import etcd
from harness.data import succeed
from harness.fleet import NAMESPACE, Fleet
from harness.lab import ControlPlane
from harness.wait import wait_for


def wait_ready(fleet: Fleet, identity: str) -> None:
    wait_for(f"/readyz of {identity}", lambda: fleet.http(identity, "/readyz")[0] == 200)


def test_endpoints_and_clean_exit(api: ControlPlane, fleet: Fleet):
    worker = fleet.start_worker()
    wait_for("/healthz", lambda: fleet.http(worker, "/healthz")[0] == 200)
    assert fleet.http(worker, "/readyz")[0] == 503, "a worker without a leader is not ready"

    fleet.start(coordinators=2, workers=0)
    for identity in fleet.running():
        wait_ready(fleet, identity)
        assert fleet.http(identity, "/healthz")[0] == 200
        assert fleet.http(identity, "/nothing")[0] == 404
        assert any(series.startswith("drover_") for series in fleet.metrics(identity))

    before = fleet.metrics(worker)
    etcd.create(api.namespace()).wait("Ready")
    grown = [series for series, value in fleet.metrics(worker).items() if value > before.get(series, 0)]
    assert any("reconcile" in series or "pass" in series for series in grown), grown

    leader = fleet.status()["leader"]
    assert fleet.stop(leader) == 0
    [standby] = fleet.running("coordinator")
    assert fleet.wait_settled()["leader"] == standby
    assert fleet.stop(worker) == 0
    assert fleet.stop(standby) == 0
    assert not api.kube.get("Lease", NAMESPACE, "drover")["spec"].get("holderIdentity"), "the Lease is released"


def test_a_second_fleet_waits_until_the_first_is_gone(api: ControlPlane, fleet: Fleet):
    fleet.restrict()
    fleet.start()
    first = fleet.running()
    cluster = etcd.create(api.namespace())
    cluster.wait("Ready")

    elsewhere = api.namespace().name
    flags = ["--namespace", elsewhere, "--kubeconfig", str(api.kubeconfig)]
    coordinator, worker = fleet.start_coordinator("rival", flags), fleet.start_worker("rivals-worker", flags)
    found = f"fleet, in namespace {NAMESPACE}, has the clusters"
    fleet.wait_log(coordinator, found)
    fleet.wait_log(coordinator, "elected leader")
    assert found in succeed(api.drover("fleet", "-n", elsewhere))
    wait_for("its objection", lambda: found in fleet.http(coordinator, "/readyz")[1])
    cluster.edit(service={"annotations": {"by": "the first"}})
    cluster.wait("Ready")
    assert fleet.http(worker, "/readyz")[0] == 503

    assert [fleet.stop(identity) for identity in first] == [0, 0]
    assert [w for w in api.audit.writes() if w.identity == worker] == []
    cluster.edit(service={"annotations": {"by": "the second"}})
    cluster.wait("Ready")
    assert [w for w in api.audit.writes() if w.identity == worker]
    fleet.wait_log(fleet.start_coordinator(), f"fleet, in namespace {elsewhere}, has the clusters")


def test_clean_exit_while_the_api_server_hangs(api: ControlPlane, fleet: Fleet):
    fleet.start()
    api.freeze()
    assert [fleet.stop(identity) for identity in fleet.running()] == [0, 0]


@pytest.mark.control_plane(crds=False)
def test_missing_crd_is_named_with_its_cure_and_retried(api: ControlPlane, fleet: Fleet):
    coordinator = fleet.start_coordinator()
    fleet.start_worker()
    assert "drover crds" in fleet.wait_log(coordinator, "(?i)drovercluster.*CRD|CRD.*drovercluster")

    api.install_crds()
    etcd.create(api.namespace()).wait("Ready")


@pytest.mark.parametrize(("role", "resource"), [("coordinator", "droverclusters"), ("worker", "statefulsets")])
def test_missing_permission_is_named_with_its_cure_and_retried(
    api: ControlPlane, fleet: Fleet, role: str, resource: str
):
    def rules(*groups: str) -> list[dict]:
        return [{"apiGroups": list(groups), "resources": ["*"], "verbs": ["*"]}]

    withheld = {"droverclusters": "drover.dev", "statefulsets": "apps"}[resource]
    granted = {"", "apps", "batch", "policy", "coordination.k8s.io", "events.k8s.io", "drover.dev"} - {withheld}
    api.kube.create("ClusterRole", None, {"metadata": {"name": role}, "rules": rules(*granted)})
    binding = {
        "metadata": {"name": role},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": role}],
    }
    api.kube.create("ClusterRoleBinding", None, binding)
    flags = {role: ["--kubeconfig", str(api.kubeconfig_for(NAMESPACE, role))]}
    identities = {
        "coordinator": fleet.start_coordinator(flags=flags.get("coordinator", [])),
        "worker": fleet.start_worker(flags=flags.get("worker", [])),
    }

    fleet.wait_log(identities[role], f"(?i)(?=.*{resource})(?=.*(grant|RBAC|ClusterRole))")

    api.kube.patch("ClusterRole", None, role, {"rules": rules(*granted, withheld)})
    etcd.create(api.namespace()).wait("Ready")
