"""A lab of several nodes, and what happens to nodes."""

import subprocess
from pathlib import Path

from harness import paths
from harness.data import succeed
from harness.kube import Object, is_true
from harness.lab import Node
from harness.wait import wait_for


def node_of(pod: Object) -> str | None:
    return pod["spec"].get("nodeName")


class Site(Node):
    """Pods run on node-1, node-2 and so on, which lie in three zones in turn. A volume belongs to one node."""

    def __init__(self, directory: Path, nodes: int = 3, policies: bool = False) -> None:
        self.nodes = [f"node-{number + 1}" for number in range(nodes)]
        super().__init__(directory, "--nodes", str(nodes), *["--policies"] * policies)

    def power_off(self, node: str) -> None:
        """Its link and all its processes end at once. It is NotReady after 20 s; 10 s later its pods are evicted."""
        subprocess.run([paths.LAB / "node", self.directory, "off", node], check=True)

    def power_on(self, node: str) -> None:
        subprocess.run([paths.LAB / "node", self.directory, "on", node], check=True)

    def wait_node(self, node: str, ready: bool = True) -> None:
        wait_for(f"{node} to be Ready={ready}", lambda: is_true(self.kube.get("Node", None, node), "Ready") == ready)

    def drain(self, node: str, timeout: int = 240) -> subprocess.CompletedProcess[str]:
        """`kubectl drain`, which obeys disruption budgets and fails when the time is up."""
        return self.kubectl("drain", node, "--delete-emptydir-data", f"--timeout={timeout}s")

    def cordon(self, node: str) -> None:
        succeed(self.kubectl("cordon", node))

    def uncordon(self, node: str) -> None:
        succeed(self.kubectl("uncordon", node))
