"""The real node, its images and its volumes, tried with hand-written manifests instead of Drover."""

import json
from pathlib import Path

import pytest

from harness import etcd
from harness.kube import ApiError, uids
from harness.namespace import RESTRICTED_CONTAINER, RESTRICTED_POD, Namespace
from harness.wait import wait_for


def create_etcd(namespace: Namespace, minor: str) -> None:
    labels = {"app": "etcd"}
    peers = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": labels}
    namespace.create("Service", "peers", spec=peers)
    namespace.create("Service", "client", spec={"selector": labels, "ports": [{"port": 2379}]})
    domain = f"peers.{namespace.name}.svc.cluster.local"
    container = {
        "name": "etcd",
        "image": namespace.lab.load_image(etcd.image(minor)),
        "command": [
            "etcd",
            "--name=$(POD)",
            "--data-dir=/data/etcd",
            "--listen-client-urls=http://0.0.0.0:2379",
            "--listen-peer-urls=http://0.0.0.0:2380",
            f"--advertise-client-urls=http://$(POD).{domain}:2379",
            f"--initial-advertise-peer-urls=http://$(POD).{domain}:2380",
            "--initial-cluster=" + ",".join(f"etcd-{i}=http://etcd-{i}.{domain}:2380" for i in range(3)),
        ],
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "resources": {"requests": {"cpu": "4"}},  # more than a small machine has
        "readinessProbe": {"httpGet": {"path": "/health", "port": 2379}, "periodSeconds": 1, "timeoutSeconds": 5},
        "securityContext": RESTRICTED_CONTAINER,
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    pod = {"securityContext": RESTRICTED_POD, "containers": [container]}
    spec = {
        "replicas": 3,
        "serviceName": "peers",
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec("lab")}],
    }
    namespace.create("StatefulSet", "etcd", spec=spec)


def claim_spec(storage_class: str) -> dict:
    size = {"requests": {"storage": "1Gi"}}
    return {"accessModes": ["ReadWriteOnce"], "storageClassName": storage_class, "resources": size}


@pytest.mark.parametrize("minor", etcd.VERSIONS)
def test_etcd_image_forms_a_cluster_and_keeps_its_data(node_namespace: Namespace, minor: str):
    namespace = node_namespace
    create_etcd(namespace, minor)
    pods = namespace.wait_pods(3, "app=etcd")
    etcdctl = ["etcdctl", "--endpoints=client:2379", "--dial-timeout=20s", "--command-timeout=20s"]
    namespace.run_pod(etcd.image(minor), [*etcdctl, "put", "greeting", "hello"])

    for address in pods[0]["status"]["podIP"], namespace.get("Service", "client")["spec"]["clusterIP"]:
        _, text = namespace.lab.network.request("GET", f"http://{address}:2379/version")
        assert json.loads(text)["etcdserver"] == etcd.VERSIONS[minor]

    for name in uids(pods):
        namespace.delete("Pod", name)
    namespace.wait_pods(3, "app=etcd", replacing=uids(pods))
    assert namespace.run_pod(etcd.image(minor), [*etcdctl, "get", "greeting"]).split() == ["greeting", "hello"]


def test_volumes_are_made_grown_and_deleted(node_namespace: Namespace):
    namespace, kind = node_namespace, "PersistentVolumeClaim"

    def wait_size(name: str, size: str) -> None:
        wait_for(
            f"{name} to hold {size}", lambda: namespace.get(kind, name)["status"].get("capacity") == {"storage": size}
        )

    for name in "lab", "lab-fixed":
        namespace.create(kind, name, spec=claim_spec(name))
        wait_size(name, "1Gi")

    larger = {"spec": {"resources": {"requests": {"storage": "2Gi"}}}}
    with pytest.raises(ApiError, match="must support resize"):
        namespace.patch(kind, "lab-fixed", larger)
    volume = namespace.patch(kind, "lab", larger)["spec"]["volumeName"]
    wait_size("lab", "2Gi")

    directory = Path(namespace.get("PersistentVolume", volume)["spec"]["local"]["path"])
    assert directory.is_dir()
    namespace.delete(kind, "lab")
    namespace.wait_gone("PersistentVolume", volume)
    assert not directory.exists()
