"""The CRDs on a real API server, and the committed files that come from the schema."""

from pathlib import Path

import pytest

from harness import paths
from harness.data import output
from harness.kube import ApiError, Object
from harness.namespace import Namespace

STALE = "is stale: run ./dev generate"
ETCD = {"engine": "etcd", "version": "3.6.5"}
PROVIDED = {"mode": "Provided", **{name: {"secretName": name} for name in ("server", "peer", "client")}}
TLS_IS_FIXED = "TLS cannot be turned on or off"
IMAGE_IS_PINNED = "must change when version does"


def test_committed_crds_are_current(tmp_path: Path) -> None:
    output(paths.program("drover"), "crds", "--output-dir", tmp_path)
    fresh, committed = (
        {p.name: p.read_text() for p in d.iterdir()} for d in (tmp_path, paths.ROOT / "deploy/chart/definitions")
    )
    assert fresh == committed, f"deploy/chart/definitions {STALE}"


def test_committed_reference_is_current() -> None:
    committed = (paths.ROOT / "docs/reference.md").read_text()
    assert output(paths.program("drover"), "reference") == committed, f"docs/reference.md {STALE}"


def refusal(namespace: Namespace, kind: str, spec: Object, change: Object | None = None) -> str | None:
    """What the API server says against the spec, or against changing it."""
    if change:
        namespace.create(kind, "orders", spec=spec)
    try:
        if change:
            namespace.patch(kind, "orders", {"spec": change})
        else:
            namespace.create(kind, "orders", spec=spec)
    except ApiError as error:
        return error.message
    return None


@pytest.mark.parametrize(
    ("before", "change", "cause"),
    [
        ({}, {"tls": {"mode": "Disabled"}}, TLS_IS_FIXED),
        ({"tls": {}}, {"tls": {"mode": "Disabled"}}, TLS_IS_FIXED),
        ({"tls": {"mode": "Disabled"}}, {"tls": None}, TLS_IS_FIXED),
        ({"tls": {"mode": "Disabled"}}, {"tls": {"mode": None}}, TLS_IS_FIXED),
        ({"tls": {"mode": "Disabled"}}, {"tls": {"mode": "Generated"}}, TLS_IS_FIXED),
        ({}, {"tls": PROVIDED}, None),
        ({"tls": PROVIDED}, {"tls": None}, None),
        ({"image": "etcd:v3.6.5"}, {"version": "3.6.6"}, IMAGE_IS_PINNED),
        ({"image": "registry.example/etcd@sha256:" + "0" * 64}, {"version": "3.6.6"}, IMAGE_IS_PINNED),
        ({"image": "etcd:v3.6.5"}, {"version": "3.6.6", "image": "etcd:v3.6.6"}, None),
        ({"image": "etcd:v3.6.5"}, {"version": "3.6.6", "image": None}, None),
        ({"image": "etcd:v3.6.5"}, {"version": "v3.6.5"}, None),
        ({"image": "etcd:v3.6.5", "version": "v3.6.5"}, {"version": "3.6.5"}, None),
        ({"image": "registry.example:5000/etcd"}, {"version": "3.6.6"}, None),
    ],
)
def test_changes_to_a_cluster(tenant: Namespace, before: Object, change: Object, cause: str | None) -> None:
    said = refusal(tenant, "DroverCluster", {**ETCD, "paused": True, **before}, change)
    assert cause in (said or "") if cause else said is None


def test_the_engine_cannot_change(tenant: Namespace) -> None:
    said = refusal(tenant, "DroverCluster", {**ETCD, "paused": True}, {"engine": "seaweedfs"})
    assert "spec.engine: " in (said or "")


@pytest.mark.parametrize(
    ("spec", "change", "cause"),
    [
        ({"type": "ReplaceMember", "member": "absent-member-0"}, None, None),
        ({"type": "Restart", "component": "member"}, None, None),
        ({"type": "ReplaceMember"}, None, "spec.member: Required value"),
        ({"type": "RotateCA", "component": "member"}, None, "only for type Restart"),
        ({"type": "Restart"}, {"component": "member"}, "cannot be changed"),
    ],
)
def test_operations(tenant: Namespace, spec: Object, change: Object | None, cause: str | None) -> None:
    said = refusal(tenant, "DroverOperation", {"cluster": "absent", **spec}, change)
    assert cause in (said or "") if cause else said is None


def test_a_new_cluster_is_listed_and_not_yet_observed(tenant: Namespace) -> None:
    created = tenant.create("DroverCluster", "orders", spec={**ETCD, "paused": True})
    assert created["status"] == {"observedGeneration": -1}
    table = tenant.lab.kubectl("get", "drc", "-n", tenant.name).stdout
    assert " ".join(table.split()).startswith("NAME ENGINE VERSION READY STATUS WAITING FOR AGE orders etcd")
