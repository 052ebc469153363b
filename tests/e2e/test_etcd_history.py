"""While faults hit an etcd cluster, its clients' history is linearizable and its condition Available is true."""

import contextlib
import itertools
import os
import random
import time
from collections.abc import Callable, Iterator

import pytest

from harness import etcd
from harness.etcd_faults import ROLES, Ordeal
from harness.etcd_judges import History
from harness.fleet import Fleet
from harness.namespace import Namespace
from harness.site import Site
from harness.truth import Truth

MINUTES = float(os.environ.get("DROVER_SOAK_MINUTES", "30"))
SEED = int(os.environ.get("DROVER_SOAK_SEED", "1"))


@pytest.fixture
def ordeal(site: Site, site_fleet: Fleet, site_tenant: Namespace) -> Iterator[Ordeal]:
    cluster = etcd.create(site_tenant, etcd={"quota": "16Mi"})
    cluster.wait("Ready")
    with (
        contextlib.closing(History(cluster, site.directory / "history", SEED)) as history,
        Truth(cluster, history.works) as truth,
    ):
        ordeal = Ordeal(site, site_fleet, cluster, history, truth, random.Random(SEED))
        ordeal.recover()
        yield ordeal
    print(f"The longest disagreement about Available lasted {truth.longest_disagreement:.0f} s")


def suffer(ordeal: Ordeal, fault: Callable[..., None], *arguments: object, **options: object) -> None:
    print(time.strftime("%T"), fault.__name__, *arguments, options)
    fault(*arguments, **options)
    ordeal.recover()


def test_every_kind_of_fault(ordeal: Ordeal):
    # The orders in which an empty member could elect the one that lags.
    suffer(ordeal, ordeal.lose_disk_in_outage, ("emptied", "lagging", "intact"), drover=False)
    suffer(ordeal, ordeal.lose_disk_in_outage, ("lagging", "emptied", "intact"), drover=True, keep_claim=True)
    for fault in ordeal.others():
        suffer(ordeal, fault)


@pytest.mark.soak
@pytest.mark.parametrize("keep_claim", [False, True], ids=["new-claim", "same-claim"])
@pytest.mark.parametrize("drover", [False, True], ids=["unattended", "attended"])
def test_disk_lost_with_every_order_of_return(ordeal: Ordeal, drover: bool, keep_claim: bool):
    for order in itertools.permutations(ROLES):
        suffer(ordeal, ordeal.lose_disk_in_outage, order, drover=drover, keep_claim=keep_claim)


@pytest.mark.soak
def test_faults_at_length(ordeal: Ordeal):
    dice, deadline = ordeal.dice, time.monotonic() + 60 * MINUTES
    while time.monotonic() < deadline:
        for fault in ordeal.others():
            suffer(ordeal, fault)
        drover, keep_claim = dice.choices([False, True], k=2)
        suffer(ordeal, ordeal.lose_disk_in_outage, dice.sample(ROLES, 3), drover=drover, keep_claim=keep_claim)
