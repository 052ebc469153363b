"""The README's first command."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import paths


@pytest.mark.heavy
def test_demo_tells_its_story_and_cleans_up():
    # Not tmp_path, which is too long for the node's sockets.
    with tempfile.TemporaryDirectory() as scratch:
        env = {**os.environ, "TMPDIR": scratch}
        demo = subprocess.run([paths.ROOT / "dev", "demo"], env=env, capture_output=True, text=True, check=False)
        assert demo.returncode == 0, demo.stdout + demo.stderr
        assert list(Path(scratch).iterdir()) == []
        survivors = subprocess.run(["find", "/proc", "-maxdepth", "2", "-lname", f"{scratch}/*"], capture_output=True)
        assert survivors.stdout == b"", "processes still work in the demo's directory"

    assert re.search(r"orders +etcd .*3/3 +Ready", demo.stdout), demo.stdout
    assert re.search(r"etcdctl get greeting.*\n +hello\n", demo.stdout), demo.stdout
    killed, successor = re.search(r"Killing the leader, (\S+),.*\n +(\S+) took over", demo.stdout).groups()
    leader, standby = re.search(r"Helm chart.*\n +Leader: (\S+) .*\n +Standby: (\S+)", demo.stdout).groups()
    assert (killed, successor) == (leader, standby)
