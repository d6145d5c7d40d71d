def test_columns_are_nullable(judge):
    start = "kind: schema\nmapping: nobody\ncolumns: {id: int, city: string, age: int}\n"
    assert judge(start) == "column 'id' is not nullable"
    assert judge(start + "ignoreNullability: true") is None


def test_a_schema_with_everything_ignored_still_needs_the_same_columns(judge):
    start = "kind: schema\nmapping: people\nignoreTypes: true\nignoreCase: true\nignoreOrder: true\n"
    assert judge(start + "schema: {fields: [{name: AGE}, {name: city}, {name: id, nullable: false}]}") is None
    assert judge(start + "schema: {fields: [{name: city}, {name: id, nullable: false}]}") == (
        "column 'age' is not expected"
    )
