"""Many clusters under constant edits, and the verdict on what a fault did to them."""

import contextlib
import http.client
import itertools
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness import writers
from harness.audit import Write
from harness.cluster import Cluster
from harness.kube import ApiError
from harness.ranch import PATIENCE, Ranch, create_clusters
from harness.wait import wait_for

# The API server hands out cluster IPs one by one. Starved of CPU and asked for hundreds, it lets them all time out.
BATCH = 25


@dataclass(frozen=True)
class Cost:
    """As seen in the audit log. It is reported, never asserted on."""

    seconds: float
    edits: int
    longest_edit: float
    longest_repair: float

    def __str__(self) -> str:
        waits = f"longest wait {self.longest_edit:.1f} s for an edit, {self.longest_repair:.1f} s for a repair"
        return f"{self.edits} edits in {self.seconds:.0f} s; {waits}"


class Herd:
    """One edit in two changes a spec. The other deletes a child, which a worker repairs without any leader's word:
    so a worker that wrongly takes a shard for its own gives itself away. A fifth of the clusters is never edited.
    """

    def __init__(self, ranch: Ranch, size: int, edits_per_second: float) -> None:
        self.ranch = ranch
        self.clusters: list[Cluster] = []
        for first in range(0, size, BATCH):
            self.clusters += create_clusters(ranch.api.namespace(), min(BATCH, size - first))
            self.clusters[first].wait("Ready", timeout=PATIENCE)
        self._edited = self.clusters[size // 5 :]
        self._pause = 1 / edits_per_second
        self._random = random.Random(0)
        self._serial = itertools.count()
        self._edits = 0
        self._unrecovered: str | None = None
        ranch.wait_converged(self.clusters)
        ranch.assert_one_writer(ranch.work())
        self._claims = ranch.claims()
        assert len(self._claims) == size
        for service in ranch.api.kube.list("Service", self.clusters[0].namespace.name):
            labels = service["metadata"]["labels"]
            shard = writers.shard_of(service["metadata"]["namespace"], labels["drover.dev/cluster"])
            assert labels["drover.dev/shard"] == str(shard), "the harness and Drover disagree about shards"

    def _edit(self, cluster: Cluster) -> None:
        serial = next(self._serial)
        if serial % 2:
            cluster.namespace.delete("Service", f"{cluster.name}-member-peer")
        else:
            cluster.edit(service={"annotations": {"edit": str(serial)}})

    def _keep_editing(self, done: threading.Event) -> None:
        while not done.wait(self._pause):
            # The API server may be away, or the child still missing.
            with contextlib.suppress(OSError, http.client.HTTPException, ApiError):
                self._edit(self._random.choice(self._edited))
                self._edits += 1

    @contextlib.contextmanager
    def _editing(self) -> Iterator[None]:
        done = threading.Event()
        with ThreadPoolExecutor(1) as thread:
            editor = thread.submit(self._keep_editing, done)
            try:
                yield
            finally:
                done.set()
            editor.result()

    def wait_edits(self, count: int = 15) -> None:
        goal = self._edits + count
        wait_for(f"{count} more edits", lambda: self._edits >= goal, PATIENCE, interval=0.05)

    def suffer(self, fault: Callable[["Herd"], None]) -> Cost:
        """Runs a fault amid edits, replaces the daemons that it ended, and requires every promise to have held."""
        ranch, audit = self.ranch, self.ranch.api.audit
        assert not self._unrecovered, f"the fleet has not recovered from {self._unrecovered}"
        self._unrecovered = fault.__name__
        began, mark = time.monotonic(), audit.mark()
        with self._editing():
            self.wait_edits(4)
            fault(self)
            ranch.refill()
            self.wait_edits(4)
        ranch.wait_converged(self.clusters)
        self._unrecovered = None

        work = ranch.work(mark)
        ranch.assert_one_writer(work)
        assert ranch.claims() >= self._claims
        ours = {cluster.namespace.name for cluster in self.clusters}
        work = [w for w in work if w.namespace in ours]
        edits = [w for w in audit.writes("e2e", mark) if w.namespace in ours]
        needless = _needless(edits, work)
        assert not needless, f"{len(needless)} writes that no edit asked for, among them {needless[:10]}"
        return Cost(time.monotonic() - began, len(edits), *(_longest_wait(edits, work, v) for v in ("patch", "delete")))


def _needless(edits: list[Write], work: list[Write]) -> list[Write]:
    """An edit calls for writes to its cluster's Services and status, and for nothing else."""
    edited = set(map(writers.cluster_of, edits))
    due = {("services", "", "create"), ("services", "", "patch"), ("droverclusters", "status", "update")}
    return [
        w
        for w in work
        if w.code < 300 and (writers.cluster_of(w) not in edited or (w.resource, w.subresource, w.verb) not in due)
    ]


def _longest_wait(edits: list[Write], work: list[Write], verb: str) -> float:
    """From an edit to the next write of the Service that it is about. Both have the same name."""
    answers: dict[tuple[str, str], list[Write]] = {}
    for write in work:
        if write.resource == "services" and write.code < 300:
            answers.setdefault((write.namespace, write.name), []).append(write)
    waits = [0.0]
    for edit in edits:
        later = [w.finished for w in answers.get((edit.namespace, edit.name), []) if w.received > edit.received]
        if edit.verb == verb and edit.code < 300 and later:
            waits.append((min(later) - edit.finished).total_seconds())
    return max(waits)
