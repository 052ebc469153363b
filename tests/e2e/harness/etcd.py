"""etcd's versions in the lab, and a client that knows only a cluster's client Secret."""

from harness import paths
from harness.cluster import Cluster
from harness.kube import Object
from harness.namespace import Namespace

VERSIONS = {
    "3.4": "3.4.23",  # Debian 12's
    "3.5": paths.from_lab("etcd_version 3.5"),
    "3.6": paths.from_lab("etcd_version 3.6"),
}
DEFAULT = "3.6"


def image(minor: str = DEFAULT) -> str:
    return f"gcr.io/etcd-development/etcd:v{VERSIONS[minor]}"


def spec(minor: str = DEFAULT, **fields: object) -> Object:
    return {"engine": "etcd", "version": VERSIONS[minor], **fields}


def create(namespace: Namespace, name: str = "db", minor: str = DEFAULT, **fields: object) -> Cluster:
    if namespace.lab.has_node:
        namespace.lab.load_image(image(minor))
    return Cluster.create(namespace, name, spec(minor, **fields))


def etcdctl(cluster: Cluster, *arguments: str) -> str:
    """Runs etcdctl in a pod that has nothing but Secret N-client."""
    name = f"{cluster.name}-client"
    command = ["etcdctl", "--dial-timeout=20s", "--command-timeout=20s"]
    if cluster.namespace.secret(name)["uri"].startswith("https:"):
        command += ["--cacert=/secret/ca.crt", "--cert=/secret/tls.crt", "--key=/secret/tls.key"]
    if "password" in (secret := cluster.namespace.secret(name)):
        command += [f"--user={secret['user']}:{secret['password']}"]
    env = [{"name": "ETCDCTL_ENDPOINTS", "valueFrom": {"secretKeyRef": {"name": name, "key": "uri"}}}]
    return cluster.namespace.run_pod(image(), [*command, *arguments], name, env).strip()


def put(cluster: Cluster, key: str, value: str) -> None:
    etcdctl(cluster, "put", key, value)


def get(cluster: Cluster, key: str) -> str:
    return etcdctl(cluster, "get", key, "--print-value-only")


def enable_authentication(cluster: Cluster) -> None:
    """As etcd's manual has it."""
    etcdctl(cluster, "user", "add", "root:secret")
    etcdctl(cluster, "auth", "enable")
