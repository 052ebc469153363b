"""The API server's record of who wrote what."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

_DROVER_AGENT = re.compile(r"(?P<program>[^/]+)/\S+ \((?P<identity>.*)\)")


@dataclass(frozen=True)
class Write:
    received: datetime
    finished: datetime
    agent: str
    user: str
    verb: str
    uri: str
    resource: str  # plural, as in "statefulsets"
    subresource: str
    namespace: str
    name: str
    code: int

    @property
    def dry_run(self) -> bool:
        return "dryRun" in parse_qs(urlsplit(self.uri).query)

    @property
    def may_have_created(self) -> bool:
        """A request whose sender dies is logged with 504, whether it took effect or not."""
        return self.verb == "create" and self.code in (201, 504)

    @property
    def identity(self) -> str | None:
        """The --identity of the daemon that sent it."""
        match = _DROVER_AGENT.fullmatch(self.agent)
        return match["identity"] if match else None

    def concerns(self, namespace: str, cluster: str) -> bool:
        """Judged by name: the cluster's own, or one that holds it as whole words."""
        return self.namespace == namespace and bool(re.search(rf"(^|-){re.escape(cluster)}($|[-.])", self.name))

    def __repr__(self) -> str:
        return f"<{self.received:%T.%f} {self.agent}: {self.verb} {self.uri} {self.name} -> {self.code}>"


@dataclass(frozen=True)
class Audit:
    path: Path

    def mark(self) -> int:
        """The present, as a value for `since`."""
        return self.path.stat().st_size

    def writes(self, agent: str = "drover", since: int = 0, dry_run: bool = False) -> list[Write]:
        """Writes, refused ones too, whose user agent starts with `agent`: either the real ones or the dry runs."""
        with self.path.open("rb") as log:
            if since:
                log.seek(since - 1)
                log.readline()  # the mark may have fallen inside a line
            lines = [line for line in log if line.endswith(b"\n") and agent.encode() in line]
        writes = (_parse(json.loads(line)) for line in lines)
        return [w for w in writes if w.agent.startswith(agent) and w.dry_run == dry_run]


def _parse(event: dict) -> Write:
    target = event.get("objectRef", {})
    return Write(
        received=datetime.fromisoformat(event["requestReceivedTimestamp"]),
        finished=datetime.fromisoformat(event["stageTimestamp"]),
        agent=event.get("userAgent", ""),
        user=event["user"].get("username", ""),
        verb=event["verb"],
        uri=event["requestURI"],
        resource=target.get("resource", ""),
        subresource=target.get("subresource", ""),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        code=event.get("responseStatus", {}).get("code", 0),
    )
