import re
from datetime import date
from decimal import Decimal
from unittest.mock import ANY

import pytest

from flow_assets.common.errors import ChecksFailed

POLICY = "flowman.default.relation.output."


def define(shop, query, fields, schema="", relation="", target=""):
    shop.define(f"""
        mappings:
          m: {{kind: sql, sql: "{query}"}}
        relations:
          out:
            kind: file
            format: parquet
            location: $data/out
            schema: {{kind: inline, fields: [{fields}], {schema}}}
            {relation}
        targets:
          out: {{kind: relation, mapping: m, relation: out, {target}}}
    """)


def define_cases(shop, cases):
    query = "SELECT " + ", ".join(f"{value} AS {name}" for name, (value, _, _) in cases.items())
    define(shop, query, ", ".join(f"{{name: {name}, type: {kind}}}" for name, (_, kind, _) in cases.items()))


def findings(report):
    return {finding.name: finding for finding in report.findings}


# The value, the declared type, and what is stored.
LOSSES = {
    "unparsed": ("'x'", "int", None),
    "wrapped": ("300", "byte", 44),
    "saturated": ("1e20", "long", 2**63 - 1),
    "text_overflow": ("'3000000000'", "int", None),
    "fraction": ("1.5d", "int", 1),
    "text_fraction": ("'1.5'", "int", 1),
    "fine_fraction": ("12345678901234567.5", "long", 12345678901234567),
    "fine_text_fraction": ("'12345678901234567.5'", "long", 12345678901234567),
    "not_a_number": ("double('NaN')", "int", 0),
    "digits": ("1234.5", "'decimal(4,1)'", None),
    "infinite": ("1e300", "float", float("inf")),
    "text_infinite": ("'1e999'", "double", float("inf")),
    "long_text": ("'abcd'", "varchar(3)", "abc"),
    "long_number": ("1234", "char(3)", "123"),
    "time_of_day": ("timestamp'2020-01-02 03:00:00'", "date", date(2020, 1, 2)),
    "nanoseconds": ("'2020-01-02 03:00:00.0000001'", "timestamp", ANY),
    "cents": ("19.99", "decimal", 20),
    "large_id": ("9007199254740993", "double", 2.0**53),
    "two": ("2", "boolean", True),
    "maybe": ("'maybe'", "boolean", None),
    "nested": ("named_struct('A', 'x', 'z', 1)", "{kind: struct, fields: [{name: a, type: int}]}", (None,)),
    "entry": ("map('k', 'x')", "{kind: map, keyType: string, valueType: int}", {"k": None}),
    "element": ("array('1', 'x')", "{kind: array, elementType: int}", [1, None]),
    "entry_fraction": ("map('k', 1.5)", "{kind: map, keyType: string, valueType: int}", {"k": 1}),
}
NO_LOSSES = {
    "absent": ("string(NULL)", "int", None),
    "blank": ("' '", "int", None),
    "tab": ("char(9)", "date", None),
    "padded_number": ("' +007 '", "int", 7),
    "whole": ("2.0d", "int", 2),
    "whole_text": ("'2.00'", "int", 2),
    "largest": ("'9223372036854775807'", "long", 2**63 - 1),
    "rounded": ("0.1d", "float", pytest.approx(0.1)),
    "rounded_decimal": ("0.126d", "'decimal(3,2)'", Decimal("0.13")),
    "infinity": ("'-Infinity'", "float", float("-inf")),
    "midnight": ("timestamp'2020-01-02 00:00:00'", "date", date(2020, 1, 2)),
    "spaces": ("'ab   '", "varchar(3)", "ab "),
    "short": ("'a'", "char(3)", "a  "),
    "elements": (
        "array(named_struct('b', 1, 'a', '2'))",
        "{kind: array, elementType: {kind: struct, fields: [{name: a, type: int}, {name: b, type: long}]}}",
        [(2, 1)],
    ),
    "no_struct": ("if(false, named_struct('a', '1'), NULL)", "{kind: struct, fields: [{name: a, type: int}]}", None),
    "entry": ("map('k', '1', 'l', NULL)", "{kind: map, keyType: string, valueType: int}", {"k": 1, "l": None}),
}


def test_lost_values_block_and_with_lenient_are_counted_and_stored_as_spark_casts_them(shop):
    define_cases(shop, LOSSES)
    with pytest.raises(ChecksFailed, match=r"(?s)1 value of unparsed did not fit int, such as 'x'.*--lenient"):
        shop.build()
    assert not list(shop.data.rglob("*.parquet"))
    lossless = findings(shop.run(lenient=True)["out"])["lossless"]
    assert re.findall(r"1 value of (\w+)", lossless.message) == list(LOSSES)
    assert (lossless.severity, lossless.passed, lossless.failing) == ("warn", False, len(LOSSES))
    assert shop.stored("out") == [tuple(stored for _, _, stored in LOSSES.values())]


def test_a_time_that_the_zone_has_skipped_is_lost(shop):
    shop.config["spark.sql.session.timeZone"] = "Europe/Berlin"
    define_cases(shop, {"at": ("timestamp_ntz'2024-03-31 02:30:00'", "timestamp", None)})
    with pytest.raises(ChecksFailed, match="1 value of at did not fit timestamp, such as '2024-03-31 02:30:00'"):
        shop.build()


def test_rounding_padding_and_blank_text_lose_nothing(shop):
    define_cases(shop, NO_LOSSES)
    shop.build()
    assert shop.stored("out") == [tuple(stored for _, _, stored in NO_LOSSES.values())]


@pytest.mark.parametrize(
    ("query", "relation"),
    [
        pytest.param("SELECT 'x' AS id WHERE false", "", id="known from the plan"),
        pytest.param("SELECT string(id) id FROM range(9) GROUP BY id HAVING count(*) > 1", "", id="found running"),
        pytest.param("SELECT string(id) id FROM range(9) WHERE id > 9 ORDER BY id", "", id="after a shuffle"),
        pytest.param("SELECT 'x' AS id, 1 AS p WHERE false", "partitions: [{name: p, type: int}]", id="dynamic"),
    ],
)
def test_no_rows_are_published_as_no_rows(shop, query, relation):
    define(shop, query, "{name: id, type: int, nullable: false}", "primaryKey: id", relation, "rebalance: true")
    report = shop.run()["out"]
    assert (report.error, report.status, report.rows) == (None, "built", 0)
    assert shop.stored("out") == []


def test_nulls_and_repeated_keys_block_unless_lenient(shop):
    define(
        shop,
        "SELECT * FROM VALUES (1, 'a'), (1, NULL), (1, NULL), (2, 'b') t(id, city)",
        "{name: id, type: int, nullable: false}, {name: city, nullable: false}",
        "primaryKey: ID",
    )
    with pytest.raises(ChecksFailed, match=r"(?s)2 failing rows .*no NULL in city\).*1 repeated key.*--lenient"):
        shop.build()
    found = findings(shop.run(lenient=True)["out"])
    assert [(found[n].severity, found[n].failing) for n in ("not_null", "primary_key")] == [("warn", 2), ("warn", 1)]
    assert len(shop.stored("out")) == 4


def test_a_required_member_may_be_null_only_with_its_parent(shop):
    define(
        shop,
        "SELECT * FROM VALUES (named_struct('a', 1), array(1)), (NULL, NULL), (named_struct('a', NULL), array(1)), "
        "(NULL, array(1, NULL)) t(s, l)",
        "{name: s, type: {kind: struct, fields: [{name: a, type: int, nullable: false}]}}, "
        "{name: l, type: {kind: array, elementType: int, containsNull: false}}",
    )
    with pytest.raises(ChecksFailed, match="not_null: 2 failing rows"):
        shop.build()


@pytest.mark.parametrize(
    ("setting", "written"),
    [
        ("columnMismatchPolicy=add_remove_columns", {"id": 1, "code": "ab", "gone": None}),
        ("columnMismatchPolicy=ignore", {"id": 1, "code": "ab", "extra": 2}),
        ("columnMismatchPolicy=ADD_COLUMNS_OR_IGNORE", {"id": 1, "code": "ab", "gone": None, "extra": 2}),
        ("columnMismatchPolicy=remove_columns_or_ignore", {"id": 1, "code": "ab"}),
        ("columnMismatchPolicy=error", "lack gone"),
        ("columnMismatchPolicy=add_columns_or_error", "beyond the schema, extra"),
        ("columnMismatchPolicy=remove_columns_or_error", "lack gone"),
        ("typeMismatchPolicy=error", "'id' is int, not bigint"),
        ("typeMismatchPolicy=cast_compatible_or_error", {"id": 1, "code": "ab", "gone": None}),
        ("charVarcharPolicy=ignore", {"id": 1, "code": "ab ", "gone": None}),
        ("charVarcharPolicy=cut", "'cut'"),
    ],
)
def test_output_policies(shop, spark, setting, written):
    key, value = setting.split("=")
    shop.config[POLICY + key] = value
    fields = "{name: id, type: long}, {name: code, type: varchar(2)}, {name: gone}"
    define(shop, "SELECT 2 AS extra, 'ab ' AS CODE, 1 AS id", fields)
    error = shop.run()["out"].error
    if isinstance(written, str):
        assert written in str(error)
    else:
        assert error is None
        assert list(spark.read.parquet(str(shop.data / "out")).first().asDict().items()) == list(written.items())


def test_a_type_that_the_policy_leaves_alone_is_published_with_a_warning(shop, spark):
    shop.config[POLICY + "typeMismatchPolicy"] = "cast_compatible_or_ignore"
    define(shop, "SELECT 'x' AS id, 1 AS n", "{name: id, type: int}, {name: n, type: long}")
    types = findings(shop.run()["out"])["schema"]
    assert (types.passed, types.severity) == (False, "warn")
    assert spark.read.parquet(str(shop.data / "out")).dtypes == [("id", "string"), ("n", "bigint")]
