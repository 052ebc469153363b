"""The drover command, on manifests as people save them."""

import json
import re
from pathlib import Path

import pytest
import yaml

from harness import paths
from harness.data import drover, output
from harness.namespace import Namespace

ORDERS = """\
apiVersion: drover.dev/v1
kind: DroverCluster
metadata:
  name: orders
spec:
  engine: etcd
  version: "3.6.5"
  podLabels: {team: shop}
  podAnnotations: {team: shop}
"""
RESOURCE = yaml.safe_load(ORDERS)
OTHER_KIND = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"
SAVED_AS = {
    "crlf": ORDERS.replace("\n", "\r\n"),
    "bom": "\ufeff" + ORDERS,
    "utf-16": ORDERS.replace("\n", "\r\n").encode("utf-16"),
    "json": json.dumps(RESOURCE, indent="\t"),
    "json-stream": json.dumps(yaml.safe_load(OTHER_KIND)) + json.dumps(RESOURCE),
    "among-others": f"---\n{OTHER_KIND}---\n# empty\n---\n{ORDERS}---\n",
    "list": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [RESOURCE]}),
    "anchors": ORDERS.replace("{team: shop}", "&team {team: shop}", 1).replace(": {team: shop}", ": {<<: *team}"),
    "empty-fields": ORDERS + "  tls:\n  components:\n    member:\n",
}


def render(*arguments: str | Path, stdin: str | bytes = b"") -> list[dict]:
    printed = json.loads(output(paths.program("drover"), "render", "-o", "json", *arguments, stdin=stdin))
    assert (printed["apiVersion"], printed["kind"]) == ("v1", "List")
    return printed["items"]


def faults(*arguments: str | Path, stdin: str = "") -> str:
    done = drover(*arguments, stdin=stdin)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


def workloads(objects: list[dict]) -> list[str]:
    return ["{namespace}/{name}".format(**o["metadata"]) for o in objects if o["kind"] == "StatefulSet"]


@pytest.fixture(scope="module")
def clean() -> list[dict]:
    objects = render("-f", "-", stdin=ORDERS)
    assert workloads(objects) == ["default/orders-member"]
    return objects


def test_yaml_and_json_hold_the_same_objects(clean: list[dict]) -> None:
    assert list(yaml.safe_load_all(drover("render", "-f", "-", stdin=ORDERS).stdout)) == clean


def test_secrets_are_placeholders(clean: list[dict]) -> None:
    secrets = json.dumps([o for o in clean if o["kind"] == "Secret"])
    assert "tls.key" in secrets
    assert not re.search("-----BEGIN|LS0tLS1CRUdJTi", secrets)


@pytest.mark.parametrize("form", SAVED_AS)
def test_reads_manifests_however_saved(form: str, clean: list[dict]) -> None:
    assert render("-f", "-", stdin=SAVED_AS[form]) == clean


def test_reads_what_kubectl_gets(tenant: Namespace) -> None:
    name, kubectl = tenant.name, tenant.lab.kubectl
    assert kubectl("apply", "-n", name, "-f", "-", stdin=ORDERS).returncode == 0
    got = kubectl("get", "drc", "-n", name, "-o", "yaml", "--show-managed-fields").stdout
    assert render("-f", "-", stdin=got) == render("-f", "-", "-n", name, stdin=ORDERS)


def test_reads_directories_and_several_files_in_order(tmp_path: Path) -> None:
    for name in ("b.yml", "a.yaml", ".hidden.yaml", "notes.txt"):
        (tmp_path / name).write_text(ORDERS.replace("orders", name[0]))
    objects = render("-f", tmp_path, "-f", "-", "-n", "shop", stdin=ORDERS)
    assert workloads(objects) == ["shop/a-member", "shop/b-member", "shop/orders-member"]


def test_reports_every_fault_at_its_line(tmp_path: Path) -> None:
    path = tmp_path / "all.yaml"
    second = ORDERS.replace("orders", "carts").replace('"3.6.5"', "3.10") + "  pasued: true\n"
    path.write_text(f"{ORDERS}---\n{second}")
    assert faults("render", "-f", path).splitlines() == [
        f'{path}:17: spec.version: must be text; put it in quotes: "3.10"',
        f"{path}:20: spec.pasued: unknown field; did you mean paused?",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            ORDERS + "  components:\n    member:\n      flags:\n        name: x\n",
            ":13: spec.components.member.flags.name: ",
        ),
        (ORDERS + "  engine: etcd\n", ":10: duplicate key engine"),
        (ORDERS + "\tpaused: true\n", ":10: found a tab"),
        (f"{ORDERS}---\n{ORDERS}", ":14: metadata.name: is already defined at <stdin>:4"),
        (ORDERS.replace("DroverCluster", "DroverCluser"), ":2: kind: drover.dev has no kind DroverCluser; did you"),
        (ORDERS.replace("/v1", "/v2"), ":1: apiVersion: must be drover.dev/v1"),
        (ORDERS.replace("kind:", "Kind:"), ":1: kind: is required"),
        (ORDERS.replace("  name: orders\n", ""), ":3: metadata.name: is required"),
        (ORDERS.replace("orders", "orders\n  namespace: other"), ":5: metadata.namespace: is other, but -n says shop"),
        ("some words", ":1: not a Kubernetes object"),
        ("[" * 100_000, ":1: nested deeper than the limit"),
        ("a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)), "aliases expanded"),
        ("#" * (17 << 20), "larger than the limit"),
        (OTHER_KIND, "holds no DroverCluster"),
        ("", "holds no DroverCluster"),
    ],
    ids=lambda value: re.sub(r"\W+", "-", value[-30:]),
)
def test_bad_input_gets_one_line(text: str, message: str) -> None:
    [line] = faults("render", "-f", "-", "-n", "shop", stdin=text).splitlines()
    assert message in line


def test_bad_command_lines_get_one_line(tmp_path: Path) -> None:
    for arguments, message in [
        (["rendr"], "did you mean render?"),
        (["render"], "needs -f FILE"),
        (["render", "-f", "-", "-o", "xml"], "xml"),
        (["render", "-f", tmp_path / "absent"], "absent: No such file"),
        (["crds", "--output-dir", tmp_path / "absent"], "No such file"),
    ]:
        [line] = faults(*arguments).splitlines()
        assert message in line


def test_help_version_and_kubectls_conventions() -> None:
    assert "Examples:\n  drover render -f" in drover("render", "--help").stdout
    assert "reference" not in output(paths.program("drover"), "--help")
    assert re.fullmatch(r"drover \d+\.\d+\.\d+\n", drover("--version").stdout)
    plugin = paths.program("drover").with_name("kubectl-drover")
    assert "namespace: shop" in output(plugin, "-n", "shop", "render", "-f", "-", stdin=ORDERS)
