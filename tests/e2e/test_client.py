"""The Kubernetes client against a real API server: writes, events, the daemon's endpoints, exec."""

import json
import re
import signal
from collections.abc import Callable

from harness.kube import Object
from harness.lab import Lab
from harness.namespace import RESTRICTED_CONTAINER, RESTRICTED_POD, Namespace
from harness.network import Network
from harness.probe import Probe
from harness.rig import Rig, maps, reflect
from harness.wait import stays, wait_for


def test_writes_carry_the_agent_and_report_conflicts(rig: Rig, space: Namespace):
    probe, mark = rig.probe(), rig.lab.audit.mark()
    create = {"method": "POST", "body": {"metadata": {"name": "a"}}}
    assert probe.request(maps(space), **create)["status"] == 201
    again = probe.request(maps(space), **create)
    assert (again["status"], again["reason"]) == (409, "AlreadyExists")
    assert probe.request(maps(space) + "/a", method="DELETE")["status"] == 200

    def writes() -> list:
        return [w for w in rig.lab.audit.writes("kube-probe", mark) if w.namespace == space.name]

    wait_for("the audit log", lambda: len(writes()) == 3)
    assert {w.identity for w in writes()} == {"probe"}
    assert all(re.search(r"timeout=\d+ms", w.uri) for w in writes())


def test_a_burst_shares_one_connection_with_a_watch(rig: Rig, space: Namespace):
    relay, probe = rig.relayed_probe()
    job = reflect(probe, space)
    bodies = [{"metadata": {"name": f"m{i}"}, "data": {"x": "y" * 1000 * i}} for i in range(80)]
    calls = [probe.do("request", method="POST", path=maps(space), body=body) for body in bodies]
    assert {call.wait("reply")["status"] for call in calls} == {201}
    job.wait("added", 81)
    assert all(line["parses"] for line in job.all("added"))
    assert relay.connections == 1


def test_more_watches_than_streams_starve_no_write(rig: Rig, space: Namespace):
    probe = rig.probe()
    version = probe.do("list", path=maps(space)).wait("done")["version"]
    watches = [probe.do("watch", path=maps(space), version=version) for _ in range(300)]
    assert probe.request(maps(space), method="POST", body={"metadata": {"name": "a"}})["status"] == 201
    assert {watch.wait("added")["name"] for watch in watches} == {"a"}


def test_a_write_does_not_leave_after_a_freeze(rig: Rig, space: Namespace):
    probe = rig.probe()
    assert probe.user() == "admin"
    reply = probe.request(maps(space), method="POST", body={"metadata": {"name": "a"}}, timeout=100, then_freeze=200)
    assert (reply["outcome"], reply["sent"]) == ("timed-out", False)
    assert probe.request(maps(space) + "/a")["status"] == 404


def test_a_refusal_before_the_end_of_a_body_keeps_its_status(rig: Rig, space: Namespace):
    """curl 7.88 loses nearly all of these by itself, and now and then one beyond saving."""
    probe = rig.probe({"token": rig.token, "as": "nobody"})
    replies = [probe.request(maps(space), method="POST", body={"data": {"x": "y" * 1_500_000}}) for _ in range(10)]
    assert [reply["status"] for reply in replies].count(403) > 5


def test_events_fold_and_are_limited(rig: Rig, space: Namespace):
    probe = rig.probe()
    for _ in range(5):
        probe.do("record", namespace=space.name, name="withdrawn", withdraw=True)
        probe.do("record", namespace=space.name, name="again", text="x" + "é" * 2000)
    for i in range(40):
        probe.do("record", namespace=space.name, name="noisy", text=f"note {i}")

    def events(name: str) -> list[Object]:
        return space.list("Event", fields=f"involvedObject.name={name}")

    wait_for("the events", lambda: len(events("noisy")) >= 25 and events("again")[0].get("series"), explain=probe.log)
    stays("the events", lambda: len(events("noisy")), 1)
    [folded] = events("again")
    assert (folded["series"]["count"], folded["type"], folded["message"]) == (2, "Warning", "x" + "é" * 511)
    assert (len(events("noisy")), events("withdrawn")) == (25, [])


def test_endpoints_and_signals(rig: Rig):
    def start(*flags: str) -> tuple[Probe, Callable[[str], tuple[int, str]]]:
        probe = rig.start(f"--kubeconfig={rig.kubeconfig()}", "--http=127.0.0.1:0", "--log-format=json", *flags)
        probe.state()
        port = json.loads(probe.log().splitlines()[0])["http_port"]
        return probe, lambda path: Network().request("GET", f"http://127.0.0.1:{port}{path}")

    probe, get = start()
    assert (get("/healthz"), get("/readyz")) == ((200, "ok\n"), (503, "the API server has not answered\n"))
    probe.request("/api")
    assert (get("/readyz")[0], get("/other")[0]) == (200, 404)
    metrics = get("/metrics")[1]
    assert f'rest_client_requests_total{{code="200",method="GET",host="127.0.0.1:{rig.port}"}} 1\n' in metrics
    assert re.search(r"^process_resident_memory_bytes [1-9]\d{6}", metrics, re.M)
    probe.process.terminate()
    assert probe.process.wait(60) == 0, probe.log()

    (patient, _), (hasty, get) = start("--slow-to-stop"), start("--slow-to-stop")
    patient.process.terminate()
    hasty.process.send_signal(signal.SIGINT)
    wait_for("/readyz to say so", lambda: get("/readyz") == (503, "stopping\n"), interval=0.01)
    hasty.process.terminate()
    assert (hasty.process.wait(60), patient.process.wait(60)) == (1, 0)
    assert "took too long" in patient.log()


def test_exec_on_the_node(node: Lab, node_namespace: Namespace, rig: Rig):
    container = {
        "name": "box",
        "image": node.load_image("lab.local/busybox:1"),
        "securityContext": RESTRICTED_CONTAINER,
    }
    spec = {"securityContext": RESTRICTED_POD, "terminationGracePeriodSeconds": 0, "containers": [container]}
    node_namespace.create("Pod", "box", spec=spec)
    node_namespace.wait_pods(1)
    probe = rig.probe()

    def run(*argv: str, **order: object) -> Object:
        order = {"namespace": node_namespace.name, "pod": "box", "container": "box", "timeout": 60_000, **order}
        return probe.do("exec", argv=["busybox", *argv], **order).wait("exited")

    assert run("echo", "a b&c=d", "$HOME")["out"] == "a b&c=d $HOME\n"
    failed = run("sh", "-c", "echo out; echo err >&2; exit 7")
    assert (failed["code"], failed["out"], failed["err"], failed.get("error")) == (7, "out\n", "err\n", None)
    text = "".join(f"line {i}\n" for i in range(60_000))
    echoed = run("cat", input=text)
    assert (echoed["code"], echoed["out"] == text) == (0, True)
    assert run("cat", input="")["code"] == 0

    flood = run("seq", "1000000", limit=1000)
    assert (flood["outcome"], len(flood["out"])) == ("too-large", 1000)
    assert run("sleep", "30", timeout=1500)["outcome"] == "timed-out"
    assert 'pods "absent" not found' in run("true", pod="absent")["error"]
    assert "container absent is not valid" in run("true", container="absent")["error"]
    probe.do("exec", namespace=node_namespace.name, pod="box", argv=["busybox", "sleep", "30"])  # open at exit
