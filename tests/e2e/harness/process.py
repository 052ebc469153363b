"""Child processes that log to a file and never outlive the test run."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The parent-death signal fires when the forking thread ends, so one lasting thread forks every child.
_forker = ThreadPoolExecutor(max_workers=1)


class Process:
    def __init__(self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None) -> None:
        self.log = log
        with log.open("ab") as output:
            self._child = _forker.submit(
                subprocess.Popen,
                ["setpriv", "--pdeathsig", "TERM", *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **(env or {})},
                start_new_session=True,  # Ctrl-C reaches pytest alone, which then stops things in order
            ).result()
        self.pid = self._child.pid

    def exit_code(self) -> int | None:
        return self._child.poll()

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def stop(self, timeout: float = 60) -> int:
        """Sends SIGTERM and returns the exit code, which is -9 if the process had to be killed."""
        self.signal(signal.SIGTERM)
        self.signal(signal.SIGCONT)
        try:
            self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
        return self._child.returncode

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def tail(self, lines: int = 40) -> str:
        return "\n".join([f"--- {self.log}", *self.output().splitlines()[-lines:]])
