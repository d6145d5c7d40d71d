import pytest

from loader.errors import FlowAssetsError


def test_it_has_the_fields_partitions_and_key_and_follows_their_changes(shop, fields):
    shop.define(
        """
        relations:
          model:
            kind: file
            location: $data/absent
            schema: {fields: [{name: city}], primaryKey: city}
            partitions: [{name: id, type: int}]
        """,
        module="model",
    )
    assert fields("kind: relation, relation: model") == "city string, id int!"
    scope = shop.load().scope()
    assert (scope.entity("relation", "out").key_columns(), scope.entity("target", "out").reads()) == (["city"], [])
    shop.build(lenient=True)
    assert shop.stored("out") == [("Oslo", 1), (None, 2)]
    shop.edit("type: int", "type: long", "model/model.yml")
    assert shop.plan(lenient=True)["out"].reason == "relation 'model' changed"


def test_without_a_declared_schema_the_data_decides(shop):
    shop.put("model/a.json", '{"id": 1}')
    shop.define("""
        relations:
          model: {kind: file, format: json, location: $data/model}
        mappings:
          m: {kind: values, schema: {kind: relation, relation: model}, records: [5, null]}
    """)
    assert shop.table("m") == ([("id", "bigint")], [(5,), (None,)])


def test_a_relation_cannot_be_its_own_schema(fields):
    with pytest.raises(FlowAssetsError, match=r"main.yml:3: relation 'out': .*needs this schema itself"):
        fields("kind: relation, relation: out")
