"""Also `getFile` and `putFile`."""

import shutil

import pytest

from flow_assets.storage.local import LocalStore
from flow_assets.storage.store import CHUNK_SIZE
from loader.errors import FlowAssetsError
from loader.resources import Resource
from tests.kinds.targets.people import with_people
from tests.support import contents


def copying(shop, source="$data/a.txt", target="$data/out/b.txt", more=""):
    shop.define(f"targets: {{copy: {{kind: copyFile, source: '{source}', target: '{target}', {more}}}}}")


def visible(folder):
    return {name: content for name, content in contents(folder).items() if not name.startswith(".")}


def test_copies_a_file_when_it_or_its_copy_changed(shop):
    copying(shop)
    shop.put("a.txt", "")
    first = shop.run()["copy"]
    assert (first.status, shop.build()["copy"]) == ("built", "skipped")
    assert shop.plan()["copy"].published.version == first.version
    shop.put("a.txt", "new")
    assert shop.run()["copy"].reason == "the source changed"
    shop.put("out/b.txt", "damaged")
    assert shop.build() == shop.build(force=True) == {"copy": "built"}
    assert visible(shop.data / "out") == {"b.txt": b"new"}
    assert shop.build(phase="verify") == {"copy": "verified"}

    assert shop.run(phase="truncate")["copy"].emptied == [Resource(f"{shop.data}/out/b.txt")]
    assert list(contents(shop.data)) == ["a.txt"]
    assert shop.build(phase="destroy") == {"copy": "skipped"}
    with pytest.raises(FlowAssetsError, match="nothing is published"):
        shop.build(phase="verify")


def test_a_file_goes_into_a_folder_and_is_all_that_is_destroyed(shop):
    copying(shop, target="$data/out")
    source, _ = shop.put("a.txt", "1"), shop.put("out/theirs", "kept")
    shop.build()
    assert visible(shop.data / "out") == {"a.txt": b"1", "theirs": b"kept"}
    source.unlink()
    shop.build(phase="destroy")
    assert contents(shop.data) == {"out/theirs": b"kept"}
    assert shop.build(phase="destroy") == {"copy": "skipped"}


def test_without_overwrite_an_existing_file_stays(shop):
    copying(shop, more="overwrite: false")
    shop.put("a.txt", "new"), shop.put("out/b.txt", "old")
    assert shop.build() == {"copy": "skipped"}
    with pytest.raises(FlowAssetsError, match="'overwrite' is false"):
        shop.build(force=True)
    assert contents(shop.data / "out") == {"b.txt": b"old"}


def test_a_missing_or_changing_source_leaves_the_old_copy(shop, monkeypatch):
    copying(shop)
    source = shop.put("a.txt", "old")
    shop.build()
    before, read = contents(shop.data / "out"), LocalStore.chunks
    source.unlink()
    with pytest.raises(FlowAssetsError, match=f"there is no data at {source}"):
        shop.build()

    def growing(store, file):
        yield from read(store, file)
        source.write_text("half and the rest")

    source.write_text("half")
    monkeypatch.setattr(LocalStore, "chunks", growing)
    with pytest.raises(FlowAssetsError, match="changed while it was read"):
        shop.build()
    assert contents(shop.data / "out") == before


def test_copies_the_data_files_of_a_folder_that_another_target_writes(shop):
    with_people(
        shop,
        """
        targets:
          copy: {kind: copyFile, source: $data/rows, target: $data/copy}
          rows: {kind: file, mapping: people, location: $data/rows}
        """,
    )
    assert list(shop.build()) == ["rows", "copy"]
    shop.build(force=True, only=["rows"])
    [part] = (shop.data / "rows").glob("part-*")
    shop.put("rows/_staging/all-dead/part-0", "staged"), shop.put("rows/stray.csv", "unlisted")
    assert shop.build(only=["copy"]) == {"copy": "built"}
    assert contents(shop.data / "copy") == {part.name: part.read_bytes(), "_SUCCESS": b""}
    shop.build(phase="destroy", only=["copy"])
    assert not list(shop.data.glob("*copy*"))


def test_never_deletes_a_folder_that_it_did_not_write(shop):
    copying(shop, "$data/in", "$data/out")
    shop.put("in/a", "1"), shop.put("out/theirs", "kept")
    for phase in ("build", "destroy"):
        with pytest.raises(FlowAssetsError, match="this project did not write: theirs"):
            shop.build(phase=phase)
    assert contents(shop.data) == {"in/a": b"1", "out/theirs": b"kept"}


@pytest.mark.parametrize(("source", "theirs"), [("in", "out/later"), ("in/a", "out")])
def test_replaces_and_removes_only_what_its_receipt_lists(shop, source, theirs):
    copying(shop, f"$data/{source}", "$data/out")
    shop.put("in/a", "1")
    if source == "in":
        shop.build()
    shop.put(theirs, "kept")
    before = contents(shop.data)
    assert shop.plan(force=True)["copy"].refusal
    for phase in ("build", "truncate", "destroy"):
        with pytest.raises(FlowAssetsError, match="this project did not write"):
            shop.build(phase=phase, force=True)
    assert contents(shop.data) == before
    shop.build(force=True, take_over=True)
    assert set(visible(shop.data).values()) == {b"1"}
    shop.edit("shop", "other", "project.yml")
    with pytest.raises(FlowAssetsError, match="the project 'shop'"):
        shop.build()


def test_a_file_that_arrives_during_the_copy_of_a_folder_stays(shop, monkeypatch):
    copying(shop, "$data/in", "$data/out")
    shop.put("in/a", "1")
    shop.build()
    write = LocalStore.write_chunks
    monkeypatch.setattr(LocalStore, "write_chunks", lambda *what: shop.put("out/sub/late", "kept") and write(*what))
    shop.build(force=True)
    assert contents(shop.data / "out") == {"a": b"1", "sub/late": b"kept"}


def test_an_empty_folder_and_a_glob(shop):
    (shop.data / "in").mkdir()
    copying(shop, "$data/in", "$data/out")
    assert [shop.build()["copy"] for _ in range(2)] == ["built", "skipped"]
    shop.put("in/a.csv", "1"), shop.put("in/b.txt", "2")
    copying(shop, "$data/in/*.csv", "$data/out")
    shop.build()
    assert contents(shop.data / "out") == {"a.csv": b"1"}


def test_puts_copies_and_gets_through_s3(shop, bucket):
    shop.define(f"""
        targets:
          get: {{kind: getFile, source: '{bucket.url}/copy', target: $data/back}}
          copy: {{kind: copyFile, source: '{bucket.url}/put', target: '{bucket.url}/copy'}}
          put: {{kind: putFile, source: $data/in, target: '{bucket.url}/put'}}
    """)
    shop.put("in/old", "1")
    shop.build()
    shutil.rmtree(shop.data / "in")
    shop.put("in/year=1/large", bytes(range(256)) * (CHUNK_SIZE // 256 + 1)), shop.put("in/_SUCCESS", "")
    assert set(shop.build().values()) == {"built"}
    assert contents(shop.data / "back") == contents(shop.data / "in")
    assert set(shop.build().values()) == {"skipped"}
    shop.build(phase="destroy")
    assert bucket.list() == []


@pytest.mark.parametrize(("kind", "side"), [("getFile", "target"), ("putFile", "source")])
def test_get_and_put_have_a_local_side(shop, kind, side):
    shop.define(f"targets: {{t: {{kind: {kind}, source: 's3://bucket/a', target: 's3://bucket/b'}}}}")
    with pytest.raises(FlowAssetsError, match=f"'{side}' has to be on local disk"):
        shop.plan()


def test_only_the_other_side_is_on_the_default_file_system(shop, bucket):
    shop.config = {"spark.hadoop.fs.defaultFS": bucket.url}
    shop.define("""
        targets:
          get: {kind: getFile, source: /up/a.txt, target: $data/back.txt}
          put: {kind: putFile, source: $data/a.txt, target: /up/a.txt}
    """)
    shop.put("a.txt", "1")
    shop.build()
    assert "up/a.txt" in bucket.list()
    assert (shop.data / "back.txt").read_text() == "1"
