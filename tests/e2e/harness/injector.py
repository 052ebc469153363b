"""A mutating webhook that gives the pods of Jobs sidecars, as a service mesh does."""

import base64
import contextlib
import json
import ssl
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness.data import output
from harness.kube import Object
from harness.namespace import RESTRICTED_CONTAINER, RESTRICTED_POD, Namespace
from harness.wait import wait_for

IMAGE = "lab.local/busybox:1"
_KIND = "MutatingWebhookConfiguration"


def _patch(pod: Object) -> list[Object]:
    """One sidecar comes before the main container, and one is native. Neither ends until it is killed."""
    sidecar = {"image": IMAGE, "securityContext": RESTRICTED_CONTAINER}
    native = {**sidecar, "name": "native-proxy", "restartPolicy": "Always"}
    return [
        {"op": "add", "path": "/spec/containers/0", "value": {**sidecar, "name": "proxy"}},
        {"op": "add", "path": "/spec/initContainers", "value": [native, *pod["spec"].get("initContainers", [])]},
        {"op": "add", "path": "/spec/terminationGracePeriodSeconds", "value": 1},
    ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        patch = base64.b64encode(json.dumps(_patch(request["object"])).encode()).decode()
        review["response"] = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *details: object) -> None:
        pass


@contextlib.contextmanager
def sidecars_in(namespace: Namespace, directory: Path) -> Iterator[None]:
    lab = namespace.lab
    lab.load_image(IMAGE)
    certificate, key = directory / "webhook.crt", directory / "webhook.key"
    output(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=webhook"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key),
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = tls.wrap_socket(lab.network.socket(), server_side=True)
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        webhook = {
            "name": "sidecars.lab.local",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
            },
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
            "objectSelector": {"matchLabels": {"drover.dev/component": "job"}},
        }
        lab.kube.create(_KIND, None, {"metadata": {"name": namespace.name}, "webhooks": [webhook]})
        trial = {
            "metadata": {"name": "trial", "labels": {"drover.dev/component": "job"}},
            "spec": {
                "securityContext": RESTRICTED_POD,
                "containers": [{"name": "main", "image": IMAGE, "securityContext": RESTRICTED_CONTAINER}],
            },
        }
        path = lab.kube.path("Pod", namespace.name) + "?dryRun=All"
        try:
            wait_for("the webhook", lambda: "initContainers" in lab.kube.request("POST", path, trial)["spec"])
            yield
        finally:
            lab.kube.delete(_KIND, None, namespace.name)
            server.shutdown()
