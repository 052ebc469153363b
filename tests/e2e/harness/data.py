"""Programs that need no cluster."""

import json
import subprocess
from pathlib import Path
from typing import Any

from harness import paths


def run(*command: str | Path, stdin: str | bytes = b"") -> subprocess.CompletedProcess[str]:
    data = stdin.encode() if isinstance(stdin, str) else stdin
    done = subprocess.run(command, input=data, capture_output=True, timeout=300, check=False)
    return subprocess.CompletedProcess(command, done.returncode, done.stdout.decode(), done.stderr.decode())


def output(*command: str | Path, stdin: str | bytes = b"") -> str:
    """Of a command that must succeed."""
    return succeed(run(*command, stdin=stdin))


def succeed(done: subprocess.CompletedProcess[str]) -> str:
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def drover(*arguments: str | Path, stdin: str | bytes = b"") -> subprocess.CompletedProcess[str]:
    return run(paths.program("drover"), *arguments, stdin=stdin)


def probe(action: str, stdin: str) -> str:
    """See tests/unit/common/data/probe.c."""
    return output(paths.program("data-probe"), action, stdin=stdin)


def patch_locally(manifests: str, patch: Any, form: str) -> list[Any]:
    """What kubectl makes of each object, with no server."""
    command = ["patch", "--local", "--kubeconfig=/dev/null", "-f-", "-ojson", f"--type={form}", "-p", json.dumps(patch)]
    printed = output(paths.kubectl(), *command, stdin=manifests)
    return json.loads("[" + printed.replace("\n}\n{", "\n},{") + "]")
