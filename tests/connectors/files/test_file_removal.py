"""Create, truncate and destroy, of files on local disk and on S3."""

import itertools
import os
from pathlib import Path

import pytest

from flow_assets.storage.local import LocalStore
from flow_assets.storage.removal import why_protected
from flow_assets.storage.s3 import S3Store
from loader.errors import FlowAssetsError
from tests.support import contents

YEARLY = """
    relations:
      out: {kind: file, format: json, location: $out, partitions: [{name: year, type: int}]}
    mappings:
      one: {kind: sql, sql: SELECT 1 AS id}
    targets:
      out: {kind: relation, mapping: one, relation: out, partition: {year: $year}}
    jobs:
      main: {parameters: [{name: year, type: int, default: 2020}], targets: out}
"""


@pytest.fixture(params=["local", "s3"])
def files(request, shop):
    """Lists all below the folder that holds the relation."""
    shop.define(YEARLY)
    if request.param == "local":
        shop.environment["out"] = f"{shop.data}/out"
        shop.put("outer/a", "kept")
        return lambda: sorted(contents(shop.data))
    bucket = request.getfixturevalue("bucket")
    shop.environment["out"] = f"{bucket.url}/out"
    bucket.put_all({"outer/a": b"kept"})
    return lambda: sorted(key for key in bucket.list() if not key.endswith("/"))


def test_every_phase_touches_only_the_relations_own_place(shop, files):
    assert [shop.build(phase="create")["out 2020"] for _ in range(2)] == ["created", "skipped"]
    shop.build("year:start=2020", "year:end=2022")
    others = [name for name in files() if "2020" not in name]
    assert [shop.build(phase="truncate")["out 2020"] for _ in range(2)] == ["truncated", "skipped"]
    assert (files(), shop.stored("out")) == (others, [(1, 2021)])
    assert shop.plan()["out 2020"].reason == "not built yet"
    shop.build("year=2021", phase="truncate")
    assert shop.build(phase="create") == {"out 2020": "skipped"}
    shop.build()
    assert [shop.build(phase="destroy")["out 2020"] for _ in range(2)] == ["destroyed", "skipped"]
    assert files() == ["outer/a"]


def test_a_removal_that_stops_anywhere_shows_all_rows_or_none_and_is_finished_by_the_next(shop, files, monkeypatch):
    shop.edit("SELECT 1 AS id", "'SELECT * FROM VALUES (1), (2) AS t(id)'")
    shop.edit("relation: out,", "relation: out, parallelism: 2, rebalance: true,")
    stops = 0

    def dying(delete):
        def counted(store, *arguments):
            # A dead writer's lock frees itself.
            is_lock = str(arguments[0]).endswith(".lock']")
            if not is_lock and next(calls) >= stops:
                raise KeyboardInterrupt
            delete(store, *arguments)

        return counted

    while True:
        shop.build()
        calls = itertools.count()
        with monkeypatch.context() as patched:
            for store in (LocalStore, S3Store):
                patched.setattr(store, "delete", dying(store.delete))
            try:
                shop.build(phase="truncate")
                break
            except KeyboardInterrupt:
                stops += 1
        if shop.plan()["out 2020"].published.loaded:
            assert shop.stored("out", year=2020) == [(1, 2020), (2, 2020)]
        else:
            with pytest.raises(FlowAssetsError, match="there is no data"):
                shop.stored("out", year=2020)
        shop.build(phase="truncate")
        assert [name for name in files() if "2020" in name or "journal" in name] == []
    assert stops > 1


@pytest.mark.parametrize("phase", ["truncate", "destroy"])
@pytest.mark.parametrize(
    ("location", "reason"),
    [
        ("$data/home", "which holds the home folder"),
        ("$data/link", "which holds the home folder"),
        ("$data/home/x/..", "which holds the home folder"),
        ("${project.basedir}", "which holds the project folder"),
        ("$data/shared", "relation 'inner' lies among it"),
        ("$data/sha*", "which is a glob"),
    ],
)
def test_refuses(shop, monkeypatch, phase, location, reason):
    monkeypatch.setenv("HOME", str(shop.put("home/letter", "kept").parent))
    (shop.data / "link").symlink_to(Path.home())
    shop.put("shared/inner/a.csv", "kept")
    kind = "truncate" if phase == "truncate" else "drop"
    shop.define(f"""
        relations:
          doomed: {{kind: file, location: '{location}'}}
          inner: {{kind: file, location: $data/shared/inner}}
        targets:
          t: {{kind: {kind}, relation: doomed}}
    """)
    before = contents(shop.data.parent)
    with pytest.raises(FlowAssetsError, match=reason):
        shop.build(phase=phase)
    assert contents(shop.data.parent) == before


@pytest.mark.parametrize("root", ["/", "/home", "/home/someone", "s3://bucket", "hdfs://host/user/someone"])
def test_knows_roots_and_homes(shop, monkeypatch, root):
    monkeypatch.setenv("HOME", "/home/me")
    assert why_protected(root, shop.load())
    assert why_protected(f"{root.rstrip('/')}/some/data", shop.load()) is None


def test_follows_no_link_out_of_the_location(shop):
    shop.define("targets: {t: {kind: drop, relation: {kind: file, location: $data/out}}}")
    kept = shop.put("elsewhere/a.csv", "kept")
    shop.put("out/b.csv", "1")
    os.symlink(kept.parent, shop.data / "out/link")
    os.symlink(shop.data / "nowhere", shop.data / "out/broken")
    with pytest.raises(FlowAssetsError, match=r"did not write: b.csv, broken, link"):
        shop.build(phase="destroy")
    shop.build(phase="destroy", take_over=True)
    assert [path.name for path in shop.data.iterdir()] == ["elsewhere"]
    assert kept.exists()


@pytest.mark.parametrize(
    ("policy", "status"),
    [
        ("empty_as_failure", "failed"),
        ("EMPTY_AS_SUCCESS", "verified"),
        ("empty_as_success_with_errors", "passed with errors"),
    ],
)
def test_the_verify_policy_judges_a_relation_that_exists_and_is_empty(shop, policy, status):
    shop.define(YEARLY)
    shop.environment["out"], shop.config["flowman.default.target.verifyPolicy"] = f"{shop.data}/out", policy
    assert shop.run(phase="verify")["out 2020"].status == "failed"
    shop.build(phase="create")
    assert shop.run(phase="verify")["out 2020"].status == status


def test_a_target_without_a_mapping_only_creates_verifies_and_destroys(shop):
    shop.define("targets: {t: {kind: relation, relation: {kind: file, location: $data/out}}}")
    phases = ("verify", "create", "build", "verify", "truncate", "destroy")
    statuses = [[report.status for report in shop.run(phase=phase).values()] for phase in phases]
    assert statuses == [["failed"], ["created"], [], ["verified"], [], ["destroyed"]]
