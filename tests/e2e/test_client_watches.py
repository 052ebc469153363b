"""The Kubernetes client's lists and watches, on a real API server and through faults."""

import signal

import pytest

from harness.lab import ControlPlane
from harness.namespace import Namespace
from harness.probe import Job
from harness.rig import Rig, account, maps, reflect
from harness.wait import wait_for

own_server = pytest.mark.control_plane(standin=False, crds=False)


def test_lists_page_and_select(rig: Rig, space: Namespace):
    names = [f"m{i:02}" for i in range(25)]
    for i, name in enumerate(names):
        space.create("ConfigMap", name, {"labels": {"n": str(i % 5)}}, data={"tricky": '"}]\\' * 200 * i})
    probe = rig.probe()

    def listed(**query: object) -> Job:
        job = probe.do("list", path=maps(space), **query)
        job.wait("done")
        assert all(item["parses"] for item in job.all("item"))
        return job

    paged = listed(page=4)
    assert paged.names("item") == names
    assert all(item["has_data"] for item in paged.all("item"))
    assert listed(page=4, version=paged.wait("done")["version"]).names("item") == names
    assert listed(labels="n in (0, 7)", page=2).names("item") == names[::5]
    assert listed(version="999999999999").names("item") == names, "a version from the future is dropped"
    [only] = listed(fields="metadata.name=m03", metadata_only=True).all("item")
    assert (only["name"], only["has_data"]) == ("m03", False)

    cancelled = [probe.do(verb, path=maps(space), cancel_at=3) for verb in ("list", "reflect", "watch")]
    wait_for("three callbacks each", lambda: all(len(job.lines) >= 3 for job in cancelled))
    listed()
    assert [len(job.lines) for job in cancelled] == [3, 3, 3]


def test_a_list_that_is_cut_starts_over(rig: Rig, space: Namespace):
    names = [f"m{i:02}" for i in range(20)]
    for name in names:
        space.create("ConfigMap", name, data={"x": "y" * 50_000})
    relay, probe = rig.relayed_probe()
    relay.cut_after = 700_000
    job = probe.do("list", path=maps(space), page=10)
    job.wait("done")
    restart = job.story().index("begin")
    assert [line["name"] for line in job.lines[restart:] if line["what"] == "item"] == names


def test_a_watch_reports_changes(rig: Rig, space: Namespace):
    probe = rig.probe()
    job = reflect(probe, space)
    space.patch("ConfigMap", "first", {"data": {"big": "x" * 900_000}})
    space.delete("ConfigMap", "first")
    assert job.wait("deleted")["parses"]
    assert job.story() == ["begin", "synced", "added", "modified", "deleted"]


@pytest.mark.parametrize("fault", ["cut", "silence"])
def test_a_watch_resumes_without_a_list(rig: Rig, space: Namespace, fault: str):
    relay = rig.relay()
    kubeconfig = rig.kubeconfig(cluster={"server": f"https://127.0.0.1:{relay.port}"})
    probe = rig.start(f"--kubeconfig={kubeconfig}", "--log-level=debug")
    if fault == "silence":
        probe.do("hurry", watch_silence=1500)
    job = reflect(probe, space)
    if fault == "cut":
        relay.cut()
    wait_for("a second watch", lambda: probe.log().count("watch=true") >= 2)
    space.create("ConfigMap", "second")
    job.wait("added", 2)
    assert (job.names("added"), len(job.all("begin"))) == (["first", "second"], 1)


def test_a_black_holed_watch_is_replaced(rig: Rig, space: Namespace):
    relay, probe = rig.relayed_probe()
    job = reflect(probe, space)
    relay.swallow()
    probe.do("hurry", watch_quiet=500, ping=3000)
    space.create("ConfigMap", "second")
    wait_for("the change", lambda: "second" in job.names("item") + job.names("added"), explain=probe.log)
    assert "went silent" in probe.log()


def test_a_black_holed_write_is_not_repeated_and_the_next_gets_through(rig: Rig, space: Namespace):
    relay, probe = rig.relayed_probe()
    assert probe.user() == "admin"
    relay.swallow()
    reply = probe.request(maps(space), method="POST", body={"metadata": {"name": "a"}}, timeout=1000)
    assert (reply["outcome"], reply["sent"]) == ("timed-out", True)
    assert probe.request(maps(space) + "/a")["status"] == 404
    assert (relay.connections, probe.state()["outages"]) == (2, 0)


@own_server
def test_an_outage_makes_watches_list_again(api: ControlPlane, rig: Rig):
    space = api.namespace()
    awake, asleep = rig.probe(), rig.probe()
    jobs = [reflect(awake, space), asleep.do("reflect", path=maps(space))]
    jobs[1].wait("synced")
    space.create("ConfigMap", "second")
    jobs[1].wait("added")

    asleep.process.send_signal(signal.SIGSTOP)
    try:
        api.stop()
        jobs[0].wait("trouble", 3)
        assert (awake.state()["reachable"], awake.state()["outages"]) == (False, 1)
        assert awake.request("/api")["outcome"] == "no-connection"
        assert awake.log().count("Couldn't connect") <= 2, "once for the outage, once for the watch"
        api.start()
    finally:
        asleep.process.send_signal(signal.SIGCONT)

    for job in jobs:
        job.wait("synced", 2)
    assert awake.state()["reachable"]
    space.create("ConfigMap", "third")
    wait_for("the change", lambda: all("third" in job.names("added") for job in jobs))
    assert [len(job.all("begin")) for job in jobs] == [2, 2]

    awake.do("watch", path=maps(space), version="1").wait("expired")  # a restarted server has no history
    assert "too old resource version" in awake.log()


@own_server
def test_a_missing_crd_or_permission_is_logged_once_with_its_cure(api: ControlPlane, rig: Rig):
    space = api.namespace()
    admin, nobody = rig.probe(), rig.probe({"token": rig.account_token(space, "nobody")})
    missing = admin.do("reflect", path="/apis/drover.dev/v1/droverclusters")
    forbidden = nobody.do("list", path=maps(space))
    assert (missing.wait("trouble", 2)["code"], forbidden.wait("trouble", 2)["code"]) == (404, 403)
    assert admin.log().count("drover crds | kubectl apply -f -") == 1
    assert nobody.log().count(f"grant list on configmaps to {account(space, 'nobody')}") == 1

    api.install_crds()
    space.create("Role", "read", rules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}])
    subjects = [{"kind": "ServiceAccount", "name": "nobody"}]
    space.create("RoleBinding", "read", roleRef={"kind": "Role", "name": "read"}, subjects=subjects)
    missing.wait("synced")
    forbidden.wait("done")
    assert forbidden.story()[-2:] == ["recovered", "done"]
