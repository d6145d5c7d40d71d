import pytest

from loader.errors import ProjectError


def union(*schemas):
    listed = (", ".join(f"{{name: {name}, type: {kind}}}" for name, kind in schema.items()) for schema in schemas)
    return f"kind: union, schemas: [{', '.join(f'fields: [{fields}]' for fields in listed)}]"


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("void", "date", "date"),
        ("long", "byte", "bigint"),
        ("int", "float", "double"),
        ("'decimal(5,2)'", "int", "decimal(12,2)"),
        ("'decimal(38,0)'", "'decimal(5,4)'", "decimal(38,4)"),
        ("date", "timestamp", "timestamp"),
        ("char(5)", "varchar(3)", "varchar(5)"),
        ("boolean", "int", "string"),
        ("{kind: array, elementType: int}", "string", "string"),
        ("{kind: array, elementType: int}", "{kind: array, elementType: long}", "array<bigint>"),
    ],
)
def test_types_widen(fields, left, right, expected):
    assert fields(union({"c": left}, {"c": right})) == f"c {expected}"


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [("abc", "axb", "axbc"), ("abc", "xb", "axbc"), ("ab", "x", "abx"), ("ab", "Ax", "Abx")],
)
def test_a_new_column_joins_its_neighbours(fields, left, right, expected):
    merged = fields(union(dict.fromkeys(left, "int"), dict.fromkeys(right, "int")))
    assert merged == ", ".join(f"{name} int" for name in expected)


def test_a_column_is_required_only_if_it_is_everywhere(fields):
    a, b = "{name: a, nullable: false}", "{name: b, nullable: false}"
    assert fields(f"kind: union, schemas: [fields: [{a}, {b}], fields: [{a}]]") == "a string!, b string"


def test_containers_of_two_kinds_are_refused(fields):
    with pytest.raises(ProjectError, match=r"main.yml:3: relation 'out': the column 'c' is array<int> in one place"):
        fields(union({"c": "{kind: array, elementType: int}"}, {"c": "int"}))


def test_a_part_may_need_spark(shop):
    shop.define("""
        mappings:
          source: {kind: sql, sql: "SELECT 1 AS id, string(NULL) AS city"}
          m:
            kind: schema
            input: source
            schema: {kind: union, schemas: [{kind: mapping, mapping: source}, fields: [{name: id, type: long}]]}
    """)
    assert shop.table("m") == ([("id", "bigint"), ("city", "string")], [(1, None)])
