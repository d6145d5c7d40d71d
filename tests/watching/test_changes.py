"""What counts as a change, and when it has settled."""

import base64
import itertools
import json
import os
import shutil
import socket
import time
import zlib
from dataclasses import replace

import pytest

from flow_assets.storage.local import LocalStore
from flow_assets.storage.manifest import Manifest, file_name
from flow_assets.storage.store import StoredFile
from flow_assets.watching.cursor import Cursor, FileSummary
from loader.errors import FlowAssetsError
from tests.minio import Bucket
from tests.watching.rig import YEARS

YEAR = [["1950: facts sums"]]


def test_a_first_start_launches_nothing_and_then_an_old_year_rebuilds_alone(rig):
    rig.put(*(f"raw/{year}/a" for year in range(1901, 2021)))
    assert (rig.start(), rig.waves()) == ([], [])
    assert len(rig.cursor) < 4000
    rig.put("raw/1950/b")
    assert rig.waves() == YEAR
    rig.put("raw/1950/a")
    assert rig.waves() == YEAR


def test_the_files_of_a_local_relation_are_watched_too(rig):
    local = YEARS.replace("raw: {kind: file", "raw: {kind: local").replace("pattern: $year", "pattern: '${year}.csv'")
    assert rig.start(local) == []
    rig.put("raw/1950.csv")
    assert rig.waves() == YEAR


def test_catching_up_builds_every_year_a_few_at_a_time(rig):
    rig.put(*(f"raw/{year}/a" for year in range(1961, 2021)))
    first = rig.start(catchUp="true")
    assert (len(first), rig.tick()) == (25, [])
    rig.finish()
    assert [*first, *itertools.chain(*rig.waves())] == [f"{year}: facts sums" for year in range(1961, 2021)]


def test_files_that_no_build_reads_are_no_change(rig):
    rig.put("raw/1950/a")
    rig.start()
    rig.put("raw/1950/_SUCCESS", "raw/1950/.a.crc", "raw/1950/b._COPYING_", "raw/1950/tmp/c", "raw/_staging/1950/a")
    assert (rig.tick(), rig.warnings) == ([], [])


@pytest.mark.parametrize(("deletions", "waves"), [("false", []), ("true", YEAR)])
def test_a_deletion_counts_only_when_asked(rig, shop, deletions, waves):
    rig.put("raw/1950/a", "raw/1950/b")
    rig.start(deletions=deletions)
    (shop.data / "raw/1950/b").unlink()
    assert rig.waves() == waves
    shutil.rmtree(shop.data / "raw/1950")
    assert rig.waves() == waves


def test_a_copy_with_an_old_date_is_noticed_among_deletions(rig, shop):
    rig.put("raw/1950/a", "raw/1950/b", "raw/1950/c")
    rig.start()
    time.sleep(0.02)
    os.utime(shop.put("raw/1950/old", "x"), (1, 1))
    for name in "ab":
        (shop.data / "raw/1950" / name).unlink()
    assert rig.waves() == YEAR


def test_an_older_folder_that_is_moved_in_is_no_deletion(rig, shop):
    rig.put("corrected/a", "raw/1950/a", "raw/1950/b")
    rig.start()
    (shop.data / "raw/1950").rename(shop.data / "wrong")
    (shop.data / "corrected").rename(shop.data / "raw/1950")
    assert rig.waves() == YEAR


def test_an_upload_that_is_dated_by_its_start_is_noticed_among_deletions(rig, shop, monkeypatch):
    def listed(*names):
        files = {"late": ("e-2", 1), "a": ("a-2", 2), "b": ("b", 3), "c": ("c", 4), "d": ("d", 5)}
        found = [StoredFile(f"{shop.data}/raw/1950/{name}", 1, *files[name]) for name in names]
        monkeypatch.setattr(LocalStore, "scan", lambda _, folder, *__: found if folder.endswith("raw") else [])
        return rig.waves() if rig.cursor else rig.start()

    assert [listed("a", "b", "c", "d"), listed("a", "b", "d"), listed("d", "late")] == [[], [], YEAR]


def replace_with_the_same_size_and_time(path):
    time.sleep(0.02)
    before = path.stat()
    path.write_text("B")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_file_that_is_replaced_with_its_old_size_and_time_is_a_change(rig, shop):
    path = shop.put("raw/1950/a", "A")
    rig.start()
    replace_with_the_same_size_and_time(path)
    assert rig.waves() == YEAR


def test_a_cursor_of_the_first_release_fires_only_for_what_changed(rig, shop):
    path = shop.put("raw/1950/a", "A")
    rig.put("raw/1951/a", "raw/1952/a", "raw/1952/b")
    rig.start()
    state = json.loads(zlib.decompress(base64.b64decode(json.loads(rig.cursor)["state"])))
    for watched in state["sources"].values():
        del watched["undated"]
        watched["seen"] = {slot: numbers[:4] for slot, numbers in watched["seen"].items()}
    packed = base64.b64encode(zlib.compress(json.dumps(state).encode())).decode()
    rig.cursor = json.dumps({"version": 1, "state": packed})
    replace_with_the_same_size_and_time(path)
    (shop.data / "raw/1952/b").unlink()
    assert rig.waves() == YEAR


def test_a_file_of_the_same_second_is_noticed_among_deletions():
    a, b, c, d = (FileSummary.of(name, second) for name, second in zip("abcd", (1, 1, 5, 5), strict=True))
    assert c.has_only_lost(a.plus(b).plus(c))
    assert not c.plus(d).has_only_lost(a.plus(b).plus(c))


def test_a_burst_is_built_once_it_has_been_quiet(rig):
    rig.start(quiet="60s")
    for name in "abc":
        rig.put(f"raw/1950/{name}")
        assert rig.tick(after=50) == []
    assert (rig.tick(after=59), rig.tick(after=1)) == ([], YEAR[0])


def test_a_burst_that_never_ends_is_built_after_the_longest_wait(rig):
    rig.start(quiet="60s", maxWait="100s")
    runs = []
    for name in "abc":
        rig.put(f"raw/1950/{name}")
        runs.append(rig.tick(after=50))
    assert runs == [[], [], YEAR[0]]


def test_a_folder_with_our_manifest_goes_by_its_commit(rig, shop):
    def commit(name, **more):
        shop.put("raw/1950/_manifest.json", Manifest(commit=name, files={}, **more).encode())

    rig.put("raw/1950/A")
    rig.start()
    commit("before", placeholder=True)
    rig.put(f"raw/1950/{file_name(0, 'a' * 20, 'x.csv')}")
    assert rig.waves() == []
    commit("one")
    assert rig.waves() == YEAR
    rig.put("raw/1950/A-stray", "raw/1950/stray")
    commit("one", fence="amended")
    assert rig.waves() == []
    commit("two")
    assert rig.waves() == YEAR


def test_a_damaged_manifest_is_named_and_triggers_nothing(rig, shop):
    rig.start()
    shop.put("raw/1950/_manifest.json", "{")
    rig.put("raw/1950/a", "raw/1951/a")
    assert rig.tick() == ["1951: facts sums"]
    assert "raw/1950/_manifest.json is damaged" in rig.warnings[0]


def test_files_outside_the_calendar_are_named_and_hold_nothing_up(rig):
    rig.start()
    rig.put("raw/1850/a", "raw/9999/a", "raw/notes/a", "raw/⟦year⟧/a", "raw/[x/a", "raw/\udcff/a", "raw/1950/a")
    assert rig.tick() == YEAR[0]
    assert any("raw/1850 changed, but no partition" in warning for warning in rig.warnings)
    rig.finish()
    assert (rig.tick(), rig.warnings) == ([], [])


def test_an_unreadable_folder_is_neither_a_deletion_nor_in_the_way(rig, shop, monkeypatch):
    def scandir(folder, real=os.scandir):
        if str(folder).endswith("raw/1949"):
            raise PermissionError(13, "Permission denied", folder)
        return real(folder)

    rig.put("raw/1949/a")
    rig.start(deletions="true")
    rig.put("raw/1950/a")
    # Root can read anything, whatever the mode says.
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        assert rig.waves() == YEAR
    assert rig.warnings == [f"cannot list {shop.data}/raw/1949: Permission denied"]
    assert rig.waves() == []


def on_s3(url):
    return YEARS.replace("$data/raw", f"{url}/raw")


def test_a_missing_bucket_is_named_and_the_other_sources_go_on(rig, bucket):
    rig.start(on_s3(f"{bucket.url}-later"))
    rig.put("list.csv")
    assert rig.waves() == [["places"]]
    assert rig.warnings == [f"cannot list {bucket.url}-later/raw: the bucket does not exist"]
    later = Bucket.create(bucket.server, f"{bucket.name}-later")
    assert (rig.tick(), rig.warnings) == ([], [])
    later.put("raw/1950/a", "A")
    assert rig.waves() == YEAR


def test_a_server_that_never_answers_does_not_take_the_tick_with_it(rig, bucket, monkeypatch):
    rig.start(on_s3(bucket.url))
    rig.budget = replace(rig.budget, listing=0.5, patience=0.5)
    rig.put("list.csv")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert rig.tick() == ["places"]
    assert rig.warnings == [f"cannot list {bucket.url}/raw/{{year}}: there is no answer"]


def test_an_object_that_goes_back_to_its_old_content_rebuilds_twice(rig, bucket):
    bucket.put("raw/1950/a", "A")
    rig.start(on_s3(bucket.url))
    for content, waves in [("A", []), ("B", YEAR), ("A", YEAR), ("B", YEAR)]:
        bucket.put("raw/1950/a", content)
        assert rig.waves() == waves


@pytest.mark.parametrize("where", ["local", "s3"])
def test_a_listing_resumes_where_its_time_ran_out(rig, shop, request, where):
    names = [f"raw/1950/{name}" for name in ["a", "a-b", "k=v/a", "k=v0", "é", *map(str, range(12))]] + ["raw/1951/a"]
    bucket = request.getfixturevalue("bucket") if where == "s3" else None
    put = bucket.put if bucket else shop.put
    for name in names:
        put(name, "A")
    rig.start(on_s3(bucket.url if bucket else "$data"), deletions="true")
    # Each look at the clock takes a second.
    rig.budget = replace(rig.budget, listing=14, clock=itertools.count(int(rig.now)).__next__)
    assert [run for _ in range(4) for run in rig.tick()] == []
    while any(watched.listing for watched in Cursor.decode(rig.cursor).sources.values()):
        rig.tick()
    put("raw/1950/é", "BB")
    runs = [rig.tick() for _ in range(4)]
    assert (runs[0], [*filter(None, runs)]) == ([], YEAR)


@pytest.mark.parametrize(
    ("cursor", "message"),
    [(json.dumps({"version": 2}), "format version 2; this release reads 1"), ("2014", "damaged"), ("{", "damaged")],
)
def test_a_cursor_that_cannot_be_read_is_refused(cursor, message):
    with pytest.raises(FlowAssetsError, match=f"(?s){message}.*reset the sensor's cursor"):
        Cursor.decode(cursor)


def test_a_source_beside_the_years_is_not_taken_for_a_stray_year(rig):
    rig.start(YEARS.replace("$data/list.csv", "$data/raw/list"))
    rig.put("raw/list/a")
    assert (rig.tick(), rig.warnings) == (["places"], [])
