"""A pod of another namespace calls every route and RPC on every port, on a network that enforces no policy."""

import os
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest
from botocore.exceptions import ResponseStreamingError

from harness import doors, etcd, seaweedfs
from harness.cluster import Cluster
from harness.kube import is_true, uids
from harness.lab import Lab
from harness.namespace import Namespace
from harness.pki import Authority
from harness.routes import Route
from harness.seaweedfs import BUCKET, S3, wait_healthy
from harness.seaweedfs_encryption import assert_encrypted_are_served, put_encrypted
from harness.store import SMALLEST, Store, small_seaweedfs
from harness.stranger import Stranger, process_of
from harness.wait import wait_for

CONTENT = bytes(range(256)) * 40


@pytest.fixture
def stranger(node: Lab) -> Iterator[Stranger]:
    namespace = node.namespace()
    yield doors.stranger(namespace)
    node.kube.delete("Namespace", None, namespace.name)


def status_for(
    visitor: Stranger, cluster: Cluster, pod: str, port: int, method: str, path: str, scheme: str = "https"
) -> int | None:
    address = cluster.namespace.get("Pod", pod)["status"]["podIP"]
    reply = visitor.call(address, port, Route(method, path), scheme)
    return reply and reply[0]


def with_object(cluster: Cluster) -> S3:
    wait_healthy(cluster)
    s3 = S3(cluster)
    s3.make_bucket()
    s3.put("kept", CONTENT)
    return s3


def assert_owner_is_served(cluster: Cluster, stranger: Stranger) -> None:
    """The same calls with N-client's keys, so it is for want of them that the stranger gets nothing."""
    secret = cluster.namespace.secret("db-client")
    owner = stranger.showing(secret)
    for pod, port, service in (
        ("db-master-0", 19333, "master_pb.Seaweed"),
        ("db-volume-0", 18080, "volume_server_pb.VolumeServer"),
        ("db-filer-0", 18888, "filer_pb.SeaweedFiler"),
    ):
        assert status_for(owner, cluster, pod, port, "RPC", f"/{service}/Ping") == 200
    if "http.crt" in secret:
        owner = stranger.showing({"tls.crt": secret["http.crt"], "tls.key": secret["http.key"]})
    file = f"/buckets/{BUCKET}/kept"
    assert status_for(owner, cluster, "db-master-0", 9333, "GET", "/vol/status") == 200
    file_id = doors.file_id_of(cluster, "kept")
    chunk = f"/{file_id}?jwt={seaweedfs.token(secret['filer-jwt-key'], fid=file_id)}"
    scheme = "https" if cluster.get()["spec"]["seaweedfs"].get("volumeTLS") else "http"
    assert status_for(owner, cluster, "db-volume-0", 8080, "GET", chunk, scheme) == 200
    assert status_for(owner, cluster, "db-volume-0", 8080, "DELETE", chunk, scheme) == 401  # that key only reads
    assert status_for(owner, cluster, "db-filer-0", 8888, "GET", f"{file}?jwt={doors.filer_token(cluster)}") == 200
    # The filer wants its token as well, on every path.
    assert status_for(owner, cluster, "db-filer-0", 8888, "GET", file) == 401
    assert status_for(owner, cluster, "db-filer-0", 8888, "POST", f"/.tus{file}") == 401


def test_etcd_answers_only_health_and_metrics(node_tenant: Namespace, stranger: Stranger):
    cluster = etcd.create(node_tenant, components={"member": {"replicas": 1}})
    cluster.wait("Ready")
    cluster.wait("Available")
    doors.assert_none(doors.open_in_etcd(cluster, stranger))
    owner = stranger.showing(node_tenant.secret("db-client"))
    assert status_for(owner, cluster, "db-member-0", 2379, "RPC", "/etcdserverpb.Maintenance/Status") == 200


def test_seaweedfs_answers_only_health_and_metrics(node_tenant: Namespace, stranger: Stranger):
    cluster = small_seaweedfs(node_tenant)
    s3 = with_object(cluster)
    doors.assert_none(doors.open_in_seaweedfs(cluster, stranger, "kept"))
    assert s3.get("kept") == CONTENT
    assert_owner_is_served(cluster, stranger)
    put_encrypted(cluster)
    assert_encrypted_are_served(cluster)

    # A frozen server still accepts connections, so only a probe that gets through TLS can tell.
    process = int(process_of(node_tenant.get("Pod", "db-filer-0")).name)
    os.kill(process, signal.SIGSTOP)
    try:
        wait_for("it to be unready", lambda: not is_true(node_tenant.get("Pod", "db-filer-0"), "Ready"), interval=1)
    finally:
        os.kill(process, signal.SIGCONT)


def test_seaweedfs_admits_no_other_certificate_of_a_provided_ca(
    node: Lab, node_tenant: Namespace, stranger: Stranger, tmp_path: Path
):
    company = Authority(tmp_path)
    domain = f"{node_tenant.name}.svc"
    names = [f"DNS:*.db-{role}-peer.{domain}.cluster.local" for role in ("master", "volume", "filer", "s3")]
    names += [f"DNS:db-{role}.{domain}" for role in ("filer", "s3")]
    node_tenant.create("Secret", "server", stringData=company.issue("media", "serverAuth,clientAuth", names))
    node_tenant.create("Secret", "client", stringData=company.issue("media-client", "clientAuth"))
    cluster = seaweedfs.create(
        node_tenant,
        seaweedfs.OLD,
        SMALLEST,
        seaweedfs={"replication": "000"},
        tls={"mode": "Provided", "server": {"secretName": "server"}, "client": {"secretName": "client"}},
        backup=Store(node).backup(node_tenant),
    )
    s3 = with_object(cluster)
    neighbour = stranger.showing(company.issue("payroll", "serverAuth,clientAuth", ["DNS:payroll.example"]))
    doors.assert_none(doors.open_in_seaweedfs(cluster, neighbour, "kept"))
    assert s3.get("kept") == CONTENT
    assert_owner_is_served(cluster, stranger)
    cluster.operate("Backup")
    put_encrypted(cluster)
    assert_encrypted_are_served(cluster)


@pytest.mark.soak
def test_volume_servers_change_to_tls_and_back(node: Lab, node_tenant: Namespace, stranger: Stranger):
    cluster = small_seaweedfs(node_tenant, backup=Store(node).backup(node_tenant))
    s3 = with_object(cluster)
    put_encrypted(cluster)
    pods = uids(cluster.children("Pod"))
    cluster.edit(seaweedfs={"volumeTLS": True})
    wait_healthy(cluster)
    assert not set(pods.values()) & set(uids(cluster.children("Pod")).values())
    doors.assert_none(doors.open_in_seaweedfs(cluster, stranger, "kept"))
    assert s3.get("kept") == CONTENT
    assert_owner_is_served(cluster, stranger)
    cluster.operate("Backup")

    # This is why it is not the default.
    with pytest.raises(ResponseStreamingError):
        assert_encrypted_are_served(cluster)
    cluster.edit(seaweedfs={"volumeTLS": None})
    wait_healthy(cluster)
    assert s3.get("kept") == CONTENT
    assert_encrypted_are_served(cluster)
