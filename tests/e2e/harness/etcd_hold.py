"""Keeps members' pods from being scheduled, as if their nodes were down, so that a test sets the order of return."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.kube import ApiError
from harness.namespace import Namespace
from harness.wait import wait_for


@contextmanager
def held_down(namespace: Namespace, pod: str) -> Iterator[None]:
    """Stops the pod. Its successor stays Pending until the block ends."""
    kube, name = namespace.lab.kube, f"hold-{namespace.name}-{pod}"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": f"request.namespace != '{namespace.name}' || request.name != '{pod}'"}],
    }
    kube.create("ValidatingAdmissionPolicy", None, {"metadata": {"name": name}, "spec": policy})
    binding = {"policyName": name, "validationActions": ["Deny"]}
    kube.create("ValidatingAdmissionPolicyBinding", None, {"metadata": {"name": name}, "spec": binding})

    def in_force() -> bool:
        trial = {"metadata": {"name": pod}, "target": {"name": "none"}}
        try:
            kube.request("POST", f"{kube.path('Pod', namespace.name, pod)}/binding?dryRun=All", trial)
        except ApiError as error:
            return name in error.message
        return False

    try:
        wait_for("the policy to take effect", in_force)
        old = namespace.get("Pod", pod)["metadata"]["uid"]
        namespace.delete("Pod", pod)
        wait_for(f"{pod} to stop", lambda: (now := namespace.find("Pod", pod)) and now["metadata"]["uid"] != old)
        yield
    finally:
        kube.delete("ValidatingAdmissionPolicyBinding", None, name)
        kube.delete("ValidatingAdmissionPolicy", None, name)
