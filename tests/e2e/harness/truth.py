"""Compares what a cluster says, in its condition Available, with what a client finds."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from harness.cluster import Cluster
from harness.kube import condition
from harness.wait import wait_for

PROMISE = 60  # seconds


class Truth:
    """Within `with`, the two may not disagree for over a minute. Unknown counts as not available.

    `works` writes and reads back with nothing but N-client, and gives up within a few seconds. A fault that ends
    within the minute proves nothing, so keep it up until `wait` returns.
    """

    def __init__(self, cluster: Cluster, works: Callable[[], bool]) -> None:
        self._cluster = cluster
        self._works = works
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._excused = False
        self._agreed_at = time.monotonic()
        self._last_agreement: dict[bool, float] = {}  # by what was agreed on
        self._faults: list[str] = []
        self.longest_disagreement = 0.0

    def __enter__(self) -> "Truth":
        self._agreed_at = time.monotonic()
        self._thread.start()
        return self

    def _run(self) -> None:
        try:
            while not self._stopping.wait(1):
                self._compare()
        except Exception as error:
            self._faults.append(repr(error))

    def _compare(self) -> None:
        began = time.monotonic()
        works = self._works()
        said = condition(self._cluster.get(), "Available")
        agree = works == (said.get("status") == "True")
        if agree:
            self._last_agreement[works] = began
        if agree or self._excused:
            self._agreed_at = time.monotonic()
            return
        seconds = began - self._agreed_at
        self.longest_disagreement = max(self.longest_disagreement, seconds)
        if seconds > PROMISE and not self._faults:
            self._faults.append(f"for {seconds:.0f} s a client {'worked' if works else 'failed'}, yet: {said}")

    @contextlib.contextmanager
    def excused(self) -> Iterator[None]:
        """While no worker runs, and so nobody could say anything. The minute begins anew afterwards."""
        self._excused = True
        try:
            yield
        finally:
            self._excused = False

    def verify(self) -> None:
        __tracebackhide__ = True
        assert not self._faults, f"{self._faults[0]}\n{self._cluster.describe()}"

    def wait(self, available: bool, timeout: float = 300) -> None:
        """Until the client and the condition both say so."""
        __tracebackhide__ = True
        since = time.monotonic()
        wait_for(
            f"a client and the status to agree on Available={available}",
            lambda: self._faults or self._last_agreement.get(available, 0) > since,
            timeout,
            explain=self._cluster.describe,
        )
        self.verify()

    def __exit__(self, failure: type | None, *details: object) -> None:
        self._stopping.set()
        self._thread.join()
        if not failure:
            self.verify()
