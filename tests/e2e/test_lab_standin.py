"""The control plane, the stand-in and the audit reader, tried without Drover."""

import pytest

from harness.kube import Object, is_true, uids
from harness.lab import ControlPlane
from harness.namespace import RESTRICTED_CONTAINER, RESTRICTED_POD, Namespace
from harness.wait import stays, wait_for


def pod_spec(image: str = "lab.local/any:1") -> Object:
    container = {"name": "main", "image": image, "securityContext": RESTRICTED_CONTAINER}
    return {"securityContext": RESTRICTED_POD, "containers": [container]}


def create_set(namespace: Namespace) -> Object:
    claim = {
        "metadata": {"name": "data", "labels": {"from": "claim"}},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }
    spec = {
        "replicas": 3,
        "selector": {"matchLabels": {"app": "web"}},
        "template": {"metadata": {"labels": {"app": "web"}, "annotations": {"note": "kept"}}, "spec": pod_spec()},
        "volumeClaimTemplates": [claim],
    }
    return namespace.create("StatefulSet", "web", spec=spec)


def wait_status(namespace: Namespace, **wanted: int) -> None:
    wait_for(f"status {wanted}", lambda: wanted.items() <= namespace.get("StatefulSet", "web")["status"].items())


def follow_a_statefulset_through_its_life(namespace: Namespace) -> None:
    create_set(namespace)
    pods = namespace.wait_pods(3)
    assert pods[0]["metadata"]["annotations"] == {"note": "kept"}
    assert "podIP" not in pods[0]["status"]
    wait_status(namespace, readyReplicas=3, updatedReplicas=3)
    assert namespace.get("PersistentVolumeClaim", "data-web-2")["metadata"]["labels"] == {"app": "web", "from": "claim"}
    wait_for("bound claims", lambda: namespace.get("PersistentVolumeClaim", "data-web-2")["status"]["phase"] == "Bound")

    namespace.patch("StatefulSet", "web", {"spec": {"template": {"metadata": {"annotations": {"note": "new"}}}}})
    wait_status(namespace, observedGeneration=2)
    namespace.delete("Pod", "web-0")
    wait_status(namespace, readyReplicas=3, updatedReplicas=1)

    namespace.patch("StatefulSet", "web", {"spec": {"replicas": 2}})
    kept = uids(namespace.wait_pods(2))
    namespace.delete("StatefulSet", "web", "Orphan")
    namespace.wait_gone("StatefulSet", "web")
    stays("the orphans", lambda: uids(namespace.list("Pod")), seconds=1)
    create_set(namespace)
    wait_status(namespace, readyReplicas=3)
    assert kept.items() < uids(namespace.list("Pod")).items()

    namespace.delete("StatefulSet", "web")
    wait_for("the pods to go", lambda: not namespace.list("Pod"))
    assert len(namespace.list("PersistentVolumeClaim")) == 3
    namespace.delete("PersistentVolumeClaim", "data-web-0")
    namespace.wait_gone("PersistentVolumeClaim", "data-web-0")


@pytest.mark.control_plane(crds=False)
def test_statefulset_without_controllers(api: ControlPlane):
    follow_a_statefulset_through_its_life(api.namespace())


def test_statefulset_beside_the_garbage_collector(simulated_namespace: Namespace):
    follow_a_statefulset_through_its_life(simulated_namespace)


def test_bare_pods_and_jobs(simulated_namespace: Namespace):
    namespace = simulated_namespace
    namespace.create("Pod", "bare", spec=pod_spec())
    namespace.wait_pods(1)

    namespace.create("Pod", "stuck", spec=pod_spec("lab.local/missing:1"))
    [status] = wait_for("a status", lambda: namespace.get("Pod", "stuck")["status"].get("containerStatuses"))
    assert status["state"]["waiting"]["reason"] == "ImagePullBackOff"
    assert namespace.get("Pod", "stuck")["status"]["phase"] == "Pending"

    namespace.create("Job", "once", spec={"template": {"spec": {**pod_spec(), "restartPolicy": "Never"}}})
    wait_for("the Job to complete", lambda: is_true(namespace.get("Job", "once"), "Complete"))


@pytest.mark.control_plane(crds=False, standin=False)
def test_control_plane_freezes_restarts_and_keeps_its_audit_log(api: ControlPlane):
    namespace = api.namespace()
    mark = api.audit.mark()
    created = namespace.create("ConfigMap", "db-member")
    api.kube.request("DELETE", api.kube.path("ConfigMap", namespace.name, "db-member") + "?dryRun=All")
    wait_for("the dry run's record", lambda: api.audit.writes("e2e", mark, dry_run=True))

    api.freeze()
    assert api.kubectl("get", "--raw", "/readyz", "--request-timeout=1s").returncode != 0
    api.thaw()
    api.stop()
    with pytest.raises(ConnectionRefusedError):
        namespace.list("ConfigMap")
    api.start()

    assert namespace.get("ConfigMap", "db-member") == created
    [write] = [w for w in api.audit.writes("e2e", mark) if w.resource == "configmaps"]
    assert (write.verb, write.code) == ("create", 201)
    assert write.concerns(namespace.name, "db")
    assert not write.concerns(namespace.name, "d")
