import json

import pytest

from loader.errors import ProjectError


def record(name="r", **fields):
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}


def define(shop, avro, more=""):
    shop.write("s.avsc", avro if isinstance(avro, str) else json.dumps(avro))
    shop.define(f"""
        mappings:
          m: {{kind: sql, sql: "SELECT int(NULL) AS id"}}
        relations:
          out:
            kind: file
            format: parquet
            location: $data/out
            schema: {{kind: avro, file: '${{project.basedir}}/s.avsc', {more}}}
        targets:
          out: {{kind: relation, mapping: m, relation: out}}
    """)


def columns(shop):
    return shop.load().scope(None, {}).entity("relation", "out").declared_columns()


@pytest.mark.parametrize(
    ("avro", "spark_type", "nullable"),
    [
        ("long", "bigint", False),
        (["null", "string"], "string", True),
        (["int", "long", "null"], "bigint", True),
        (["float", "double"], "double", False),
        ({"type": "enum", "name": "e", "symbols": ["A"]}, "string", False),
        ({"type": "bytes", "logicalType": "decimal", "precision": 4}, "binary", False),
        ({"type": "int", "logicalType": "date"}, "date", False),
        ({"type": "long", "logicalType": "timestamp-millis"}, "timestamp", False),
        ({"type": "long", "logicalType": "timestamp-micros"}, "bigint", False),
        ({"type": "map", "values": {"type": "array", "items": "int"}}, "map<string,array<int>>", False),
        (record("o", a=record("x.p", n="int"), b="x.p"), "struct<`a`:struct<`n`:int>,`b`:struct<`n`:int>>", False),
    ],
)
def test_types(shop, avro, spark_type, nullable):
    define(shop, record(c=avro))
    assert [(str(c.type), c.nullable) for c in columns(shop)] == [(spark_type, nullable)]


def test_types_of_one_name_are_told_apart_by_namespace(shop):
    first, second = record("p", n="int"), record("p", s="string") | {"namespace": "y"}
    define(shop, record(a=first, b=second, c="p", d="y.p", e="x.p") | {"namespace": "x"})
    assert [c.type.members[0].name for c in columns(shop)] == ["n", "s", "n", "s", "n"]


def test_nullable_reaches_every_depth(shop):
    define(shop, record(c=record("p", n="int")), "nullable: true")
    (column,) = columns(shop)
    assert column.nullable
    assert column.type.members[0].nullable


@pytest.mark.parametrize(
    ("avro", "message"),
    [
        ("{", "s.avsc is no usable avro schema"),
        ('"int"', "root is not a record"),
        (record(c=["int", "string"]), "a union of int and string"),
        (record(c=["null", "r"]), "holds itself"),
        ({"type": "record", "name": "r"}, "'fields' is missing"),
    ],
)
def test_an_unusable_schema_is_refused(shop, avro, message):
    define(shop, avro)
    with pytest.raises(ProjectError, match=message):
        columns(shop)


def test_making_a_field_required_verifies_the_published_rows_again(shop):
    define(shop, record(id=["null", "int"]))
    shop.build()
    define(shop, record(id="int"))
    assert "not_null: 1 failing row" in str(shop.run()["out"].error)
