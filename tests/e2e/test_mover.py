"""`drover mover` and `drover backup list|fetch`, against a real SeaweedFS on loopback."""

import json
import os
import random
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.data import drover, succeed
from harness.store import BareStore

pytestmark = pytest.mark.xdist_group("mover")

MANIFEST = {"engine": "foundationdb", "version": "7.3.69", "content": "files"}
PIECE = 16 << 20


@pytest.fixture(scope="module")
def store(tmp_path_factory: pytest.TempPathFactory) -> Iterator[BareStore]:
    with BareStore(tmp_path_factory.mktemp("store")) as store:
        yield store


@pytest.fixture
def home() -> str:
    """The key of an incarnation."""
    return f"shop/{uuid.uuid4().hex}/20260101-0a1b2c3d"


@pytest.fixture
def files(tmp_path: Path) -> Path:
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/deep/range,1 é").write_text("content\n" * 500)
    (tmp_path / "in/empty").touch()
    return tmp_path / "in"


def folder(home: str, hour: int) -> str:
    return f"{home}/20260101T{hour:02}0000Z-abcdef"


def save(store: BareStore, key: str, files: Path, *, commit: bool = True, **fields: object):
    steps = ["begin", "save", *["check", "commit"] * commit]
    location = key if key.startswith("s3:") else f"s3://safe/{key}"
    return drover("mover", store.order(location, *steps, manifest=MANIFEST, **{"from": {"path": str(files)}}, **fields))


def listed(store: BareStore, key: str) -> list[str]:
    backups = json.loads(succeed(store.drover("backup", "list", f"s3://safe/{key}", "-o", "json")))
    return [backup["location"].removeprefix("s3://safe/") for backup in backups]


def tree(root: Path) -> dict[Path, bytes]:
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def assert_fails(result: subprocess.CompletedProcess[str], cause: str) -> None:
    assert result.returncode == 1
    assert cause in result.stderr


def test_files_come_back_whole_from_the_latest_complete_backup(
    store: BareStore, home: str, files: Path, tmp_path: Path
):
    succeed(save(store, folder(home.replace("0a1b", "ffff"), 1), files))
    (files / "large").write_bytes(random.Random(1).randbytes(PIECE + 1000))
    succeed(save(store, folder(home, 2), files))
    succeed(save(store, folder(home, 3), files / "deep", commit=False))
    name = os.path.dirname(home)
    assert listed(store, name) == [folder(home, 2), folder(home.replace("0a1b", "ffff"), 1)]

    assert folder(home, 2) in succeed(store.drover("backup", "fetch", f"s3://safe/{name}/", tmp_path / "out"))
    assert tree(tmp_path / "out") == tree(files)
    assert_fails(store.drover("backup", "fetch", f"s3://safe/{name}", tmp_path / "out"), "File exists")
    assert_fails(store.drover("backup", "fetch", f"s3://safe/{folder(home, 3)}", tmp_path), "no complete backup")
    assert_fails(store.drover("backup", "fetch", "s3://safe/shop", tmp_path), "no complete backup")
    assert_fails(save(store, folder(home, 2), files), "is never written twice")


def test_each_step_may_have_a_container_of_its_own(store: BareStore, home: str, files: Path, tmp_path: Path):
    places = {"from": {"path": str(files)}, "to": {"path": str(tmp_path / "out")}}
    order = json.loads(store.order(f"s3://safe/{folder(home, 1)}", manifest=MANIFEST, **places))
    for step in ("begin", "save", "check", "commit"):
        succeed(drover("mover", json.dumps(order | {"steps": [step]})))
    succeed(drover("mover", store.order(order["location"], "load", **places)))
    assert tree(tmp_path / "out") == tree(files)


def test_a_wrong_key_and_a_missing_bucket_are_named(store: BareStore, home: str, files: Path):
    wrong = save(store, folder(home, 1), files, keys=(store.access_key, "not-the-key"))
    assert_fails(wrong, "the store refuses the secret key")
    assert "not-the-key" not in wrong.stderr
    assert_fails(save(store, folder(home, 1), files, keys=("nobody", "x")), "the store refuses the access key")
    assert_fails(save(store, f"s3://absent/{folder(home, 1)}", files), "bucket absent does not exist")
    succeed(save(store, folder(home, 1), files, keys=(f"\ufeff{store.access_key}\r\n", f" {store.secret_key}\n")))


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("data.000000", lambda text: text[:-9], "data.000000 is truncated"),
        ("data.000000", lambda text: text.replace("content", "kontent", 1), "data.000000 is corrupted"),
        ("data.000000", None, "data.000000 is missing"),
        ("index.jsonl", lambda text: text[:-9], "index.jsonl is corrupted"),
        ("manifest.json", lambda text: text[:-9], "manifest.json is corrupted"),
        ("manifest.json", lambda text: text.replace('"format": 1', '"format": 2'), "of a newer Drover"),
    ],
)
def test_damage_is_named_and_no_older_backup_stands_in(store, home, tmp_path, name, damage, cause):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/file").write_text("content" * 9)  # so short that the stream is text
    succeed(save(store, folder(home, 1), tmp_path / "in"))
    succeed(save(store, folder(home, 2), tmp_path / "in"))
    key = f"{folder(home, 2)}/{name}"
    if damage:
        assert store.request("PUT", key, damage(store.request("GET", key)[1]).encode())[0] == 200
    else:
        assert store.request("DELETE", key)[0] == 204
    assert_fails(drover("mover", store.order(f"s3://safe/{home}", "find", "check", manifest=MANIFEST)), cause)
    assert_fails(store.drover("backup", "fetch", f"s3://safe/{home}", tmp_path / "out"), cause)
    assert not (tmp_path / "out").exists()


def test_another_engine_or_an_older_version_is_refused(store: BareStore, home: str, files: Path):
    succeed(save(store, folder(home, 1), files))
    for wanted in ({"engine": "etcd", "version": "9.9"}, {**MANIFEST, "version": "7.1.67"}):
        found = drover("mover", store.order(f"s3://safe/{home}", "find", manifest=wanted))
        assert_fails(found, "is a backup of foundationdb 7.3.69")


def test_retention_removes_only_its_own_and_counts_only_the_good(store: BareStore, home: str, files: Path):
    earlier_incarnation = folder(home.replace("0a1b", "ffff"), 0)
    for key in (earlier_incarnation, *(folder(home, hour) for hour in (1, 3, 5))):
        succeed(save(store, key, files))
    succeed(save(store, folder(home, 4), files, commit=False))
    assert store.request("DELETE", f"{folder(home, 5)}/data.000000")[0] == 204
    strangers = [f"{home}/notes", f"{folder(home, 1)}/notes", f"{folder(home, 1)}/data.000009"]
    strangers += [f"{folder(home, 2)}/data.000000"]
    for key in strangers:
        assert store.request("PUT", key, b"mine")[0] == 200

    succeed(save(store, folder(home, 6), files, keep=2))
    assert listed(store, home) == [folder(home, hour) for hour in (6, 5, 3)]
    gone = [
        f"{folder(home, hour)}/{name}" for hour in (1, 4) for name in ("data.000000", "index.jsonl", "started.json")
    ]
    assert {store.request("GET", key)[0] for key in gone} == {404}

    assert save(store, folder(home, 7), files / "absent", keep=1).returncode == 1
    assert listed(store, home)[0] == folder(home, 6)
    succeed(save(store, folder(home, 8), files, keep=1))
    assert listed(store, os.path.dirname(home)) == [folder(home, 8), earlier_incarnation]
    assert {store.request("GET", key) for key in strangers} == {(200, "mine")}


def test_retention_leaves_the_top_of_a_bucket_alone(store: BareStore, files: Path):
    keys = [folder("", hour).lstrip("/") for hour in (1, 2)]
    for key in keys:
        succeed(save(store, key, files, keep=1))
    assert listed(store, "") == keys[::-1]


def test_a_restored_folder_never_replaces_data(store: BareStore, home: str, tmp_path: Path):
    places = {"temporary": str(tmp_path / "new"), "final": str(tmp_path / "data")}

    def place(hour: int, content: str) -> subprocess.CompletedProcess[str]:
        (tmp_path / "new").mkdir(exist_ok=True)
        (tmp_path / "new/db").write_text(content)
        return drover("mover", store.order(f"s3://safe/{folder(home, hour)}", "place", folder=places))

    succeed(place(1, "first"))
    succeed(place(1, "a late repeat"))
    assert_fails(place(2, "another"), "a restore overwrites nothing")
    assert (tmp_path / "data/db").read_text() == "first"
