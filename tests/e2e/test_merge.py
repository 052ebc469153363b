"""The strategic merge agrees with kubectl's on seeded random pod patches."""

import json
import random
from dataclasses import dataclass
from typing import Any

import pytest

from harness.data import patch_locally, probe

BATCHES, PATCHES, ORIGINALS = 6, 50, 4  # one kubectl call applies a patch to several originals
WORDS = ["a", "b", "c", "d", "e"]


@dataclass
class Keyed:
    """A list that merges by key."""

    key: str
    fields: dict[str, Any]


# The shape of a pod: str is a scalar, a dict a map, [x] a list that is replaced, and set a merged list of scalars.
LABELS = dict.fromkeys(WORDS[:3], str)
METADATA = {"labels": LABELS, "finalizers": set, "ownerReferences": Keyed("uid", {"name": str})}
CONTAINER = {
    "image": str,
    "args": [str],
    "env": Keyed("name", {"value": str, "valueFrom": {"fieldRef": {"fieldPath": str}}}),
    "envFrom": [{"prefix": str}],
    "ports": Keyed("containerPort", {"name": str, "protocol": str}),
    "volumeMounts": Keyed("mountPath", {"name": str, "subPath": str}),
    "volumeDevices": Keyed("devicePath", {"name": str}),
    "resources": {"limits": LABELS, "claims": [{"name": str}]},
    "securityContext": {"capabilities": {"drop": [str]}, "procMount": str},
}
VOLUME = {
    "emptyDir": {"medium": str},
    "secret": {"secretName": str, "items": [{"key": str}]},
    "ephemeral": {"volumeClaimTemplate": {"metadata": METADATA, "spec": {"accessModes": [str]}}},
}
SPEC = {
    "containers": Keyed("name", CONTAINER),
    "initContainers": Keyed("name", CONTAINER),
    "ephemeralContainers": Keyed("name", {"env": CONTAINER["env"]}),
    "volumes": Keyed("name", VOLUME),
    "imagePullSecrets": Keyed("name", {}),
    "schedulingGates": Keyed("name", {}),
    "resourceClaims": Keyed("name", {"resourceClaimName": str}),
    "hostAliases": Keyed("ip", {"hostnames": [str]}),
    "topologySpreadConstraints": Keyed("topologyKey", {"whenUnsatisfiable": str}),
    "tolerations": [{"key": str, "effect": str}],
    "readinessGates": [{"conditionType": str}],
    "nodeSelector": LABELS,
    "securityContext": {"sysctls": [{"name": str}], "seccompProfile": {"type": str}},
    "priorityClassName": str,
}


class Generator(random.Random):
    def some(self, key: str = "") -> list[Any]:
        return self.sample(range(80, 85) if key == "containerPort" else WORDS, self.randint(1, 4))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def value(self, shape: Any) -> Any:
        if isinstance(shape, dict):
            return {name: self.value(inner) for name, inner in shape.items() if self.chance(0.7)}
        if isinstance(shape, Keyed):
            keys = self.some(shape.key)
            if shape.key == "containerPort" and self.chance(0.2):
                keys.append(keys[0])  # one port for TCP and UDP
            return [{shape.key: key, **self.value(shape.fields)} for key in keys]
        if isinstance(shape, list):
            return [self.value(shape[0]) for _ in range(self.randint(1, 2))]
        return self.some() if shape is set else self.choice(WORDS)

    def map_patch(self, shape: dict[str, Any]) -> dict[str, Any]:
        patch: dict[str, Any] = {}
        for name, inner in shape.items():
            if self.chance(0.05):
                patch[name] = None
            elif self.chance(0.5):
                patch |= self.field_patch(name, inner)
        return patch

    def retaining(self, patch: dict[str, Any], shape: dict[str, Any]) -> dict[str, Any]:
        if self.chance(0.15):
            patch["$retainKeys"] = sorted({n for n in [*shape, *patch] if n in patch or self.chance(0.5)})
        return patch

    def field_patch(self, name: str, shape: Any) -> dict[str, Any]:
        if isinstance(shape, Keyed):
            return self.list_patch(name, shape)
        if shape is set:
            # kubectl applies additions and deletions in a random order unless the order is set.
            added = self.some()
            deleted = {f"$deleteFromPrimitiveList/{name}": [w for w in self.some() if w not in added]}
            ordered = {name: added, f"$setElementOrder/{name}": self.order(added, "")}
            return self.choice([{name: added}, deleted, ordered, ordered | deleted])
        if not isinstance(shape, dict):
            return {name: self.value(shape)}
        if self.chance(0.12):
            return {name: self.choice([{"$patch": "delete"}, {"$patch": "replace", **self.value(shape)}])}
        return {name: self.retaining(self.map_patch(shape), shape)}

    def order(self, required: list[Any], key: str) -> list[Any]:
        order = list(required)
        for extra in self.some(key):
            if extra not in order:
                order.insert(self.randint(0, len(order)), extra)
        return order

    def list_patch(self, name: str, shape: Keyed) -> dict[str, Any]:
        key = shape.key
        if self.chance(0.08):
            return {name: [*self.value(shape), {"$patch": "replace"}]}
        if self.chance(0.08):
            return {f"$setElementOrder/{name}": [{key: k} for k in self.some(key)]}
        items = [
            {key: k, "$patch": "delete"}
            if self.chance(0.2)
            else self.retaining({key: k, **self.map_patch(shape.fields)}, shape.fields)
            for k in self.some(key)
        ]
        if self.chance(0.6):
            return {name: items}
        order = self.order([item[key] for item in items if "$patch" not in item], key)
        return {name: items, f"$setElementOrder/{name}": [{key: k} for k in order]}

    def pod(self) -> dict[str, Any]:
        metadata = {"name": "pod", **self.value(METADATA)}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.value(SPEC)}

    def pod_patch(self) -> dict[str, Any]:
        return {"metadata": self.map_patch(METADATA), "spec": self.map_patch(SPEC)}


def without_leftovers(value: Any) -> Any:
    """Where it has nothing to merge with, kubectl copies nulls and directives, which no pod can hold."""
    if isinstance(value, dict):
        return {k: without_leftovers(v) for k, v in value.items() if v is not None and not k.startswith("$")}
    if isinstance(value, list):
        return [without_leftovers(item) for item in value if not (isinstance(item, dict) and "$patch" in item)]
    return value


@pytest.mark.parametrize("seed", range(BATCHES))
def test_merge_agrees_with_kubectl(seed: int) -> None:
    generator = Generator(seed)
    cases, expected = [], []
    for _ in range(PATCHES):
        patch, pods = generator.pod_patch(), [generator.pod() for _ in range(ORIGINALS)]
        cases += [{"original": pod, "patch": patch} for pod in pods]
        expected += patch_locally("\n".join(map(json.dumps, pods)), patch, "strategic")

    text = json.dumps(cases)
    for directive in ('"delete"', '"replace"', "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/", "null"):
        assert directive in text
    for case, ours, theirs in zip(cases, json.loads(probe("merge", text)), expected, strict=True):
        assert ours == without_leftovers(theirs), json.dumps(case)
