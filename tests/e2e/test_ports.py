"""Services say what their ports speak. Without appProtocol a mesh goes by the name, and takes `http` for plain text."""

import json

import pytest
import yaml

from harness import paths
from harness.data import drover, succeed
from harness.kube import Object

HTTP, GRPC, PLAIN_HTTP, OWN = ("https", "http"), ("tls", "grpc"), ("http", "http"), ("tcp", "tcp")
# By the port's name, which users' Ingresses and monitors refer to: what it speaks with TLS, and without.
SPOKEN = {
    "etcd": {"client": ("tls", "tcp"), "peer": HTTP, "metrics": PLAIN_HTTP},
    "seaweedfs": {"http": HTTP, "grpc": GRPC, "metrics": PLAIN_HTTP},
    "cockroachdb": {"http": HTTP, "grpc": GRPC, "sql": OWN},  # SQL begins in plain text, and then asks for TLS
    "foundationdb": {"tls": ("tls", "tcp"), "plain": OWN},
    "ytsaurus": {"api": HTTP, "rpc": OWN, "monitoring": PLAIN_HTTP},
}
VOLUME_PORT = 8080


def render(engine: str, **spec: object) -> list[Object]:
    resource = yaml.safe_load((paths.ROOT / f"deploy/examples/{engine}.yaml").read_text())
    resource["spec"] |= spec
    return json.loads(succeed(drover("render", "-f-", "-ojson", stdin=json.dumps(resource))))["items"]


def service_ports(objects: list[Object]) -> list[Object]:
    return [port for item in objects if item["kind"] == "Service" for port in item["spec"]["ports"]]


@pytest.mark.parametrize("mode", ["Generated", "Disabled"])
@pytest.mark.parametrize("engine", SPOKEN)
def test_each_port_says_what_it_speaks(engine: str, mode: str):
    ports = service_ports(render(engine, tls={"mode": mode}))
    said = {(p["name"], p.get("appProtocol")) for p in ports if (engine, p["port"]) != ("seaweedfs", VOLUME_PORT)}
    assert said == {(name, spoken[mode == "Disabled"]) for name, spoken in SPOKEN[engine].items()}


@pytest.mark.parametrize("settings", [{}, {"volumeTLS": True}], ids=str)
def test_the_volume_servers_port_follows_their_configuration(settings: Object):
    objects = render("seaweedfs", seaweedfs=settings)
    has_tls = any("[https.volume]" in o["data"].get("security.toml", "") for o in objects if o["kind"] == "ConfigMap")
    said = {port.get("appProtocol") for port in service_ports(objects) if port["port"] == VOLUME_PORT}
    assert said == {"https" if has_tls else "http"}
