import json
from collections import Counter

import pandera.pyspark as pa
import pytest
from pandera.config import config_context
from pandera.errors import SchemaError, SchemaWarning

from flow_assets import pandera_schema
from flow_assets.engines.spark.event_log import EventLog
from tests.kinds.checks.every_kind import failures, findings

PROJECT = """
mappings:
  m: {kind: sql, sql: "SELECT id FROM range(1000)"}
relations:
  out:
    kind: file
    format: parquet
    location: $data/out
    schema: {fields: [{name: id, type: long, nullable: false}]}
    EXTRA
targets:
  out: {kind: relation, mapping: m, relation: out}
"""
OWN = """
import pandera.pyspark as pa
from pyspark.sql import types as T

LIMIT = 5

def extend(schema):
    schema.columns["id"].checks.append(pa.Check.lt(LIMIT))
    return schema

def extend_frame(schema):
    schema.checks.append(pa.Check(lambda frame: frame.count() < LIMIT, name="few"))
    return schema

class Model(pa.DataFrameModel):
    id: T.LongType = pa.Field(lt=LIMIT)

schema = pa.DataFrameSchema({"id": pa.Column(T.LongType(), pa.Check.lt(LIMIT))})

def warns(schema):
    schema.columns["id"].checks.append(pa.Check.lt(LIMIT, raise_warning=True))
    return schema

def forgets(schema):
    pass
"""


def define(shop, name):
    shop.write("own.py", OWN)
    shop.define(PROJECT.replace("EXTRA", f"pandera: ${{project.basedir}}/own.py:{name}"))


@pytest.mark.parametrize("name", ["extend", "extend_frame", "Model", "schema"])
def test_the_users_pandera_blocks_even_where_validation_is_switched_off(shop, name):
    define(shop, name)
    with config_context(validation_enabled=False):
        report = shop.run()["out"]
    assert list(failures(report)) == ["pandera"]
    assert ("few" if name == "extend_frame" else "id fails less_than(5)") in str(report.error)
    assert not list(shop.data.rglob("*.parquet"))


def test_no_environment_variable_lets_bad_rows_through(shop, connect_url):
    define(shop, "Model")
    shop.edit("${project.basedir}/", "")
    shop.define("jobs: {main: {targets: [out]}}", module="job")
    switches = {"PANDERA_VALIDATION_ENABLED": "False", "PANDERA_VALIDATION_DEPTH": "SCHEMA_ONLY"}
    result = shop.command("--spark-master", connect_url, "job", "build", env=switches)
    assert result.returncode != 0
    assert "id fails less_than(5)" in result.stdout + result.stderr
    assert not list(shop.data.rglob("*.parquet"))


def test_editing_the_file_verifies_the_published_rows_again(shop):
    define(shop, "Model")
    shop.edit("LIMIT = 5", "LIMIT = 5000", "own.py")
    assert [shop.build()["out"] for _ in range(2)] == ["built", "skipped"]
    shop.edit("5000", "4000", "own.py")
    assert shop.build() == {"out": "verified"}
    shop.edit("4000", "400", "own.py")
    assert "on the published rows" in str(shop.run()["out"].error)


def test_a_pandera_warning_does_not_block(shop):
    define(shop, "warns")
    report = shop.run()["out"]
    assert (report.status, list(failures(report)), findings(report)["pandera"].severity) == (
        "built",
        ["pandera"],
        "warn",
    )


@pytest.mark.parametrize(
    ("name", "message"), [("Modle", "Did you mean 'Model'"), ("LIMIT", "neither a model"), ("forgets", "must return")]
)
def test_an_unusable_name_is_an_error_at_its_line(shop, name, message):
    define(shop, name)
    error = str(shop.run()["out"].error)
    assert "main.yml:10" in error
    assert message in error


def test_twenty_row_checks_take_as_many_spark_jobs_as_two(shop, spark):
    kinds = [
        "{kind: range, lower: -%d, upper: 2000}",
        "{kind: expression, expression: id > -%d}",
        "{kind: length, maximum: 9%d}",
        "{kind: values, values: [-%d]}",
        "{kind: notNull, filter: id > %d}",
    ]

    def jobs(count):
        checks = ", ".join(kinds[(i + 2) % 5] % (i + 1) for i in range(count))
        shop.define(PROJECT.replace("EXTRA", f"documentation: {{columns: [{{name: id, checks: [{checks}]}}]}}"))
        log, report = EventLog.of(spark), shop.run(force=True)["out"]
        assert list(failures(report).values()) == [1000] * ((count + 3) // 5)
        assert len(findings(report)["id.values"].samples) == 5
        return sum(event["Event"] == "SparkListenerJobStart" for event in log.events())

    # One writes, one reads the Parquet schema, two are the halves of the one aggregation, and one takes samples.
    assert 0 < jobs(2) == jobs(20) <= 5


@pytest.mark.parametrize("name", ["extend", "Model", "schema"])
def test_the_users_built_in_checks_join_the_pass_and_show_their_rows(shop, spark, name):
    define(shop, name)
    log, report = EventLog.of(spark), shop.run()["out"]
    found = findings(report)["pandera"]
    assert (found.failing, found.message) == (995, "id fails less_than(5): 995 failing rows")
    assert [json.loads(sample)["id"] >= 5 for sample in found.samples] == [True] * 5
    assert 0 < sum(event["Event"] == "SparkListenerJobStart" for event in log.events()) <= 5


def users_schema(shop, own="schema = pa.DataFrameSchema()"):
    define(shop, "schema")
    shop.write("own.py", f"{OWN}\n{own}")
    return pandera_schema(shop.folder, "out", environment=shop.environment)


def errors_of(validated):
    return [error for reasons in validated.pandera.errors.values() for errors in reasons.values() for error in errors]


def test_each_built_in_check_counts_the_rows_that_stock_pandera_fails(shop, spark):
    c = pa.Check
    numbers = [c.eq(1), c.ne(1), c.gt(1), c.ge(2), c.lt(3), c.le(1), c.le(3), c.isin([1]), c.notin([1])]
    numbers += [c.in_range(2, 3), c.in_range(1, 3, include_min=False, include_max=False)]
    texts = [c.str_matches("b"), c.str_contains("b"), c.str_startswith("a"), c.str_endswith("a")]
    texts += [c.str_length(min_value=2), c.str_length(max_value=1), c.str_length(exact_value=2)]
    columns = {"n": pa.Column("int", numbers, nullable=True), "s": pa.Column("string", texts, nullable=True)}
    rows = ["1, 'a'", "2, 'ab'", "3, 'bca'", "NULL, NULL"]

    def frame(*rows):
        listed = ", ".join(f"({row})" for row in rows)
        return spark.sql(f"SELECT 1L AS id, int(n) AS n, string(s) AS s FROM VALUES {listed} t(n, s)")

    stock = [error for row in rows for error in errors_of(pa.DataFrameSchema(columns).validate(frame(row)))]
    assert not any("failing" in error for error in stock)
    ours = errors_of(users_schema(shop).add_columns(columns).validate(frame(*rows)))
    assert {e["check"]: e["failing"] for e in ours} == Counter(error["check"] for error in stock)
    assert len(ours) == len(numbers + texts) - 1
    assert all(len(error["samples"]) == error["failing"] for error in ours)


MODEL = """
class Fields(pa.DataFrameModel):
    id: T.LongType = pa.Field(lt=3, ne=3)
    n: T.IntegerType
    pattern: T.LongType = pa.Field(alias="x.", regex=True, gt=0)
    absent: T.LongType

    class Config:
        unique = ["xa"]

schema = Fields.to_schema()
schema.columns["id"].checks += [pa.Check(lambda frame: False, name="less_than"), pa.Check.gt([1])]
"""


def test_a_model_reports_each_field_and_leaves_to_pandera_what_cannot_be_counted(shop, spark):
    rows = spark.range(4).selectExpr("id", "int(nullif(id, 3)) AS n", "1L AS xa", "id AS xb")
    validated = users_schema(shop, MODEL).validate(rows)
    assert {(error["column"], error["check"]): error["failing"] for error in errors_of(validated)} == {
        ("id", "less_than(3)"): 1,
        ("id", "not_equal_to(3)"): 1,
        ("n", "not_nullable"): 1,
        ("xb", "greater_than(0)"): 1,
        ("Fields", "unique"): 1,
        ("id", "less_than"): None,
        ("id", "greater_than([1])"): None,
        ("absent", "column_in_dataframe"): None,
    }


def test_a_coerced_field_is_checked_after_its_cast(shop, spark):
    own = 'schema = pa.DataFrameSchema({"n": pa.Column("int", pa.Check.ne(1), coerce=True)})'
    validated = users_schema(shop, own).validate(spark.sql("SELECT 1L AS id, 1.5D AS n"))
    assert [error["error"] for error in errors_of(validated)] == ["n fails not_equal_to(1)"]


def test_validate_keeps_panderas_options(shop, spark):
    schema, rows = users_schema(shop), spark.range(4)
    assert schema.validate(rows).pandera.errors == {}
    schema.columns["id"].checks += [pa.Check.lt(3), pa.Check.gt(2), pa.Check.ne(1, raise_warning=True)]
    with pytest.warns(SchemaWarning, match=r"not_equal_to.*1 failing row"):
        assert schema.validate(rows).pandera.findings[-1].failing == 4
    schema.columns["id"].checks.pop()
    with pytest.raises(SchemaError, match=r"less_than.*1 failing row"):
        schema.validate(rows, lazy=False)
    assert schema.validate(rows, sample=0.0).pandera.errors == {}
    with config_context(validation_depth="SCHEMA_ONLY"):
        assert schema.validate(rows).pandera.errors == {}
    schema.coerce, schema.strict = True, "filter"
    parsed = schema.validate(rows.selectExpr("string(id) AS id", "1 AS other"))
    assert (parsed.dtypes, [error["failing"] for error in errors_of(parsed)]) == ([("id", "bigint")], [1, 3])
