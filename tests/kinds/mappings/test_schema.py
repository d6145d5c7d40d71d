def test_the_rows_get_the_order_spelling_and_types_of_the_columns_whatever_the_policies(result):
    policies = "columnMismatchPolicy: error, typeMismatchPolicy: IGNORE, charVarcharPolicy: pad"
    columns = "{CITY: varchar(2), id: char(2), born: date}"
    assert result(f"kind: schema, input: people, columns: {columns}, {policies}, filter: id > 2", lenient=True) == (
        "CITY string, id string, born date",
        [("Ro", "3 ", None), (None, "4 ", None)],
    )


def test_a_schema_wins_and_fits_structs_but_no_arrays(result):
    home = "{name: home, type: {kind: struct, fields: [{name: ZIP, type: long}, {name: street, default: x}]}}"
    fields = (
        f"[{{name: id, type: int}}, {{name: buyer, nullable: false, type: {{kind: struct, fields: [{home}]}}}},"
        " {name: tags, type: {kind: array, elementType: int}}]"
    )
    assert result(f"kind: schema, input: orders, columns: {{a: int}}, schema: {{fields: {fields}}}") == (
        "id int, buyer struct<home:struct<ZIP:bigint,street:string>>, tags array<string>",
        [(1, ((150, None),), ["new", None]), (2, ((7, None),), None), (3, None, ["old"])],
    )


def test_mistakes_are_refused(refusal):
    assert "needs 'schema' or 'columns'" in refusal("kind: schema, input: people")
    assert "'no' is not one of" in refusal("kind: schema, input: people, columns: {a: int}, typeMismatchPolicy: no")
