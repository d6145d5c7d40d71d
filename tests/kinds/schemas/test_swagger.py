import pytest

from loader.errors import ProjectError

PEOPLE = """
    swagger: "2.0"
    definitions:
      Thing:
        required: [id]
        properties:
          id: {type: integer, format: int64}
      Person:
        allOf:
          - $ref: "#/definitions/Thing"
          - properties:
              no: {type: boolean}
              city: {type: string, maxLength: 9}
"""


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ("type: integer", "int"),
        ("type: integer, format: int8", "int"),
        ("type: number, format: float", "float"),
        ("type: number", "decimal(38,0)"),
        ("type: number, multipleOf: 0.01, maximum: 1000", "decimal(6,2)"),
        ("type: string, format: date-time", "timestamp"),
        ("type: string, format: byte", "binary"),
        ("type: string, format: uuid", "string"),
        ("type: string, minLength: 2, maxLength: 2", "char(2)"),
        (
            "type: array, items: {properties: {z: {type: string}, a: {type: boolean}}}",
            "array<struct<z:string,a:boolean>>",
        ),
        ("type: object, additionalProperties: {type: integer}", "map<string,string>"),
    ],
)
def test_types(fields, definition, expected):
    assert fields("kind: swagger", f"definitions: {{E: {{properties: {{c: {{{definition}}}}}}}}}") == f"c {expected}"


def test_the_entity_is_the_first_unless_named(shop, fields):
    assert fields("kind: swagger", PEOPLE) == "id bigint!"
    assert fields("kind: swagger, nullable: true", PEOPLE) == "id bigint"
    assert fields("kind: swagger, entity: Person", PEOPLE) == "id bigint!, no boolean, city varchar(9)"
    shop.build()
    assert shop.stored("out") == [(1, None, "Oslo"), (2, None, None)]


def test_mistakes_are_refused(fields):
    with pytest.raises(ProjectError, match=r"(?s)no entity 'Persn'.*Person"):
        fields("kind: swagger, entity: Persn", PEOPLE)
    with pytest.raises(ProjectError, match="nothing under 'definitions'"):
        fields("kind: swagger", "openapi: 3.0.0")
