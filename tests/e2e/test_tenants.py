"""What tenants can ask for around their clusters, and what their GitOps tools see."""

import json

import pytest
import yaml

from harness import etcd, paths
from harness.cluster import Cluster
from harness.data import output
from harness.fleet import NAMESPACE
from harness.namespace import Namespace
from harness.wait import wait_for

POD_MONITORS = {
    "metadata": {"name": "podmonitors.monitoring.coreos.com"},
    "spec": {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "PodMonitor", "plural": "podmonitors"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


def selects(selector, labels):
    return selector.get("matchLabels", {}).items() <= labels.items()


def admits(policy, namespace, labels, port):
    """Reads a policy as Kubernetes documents it. test_surroundings.py has one enforced."""

    def fits(peer):
        if "namespaceSelector" in peer:
            in_scope = selects(peer["namespaceSelector"], {"kubernetes.io/metadata.name": namespace})
        else:
            in_scope = namespace == policy["metadata"]["namespace"]
        return in_scope and selects(peer.get("podSelector", {}), labels)

    rules = [r for r in policy["spec"]["ingress"] if port in [p["port"] for p in r.get("ports", [{"port": port}])]]
    return any(fits(peer) for rule in rules for peer in rule["from"])


def test_network_policy_admits_members_workers_and_clients_only(tenant):
    clients = [{"podSelector": {"matchLabels": {"app": "shop"}}}]
    cluster = etcd.create(tenant, networkPolicy={"enabled": True, "clients": clients})
    cluster.wait("Ready")
    policy = tenant.get("NetworkPolicy", "db")
    member = cluster.children("Pod")[0]["metadata"]["labels"]
    manifests = yaml.safe_load_all((paths.ROOT / "deploy/fleet.yaml").read_text())
    deployment = next(m for m in manifests if (m["kind"], m["metadata"]["name"]) == ("Deployment", "drover-worker"))
    worker = deployment["spec"]["template"]["metadata"]["labels"]

    assert selects(policy["spec"]["podSelector"], member)
    assert admits(policy, tenant.name, member, 2380)
    assert admits(policy, NAMESPACE, worker, 2379)
    assert admits(policy, tenant.name, {"app": "shop"}, 2379)
    assert not admits(policy, tenant.name, {"app": "shop"}, 2380)
    assert not admits(policy, tenant.name, {"app": "other"}, 2379)
    assert not admits(policy, "elsewhere", worker, 2379)

    cluster.edit(networkPolicy=None)
    tenant.wait_gone("NetworkPolicy", "db")


def test_pod_monitor_follows_its_kind(api, fleet):
    fleet.restrict()
    fleet.start()
    cluster = etcd.create(api.namespace())
    cluster.wait("Ready")
    api.kube.create("CustomResourceDefinition", None, POD_MONITORS)
    cluster.wait("Monitored")
    (monitor,) = cluster.children("PodMonitor")
    pod = cluster.children("Pod")[0]
    assert selects(monitor["spec"]["selector"], pod["metadata"]["labels"])
    ports = {port["name"]: port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]}
    assert ports[monitor["spec"]["podMetricsEndpoints"][0]["port"]] == 2381

    api.kube.delete("CustomResourceDefinition", None, POD_MONITORS["metadata"]["name"])
    cluster.wait("Monitored", "False", "NoPodMonitor")
    etcd.create(cluster.namespace, "later").wait("Ready")


def lua(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"[{lua(key)}] = {lua(item)}" for key, item in value.items()) + "}"
    return "{" + ", ".join(map(lua, value)) + "}" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)


def argo_health(resource):
    checks = yaml.safe_load((paths.ROOT / "deploy/argocd/health.yaml").read_text())["data"]
    check = checks[f"resource.customizations.health.drover.dev_{resource['kind']}"]
    return output("lua5.1", "-", stdin=f"obj = {lua(resource)}\nprint((function()\n{check}\nend)().status)").strip()


def test_argo_cd_sees_true_health(tenant):
    good, slow = etcd.create(tenant, "good"), etcd.create(tenant, "slow", image="missing")
    bad = Cluster.create(tenant, "bad", {"engine": "etcd", "version": "3.5.1"})
    good.wait("Ready")
    slow.wait("Ready", "False")
    bad.wait("Stalled")
    assert [argo_health(c.get()) for c in (good, slow, bad)] == ["Healthy", "Progressing", "Degraded"]

    assert argo_health(tenant.patch("DroverCluster", "good", {"spec": {"paused": True}})) == "Progressing"
    wait_for("the pause", lambda: argo_health(good.get()) == "Suspended")
    new = tenant.create("DroverOperation", "restart", spec={"cluster": "good", "type": "Restart"})
    assert argo_health(new) == "Progressing"


@pytest.mark.parametrize(
    ("down_since", "health"), [("2030-01-01T00:00:00Z", "Progressing"), ("2030-01-02T00:00:00Z", "Degraded")]
)
def test_argo_cd_tells_waking_from_an_outage(down_since, health):
    conditions = [
        {"type": "Ready", "status": "False", "lastTransitionTime": "2030-01-02T00:00:00Z"},
        {"type": "Available", "status": "False", "lastTransitionTime": down_since},
    ]
    status = {"observedGeneration": 3, "formed": True, "conditions": conditions}
    assert argo_health({"kind": "DroverCluster", "metadata": {"generation": 3}, "spec": {}, "status": status}) == health


def test_kstatus_sees_true_health(api, fleet, tmp_path):
    """Helm waits with kstatus, the library that Flux uses."""
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")

    def turns_healthy(kind, spec, timeout):
        resource = {"apiVersion": "drover.dev/v1", "kind": kind, "metadata": {"name": "db"}, "spec": spec}
        (tmp_path / "chart/templates/resource.yaml").write_text(yaml.safe_dump(resource))
        done = api.helm("upgrade", "--install", kind.lower(), tmp_path / "chart", "--wait", f"--timeout={timeout}s")
        assert done.returncode == 0 or "not ready" in done.stderr, done.stderr
        return done.returncode == 0

    assert not turns_healthy("DroverCluster", etcd.spec(), 5), "no fleet runs yet"
    assert not turns_healthy("DroverOperation", {"cluster": "db", "type": "FinalizeUpgrade"}, 5)
    fleet.start()
    assert turns_healthy("DroverCluster", etcd.spec(), 200)
    assert Cluster(Namespace(api, "default"), "db").status()["phase"] == "Ready"
    assert not turns_healthy("DroverCluster", etcd.spec() | {"version": "3.4.23"}, 5), "the downgrade is refused"
