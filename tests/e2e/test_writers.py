"""The judge of the chaos tests tells a move from an overlap."""

from datetime import datetime, timedelta

import pytest

from harness.audit import Write
from harness.writers import overlaps


def at(second: float) -> datetime:
    return datetime.min + timedelta(seconds=second)


def write(user: str, began: float, ended: float, name: str = "db1") -> Write:
    return Write(at(began), at(ended), "drover-worker", user, "patch", "", "services", "", "shop", name, 200)


@pytest.mark.parametrize(
    ("writes", "gains", "count"),
    [
        pytest.param([write("a", 0, 2), write("a", 1, 2), write("b", 3, 4)], [], 0, id="a move"),
        pytest.param([write("a", 0, 1), write("b", 2, 3), write("a", 5, 6)], [4], 0, id="a move back"),
        pytest.param([write("a", 0, 2), write("b", 1, 3, "db2")], [], 0, id="another shard"),
        pytest.param([write("a", 0, 2), write("b", 1, 3, "db1-member")], [], 1, id="at once"),
        pytest.param([write("a", 0, 9), write("a", 1, 2), write("b", 3, 4)], [], 1, id="still in flight"),
        pytest.param([write("a", 1, 2), write("b", 3, 4), write("a", 5, 6)], [0, 7], 1, id="a former owner"),
    ],
)
def test_overlaps(writes: list[Write], gains: list[float], count: int):
    assert len(overlaps(writes, {"a": [at(gain) for gain in gains], "b": []})) == count
