"""Every fault, over and over, while one worker and one coordinator live through them all."""

import os
import random
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.faults import FAULTS, Fault
from harness.herd import Herd
from harness.ranch import open_ranch

MINUTES = float(os.environ.get("DROVER_SOAK_MINUTES", "30"))
CLUSTERS = int(os.environ.get("DROVER_CHAOS_CLUSTERS", "500"))
SEED = int(os.environ.get("DROVER_SOAK_SEED", "1"))

# ASan holds back 256 MB of freed memory and remembers every stack that allocated. Both would look like a leak, or
# hide one.
NO_QUARANTINE = {"ASAN_OPTIONS": "detect_leaks=1:quarantine_size_mb=0:malloc_context_size=3"}

MEMORY, DESCRIPTORS = "process_resident_memory_bytes", "process_open_fds"
MIB = 2**20


def faults_for(seconds: float) -> Iterator[Fault]:
    """In shuffled rounds. The first round is always finished."""
    deadline = time.monotonic() + seconds
    shuffler = random.Random(SEED)
    yield from shuffler.sample(FAULTS, len(FAULTS))
    while True:
        for fault in shuffler.sample(FAULTS, len(FAULTS)):
            if time.monotonic() > deadline:
                return
            yield fault


def by_thirds(samples: list[float]) -> list[float]:
    """Medians, since a sample rises with the shards and connections of its moment."""
    return [statistics.median(samples[len(samples) * i // 3 : len(samples) * (i + 1) // 3]) for i in range(3)]


@pytest.mark.soak
def test_memory_and_descriptors_stay_flat(tmp_path: Path, capsys: pytest.CaptureFixture):
    with open_ranch(tmp_path, env=NO_QUARANTINE) as ranch, capsys.disabled():
        samples = {ranch.add(role): [] for role in ("worker", "coordinator")}
        ranch.spared.update(samples)
        ranch.refill()
        herd = Herd(ranch, CLUSTERS, edits_per_second=4)
        for fault in faults_for(60 * MINUTES):
            print(f"\n{fault.__name__}: ", end="", flush=True)
            print(herd.suffer(fault), end="")
            for name, series in samples.items():
                series.append(now := ranch.fleet.metrics(name))
                print(f"; {name} {now[MEMORY] / MIB:.1f} MiB, {now[DESCRIPTORS]:.0f} fds", end="")

        for name, series in samples.items():
            memory = by_thirds([round(sample[MEMORY] / MIB, 1) for sample in series])
            descriptors = by_thirds([sample[DESCRIPTORS] for sample in series])
            print(f"\n{name} by thirds of {len(series)} faults: {memory} MiB, {descriptors} descriptors")
            assert memory[2] <= 1.05 * memory[1] + 0.5  # in the first third the heap finds its size
            assert descriptors[2] <= descriptors[0] + 2
