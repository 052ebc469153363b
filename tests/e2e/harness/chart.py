"""The fleet in pods, from the Helm chart or the plain manifests."""

import json

from harness import paths
from harness.data import succeed
from harness.fleet import NAMESPACE
from harness.kube import Object
from harness.lab import Lab
from harness.namespace import Namespace
from harness.wait import wait_for

CHART = paths.ROOT / "deploy/chart"


def install(lab: Lab, *settings: str) -> None:
    """Or upgrades. Returns when the pods are Ready."""
    quick = "worker.extraArgs={--probe-interval=5s,--settle-percent=5},coordinator.extraArgs={--settle-percent=5}"
    options = [f"--set={setting}" for setting in (quick, *settings)]
    succeed(lab.helm("upgrade", "--install", "drover", CHART, "-n", NAMESPACE, "--wait", *options))


def wait_settled(lab: Lab, workers: int) -> Object:
    """Until exactly that many worker pods exist, and share every shard."""
    home = Namespace(lab, NAMESPACE)

    def probe() -> Object:
        pods = {p["metadata"]["name"] for p in home.list("Pod", "app.kubernetes.io/component=worker")}
        status = json.loads(succeed(lab.drover("fleet", "-o", "json")))
        assert len(pods) == workers
        assert {w["identity"] for w in status["workers"] if w["shards"]} == pods
        assert status["unownedShards"] == 0
        assert len(status["standbys"]) == 1
        return status

    return wait_for(f"{workers} workers", probe, timeout=300, interval=1, explain=home.describe)
