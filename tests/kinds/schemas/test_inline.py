import pytest

from loader.errors import ProjectError

PROJECT = """
mappings:
  m: {{kind: sql, sql: "SELECT {}"}}
relations:
  out:
    kind: file
    format: parquet
    location: $data/out
    schema: {}
targets:
  out: {{kind: relation, mapping: m, relation: out}}
"""
TYPES = {
    "text": "string", "VARCHAR( 3 )": "string", "char(2)": "string", "byte": "tinyint", "short": "smallint",
    "Integer": "int", "long": "bigint", "float": "float", "double": "double", "decimal": "decimal(10,0)",
    "'decimal(5, 2)'": "decimal(5,2)", "bool": "boolean", "binary": "binary", "date": "date", "timestamp": "timestamp",
    "{kind: array, elementType: int}": "array<int>",
    "{kind: map, keyType: string, valueType: {kind: array, elementType: long}}": "map<string,array<bigint>>",
    "{kind: struct, fields: [{name: a}, {name: b, type: {kind: struct, fields: [{name: c, type: date}]}}]}":
        "struct<a:string,b:struct<c:date>>",
}  # fmt: skip


def test_every_field_type_is_written_and_passes_the_gate(shop, spark):
    fields = ", ".join(f"{{name: c{i}, type: {spelling}}}" for i, spelling in enumerate(TYPES))
    shop.define(PROJECT.format("1 AS c5, array(1) AS c15", f"{{kind: inline, fields: [{fields}]}}"))
    shop.build()
    written = spark.read.parquet(str(shop.data / "out"))
    assert [name for _, name in written.dtypes] == list(TYPES.values())
    assert written.select("c0", "c5", "c15").collect() == [(None, 1, [1])]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("{fields: [{name: a}, {name: A}]}", "2 fields named 'a'"),
        ("{kind: embedded, fields: [{name: city}], primaryKey: cty}", "Did you mean 'city'"),
        ("{kind: inline, fields: [{name: a, type: varchar}]}", "'varchar' is not a type"),
        ("{kind: inline, fields: [{name: a, type: {kind: array}}]}", "needs 'elementType'"),
    ],
)
def test_a_wrong_schema_is_refused_without_spark(shop, schema, message):
    shop.define(PROJECT.format("1", schema))
    with pytest.raises(ProjectError, match=message):
        shop.plan()
