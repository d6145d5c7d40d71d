import pytest
from pandera.config import config_context

from flow_assets.core.metrics.event_log import EventLog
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

    # One writes, one reads the Parquet schema, and two are the halves of the one aggregation.
    assert 0 < jobs(2) == jobs(20) <= 4
