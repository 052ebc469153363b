"""Each file of invalid/ gets the same verdict from `drover render` and from a live fleet.

A file is one manifest, after comments that say what to expect:
    # field: the path that render names
    # cause: part of render's message
    # refused: part of the API server's message
Without the last, the API server accepts it, and the cluster stalls with render's field and cause.
"""

import re
from pathlib import Path

import pytest
import yaml

from harness.cluster import Cluster
from harness.data import drover
from harness.namespace import Namespace

CORPUS = sorted((Path(__file__).parent / "invalid").glob("*.yaml"))


def expected(path: Path) -> dict[str, str]:
    return dict(re.findall(r"^# (field|cause|refused): (.+)$", path.read_text(), re.MULTILINE))


def each(paths: list[Path]) -> pytest.MarkDecorator:
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


@each(CORPUS)
def test_render_names_the_field_and_cause(path: Path) -> None:
    want, done = expected(path), drover("render", "-f", path)
    assert (done.returncode, done.stdout) == (1, "")
    place = rf"{re.escape(str(path))}:\d+: {re.escape(want['field'])}: "
    assert re.fullmatch(rf"{place}.*{re.escape(want['cause'])}.*\n", done.stderr)


@each([path for path in CORPUS if "refused" in expected(path)])
def test_apply_is_refused(path: Path, tenant: Namespace) -> None:
    done = tenant.lab.kubectl("apply", "-n", tenant.name, "-f", path)
    assert done.returncode != 0
    assert expected(path)["refused"] in done.stderr


@each([path for path in CORPUS if "refused" not in expected(path)])
def test_cluster_stalls(path: Path, tenant: Namespace) -> None:
    done = tenant.lab.kubectl("apply", "-n", tenant.name, "-f", path)
    assert done.returncode == 0, done.stderr
    cluster = Cluster(tenant, yaml.safe_load(path.read_text())["metadata"]["name"])
    want, message = expected(path), cluster.wait("Stalled")["message"]
    assert f"{want['field']}: " in message
    assert want["cause"] in message
    assert not cluster.children("StatefulSet") + cluster.children("Pod")
