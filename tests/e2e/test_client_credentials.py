"""How the Kubernetes client finds, trusts and logs in to a real API server."""

import base64
import json
import ssl

from harness.namespace import Namespace
from harness.pki import Authority
from harness.probe import Probe
from harness.rig import Rig, account


def test_path_list_context_and_impersonation(rig: Rig):
    first = rig.file(
        "\ufeffcurrent-context: plain\r\n"
        "users:\r\n- {name: u, user: {tokenFile: token}}\r\n- {name: masked, user: {tokenFile: token, as: carol}}\r\n"
        "contexts:\r\n- {name: plain, context: {cluster: c, user: u, namespace: shop}}\r\n"
        "- {name: other, context: {cluster: c, user: masked}}\r\n"
    )
    rig.file(rig.token + "\r\n", "token")
    path_list = f"{rig.directory}/absent:{first}:{rig.kubeconfig({'token': 'shadowed'})}"
    probe = rig.start(KUBECONFIG=path_list)
    assert (probe.user(), probe.state()["namespace"]) == ("admin", "shop")
    assert rig.start(KUBECONFIG=path_list, DROVER_CONTEXT="other").user() == "carol"


def test_bad_configuration_is_one_line(rig: Rig):
    cases = {
        "no file at": [],
        "No such file": ["--kubeconfig", "absent"],
        'did you mean "x"': ["--kubeconfig", str(rig.kubeconfig()), "--context", "y"],
        "lost: No such file": ["--kubeconfig", str(rig.kubeconfig({"tokenFile": "lost"}))],
        "did you mean --kubeconfig": ["--kubeconfg=a"],
        "--http": ["--kubeconfig", str(rig.kubeconfig()), "--http", f"127.0.0.1:{rig.relay().port}"],
    }
    for cause, flags in cases.items():
        probe = rig.start(*flags)
        assert probe.process.wait(60) != 0
        [line] = probe.log().splitlines()
        assert cause in line


def test_a_server_that_the_authority_did_not_sign_is_refused(rig: Rig):
    stranger = rig.file(Authority(rig.directory).certificate)
    assert rig.probe(cluster={"certificate-authority": str(stranger)}).request("/api")["outcome"] == "tls-failed"
    assert rig.probe(cluster={"tls-server-name": "wrong.test"}).request("/api")["outcome"] == "tls-failed"
    assert rig.probe(cluster={"tls-server-name": "kubernetes.default.svc"}).user() == "admin"
    assert rig.probe(cluster={"certificate-authority": "", "insecure-skip-tls-verify": True}).user() == "admin"


def test_client_certificates(rig: Rig):
    """The lab's API server takes only tokens, so a relay in front of it checks the certificates."""
    authority = Authority(rig.directory)
    front = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=authority.certificate)
    front.verify_mode = ssl.CERT_REQUIRED
    front.load_cert_chain(rig.ca, rig.lab.directory / "server.key")
    back = ssl.create_default_context(cafile=rig.ca)
    for context in (front, back):
        context.set_alpn_protocols(["h2"])
    relay = rig.relay(front=front, back=back)
    cluster = {"server": f"https://127.0.0.1:{relay.port}"}
    inline, _, printed, renewed = (authority.issue(n, "clientAuth") for n in ("inline", "file", "plugin", "renewed"))

    def check(probe: Probe, name: str) -> None:
        assert probe.user() == "admin"
        assert relay.client_names[-1] == name

    data = {key: base64.b64encode(text.encode()).decode() for key, text in inline.items()}
    user = {"token": rig.token, "client-certificate-data": data["tls.crt"], "client-key-data": data["tls.key"]}
    check(rig.probe(user, cluster), "inline")

    probe = rig.probe({"token": rig.token, "client-certificate": "file.crt", "client-key": "file.key"}, cluster)
    check(probe, "file")
    rig.file(renewed["tls.crt"], "file.crt")
    rig.file(renewed["tls.key"], "file.key")
    probe.do("hurry", reread=0)
    check(probe, "renewed")

    status = {"token": rig.token, "clientCertificateData": printed["tls.crt"], "clientKeyData": printed["tls.key"]}
    check(rig.probe(rig.plugin(status)[0], cluster), "plugin")
    assert rig.probe(cluster=cluster).request("/api")["status"] == 0


def test_exec_plugin_runs_once_until_expiry_or_401(rig: Rig, space: Namespace):
    user, printed, runs = rig.plugin({"token": rig.token, "expirationTimestamp": "2001-01-01T00:00:00Z"})
    probe = rig.probe(user)
    assert (probe.user(), probe.user(), runs()) == ("admin", "admin", 2)

    printed.write_text(json.dumps({"token": "revoked", "expirationTimestamp": "2999-01-01T00:00:00Z"}))
    assert (probe.request("/api")["status"], runs()) == (401, 4), "asked anew, and given the same token"

    printed.write_text(json.dumps({"token": rig.account_token(space, "next")}))
    calls = [probe.do("request", path="/api") for _ in range(10)]
    assert {call.wait("reply")["status"] for call in calls} == {200}
    assert (probe.user(), runs()) == (account(space, "next"), 5)


def test_exec_plugin_failures_are_named(rig: Rig):
    user, printed, _ = rig.plugin({})
    probe = rig.probe(user)
    assert "needs a token" in probe.request("/api")["message"]
    printed.unlink()
    assert probe.request("/api")["message"].endswith("exited with 1: please log in")
    printed.write_text(json.dumps({"token": rig.token}))
    assert probe.user() == "admin"

    absent = {"exec": {**user["exec"], "command": "./absent", "installHint": "install it"}}
    assert "no such file or directory: install it" in rig.probe(absent).request("/api")["message"]
    endless = rig.probe({"exec": {**user["exec"], "command": "yes", "args": []}})
    assert "printed more than 1 MiB" in endless.request("/api")["message"]
    hanging = rig.probe({"exec": {**user["exec"], "command": "sleep", "args": ["600"]}})
    assert "waiting for the credential plugin" in hanging.request("/api", timeout=300)["message"]


def test_proxies(rig: Rig):
    proxy, unused = rig.relay(proxy=True), rig.relay(proxy=True)
    url, unused_url = (f"http://127.0.0.1:{relay.port}" for relay in (proxy, unused))
    assert rig.probe(cluster={"proxy-url": url}, HTTPS_PROXY=unused_url, NO_PROXY="*").user() == "admin"
    remote = {"server": "https://api.test:6443", "tls-server-name": "localhost"}
    assert rig.probe(cluster=remote, https_proxy=url, NO_PROXY="other.test").user() == "admin"
    assert rig.probe(HTTPS_PROXY=unused_url, ALL_PROXY=unused_url).user() == "admin", "loopback is direct"
    assert (proxy.asked_for, unused.connections) == ([f"127.0.0.1:{rig.port}", "api.test:6443"], 0)


def test_in_cluster_credentials_rotate(rig: Rig, space: Namespace):
    token = rig.file("revoked", "token")
    rig.file(rig.ca.read_text(), "ca.crt")
    rig.file("fleet", "namespace")
    probe = rig.start(
        KUBERNETES_SERVICE_HOST="127.0.0.1",
        KUBERNETES_SERVICE_PORT=str(rig.port),
        DROVER_SERVICE_ACCOUNT_DIR=str(rig.directory),
        DROVER_HTTP="off",
    )
    assert probe.request("/api")["status"] == 401
    assert "namespace=fleet" in probe.log()

    token.write_text(rig.account_token(space, "one"))
    assert probe.request("/api")["status"] == 200, "read again on 401"
    assert probe.user() == account(space, "one")
    token.write_text(rig.account_token(space, "two"))
    probe.do("hurry", reread=0)
    assert probe.user() == account(space, "two"), "read again in time"
    token.unlink()
    assert probe.user() == account(space, "two"), "kept when unreadable"
