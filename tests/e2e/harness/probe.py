"""The Kubernetes client on its own, through tests/unit/common/kube/probe.c."""

import json
import os
import re
import subprocess
import threading
from collections import defaultdict
from pathlib import Path

from harness import paths
from harness.kube import Object
from harness.network import Network
from harness.wait import wait_for


class Job:
    """The callbacks of one order, as they come."""

    def __init__(self, probe: "Probe", lines: list[Object]) -> None:
        self._probe = probe
        self.lines = lines

    def all(self, what: str) -> list[Object]:
        return [line for line in self.lines if line["what"] == what]

    def names(self, what: str) -> list[str]:
        return [line["name"] for line in self.all(what)]

    def story(self) -> list[str]:
        return [line["what"] for line in self.lines if line["what"] != "bookmark"]

    def wait(self, what: str, count: int = 1) -> Object:
        def found() -> list[Object]:
            if (code := self._probe.process.poll()) is not None:
                raise RuntimeError(f"the probe exited with {code}\n{self._probe.log()}")
            return self.all(what)[count - 1 :]

        return wait_for(f"{what} #{count}", found, 90, 0.01, lambda: f"{self.lines[-9:]}\n{self._probe.log()}")[0]


class Probe:
    def __init__(self, log: Path, flags: list[str], env: dict[str, str], network: Network) -> None:
        """Nothing that the surroundings say about clusters or proxies reaches it."""
        kept = {k: v for k, v in os.environ.items() if not re.match(r"(?i)KUBE|DROVER_|.*_proxy", k)}
        self._log = log
        with log.open("wb") as errors:
            self.process = subprocess.Popen(
                [*network.command_prefix(), paths.program("kube-probe"), "--identity=probe", *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={**kept, "HOME": str(log.parent), **env},
                text=True,
            )
        self._lines: dict[int, list[Object]] = defaultdict(list)
        self._orders = 0
        threading.Thread(target=self._collect, daemon=True).start()

    def _collect(self) -> None:
        for line in map(json.loads, self.process.stdout):
            self._lines[line["id"]].append(line)

    def do(self, verb: str, **order: object) -> Job:
        self._orders += 1
        job = Job(self, self._lines[self._orders])
        print(json.dumps({"do": verb, "id": self._orders, **order}), file=self.process.stdin, flush=True)
        return job

    def request(self, path: str, **order: object) -> Object:
        return self.do("request", path=path, **order).wait("reply")

    def user(self) -> str:
        """Who the API server takes the probe for."""
        reply = self.request("/apis/authentication.k8s.io/v1/selfsubjectreviews", method="POST", body={})
        assert reply["status"] == 201, reply
        return json.loads(reply["body"])["status"]["userInfo"]["username"]

    def state(self) -> Object:
        return self.do("state").wait("state")

    def log(self) -> str:
        return self._log.read_text()

    def close(self) -> None:
        """Requires a clean exit, unless the test has awaited one itself."""
        if self.process.returncode is None:
            self.process.stdin.close()
            try:
                assert self.process.wait(60) == 0, self.log()
            finally:
                self.process.kill()
