"""Real etcd clusters on the real node, in namespaces that enforce Pod Security `restricted`."""

import json
import ssl
from pathlib import Path

import pytest

from harness import etcd
from harness.cluster import Cluster
from harness.kube import uids
from harness.namespace import Namespace
from harness.pki import Authority
from harness.wait import wait_for


def wait_serving(cluster: Cluster) -> None:
    cluster.wait("Ready")
    cluster.wait("Available")


def assert_demands_a_certificate(cluster: Cluster) -> None:
    anonymous = ssl.create_default_context(cadata=cluster.namespace.secret("db-client")["ca.crt"])
    anonymous.check_hostname = False
    address = cluster.children("Pod")[0]["status"]["podIP"]
    # The server's alert races with our request, which may meet a closed connection instead.
    with pytest.raises((ssl.SSLError, ConnectionResetError, BrokenPipeError)) as refusal:
        cluster.namespace.lab.network.request("GET", f"https://{address}:2379/version", tls=anonymous)
    assert not isinstance(refusal.value, ssl.SSLCertVerificationError)


def accepts(cluster: Cluster, port: int, pair: Path) -> bool:
    tls = ssl.create_default_context(cafile=pair.with_name("ca.crt"))
    tls.check_hostname = False
    tls.load_cert_chain(pair.with_suffix(".crt"), pair.with_suffix(".key"))
    address = cluster.children("Pod")[0]["status"]["podIP"]
    try:
        return cluster.namespace.lab.network.request("GET", f"https://{address}:{port}/version", tls=tls)[0] == 200
    except (ssl.SSLError, ConnectionResetError, BrokenPipeError):
        return False


@pytest.mark.parametrize("minor", etcd.VERSIONS)
def test_key_outlives_the_pods_and_the_resource(node_tenant: Namespace, minor: str):
    cluster = etcd.create(node_tenant, minor=minor)
    wait_serving(cluster)
    assert cluster.status()["version"] == etcd.VERSIONS[minor]
    assert cluster.status()["endpoints"]["client"] == f"https://db.{node_tenant.name}.svc:2379"
    members = json.loads(etcd.etcdctl(cluster, "member", "list", "-w", "json"))["members"]
    assert sorted(member["name"] for member in members) == [f"db-member-{i}" for i in range(3)]
    assert_demands_a_certificate(cluster)
    etcd.put(cluster, "greeting", "hello")
    etcd.enable_authentication(cluster)
    assert etcd.get(cluster, "greeting") == "hello"

    pods = uids(cluster.children("Pod"))
    for name in pods:
        node_tenant.delete("Pod", name)
    node_tenant.wait_pods(3, cluster.selector, replacing=pods)
    wait_serving(cluster)
    assert etcd.get(cluster, "greeting") == "hello"

    cluster.delete()
    wait_for("the pods to go", lambda: not cluster.children("Pod"), explain=node_tenant.describe)
    cluster = etcd.create(node_tenant, minor=minor)
    wait_serving(cluster)
    assert etcd.get(cluster, "greeting") == "hello"


def test_tls_disabled(node_tenant: Namespace):
    cluster = etcd.create(node_tenant, tls={"mode": "Disabled"})
    wait_serving(cluster)
    assert node_tenant.secret("db-client")["uri"] == f"http://db.{node_tenant.name}.svc:2379"
    etcd.put(cluster, "greeting", "hello")
    etcd.enable_authentication(cluster)
    assert etcd.get(cluster, "greeting") == "hello"


def test_tls_provided(node_tenant: Namespace, tmp_path: Path):
    authority = Authority(tmp_path)
    peers = f"*.db-member-peer.{node_tenant.name}.svc"
    hosts = [peers, f"{peers}.cluster.local", f"db.{node_tenant.name}.svc", "localhost"]
    names = [*(f"DNS:{host}" for host in hosts), "IP:127.0.0.1"]
    secrets = {
        "server": authority.issue("server", "serverAuth,clientAuth", names),
        "peer": authority.issue("peer", "serverAuth,clientAuth", names),
        "client": authority.issue("client", "clientAuth"),
    }
    for use, data in secrets.items():
        node_tenant.create("Secret", f"own-{use}", type="kubernetes.io/tls", stringData=data)

    references = {use: {"secretName": f"own-{use}"} for use in secrets}
    cluster = etcd.create(node_tenant, tls={"mode": "Provided", **references})
    wait_serving(cluster)
    cluster.wait("ClientsRestricted", "False")
    authority.issue("stranger", "serverAuth,clientAuth", ["DNS:stranger.example"])
    assert {name for name in [*secrets, "stranger"] if accepts(cluster, 2380, tmp_path / name)} == {"server", "peer"}

    assert secrets["client"].items() <= node_tenant.secret("db-client").items()
    assert_demands_a_certificate(cluster)
    etcd.put(cluster, "greeting", "hello")
    assert etcd.get(cluster, "greeting") == "hello"
    assert not [w for w in node_tenant.lab.audit.writes() if w.concerns(node_tenant.name, "own")]
