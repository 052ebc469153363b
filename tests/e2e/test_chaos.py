"""One fleet and its clusters under constant edits go through every fault in turn. `pytest -rP` shows the costs."""

import os
from collections.abc import Iterator

import pytest

from harness.faults import FAULTS, Fault
from harness.herd import Herd
from harness.ranch import open_ranch

CLUSTERS = int(os.environ.get("DROVER_CHAOS_CLUSTERS", "100"))

# One process runs them all, so that the clusters are created once.
pytestmark = pytest.mark.xdist_group("chaos")


@pytest.fixture(scope="module")
def herd(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Herd]:
    with open_ranch(tmp_path_factory.mktemp("chaos")) as ranch:
        ranch.spared.add(ranch.add("worker"))
        ranch.refill()
        yield Herd(ranch, CLUSTERS, edits_per_second=10)


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
def test_promises_hold(herd: Herd, fault: Fault):
    print(herd.suffer(fault))
