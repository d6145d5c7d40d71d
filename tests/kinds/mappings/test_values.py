from datetime import date
from decimal import Decimal

import pytest

from loader.errors import FlowAssetsError


def test_records_take_three_forms_and_keep_their_text(shop):
    shop.environment["town"] = "Oslo"
    shop.define("""
        mappings:
          m:
            kind: const
            schema:
              fields: [{name: code}, {name: n, type: int, default: 7}, {name: town}]
            records:
              - 0100
              - [1.50, null, $town, surplus]
              - {code: NO, n: "", TOWN: ignored}
              - ["", -1, "it's \\"\\\\ \\U0001F600"]
    """)
    assert shop.rows("m") == [
        ("", -1, "it's \"\\ \U0001f600"),
        ("0100", 7, None),
        ("1.50", None, "Oslo"),
        ("NO", None, None),
    ]


def test_each_type_is_parsed(shop):
    shop.define("""
        mappings:
          typed:
            kind: values
            columns: {b: bool, f: float, d: double, m: "decimal(20,8)", day: date, t: timestamp}
            records:
              - [TRUE, -Inf, "1,000.5", "1,234.5", 2024-1-5, "2024-01-05T10:00:00.1239+02:00"]
              - [false, 0.5, Inf, 0.00000001, null, 2024-01-05]
          m: {kind: sql, sql: "SELECT b, f, d, m, day, string(t) FROM typed"}
    """)
    assert shop.rows("m") == [
        (False, 0.5, float("inf"), Decimal("1e-8"), None, "2024-01-05 00:00:00"),
        (True, float("-inf"), 1000.5, Decimal("1234.5"), date(2024, 1, 5), "2024-01-05 08:00:00.1239"),
    ]


def test_the_schema_keeps_nullability_and_descriptions(shop, planned):
    shop.define("""
        mappings:
          m:
            kind: values
            schema:
              fields:
                - {name: a, type: int, nullable: false, description: First}
                - {name: b, type: date, nullable: false}
                - {name: c, type: timestamp, nullable: false}
                - {name: d, type: {kind: array, elementType: int}}
    """)
    frame = planned("m")
    assert [field.nullable for field in frame.schema] == [False, False, False, True]
    assert frame.schema["a"].metadata == {"comment": "First"}
    assert frame.collect() == []


def test_a_target_builds_again_only_when_a_record_changes(shop):
    shop.define("""
        mappings:
          m: {kind: values, schema: {kind: mapping, mapping: people}, records: [[1, Oslo]]}
        targets:
          out: {kind: relation, mapping: m, relation: {kind: file, format: json, location: $data/out}}
    """)
    assert [shop.build()["out"] for _ in range(2)] == ["built", "skipped"]
    shop.edit("Oslo", "Lima")
    assert shop.plan()["out"].reason == "mapping 'm' changed"


@pytest.mark.parametrize(
    ("field", "cell", "words"),
    [
        ("type: int", "1.0", "'1.0' is not a valid int"),
        ("type: byte", "128", "more than 8 bits"),
        ("type: 'decimal(3,1)'", "100", "does not fit"),
        ("type: decimal", "NaN", "does not fit"),
        ("type: float", "1e40", "does not fit"),
        ("type: timestamp", "noon", "not a valid timestamp"),
        ("type: binary", "x", "cannot be written as text"),
        ("nullable: false", "null", "not nullable"),
        ("type: int", "[1]", "expected a single value"),
    ],
)
def test_a_bad_cell_is_named_with_its_line_without_spark(shop, field, cell, words):
    shop.define(f"""
        mappings:
          m:
            kind: values
            schema: {{fields: [{{name: a, {field}}}]}}
            records:
              - [{cell}]
    """)
    with pytest.raises(FlowAssetsError, match=f"main.yml:7: mapping 'm': .*{words}"):
        shop.load().scope().entity("mapping", "m")
