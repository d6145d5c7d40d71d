import shutil

import pytest

from loader.errors import FlowAssetsError
from tests.kinds.targets.people import ROWS, with_people
from tests.support import contents

THROUGH = """
    relations:
      handed:
        kind: generic
        format: json
        options: {path: $data/handed}
        schema: {fields: [{name: id, type: int}, {name: name, type: string}], primaryKey: id}
    mappings:
      handed: {kind: relation, relation: handed}
    targets:
      read: {kind: file, mapping: handed, location: $data/read}
      write: {kind: relation, mapping: people, relation: handed}
"""


def test_is_written_and_read_every_time_and_left_alone_by_the_other_phases(shop):
    with_people(shop, THROUGH)
    for _ in range(2):
        assert list(shop.build().items()) == [("write", "built"), ("read", "built")]
    assert shop.stored("handed") == ROWS
    before = contents(shop.data / "handed")
    for phase in ("create", "verify", "truncate", "destroy"):
        assert shop.build(phase=phase, only=["write"]) == {"write": "skipped"}

    shop.put("people.json", '{"id": 1}\n{"id": 1}\n')
    with pytest.raises(FlowAssetsError, match="primary_key"):
        shop.build()
    assert contents(shop.data / "handed") == before

    shop.edit("mapping: people", "mapping: nobody")
    assert shop.run(only=["write"])["write"].rows == 0
    assert shop.stored("handed") == []


def test_text_keeps_its_values_or_stops_the_build(shop):
    with_people(
        shop,
        THROUGH.replace("format: json", "format: csv").replace(
            "handed}\n        schema", "handed, nullValue: NA}\n        schema"
        ),
    )
    shop.put("people.json", '{"id": 1, "name": " 27\\" "}\n')
    shop.build(only=["write"])
    assert shop.stored("handed") == [(1, ' 27" ')]
    shop.put("people.json", '{"id": 1, "name": "NA"}\n')
    with pytest.raises(FlowAssetsError, match="1 value of name did not fit"):
        shop.build(only=["write"])
    assert shop.stored("handed") == [(1, ' 27" ')]
    shop.put("handed/more.csv", "two,Bob\n")
    with pytest.raises(FlowAssetsError, match=r"more.csv: line 1: 'id' is 'two'"):
        shop.stored("handed")


def test_an_input_is_appended_once_while_the_path_is_there(shop):
    with_people(shop, THROUGH.replace("mapping: people", "mapping: people, mode: append"))
    assert [shop.build(only=["write"])["write"] for _ in range(2)] == ["built", "skipped"]
    shutil.rmtree(shop.data / "handed")
    assert (shop.build(only=["write"]), shop.stored("handed")) == ({"write": "built"}, ROWS)


def test_does_not_let_spark_replace_the_project_folder(shop):
    with_people(shop, THROUGH.replace("$data/handed", "'${project.basedir}'"))
    with pytest.raises(FlowAssetsError, match="refusing to write"):
        shop.build()


def test_csv_tells_empty_text_from_null(shop):
    with_people(shop, THROUGH.replace("format: json", "format: csv"))
    shop.put("people.json", '{"id": 1, "name": ""}\n{"id": 2}\n')
    shop.build(only=["write"])
    assert shop.stored("handed") == [(1, ""), (2, None)]
