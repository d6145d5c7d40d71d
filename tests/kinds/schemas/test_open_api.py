def test_rows_get_the_entity_under_components(shop, fields):
    properties = {
        "id": {"type": "integer", "format": "int8", "description": "The key"},
        "n": {"type": "integer", "format": "int16"},
        "city": {"type": "string", "nullable": True},
    }
    document = {"components": {"schemas": {"Person": {"properties": properties, "required": ["id", "city"]}}}}
    assert fields("kind: openApi", document) == "id tinyint!, n smallint, city string"
    column = shop.load().scope().entity("relation", "out").declared_columns()[0]
    assert (column.description, column.format) == ("The key", "int8")
    shop.build()
    assert shop.stored("out") == [(1, None, "Oslo"), (2, None, None)]
