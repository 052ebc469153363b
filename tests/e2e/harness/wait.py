"""Waiting for things to happen, and for things not to."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_for(
    what: str,
    probe: Callable[[], T | None],
    timeout: float = 120,
    interval: float = 0.25,
    explain: Callable[[], str] | None = None,
) -> T:
    """Returns the probe's first true result. A failed assertion in it means "not yet", and is shown on timeout."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := probe():
                return result
            last = repr(result)
        except AssertionError as error:
            last = str(error)
        if time.monotonic() > deadline:
            details = f"\n{explain()}" if explain else ""
            raise TimeoutError(f"waited {timeout:g} s for {what}; last saw: {last}{details}")
        time.sleep(interval)


def stays(what: str, probe: Callable[[], object], seconds: float, interval: float = 0.25) -> None:
    """Fails as soon as the probe's result differs from its first."""
    __tracebackhide__ = True
    first = probe()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(interval)
        if (now := probe()) != first:
            raise AssertionError(f"{what} changed from {first!r} to {now!r}")
