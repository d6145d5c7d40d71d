"""Wide tables are verified in groups, which must not change what is found."""

import json

import pyarrow.parquet as pq
import pytest
from pandera import pyspark as pa

from flow_assets.core.checks.base import Subject
from flow_assets.core.verification.backend import verify


def define(shop, values, checks, field_type="long"):
    fields = [{"name": name, "type": field_type, "nullable": False} for name in values]
    columns = [{"name": name, "checks": check} for name, check in checks.items()]
    out = {"kind": "file", "format": "parquet", "location": "$data/out", "schema": {"fields": fields}}
    mappings = {
        "ids": {"kind": "sql", "sql": "SELECT id FROM range(3)"},
        "wide": {"kind": "extend", "input": "ids", "columns": values},
    }
    target = {"kind": "relation", "mapping": "wide", "relation": "out"}
    relations = {"out": out | {"columns": columns}}
    jobs = {"main": {"targets": "out"}}
    shop.define(json.dumps({"mappings": mappings, "relations": relations, "targets": {"out": target}, "jobs": jobs}))


@pytest.mark.slow
def test_two_thousand_required_columns_build_through_spark_connect(shop, connect_url):
    values = {f"c{index}": "id" for index in range(2000)}
    define(shop, values, {name: {"kind": "range", "lower": 0, "upper": 2} for name in list(values)[::20]})
    done = shop.command("--spark-master", connect_url, "job", "build")
    assert done.returncode == 0, done.stdout + done.stderr
    assert pq.read_table(shop.data / "out").shape == (3, 2000)


def test_each_fault_in_a_wide_table_is_named(shop):
    values = {f"c{index}": "id" for index in range(210)}
    values |= {"c3": "least(id, 1)", "c4": "least(id, 1)", "c150": "nullif(id, 1)", "c201": "if(id = 1, 70000, id)"}
    checks = {f"c{index}": {"kind": "unique"} for index in [*range(12), 150]}
    checks |= {
        "c4": {"kind": "unique", "filter": "c0 < 2"},
        "c20": {"kind": "expression", "expression": "absent > 0"},
        "c21": {"kind": "range", "lower": 0, "upper": 1},
        "c22": {"kind": "notNull"},
    }
    define(shop, values, checks, "smallint")
    failed = {finding.name: finding for finding in shop.run()["out"].findings if not finding.passed}
    assert failed.keys() == {"not_null", "lossless", "c3.unique", "c20.expression", "c21.range"}
    assert failed["not_null"].message == "1 failing row (expected: no NULL in c150)"
    assert "c201 did not fit smallint, such as '70000'" in failed["lossless"].message
    assert (failed["c3.unique"].failing, failed["c3.unique"].samples) == (1, ['{"c3":1,"__rows":2}'])
    assert "could not run" in failed["c20.expression"].message


def test_pandera_sees_the_type_of_every_column(shop, spark):
    frame = spark.range(1).selectExpr(*(f"id AS c{index}" for index in range(200)))
    schema = pa.DataFrameSchema({f"c{i}": pa.Column("int" if i == 199 else "long", nullable=True) for i in range(201)})
    with shop.runtime(shop.load()).execution() as execution:
        types = verify(schema, Subject(frame, execution))[0]
    assert not types.passed
    assert "'c199'" in types.message
    assert "'c200'" in types.message
