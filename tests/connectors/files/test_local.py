import gzip
import os

import pytest

from loader.errors import FlowAssetsError
from tests.kinds.targets.people import ROWS, with_people
from tests.support import contents

EXPORT = """
    relations:
      export:
        kind: local
        location: $data/out/people.csv
        options: {header: true}
        schema: {fields: [{name: id, type: int}, {name: name, type: string}], primaryKey: id}
    targets:
      export: {kind: relation, mapping: people, relation: export}
"""
TEXT = 'id,name\n1,"O\'Hara, Zoë"\n2,\n'
YEARLY = """
    relations:
      export: {kind: local, location: $data/out, partitions: [{name: year, type: int}], %s}
    targets:
      export: {kind: relation, mapping: people, relation: export, partition: {year: $year}}
    jobs:
      main: {parameters: [{name: year, type: int, default: 2020}], targets: export}
"""


def test_writes_one_plain_file_and_removes_nothing_else(shop):
    with_people(shop, EXPORT)
    file = shop.data / "out/people.csv"
    assert shop.build(phase="create") == {"export": "created"}
    assert [shop.build()["export"] for _ in range(2)] == ["built", "skipped"]
    assert (file.read_text(), shop.stored("export")) == (TEXT, ROWS)
    assert shop.build(phase="verify") == {"export": "verified"}
    file.write_text(TEXT.replace("1", "7"))
    assert shop.plan()["export"].reason == "the output is not intact: it changed since it was written"
    theirs = shop.put("out/theirs.txt", "kept")
    assert [shop.build(phase="destroy")["export"] for _ in range(2)] == ["destroyed", "skipped"]
    assert contents(file.parent) == {"theirs.txt": b"kept"}
    theirs.unlink()
    shop.build(phase="destroy")
    assert not file.parent.exists()


def test_bad_rows_leave_the_file_as_it_was_and_no_rows_give_a_header(shop):
    with_people(shop, EXPORT)
    shop.build()
    before = contents(shop.data / "out")
    shop.put("people.json", '{"id": 1}\n{"id": 1}\n')
    with pytest.raises(FlowAssetsError, match="primary_key"):
        shop.build()
    assert contents(shop.data / "out") == before
    shop.edit("mapping: people", "mapping: nobody")
    assert shop.run()["export"].rows == 0
    assert (shop.data / "out/people.csv").read_text() == "id,name\n"


def test_an_append_has_one_header_checks_old_keys_and_is_made_once(shop, monkeypatch):
    with_people(shop, EXPORT.replace("relation: export}", "relation: export, mode: append}"))
    file, rename = shop.put("out/people.csv", "id,name\n9,Old"), os.replace

    def dying(source, target):
        if target == str(file):
            raise KeyboardInterrupt
        rename(source, target)

    with monkeypatch.context() as patched:
        patched.setattr(os, "replace", dying)
        with pytest.raises(KeyboardInterrupt):
            shop.build(batch="first")
    assert file.read_text() == "id,name\n9,Old"
    assert [shop.build(batch="first")["export"] for _ in range(2)] == ["built", "skipped"]
    assert file.read_text() == TEXT.replace("name\n", "name\n9,Old\n")
    with pytest.raises(FlowAssetsError, match="did not write"):
        shop.build(phase="truncate")
    with pytest.raises(FlowAssetsError, match="primary_key"):
        shop.build(force=True)


def test_a_file_that_another_tool_wrote_is_replaced_only_when_taken_over(shop):
    with_people(shop, EXPORT)
    file = shop.put("out/people.csv", "id,name\n9,Theirs\n")
    for phase in ("build", "truncate", "destroy"):
        with pytest.raises(FlowAssetsError, match="is a file that this project did not write"):
            shop.build(phase=phase)
    assert contents(file.parent) == {"people.csv": b"id,name\n9,Theirs\n"}
    assert (shop.build(take_over=True), file.read_text()) == ({"export": "built"}, TEXT)


def test_a_touch_or_a_fresh_copy_of_the_output_changes_nothing(shop):
    with_people(shop, EXPORT)
    shop.build()
    os.utime(shop.data / "out/people.csv", (1, 1))
    assert shop.plan()["export"].reason == "up to date"


@pytest.mark.parametrize(
    ("more", "name", "read"),
    [("pattern: 'p_${year}.csv.gz'", "p_{}.csv.gz", gzip.decompress), ("", "year={}", bytes)],
)
def test_each_partition_is_a_file(shop, more, name, read):
    with_people(shop, YEARLY % more)
    shop.put("out/p_notes.csv.gz", "kept")
    shop.build("year:start=2020", "year:end=2022")
    assert read((shop.data / "out" / name.format(2021)).read_bytes()).decode() == TEXT.removeprefix("id,name\n")
    shop.build("year=2020", phase="truncate")
    assert shop.stored("export", year=2021) == [("1", ROWS[0][1], 2021), ("2", None, 2021)]
    assert not (shop.data / "out" / name.format(2020)).exists()
    shop.build(phase="destroy")
    assert list(contents(shop.data / "out")) == ["p_notes.csv.gz"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("$data/out", "'s3://bucket/out'", "is not on local disk"),
        (", partition: {year: $year}", "", "has to name the partition"),
        ("mapping: people", "mapping: people, mode: append", "cannot be written in the mode 'append'"),
    ],
)
def test_mistakes(shop, old, new, message):
    with_people(shop, (YEARLY % "format: parquet").replace(old, new))
    with pytest.raises(FlowAssetsError, match=message):
        shop.plan()
