import pytest

from loader.errors import ProjectError

TEXT = {"type": "string"}


def of(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ({"type": "integer"}, "bigint"),
        ({"type": "number", "nullable": False}, "double!"),
        ({"type": "null"}, "void"),
        ({"enum": [1, 2]}, "string"),
        (TEXT | {"format": "date-time"}, "timestamp"),
        (TEXT | {"format": "date"}, "date"),
        (TEXT | {"maxLength": 3}, "varchar(3)"),
        (TEXT | {"maxLength": 3, "minLength": 3}, "char(3)"),
        ({"type": "array", "items": of(b=TEXT, B={"type": "boolean"})}, "array<struct<B:boolean,b:string>>"),
        ({"type": ["null", "boolean", "integer", "number"]}, "double"),
        ({"anyOf": [TEXT, of(), {"type": "array", "items": TEXT}]}, "array<string>"),
        ({"allOf": [of(x=TEXT), of(y=TEXT)]}, "struct<x:string>"),
        ({"$ref": "#/definitions/count"}, "bigint"),
    ],
)
def test_types(fields, definition, expected):
    assert fields("kind: json", of(c=definition) | {"definitions": {"count": {"type": "integer"}}}) == f"c {expected}"


def test_rows_get_the_properties_sorted_by_name(shop, fields):
    document = of(id={"type": "integer"}, city={"type": ["string", "null"]}) | {"required": ["id", "city"]}
    assert fields("kind: json", document) == "city string, id bigint!"
    shop.build()
    assert shop.stored("out") == [("Oslo", 1), (None, 2)]


@pytest.mark.parametrize(
    ("document", "words"),
    [(TEXT, "root is not an object"), (of(a={"$ref": "#"}), "holds itself"), (of(a={"$ref": "b.json"}), "another")],
)
def test_an_unusable_schema_is_refused(fields, document, words):
    with pytest.raises(ProjectError, match=f"schema.txt is no usable json schema: .*{words}"):
        fields("kind: json", document)
