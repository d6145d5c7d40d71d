import pytest

from flow_assets.core.schemas.export import export_schema
from loader.errors import ProjectError

FIELDS = """fields: [
    {name: id, type: short, nullable: false, description: The key}, {name: code, type: char(2)},
    {name: at, type: {kind: struct, fields: [{name: at, type: {kind: struct, fields: [{name: t, type: timestamp}]}}]}},
    {name: by, type: {kind: map, keyType: string, valueType: {kind: array, elementType: date}}}]""".replace("\n", "")
NESTED = "at struct<at:struct<t:timestamp>>, by map<string,array<date>>"


def declared(shop):
    return shop.load().scope().entity("relation", "out").declared_columns()


@pytest.mark.parametrize(("kind", "flat"), [("spark", "id smallint!, code char(2)"), ("avro", "id int!, code string")])
def test_an_export_reads_back(shop, fields, kind, flat):
    fields(FIELDS)
    assert fields(f"kind: {kind}", export_schema(declared(shop), kind)) == f"{flat}, {NESTED}"
    assert declared(shop)[0].description == "The key"


@pytest.mark.parametrize(
    ("field", "kind", "words"),
    [
        ("name: a b", "avro", "column name 'a b'"),
        ("name: a, type: interval", "avro", "no type"),
        ("name: a", "xml", "xml"),
    ],
)
def test_what_cannot_be_exported_is_refused(shop, fields, field, kind, words):
    fields(f"fields: [{{{field}}}]")
    with pytest.raises(ProjectError, match=words):
        export_schema(declared(shop), kind)
