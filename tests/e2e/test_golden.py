"""A new Drover must not restart the pods of clusters that an older one made."""

import json
import os
from pathlib import Path

import pytest
import yaml

from harness import paths
from harness.data import output

GOLDEN = paths.ROOT / "tests" / "golden"
MANIFESTS = sorted([*(paths.ROOT / "deploy" / "examples").glob("*.yaml"), *(GOLDEN / "specs").glob("*.yaml")])
ADVICE = """this change would restart the pods of existing clusters.
Raise BUILDER_REVISION in worker/model/record.h and keep the old output for the old revision.
For a new manifest, or a revision that was never released, run with DROVER_WRITE_GOLDEN=1."""


def pod_templates(manifest: Path) -> dict[str, dict]:
    """Each carries the hash that decides on a restart, which covers the pod's configuration too."""
    items = json.loads(output(paths.program("drover"), "render", "-f", manifest, "-o", "json"))["items"]
    sets = {item["metadata"]["name"]: item["spec"]["template"] for item in items if item["kind"] == "StatefulSet"}
    pods = {
        item["metadata"]["name"]: {"hash": item["metadata"]["annotations"]["drover.dev/template"], "spec": item["spec"]}
        for item in items
        if item["kind"] == "Pod" and item["metadata"]["name"].endswith("-0")
    }
    return sets | pods


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda path: path.stem)
def test_pods_would_not_restart(manifest: Path):
    golden, templates = GOLDEN / manifest.name, pod_templates(manifest)
    if os.environ.get("DROVER_WRITE_GOLDEN"):
        golden.write_text(yaml.safe_dump(templates, width=200))
    assert templates
    assert templates == yaml.safe_load(golden.read_text()), ADVICE
