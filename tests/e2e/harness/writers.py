"""Judges from the audit log whether two workers ever wrote for one shard at once."""

import functools
import re
from collections.abc import Iterable, Mapping
from datetime import datetime

from harness.audit import Write

_GAIN = re.compile(r"^(\S+Z) info +gained shards", re.MULTILINE)


@functools.cache
def shard_of(namespace: str, cluster: str) -> int:
    value = 0xCBF29CE484222325
    for byte in f"{namespace}/{cluster}".encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    value ^= value >> 32
    value ^= value >> 16
    return (value ^ value >> 8) % 256


def cluster_of(write: Write) -> tuple[str, str]:
    """The namespace and name of the cluster that a write is for, provided that its name has no hyphen."""
    return write.namespace, write.name.removeprefix("data-").split("-")[0]


def gains_in(log: str) -> list[datetime]:
    """When a worker was granted further shards."""
    return [datetime.fromisoformat(time) for time in _GAIN.findall(log)]


def overlaps(writes: Iterable[Write], gains: Mapping[str, list[datetime]]) -> list[tuple[Write, Write]]:
    """Pairs of writes for one shard, by two users, that no orderly move explains. Refused writes count too.

    In a pair, either the second began before the first had ended, or its author had been superseded by the first's
    and wrote again without having gained anything since its own last write. `gains` is by user.
    """
    found = []
    latest: dict[int, dict[str, Write]] = {}  # by shard and user, the write that ended last
    for write in sorted(writes, key=lambda w: w.received):
        by_user = latest.setdefault(shard_of(*cluster_of(write)), {})
        own = by_user.get(write.user)
        for other in by_user.values():
            if other is own:
                continue
            superseded = own and other.received > own.received
            regained = superseded and any(own.received < gain <= write.received for gain in gains[write.user])
            if write.received < other.finished or (superseded and not regained):
                found.append((other, write))
        if not own or write.finished > own.finished:
            by_user[write.user] = write
    return found
