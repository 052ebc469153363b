"""Drover's YAML, against kubectl's and PyYAML."""

import json
import random
from typing import Any

import yaml

from harness.data import patch_locally, probe

# A kind that kubectl does not know, so that it leaves the fields alone.
HEAD = {"apiVersion": "example.com/v1", "kind": "Example", "metadata": {"name": "example"}}
NUMBER_PARTS = ["0", "1", "7", "9", "10", ".", "_", "-", "+", "e", "E", "0x", "0o", "0b", "F", ":3"]
WORDS = ["y", "N", "yes", "No", "ON", "oN", "off", "True", "FALSE", "null", "Null", "~", "2026-01-02", "1.2.3"]
TEXT_PARTS = [*NUMBER_PARTS, *WORDS, *" \n\n\t\r#'\"\\[]{},*&!|>%@`?=$/", ": ", "<<", "---", "...", "Gi"]
TEXT_PARTS += ["\x01", "\x7f", "\x85", "\xa0", "é", "\u2028", "\ufeff", "\U0001f600"]


def read_by_kubectl(text: str) -> Any:
    return patch_locally(yaml.safe_dump(HEAD) + text, {}, "merge")[0]["values"]


def test_unquoted_scalars_are_typed_as_kubectl_types_them() -> None:
    generator = random.Random(1)
    scalars = {"".join(generator.choices(NUMBER_PARTS, k=generator.randint(1, 4))) for _ in range(3000)}
    # kubectl also takes a sign after 0b, which no YAML allows.
    scalars = sorted(s for s in scalars if s != "-" and not s.startswith(("0b-", "0b+"))) + WORDS
    text = "values:\n" + "".join(f"- {scalar}\n" for scalar in scalars)
    ours = json.loads(probe("read", text))["values"]
    differences = [row for row in zip(scalars, ours, read_by_kubectl(text), strict=True) if row[1] != row[2]]
    assert not differences


def test_other_readers_read_back_what_is_written() -> None:
    generator = random.Random(2)
    texts = ["".join(generator.choices(TEXT_PARTS, k=generator.randint(0, 5))) for _ in range(3000)]
    values = [*({text: [text]} for text in texts if text != "<<"), "<<", 0.1, 1.5e300, -7, None, True, [], {}]
    written = probe("write", json.dumps({"values": values}))
    assert yaml.safe_load(written)["values"] == values
    assert read_by_kubectl(written) == values
