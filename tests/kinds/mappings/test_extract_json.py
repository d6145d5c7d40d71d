import pytest

from flow_assets.common.errors import LostValue

SCHEMA = "schema: {fields: [{name: id, type: int}, {name: city}]}"


@pytest.fixture(autouse=True)
def texts(shop):
    shop.define(
        """
        mappings:
          texts:
            kind: values
            columns: {body: string, other: int}
            records:
              - '{"id": 1, "city": "Oslo"}'
              - "[{'id': 2}, {'id': 3, 'city': null}]"
              - '{id: 4}'
              - null
          no_texts: {kind: filter, input: texts, condition: other > 0}
        """,
        module="more",
    )


def test_main_has_the_fields_and_error_the_malformed_texts(shop, result):
    shop.define("mappings: {errors: {kind: sql, sql: 'SELECT * FROM `m:error`'}}", module="errors")
    definition = f"kind: extractJson, input: texts, column: BODY, {SCHEMA}"
    assert result(definition) == ("id int, city string", [(1, "Oslo"), (2, None), (3, None)])
    assert result(definition, "error") == ("record string", [("{id: 4}",)])
    assert result(definition.replace("texts", "no_texts")) == ("id int, city string", [])


def test_a_malformed_text_that_nothing_reads_stops_the_build(shop, result):
    definition = f"kind: extractJson, input: texts, column: body, {SCHEMA}"
    with pytest.raises(LostValue, match=r"1 value of body did not fit .*'error'.*'\{id: 4}'"):
        result(definition)
    assert shop.rows("m", lenient=True) == result(f"{definition}, parseMode: permissive")[1]


def test_flags_decide_what_is_malformed(result):
    flags = "allowSingleQuotes: false, allowUnquotedFieldNames: true, parseMode: DROPMALFORMED, corruptedColumn: bad"
    definition = f"kind: jsonExtract, input: texts, column: body, {flags}, {SCHEMA}"
    assert result(definition)[1] == [(1, "Oslo"), (4, None)]
    assert result(definition, "error")[1] == []


def test_failfast_fails(result):
    with pytest.raises(Exception, match=r"FAILFAST|MALFORMED_RECORD"):
        result(f"kind: extractJson, input: texts, column: body, parseMode: failfast, {SCHEMA}")


def test_inferred_fields_reach_a_schema_of_kind_mapping(shop):
    shop.put("in/a.txt", '{"id": 1, "city": "Oslo"}\nbroken\n{"id": 2}\n')
    shop.define("""
        relations:
          lines: {kind: file, format: text, location: $data/in, schema: {fields: [{name: line}]}}
          out: {kind: file, format: parquet, location: $data/out, schema: {kind: mapping, mapping: m}}
        mappings:
          lines: {kind: relation, relation: lines}
          m: {kind: extractJson, input: lines, column: line, parseMode: PERMISSIVE}
        targets:
          out: {kind: relation, mapping: m, relation: out}
    """)
    shop.build()
    assert shop.stored("out") == [("Oslo", 1), (None, 2)]
