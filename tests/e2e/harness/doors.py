"""What a stranger gets from a cluster on the real node: health, metrics, and SeaweedFS's profiler."""

import functools
import json
import re
from pathlib import Path

from harness import etcd, paths, routes, seaweedfs
from harness.cluster import Cluster
from harness.kube import Object
from harness.namespace import Namespace
from harness.stranger import Answer, Stranger, listening_ports

# Every port that a role may listen on.
_PORTS = {
    "member": {2379, 2380, 2381},
    "s3": {8333, 18333, 9327},
    "volume": {8080, 18080, 9327},
    "filer": {8888, 18888, 9327},
    "master": {9333, 19333, 9327},
}
_PUBLIC = {
    2381: {"/metrics", "/health", "/livez", "/readyz"},
    9327: {"/metrics", *(route.path for route in routes.PROFILER)},
    8333: {"/healthz", "/readyz", "/status"},
}
# What a volume server's /status says of each volume.
_VOLUME_FIELDS = {
    *("Id", "Collection", "Size", "FileCount", "DeleteCount", "DeletedByteCount", "ModifiedAtSecond", "ReadOnly"),
    *("ReplicaPlacement", "Ttl", "Version", "CompactRevision", "DiskType", "DiskId"),
    *("RemoteStorageName", "RemoteStorageKey"),
}


def stranger(namespace: Namespace) -> Stranger:
    return Stranger.in_pod(namespace, seaweedfs.image(), ["sh", "-c", "sleep 3600"])


def _is_harmless(answer: Answer) -> bool:
    if answer.route.path in _PUBLIC.get(answer.port, ()) and answer.route.method != "RPC":
        return True
    if answer.port in (2381, 9327):
        return answer.status == 404
    if answer.port == 8333:  # a browser's preflight is answered, and says nothing
        return answer.status in (400, 401, 403, 405) or (answer.route.method == "OPTIONS" and not answer.body)
    return answer.status == 400 and (answer.route.method == "HEAD" or b"HTTP request to an HTTPS server" in answer.body)


def _role_of(cluster: Cluster, pod: Object) -> str:
    component = pod["metadata"]["labels"]["drover.dev/component"]
    return cluster.get()["spec"].get("components", {}).get(component, {}).get("role", component)


def _secrets_of(cluster: Cluster) -> list[bytes]:
    """Tokens, and the first line of each private key."""
    values = cluster.namespace.secret(f"{cluster.name}-identity") | cluster.namespace.secret(f"{cluster.name}-client")
    keys = [value for name, value in values.items() if name.endswith(("-key", ".key", "password"))]
    return [(key.splitlines()[1] if key.startswith("-----") else key).encode() for key in keys]


def _open_doors(cluster: Cluster, visitor: Stranger, by_role: dict[str, list[routes.Route]]) -> list[Answer]:
    pods = {}
    for pod in cluster.children("Pod"):
        if pod["metadata"]["ownerReferences"][0]["kind"] == "StatefulSet":
            role = _role_of(cluster, pod)
            assert listening_ports(pod) == _PORTS[role], pod["metadata"]["name"]
            pods[role] = pod
    assert pods.keys() == by_role.keys()
    answers = [a for role, calls in by_role.items() for a in visitor.try_pod(pods[role], role, _PORTS[role], calls)]

    # No NetworkPolicy stood in the way.
    assert {a.role for a in answers if (a.route.path, a.status) == ("/metrics", 200)} == by_role.keys()
    secrets = _secrets_of(cluster)
    assert secrets
    assert not [str(a.route) for a in answers if any(secret in a.body for secret in secrets)]
    return [answer for answer in answers if not _is_harmless(answer)]


@functools.cache
def _program(need: str, name: str) -> Path:
    return Path(paths.from_lab(f"need_{need}; command -v {name}"))


def open_in_etcd(cluster: Cluster, visitor: Stranger) -> list[Answer]:
    return _open_doors(cluster, visitor, routes.etcd(_program(f"etcd {etcd.DEFAULT}", "etcd")))


def filer_token(cluster: Cluster) -> str:
    return seaweedfs.token(seaweedfs.client_key(cluster))


def file_id_of(cluster: Cluster, key: str) -> str:
    path = f"/buckets/{seaweedfs.BUCKET}/{key}?metadata=true&jwt={filer_token(cluster)}"
    code, entry = seaweedfs.call(cluster, f"{cluster.name}-filer-0", 8888, path)
    assert code == 200, entry
    return json.loads(entry)["chunks"][0]["file_id"]


def _texts(value: object) -> set[str]:
    """All the strings in a JSON value, but for the names of fields."""
    if isinstance(value, dict | list):
        return set().union(*map(_texts, value.values() if isinstance(value, dict) else value))
    return {value} if isinstance(value, str) and value else set()


def _is_harmless_without_tls(answer: Answer, metrics: str) -> bool:
    """Of a volume server's plain port. It takes any path that it does not know for a file id."""
    method, path = answer.route.method, answer.route.path
    if path == "/status" and method != "HEAD":
        status = json.loads(answer.body)
        assert status.keys() == {"Version", "DiskStatuses", "Volumes"}
        assert {field for volume in status["Volumes"] for field in volume} <= _VOLUME_FIELDS
        names = _texts([status["DiskStatuses"], status["Volumes"]])
        assert seaweedfs.BUCKET in names
        return names <= set(re.findall(r'="([^"]*)"', metrics))
    if answer.status in (400, 401) or path in routes.PICTURES:
        return True
    return not answer.body and (path in ("/status", "/healthz", "/readyz") or method == "OPTIONS")


def open_in_seaweedfs(cluster: Cluster, visitor: Stranger, key: str) -> list[Answer]:
    """The calls aim at that object of the usual bucket, and would destroy it. There is one volume server."""
    spec = cluster.get()["spec"]
    weed = _program(f"seaweedfs {spec['version']}", "weed")
    answers = _open_doors(cluster, visitor, routes.seaweedfs(weed, seaweedfs.BUCKET, key, file_id_of(cluster, key)))
    if spec["seaweedfs"].get("volumeTLS"):
        return answers
    metrics = seaweedfs.call(cluster, f"{cluster.name}-volume-0", 9327, "/metrics")[1]
    return [answer for answer in answers if answer.port != 8080 or not _is_harmless_without_tls(answer, metrics)]


def assert_none(answers: list[Answer]) -> None:
    __tracebackhide__ = True
    assert not answers, "\n".join(["these were answered:", *map(str, answers)])
