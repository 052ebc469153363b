"""The Kubernetes client against a real API server: credentials, routes, lists, watches, faults, events, exec."""

import base64
import contextlib
import json
import re
import signal
import ssl
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness.kube import Object
from harness.lab import ControlPlane, Lab
from harness.namespace import RESTRICTED_CONTAINER, RESTRICTED_POD, Namespace
from harness.network import Network
from harness.pki import Authority
from harness.probe import Job, Probe
from harness.relay import Relay
from harness.wait import stays, wait_for

own_server = pytest.mark.control_plane(standin=False, crds=False)


class Bench:
    """Makes kubeconfigs, probes and relays for one lab, and cleans up after them."""

    def __init__(self, lab: Lab, directory: Path, cleanup: contextlib.ExitStack) -> None:
        self.lab, self.directory, self._cleanup = lab, directory, cleanup
        self.port = int(lab.kube.server.rsplit(":", 1)[1])
        self.ca = lab.directory / "server.crt"
        self.token = token_in(lab.kubeconfig)
        self._count = 0

    def file(self, text: str, name: str = "") -> Path:
        self._count += 1
        path = self.directory / (name or f"file-{self._count}")
        path.write_text(text)
        return path

    def kubeconfig(self, user: Object | None = None, cluster: Object | None = None) -> Path:
        cluster = {"server": self.lab.kube.server, "certificate-authority": str(self.ca), **(cluster or {})}
        config = {
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user or {"token": self.token}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        return self.file(json.dumps(config))

    def start(self, *flags: str, **env: str) -> Probe:
        return self._cleanup.enter_context(contextlib.closing(Probe(self.file(""), [*flags], env, self.lab.network)))

    def probe(self, user: Object | None = None, cluster: Object | None = None, **env: str) -> Probe:
        return self.start(f"--kubeconfig={self.kubeconfig(user, cluster)}", **env)

    def relay(self, **options) -> Relay:
        return self._cleanup.enter_context(contextlib.closing(Relay(self.port, **options)))

    def relayed_probe(self) -> tuple[Relay, Probe]:
        relay = self.relay()
        return relay, self.probe(cluster={"server": f"https://127.0.0.1:{relay.port}"})

    def account_token(self, namespace: Namespace, name: str) -> str:
        namespace.create("ServiceAccount", name)
        path = self.lab.kube.path("ServiceAccount", namespace.name, name) + "/token"
        return self.lab.kube.request("POST", path, {})["status"]["token"]

    def plugin(self, status: Object) -> tuple[Object, Path, Callable[[], int]]:
        """An exec plugin that prints the status in a file, or fails without one; that file; and its count of runs."""
        runs, printed = self.file(""), self.file(json.dumps(status))
        script = self.file(
            f"#!{sys.executable}\n"
            "import json, os, sys\n"
            "open(os.environ['RUNS'], 'a').write('.')\n"
            "if not os.path.exists(sys.argv[1]): sys.exit('please log in')\n"
            "asked = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
            "print(json.dumps({**asked, 'status': json.load(open(sys.argv[1]))}))"
        )
        script.chmod(0o700)
        stanza = {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": f"./{script.name}",
            "args": [str(printed)],
            "env": [{"name": "RUNS", "value": str(runs)}],
        }
        return {"exec": stanza}, printed, lambda: len(runs.read_text())


def token_in(kubeconfig: Path) -> str:
    return json.loads(kubeconfig.read_text())["users"][0]["user"]["token"]


@pytest.fixture
def bench(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Bench]:
    """On the test's own API server or the real node if it asks for one, else on the shared server."""
    name = next((name for name in ("api", "node") if name in request.fixturenames), "simulated")
    lab = request.getfixturevalue(name)
    with contextlib.ExitStack() as cleanup:
        yield Bench(lab, tmp_path, cleanup)


@pytest.fixture
def space(simulated_namespace: Namespace) -> Namespace:
    return simulated_namespace


def maps(namespace: Namespace) -> str:
    return f"/api/v1/namespaces/{namespace.name}/configmaps"


def account(namespace: Namespace, name: str) -> str:
    return f"system:serviceaccount:{namespace.name}:{name}"


def reflect(probe: Probe, namespace: Namespace) -> Job:
    """A reflector whose watch has proved to work, by the ConfigMap `first`."""
    job = probe.do("reflect", path=maps(namespace))
    job.wait("synced")
    namespace.create("ConfigMap", "first")
    job.wait("added")
    return job


def test_writes_carry_the_agent_and_report_conflicts(bench: Bench, space: Namespace):
    probe, mark = bench.probe(), bench.lab.audit.mark()
    create = {"method": "POST", "body": {"metadata": {"name": "a"}}}
    assert probe.request(maps(space), **create)["status"] == 201
    again = probe.request(maps(space), **create)
    assert (again["status"], again["reason"]) == (409, "AlreadyExists")
    assert probe.request(maps(space) + "/a", method="DELETE")["status"] == 200

    def writes() -> list:
        return [w for w in bench.lab.audit.writes("kube-probe", mark) if w.namespace == space.name]

    wait_for("the audit log", lambda: len(writes()) == 3)
    assert {w.identity for w in writes()} == {"probe"}
    assert all(re.search(r"timeout=\d+ms", w.uri) for w in writes())


def test_a_burst_shares_one_connection_with_a_watch(bench: Bench, space: Namespace):
    relay, probe = bench.relayed_probe()
    job = reflect(probe, space)
    bodies = [{"metadata": {"name": f"m{i}"}, "data": {"x": "y" * 1000 * i}} for i in range(80)]
    calls = [probe.do("request", method="POST", path=maps(space), body=body) for body in bodies]
    assert {call.wait("reply")["status"] for call in calls} == {201}
    job.wait("added", 81)
    assert all(line["parses"] for line in job.all("added"))
    assert relay.connections == 1


def test_more_watches_than_streams_starve_no_write(bench: Bench, space: Namespace):
    probe = bench.probe()
    version = probe.do("list", path=maps(space)).wait("done")["version"]
    watches = [probe.do("watch", path=maps(space), version=version) for _ in range(300)]
    assert probe.request(maps(space), method="POST", body={"metadata": {"name": "a"}})["status"] == 201
    assert {watch.wait("added")["name"] for watch in watches} == {"a"}


def test_a_write_does_not_leave_after_a_freeze(bench: Bench, space: Namespace):
    probe = bench.probe()
    assert probe.user() == "admin"
    reply = probe.request(maps(space), method="POST", body={"metadata": {"name": "a"}}, timeout=100, then_freeze=200)
    assert (reply["outcome"], reply["sent"]) == ("timed-out", False)
    assert probe.request(maps(space) + "/a")["status"] == 404


def test_a_refusal_before_the_end_of_a_body_keeps_its_status(bench: Bench, space: Namespace):
    """curl 7.88 loses nearly all of these by itself, and now and then one beyond saving."""
    probe = bench.probe({"token": bench.token, "as": "nobody"})
    replies = [probe.request(maps(space), method="POST", body={"data": {"x": "y" * 1_500_000}}) for _ in range(10)]
    assert [reply["status"] for reply in replies].count(403) > 5


def test_path_list_context_and_impersonation(bench: Bench):
    first = bench.file(
        "\ufeffcurrent-context: plain\r\n"
        "users:\r\n- {name: u, user: {tokenFile: token}}\r\n- {name: masked, user: {tokenFile: token, as: carol}}\r\n"
        "contexts:\r\n- {name: plain, context: {cluster: c, user: u, namespace: shop}}\r\n"
        "- {name: other, context: {cluster: c, user: masked}}\r\n"
    )
    bench.file(bench.token + "\r\n", "token")
    path_list = f"{bench.directory}/absent:{first}:{bench.kubeconfig({'token': 'shadowed'})}"
    probe = bench.start(KUBECONFIG=path_list)
    assert (probe.user(), probe.state()["namespace"]) == ("admin", "shop")
    assert bench.start(KUBECONFIG=path_list, DROVER_CONTEXT="other").user() == "carol"


def test_bad_configuration_is_one_line(bench: Bench):
    cases = {
        "no file at": [],
        "No such file": ["--kubeconfig", "absent"],
        'did you mean "x"': ["--kubeconfig", str(bench.kubeconfig()), "--context", "y"],
        "lost: No such file": ["--kubeconfig", str(bench.kubeconfig({"tokenFile": "lost"}))],
        "did you mean --kubeconfig": ["--kubeconfg=a"],
        "--http": ["--kubeconfig", str(bench.kubeconfig()), "--http", f"127.0.0.1:{bench.relay().port}"],
    }
    for cause, flags in cases.items():
        probe = bench.start(*flags)
        assert probe.process.wait(60) != 0
        [line] = probe.log().splitlines()
        assert cause in line


def test_a_server_that_the_authority_did_not_sign_is_refused(bench: Bench):
    stranger = bench.file(Authority(bench.directory).certificate)
    assert bench.probe(cluster={"certificate-authority": str(stranger)}).request("/api")["outcome"] == "tls-failed"
    assert bench.probe(cluster={"tls-server-name": "wrong.test"}).request("/api")["outcome"] == "tls-failed"
    assert bench.probe(cluster={"tls-server-name": "kubernetes.default.svc"}).user() == "admin"
    assert bench.probe(cluster={"certificate-authority": "", "insecure-skip-tls-verify": True}).user() == "admin"


def test_client_certificates(bench: Bench):
    """The lab's API server takes only tokens, so a relay in front of it checks the certificates."""
    authority = Authority(bench.directory)
    front = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=authority.certificate)
    front.verify_mode = ssl.CERT_REQUIRED
    front.load_cert_chain(bench.ca, bench.lab.directory / "server.key")
    back = ssl.create_default_context(cafile=bench.ca)
    for context in (front, back):
        context.set_alpn_protocols(["h2"])
    relay = bench.relay(front=front, back=back)
    cluster = {"server": f"https://127.0.0.1:{relay.port}"}
    inline, _, printed, renewed = (authority.issue(n, "clientAuth") for n in ("inline", "file", "plugin", "renewed"))

    def check(probe: Probe, name: str) -> None:
        assert probe.user() == "admin"
        assert relay.client_names[-1] == name

    data = {key: base64.b64encode(text.encode()).decode() for key, text in inline.items()}
    user = {"token": bench.token, "client-certificate-data": data["tls.crt"], "client-key-data": data["tls.key"]}
    check(bench.probe(user, cluster), "inline")

    probe = bench.probe({"token": bench.token, "client-certificate": "file.crt", "client-key": "file.key"}, cluster)
    check(probe, "file")
    bench.file(renewed["tls.crt"], "file.crt")
    bench.file(renewed["tls.key"], "file.key")
    probe.do("hurry", reread=0)
    check(probe, "renewed")

    status = {"token": bench.token, "clientCertificateData": printed["tls.crt"], "clientKeyData": printed["tls.key"]}
    check(bench.probe(bench.plugin(status)[0], cluster), "plugin")
    assert bench.probe(cluster=cluster).request("/api")["status"] == 0


def test_exec_plugin_runs_once_until_expiry_or_401(bench: Bench, space: Namespace):
    user, printed, runs = bench.plugin({"token": bench.token, "expirationTimestamp": "2001-01-01T00:00:00Z"})
    probe = bench.probe(user)
    assert (probe.user(), probe.user(), runs()) == ("admin", "admin", 2)

    printed.write_text(json.dumps({"token": "revoked", "expirationTimestamp": "2999-01-01T00:00:00Z"}))
    assert (probe.request("/api")["status"], runs()) == (401, 4), "asked anew, and given the same token"

    printed.write_text(json.dumps({"token": bench.account_token(space, "next")}))
    calls = [probe.do("request", path="/api") for _ in range(10)]
    assert {call.wait("reply")["status"] for call in calls} == {200}
    assert (probe.user(), runs()) == (account(space, "next"), 5)


def test_exec_plugin_failures_are_named(bench: Bench):
    user, printed, _ = bench.plugin({})
    probe = bench.probe(user)
    assert "needs a token" in probe.request("/api")["message"]
    printed.unlink()
    assert probe.request("/api")["message"].endswith("exited with 1: please log in")
    printed.write_text(json.dumps({"token": bench.token}))
    assert probe.user() == "admin"

    absent = {"exec": {**user["exec"], "command": "./absent", "installHint": "install it"}}
    assert "no such file or directory: install it" in bench.probe(absent).request("/api")["message"]
    hanging = bench.probe({"exec": {**user["exec"], "command": "sleep", "args": ["600"]}})
    assert "waiting for the credential plugin" in hanging.request("/api", timeout=300)["message"]


def test_proxies(bench: Bench):
    proxy, unused = bench.relay(proxy=True), bench.relay(proxy=True)
    url, unused_url = (f"http://127.0.0.1:{relay.port}" for relay in (proxy, unused))
    assert bench.probe(cluster={"proxy-url": url}, HTTPS_PROXY=unused_url, NO_PROXY="*").user() == "admin"
    remote = {"server": "https://api.test:6443", "tls-server-name": "localhost"}
    assert bench.probe(cluster=remote, https_proxy=url, NO_PROXY="other.test").user() == "admin"
    assert bench.probe(HTTPS_PROXY=unused_url, ALL_PROXY=unused_url).user() == "admin", "loopback is direct"
    assert (proxy.asked_for, unused.connections) == ([f"127.0.0.1:{bench.port}", "api.test:6443"], 0)


def test_in_cluster_credentials_rotate(bench: Bench, space: Namespace):
    token = bench.file("revoked", "token")
    bench.file(bench.ca.read_text(), "ca.crt")
    bench.file("fleet", "namespace")
    probe = bench.start(
        KUBERNETES_SERVICE_HOST="127.0.0.1",
        KUBERNETES_SERVICE_PORT=str(bench.port),
        DROVER_SERVICE_ACCOUNT_DIR=str(bench.directory),
        DROVER_HTTP="off",
    )
    assert probe.request("/api")["status"] == 401
    assert "namespace=fleet" in probe.log()

    token.write_text(bench.account_token(space, "one"))
    assert probe.request("/api")["status"] == 200, "read again on 401"
    assert probe.user() == account(space, "one")
    token.write_text(bench.account_token(space, "two"))
    probe.do("hurry", reread=0)
    assert probe.user() == account(space, "two"), "read again in time"
    token.unlink()
    assert probe.user() == account(space, "two"), "kept when unreadable"


def test_lists_page_and_select(bench: Bench, space: Namespace):
    names = [f"m{i:02}" for i in range(25)]
    for i, name in enumerate(names):
        space.create("ConfigMap", name, {"labels": {"n": str(i % 5)}}, data={"tricky": '"}]\\' * 200 * i})
    probe = bench.probe()

    def listed(**query: object) -> Job:
        job = probe.do("list", path=maps(space), **query)
        job.wait("done")
        assert all(item["parses"] for item in job.all("item"))
        return job

    paged = listed(page=4)
    assert paged.names("item") == names
    assert all(item["has_data"] for item in paged.all("item"))
    assert listed(labels="n in (0, 7)", page=2).names("item") == names[::5]
    [only] = listed(fields="metadata.name=m03", metadata_only=True).all("item")
    assert (only["name"], only["has_data"]) == ("m03", False)

    cancelled = [probe.do(verb, path=maps(space), cancel_at=3) for verb in ("list", "reflect", "watch")]
    wait_for("three callbacks each", lambda: all(len(job.lines) >= 3 for job in cancelled))
    listed()
    assert [len(job.lines) for job in cancelled] == [3, 3, 3]


def test_a_list_that_is_cut_starts_over(bench: Bench, space: Namespace):
    names = [f"m{i:02}" for i in range(20)]
    for name in names:
        space.create("ConfigMap", name, data={"x": "y" * 50_000})
    relay, probe = bench.relayed_probe()
    relay.cut_after = 700_000
    job = probe.do("list", path=maps(space), page=10)
    job.wait("done")
    restart = job.story().index("begin")
    assert [line["name"] for line in job.lines[restart:] if line["what"] == "item"] == names


def test_a_watch_reports_changes(bench: Bench, space: Namespace):
    probe = bench.probe()
    job = reflect(probe, space)
    space.patch("ConfigMap", "first", {"data": {"big": "x" * 900_000}})
    space.delete("ConfigMap", "first")
    assert job.wait("deleted")["parses"]
    assert job.story() == ["begin", "synced", "added", "modified", "deleted"]


@pytest.mark.parametrize("fault", ["cut", "silence"])
def test_a_watch_resumes_without_a_list(bench: Bench, space: Namespace, fault: str):
    relay = bench.relay()
    kubeconfig = bench.kubeconfig(cluster={"server": f"https://127.0.0.1:{relay.port}"})
    probe = bench.start(f"--kubeconfig={kubeconfig}", "--log-level=debug")
    if fault == "silence":
        probe.do("hurry", watch_silence=1500)
    job = reflect(probe, space)
    if fault == "cut":
        relay.cut()
    wait_for("a second watch", lambda: probe.log().count("watch=true") >= 2)
    space.create("ConfigMap", "second")
    job.wait("added", 2)
    assert (job.names("added"), len(job.all("begin"))) == (["first", "second"], 1)


def test_a_black_holed_watch_is_replaced(bench: Bench, space: Namespace):
    relay, probe = bench.relayed_probe()
    job = reflect(probe, space)
    relay.swallow()
    probe.do("hurry", watch_quiet=500, ping=3000)
    space.create("ConfigMap", "second")
    wait_for("the change", lambda: "second" in job.names("item") + job.names("added"), explain=probe.log)
    assert "went silent" in probe.log()


def test_a_black_holed_write_is_not_repeated_and_the_next_gets_through(bench: Bench, space: Namespace):
    relay, probe = bench.relayed_probe()
    assert probe.user() == "admin"
    relay.swallow()
    reply = probe.request(maps(space), method="POST", body={"metadata": {"name": "a"}}, timeout=1000)
    assert (reply["outcome"], reply["sent"]) == ("timed-out", True)
    assert probe.request(maps(space) + "/a")["status"] == 404
    assert (relay.connections, probe.state()["outages"]) == (2, 0)


@own_server
def test_an_outage_makes_watches_list_again(api: ControlPlane, bench: Bench):
    space = api.namespace()
    awake, asleep = bench.probe(), bench.probe()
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
def test_a_missing_crd_or_permission_is_logged_once_with_its_cure(api: ControlPlane, bench: Bench):
    space = api.namespace()
    admin, nobody = bench.probe(), bench.probe({"token": bench.account_token(space, "nobody")})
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


def test_events_fold_and_are_limited(bench: Bench, space: Namespace):
    probe = bench.probe()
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


def test_endpoints_and_signals(bench: Bench):
    def start(*flags: str) -> tuple[Probe, Callable[[str], tuple[int, str]]]:
        probe = bench.start(f"--kubeconfig={bench.kubeconfig()}", "--http=127.0.0.1:0", "--log-format=json", *flags)
        probe.state()
        port = json.loads(probe.log().splitlines()[0])["http_port"]
        return probe, lambda path: Network().request("GET", f"http://127.0.0.1:{port}{path}")

    probe, get = start()
    assert (get("/healthz"), get("/readyz")) == ((200, "ok\n"), (503, "the API server has not answered\n"))
    probe.request("/api")
    assert (get("/readyz")[0], get("/other")[0]) == (200, 404)
    metrics = get("/metrics")[1]
    assert f'rest_client_requests_total{{code="200",method="GET",host="127.0.0.1:{bench.port}"}} 1\n' in metrics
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


def test_exec_on_the_node(node: Lab, node_namespace: Namespace, bench: Bench):
    container = {
        "name": "box",
        "image": node.load_image("lab.local/busybox:1"),
        "securityContext": RESTRICTED_CONTAINER,
    }
    spec = {"securityContext": RESTRICTED_POD, "terminationGracePeriodSeconds": 0, "containers": [container]}
    node_namespace.create("Pod", "box", spec=spec)
    node_namespace.wait_pods(1)
    probe = bench.probe()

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
