import pytest

SCHEMA = "schema: {fields: [{name: n, type: int, nullable: false}, {name: bad}]}"


@pytest.fixture(autouse=True)
def texts(shop):
    shop.define(
        """
        mappings:
          texts:
            kind: values
            columns: {body: string, id: int}
            records: [['{"n": 01}', 1], ['{', 2], [null, 3]]
          no_texts: {kind: filter, input: texts, condition: id < 0}
        """,
        module="more",
    )


def test_a_struct_replaces_its_text_in_place_and_all_rows_stay(shop, result):
    options = "allowNumericLeadingZeros: true, corruptedColumn: bad, parseMode: DROPMALFORMED"
    definition = f"kind: unpackJson, input: texts, {options}, columns: [{{name: body, {SCHEMA}}}]"
    shop.define(f"mappings: {{m: {{{definition}}}, last: {{kind: select, input: m, columns: {{a: id, b: body}}}}}}")
    assert shop.rows("last") == [(1, (1, None)), (2, (None, "{")), (3, None)]
    assert result(definition.replace("texts", "no_texts")) == ("body struct<n:int,bad:string>, id int", [])


def test_a_value_of_another_type_stops_the_build(shop, refusal):
    shop.edit("['{', 2]", """['{"n": "two"}', 2]""", "model/more.yml")
    fields = "columns: [{name: body, schema: {fields: [{name: n, type: int}]}}]"
    assert "1 value of body did not fit" in refusal(
        f"kind: unpackJson, input: texts, allowNumericLeadingZeros: true, {fields}"
    )


def test_an_alias_adds_a_column(result):
    assert result(
        f"kind: unpackJson, input: texts, parseMode: permissive, columns: [{{name: body, alias: parsed, {SCHEMA}}}]"
    ) == (
        "body string, id int, parsed struct<n:int,bad:string>",
        [("{", 2, (None, None)), ('{"n": 01}', 1, (None, None)), (None, 3, None)],
    )
