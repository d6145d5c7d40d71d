"""No build, truncate or destroy deletes a file that the project did not write."""

import os

import pytest

from flow_assets.common.errors import ForeignData
from flow_assets.storage import commit_protocols
from flow_assets.storage.attempt import Attempt
from flow_assets.storage.local import LocalStore
from flow_assets.storage.ownership import Owner, OwnershipScan, spark_files
from tests.support import contents

OUT = """
    relations:
      out: {kind: file, format: json, location: $out, partitions: %s}
    mappings:
      rows: {kind: sql, sql: "SELECT 1 AS id, $year AS year"}
    targets:
      out: {kind: relation, mapping: rows, relation: out, mode: %s, partition: %s}
"""
BY_YEAR = "[{name: year, type: int}]"
WRITES = {
    "whole": ("[]", "{}", ""),
    "static": (BY_YEAR, "{year: $year}", "year=1/"),
    "dynamic": (BY_YEAR, "{}", "year=1/"),
}


def define(shop, write, mode="overwrite"):
    """Gives the folder that the rows go to."""
    keys, partition, folder = WRITES[write]
    shop.environment = {"out": f"{shop.data}/out"} | shop.environment | {"year": "1"}
    shop.define(OUT % (keys, mode, partition))
    return folder


class Place:
    def __init__(self, shop, bucket):
        self.shop, self.bucket = shop, bucket
        shop.environment["out"] = f"{bucket.url if bucket else shop.data}/out"

    def put(self, name):
        self.bucket.put_all({f"out/{name}": b"{}"}) if self.bucket else self.shop.put(f"out/{name}", "{}")

    def names(self):
        names = self.bucket.list() if self.bucket else contents(self.shop.data)
        return {name.removeprefix("out/") for name in names if not name.endswith("/")}


@pytest.fixture(params=["local", "s3"])
def place(request, shop):
    return Place(shop, request.getfixturevalue("bucket") if request.param == "s3" else None)


@pytest.mark.parametrize(
    ("names", "foreign"),
    [
        ("part-00000-1f2e-c000.snappy.parquet _SUCCESS ._SUCCESS.crc .DS_Store", ""),
        ("_SUCCESS a=1/b=2/part-00000-1f2e.c000.gz.parquet", ""),
        (f"part-00000-fa{'0' * 20}.csv _temporary/0/part-00000.parquet", ""),
        ("part-00000.parquet", "part-00000.parquet"),
        ("_SUCCESS part-00000.csv part-time.parquet", "part-00000.csv part-time.parquet"),
        ("_SUCCESS backup/part-00000.parquet", "backup/part-00000.parquet"),
        (".git/HEAD _notes a.tmp empty/.keep", ".git/HEAD _notes a.tmp empty/.keep"),
        ("_staging/all.lock _staging/all-1/rows/a _staging/mine/a", "_staging/mine/a"),
    ],
)
def test_which_files_are_foreign(shop, names, foreign):
    for name in names.split():
        shop.put(name, "")
    owner = Owner({"shop"}, part_files=spark_files("parquet"))
    assert sorted(OwnershipScan(LocalStore(), str(shop.data), owner).of([""]).foreign) == foreign.split()


@pytest.mark.parametrize("write", WRITES)
def test_foreign_files_are_refused_whenever_they_came_and_go_when_taken_over(shop, place, write):
    folder = define(shop, write)
    theirs = {f"{folder}{name}" for name in ("thesis.docx", ".git/HEAD", "contracts/2024.pdf")}
    for _ in range(2):
        for name in theirs:
            place.put(name)
        before = place.names()
        assert "thesis.docx" in str(shop.plan()["out"].refusal)
        for phase in ("build", "truncate", "destroy"):
            with pytest.raises(ForeignData, match=r"thesis.docx.*\n.*--take-over"):
                shop.build(phase=phase)
        assert place.names() == before
        shop.build(take_over=True)
        assert (place.names() & theirs, shop.stored("out"), shop.build()) == (set(), [(1, 1)], {"out": "skipped"})
    shop.build(phase="destroy")
    assert place.names() == set()


@pytest.mark.parametrize(
    ("write", "phase"), [*((w, "build") for w in WRITES), ("whole", "destroy"), ("static", "truncate")]
)
def test_a_file_that_arrives_after_the_last_check_stays(shop, place, monkeypatch, write, phase):
    late = {f"{define(shop, write)}{name}" for name in ("late.txt", ".hidden/late")}
    shop.build()
    old, name = {name for name in place.names() if "part-" in name}, "publish" if phase == "build" else "clear"
    original = getattr(Attempt, name)
    monkeypatch.setattr(Attempt, name, lambda *arguments: [*map(place.put, late), original(*arguments)])
    shop.environment["year"] = "2" if write == "dynamic" else "1"
    shop.build(phase=phase, force=True)
    assert (late - place.names(), old & place.names()) == (set(), set())


def test_the_next_writer_rescues_a_late_file_from_a_swap_that_was_killed(shop, monkeypatch):
    define(shop, "whole")
    shop.build()
    exchange = commit_protocols.exchange

    def dying(first, second):
        if second == str(shop.data / "out"):
            shop.put("out/late.txt", "kept")
            exchange(first, second)
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(commit_protocols, "exchange", dying)
        patched.setattr(Attempt, "discard", lambda *_: None)
        with pytest.raises(KeyboardInterrupt):
            shop.build(force=True)
    with pytest.raises(ForeignData, match=r"late.txt"):
        shop.build()
    assert (shop.data / "out/late.txt").read_text() == "kept"


def test_overwrite_dynamic_minds_only_the_partitions_that_it_writes(shop):
    define(shop, "dynamic", "overwrite_dynamic")
    theirs = shop.put("out/year=2/theirs.json", '{"id": 7}')
    shop.build()
    shop.environment["year"] = "2"
    with pytest.raises(ForeignData, match=r"year=2/theirs.json"):
        shop.build()
    assert (theirs.exists(), shop.stored("out")) == (True, [(1, 1), (7, 2)])


@pytest.mark.parametrize("write", ["whole", "dynamic"])
def test_a_file_that_an_append_has_found_is_read_and_stays_foreign(shop, write):
    shop.put(f"out/{define(shop, write, 'append')}theirs.json", '{"id": 7}')
    shop.build(), shop.build(force=True)
    assert [row[0] for row in shop.stored("out")] == [1, 1, 7]
    with pytest.raises(ForeignData, match=r"theirs.json\n"):
        shop.build(phase="truncate")


def test_a_dynamic_append_knows_its_batches_while_any_of_its_rows_are_left(shop):
    define(shop, "dynamic", "append")
    shop.define("targets: {thin: {kind: truncate, relation: out, partitions: {year: $year}}}", "thin")
    for year in "12":
        shop.environment["year"] = year
        shop.build(only=["out"])
    for year, batches in (("2", 2), ("1", 0)):
        shop.environment["year"] = year
        shop.build(only=["thin"])
        assert len(shop.plan()["out"].published.batches) == batches


@pytest.mark.parametrize("path", ["out", "out/year=1"])
@pytest.mark.parametrize("swaps", [True, False])
def test_a_plain_file_where_a_folder_belongs_outlasts_a_write_that_fails(shop, monkeypatch, path, swaps):
    define(shop, "static")
    shop.put(path, "theirs")
    monkeypatch.setattr(commit_protocols.Swap, "is_possible", lambda *_: swaps)
    with pytest.raises(ForeignData):
        shop.build()
    with monkeypatch.context() as patched:
        for protocol in (commit_protocols.Swap, commit_protocols.InPlace):
            patched.setattr(protocol, "commit", lambda *_: 1 / 0)
        assert shop.run(take_over=True)["out"].error
    assert b"theirs" in contents(shop.data).values()
    shop.build(take_over=True)
    assert shop.stored("out") == [(1, 1)]


def test_a_link_is_foreign_and_what_it_leads_to_is_never_deleted(shop):
    define(shop, "dynamic")
    shop.build()
    kept = shop.put("elsewhere/a.json", "{}")
    os.symlink(kept.parent, shop.data / "out/year=2")
    with pytest.raises(ForeignData, match="write: year=2\n"):
        shop.build()
    shop.build(take_over=True)
    assert (kept.exists(), shop.stored("out")) == (True, [(1, 1)])


@pytest.mark.parametrize(
    ("write", "mode"),
    [("whole", "overwrite"), ("static", "append"), ("dynamic", "overwrite_dynamic"), ("dynamic", "append")],
)
def test_another_projects_output_is_foreign_until_it_is_taken_over(shop, write, mode):
    define(shop, write, mode)
    shop.build()
    before = contents(shop.data)
    shop.edit("shop", "other", "project.yml")
    shop.edit("  out: {kind: relation", "  theirs: {kind: relation")
    for phase in ("build", "truncate", "destroy"):
        with pytest.raises(ForeignData, match="the project 'shop'"):
            shop.build(phase=phase)
    assert contents(shop.data) == before
    shop.build(take_over=True)
    shop.build(phase="destroy")
    assert contents(shop.data) == {}


def test_a_renamed_project_takes_a_dynamic_write_over_once(shop):
    define(shop, "dynamic", "overwrite_dynamic")
    shop.build()
    shop.edit("shop", "renamed", "project.yml")
    for year, take_over in (("2", True), ("1", False)):
        shop.environment["year"] = year
        assert shop.build(take_over=take_over) == {"out": "built"}


def test_the_rejects_are_guarded_and_removed_with_their_partition(shop):
    define(shop, "static")
    shop.edit("format: json,", "format: json, checks: {kind: expression, expression: id > 1, severity: reject},")
    theirs = shop.put("out_rejects/year=1/notes.txt", "kept")
    assert "notes.txt" in str(shop.plan()["out"].refusal)
    with pytest.raises(ForeignData, match=r"notes.txt"):
        shop.build()
    assert list(contents(shop.data)) == ["out_rejects/year=1/notes.txt"]
    theirs.unlink()
    for year in "12":
        shop.environment["year"] = year
        shop.build()
    shop.build(phase="truncate")
    assert sorted(str(path.relative_to(shop.data)) for path in shop.data.glob("*/*")) == [
        "out/year=1",
        "out_rejects/year=1",
    ]
    shop.build(phase="destroy")
    assert list(shop.data.iterdir()) == []


def test_spark_is_not_handed_a_generic_path_with_foreign_files(shop):
    define(shop, "whole")
    shop.edit("kind: file, format: json, location: $out, partitions: []", "kind: generic, options: {path: $out}")
    theirs = shop.put("out/thesis.docx", "kept")
    with pytest.raises(ForeignData):
        shop.build()
    assert theirs.exists()
