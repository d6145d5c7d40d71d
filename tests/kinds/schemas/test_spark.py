import pytest

from loader.errors import ProjectError


def struct(**types):
    return {"type": "struct", "fields": [{"name": name, "type": value} for name, value in types.items()]}


def test_types_and_metadata_carry_over(shop, fields):
    document = struct(
        id="long",
        list={"type": "array", "elementType": struct(d="decimal(5,2)"), "containsNull": False},
        by={"type": "map", "keyType": "string", "valueType": "varchar(3)"},
    )
    document["fields"][0] |= {"nullable": False, "metadata": {"comment": "The key", "default": "7"}}
    assert (
        fields("kind: spark", document) == "id bigint!, list array<struct<d:decimal(5,2)>>, by map<string,varchar(3)>"
    )
    column = shop.load().scope().entity("relation", "out").declared_columns()[0]
    assert (column.description, column.default) == ("The key", "7")


def test_a_change_of_the_file_builds_again_unless_it_only_describes(shop, fields):
    document = struct(id="integer", city="string")
    fields("kind: spark", document)
    shop.build()
    assert shop.stored("out") == [(1, "Oslo"), (2, None)]
    document["fields"][0]["metadata"] = {"comment": "The key"}
    fields("kind: spark", document)
    assert shop.plan()["out"].reason == "up to date"
    fields("kind: spark", struct(id="long", city="string"))
    assert shop.plan()["out"].reason == "relation 'out' changed"


@pytest.mark.parametrize(
    ("document", "words"),
    [('"long"', "root is not a struct"), (struct(a="lung"), "'lung' is not a type"), (None, "needs 'file', 'url'")],
)
def test_an_unusable_schema_is_refused(fields, document, words):
    with pytest.raises(ProjectError, match=f"main.yml:3: relation 'out': .*{words}"):
        fields("kind: spark", document)
