"""What can go wrong with a fleet. Each fault lasts until it has had its effect, which it checks."""

import contextlib
import time
from collections.abc import Callable, Iterator

from harness.fleet import NAMESPACE
from harness.herd import Herd
from harness.ranch import ACCOUNTS, PATIENCE, Ranch
from harness.wait import wait_for

Fault = Callable[[Herd], None]
FAULTS: list[Fault] = []

LEASE_SECONDS = 5


def fault(function: Fault) -> Fault:
    FAULTS.append(function)
    return function


def _mortal_leader(ranch: Ranch) -> str:
    while (leader := ranch.leader()) in ranch.spared:
        with ranch.frozen(leader):
            ranch.leader(but=leader)
    return leader


def _carry_on(herd: Herd, without: str | None = None) -> None:
    herd.ranch.wait_settled(without)
    herd.wait_edits()


@contextlib.contextmanager
def _until_logged(ranch: Ranch, names: list[str], text: str) -> Iterator[None]:
    """Ends when each of these daemons has logged the text once more."""
    before = {name: ranch.fleet.log(name).count(text) for name in names}
    yield

    def probe() -> bool:
        ranch.fleet.check()
        silent = [name for name in names if ranch.fleet.log(name).count(text) == before[name]]
        assert not silent, silent
        return True

    wait_for(f"'{text}' in the logs", probe, PATIENCE)


# Processes


@fault
def worker_killed(herd: Herd) -> None:
    herd.ranch.fleet.kill(herd.ranch.mortal("worker")[0])
    _carry_on(herd)


@fault
def worker_frozen(herd: Herd) -> None:
    worker = herd.ranch.fleet.running("worker")[0]
    with herd.ranch.frozen(worker):
        _carry_on(herd, without=worker)


@fault
def leader_killed(herd: Herd) -> None:
    herd.ranch.fleet.kill(_mortal_leader(herd.ranch))
    herd.ranch.leader()


@fault
def leader_frozen(herd: Herd) -> None:
    ranch, leader = herd.ranch, herd.ranch.leader()
    with _until_logged(ranch, [leader], "stepped down"), ranch.frozen(leader):
        ranch.leader(but=leader)
        _carry_on(herd)


@fault
def standby_frozen_then_killed(herd: Herd) -> None:
    ranch = herd.ranch
    standby = ranch.mortal("coordinator")[-1]
    if ranch.leader() == standby:
        ranch.stop(standby)
        ranch.leader()
        standby = ranch.add("coordinator")
        wait_for("the standby", lambda: ranch.fleet.http(standby, "/readyz")[0] == 200, PATIENCE)
    with ranch.frozen(standby):
        herd.wait_edits()
    ranch.fleet.kill(standby)


@fault
def all_coordinators_down(herd: Herd) -> None:
    ranch = herd.ranch
    with contextlib.ExitStack() as stack:
        for name in ranch.fleet.running("coordinator"):
            if name in ranch.spared:
                stack.enter_context(ranch.frozen(name))
            else:
                ranch.fleet.kill(name)
        for worker in ranch.fleet.running("worker"):
            wait_for("its grant to end", lambda w=worker: not ranch.fleet.metrics(w)["drover_worker_joined"], PATIENCE)
        herd.wait_edits(4)


@fault
def workers_added_and_stopped(herd: Herd) -> None:
    ranch = herd.ranch
    leaving = ranch.mortal("worker")
    for _ in leaving:
        ranch.add("worker")
    _carry_on(herd)
    for worker in leaving:
        ranch.stop(worker)


@fault
def two_processes_under_one_identity(herd: Herd) -> None:
    ranch = herd.ranch
    twins = [ranch.add("worker", ranch.fleet.running("worker")[0]), ranch.add("coordinator", ranch.leader())]
    _carry_on(herd)
    for twin in twins:
        ranch.stop(twin)


# The network


@fault
def worker_cut_off_from_the_leader(herd: Herd) -> None:
    ranch, worker = herd.ranch, herd.ranch.fleet.running("worker")[0]
    with ranch.cut_off(worker, *ranch.to_coordinator.values()):
        _carry_on(herd, without=worker)
        herd.wait_edits()  # it still sees its old children vanish, and must not repair them


@fault
def worker_cut_off_from_the_api(herd: Herd) -> None:
    ranch, worker = herd.ranch, herd.ranch.fleet.running("worker")[0]
    with ranch.cut_off(worker, ranch.to_api):
        _carry_on(herd, without=worker)


@fault
def connections_black_holed(herd: Herd) -> None:
    """Nothing tells the daemons, and nothing is mended before the verdict."""
    herd.ranch.to_api.swallow()
    herd.wait_edits()


# The API server


@fault
def api_frozen_for_3_seconds(herd: Herd) -> None:
    herd.ranch.api.freeze()
    time.sleep(3)
    herd.ranch.api.thaw()


@fault
def api_stopped_for_60_seconds(herd: Herd) -> None:
    """A worker is lost meanwhile, and another starts."""
    ranch = herd.ranch
    ranch.add("worker")
    ranch.api.stop()
    ranch.fleet.kill(ranch.mortal("worker")[0])
    time.sleep(60)
    ranch.api.start()


@fault
def api_restored_from_a_backup(herd: Herd) -> None:
    """The backup has older specs, children and resource versions, and a shard map with a worker that has left."""
    ranch = herd.ranch
    ranch.api.back_up()
    ranch.stop(ranch.mortal("worker")[0])
    _carry_on(herd)
    ranch.api.kube.create("ConfigMap", NAMESPACE, {"metadata": {"name": "after-the-backup"}})
    ranch.api.stop()
    ranch.api.restore()
    time.sleep(LEASE_SECONDS)  # the protocol assumes that a restore takes this long
    ranch.api.start()
    assert not ranch.api.kube.find("ConfigMap", NAMESPACE, "after-the-backup")


@fault
def watches_expired(herd: Herd) -> None:
    """As in a rolling upgrade, watches move to a server that is too young to resume them."""
    ranch = herd.ranch
    with ranch.api.second_server() as port:
        try:
            with _until_logged(ranch, ranch.fleet.running("worker"), "too old resource version"):
                ranch.to_api.redirect(port)
            herd.wait_edits()
        finally:
            ranch.to_api.redirect(ranch.api_port)


@fault
def requests_throttled(herd: Herd) -> None:
    """The server's own flow control leaves the fleet, Lease and all, no share. A new worker must list meanwhile."""
    ranch, mark = herd.ranch, herd.ranch.api.audit.mark()
    limited = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    everything = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": True}
    rule = {"subjects": [{"kind": "Group", "group": {"name": ACCOUNTS}}], "resourceRules": [everything]}
    specs = {
        "PriorityLevelConfiguration": {"type": "Limited", "limited": limited},
        "FlowSchema": {"priorityLevelConfiguration": {"name": "starved"}, "matchingPrecedence": 50, "rules": [rule]},
    }
    for kind, spec in specs.items():
        ranch.api.kube.create(kind, None, {"metadata": {"name": "starved"}, "spec": spec})
    try:
        ranch.add("worker")
        wait_for("ten writes refused with 429", lambda: sum(w.code == 429 for w in ranch.work(mark)) >= 10, PATIENCE)
    finally:
        for kind in reversed(specs):
            ranch.api.kube.delete(kind, None, "starved")
    ranch.stop(ranch.mortal("worker")[0])


# The Lease


@fault
def lease_deleted(herd: Herd) -> None:
    ranch = herd.ranch
    with _until_logged(ranch, [ranch.leader()], "stepped down"):
        ranch.api.kube.delete("Lease", NAMESPACE, "drover")
    ranch.leader()
    _carry_on(herd)


@fault
def lease_edited(herd: Herd) -> None:
    """It gets a holder that does not exist and a garbled map; then an old copy is applied, with a stale map."""
    ranch = herd.ranch
    old = ranch.lease()
    ranch.stop(ranch.mortal("worker")[0])
    garbled = {"drover.dev/shard-map": "{", "drover.dev/nonce": "0123456789abcdef", "drover.dev/address": None}
    for annotations, spec in (garbled, {"holderIdentity": "nobody"}), (old["metadata"]["annotations"], old["spec"]):
        with _until_logged(ranch, [ranch.leader()], "stepped down"):
            ranch.api.kube.patch("Lease", NAMESPACE, "drover", {"metadata": {"annotations": annotations}, "spec": spec})
        _carry_on(herd)
