"""Each check kind, judged four ways: by the build, by stock Pandera, by a second definition, and through Connect."""

import json
import re

import pandera.pyspark as pa
import pytest

import flow_assets
from tests.kinds.checks.every_kind import BAD, COLUMNS, FAILING, GOOD, define, failures, findings, values
from tests.support import Workshop


@pytest.fixture(scope="module")
def built(tmp_path_factory, spark):
    """The project and its report, for each set of rows."""
    results = {}
    for name, rows in {"good": GOOD, "bad": BAD}.items():
        shop = Workshop(tmp_path_factory.mktemp(name), lambda: spark)
        define(shop, rows)
        results[name] = shop, shop.run()["orders"], rows
    return results


def test_good_rows_pass_every_check(built):
    shop, report, _ = built["good"]
    assert (report.error, failures(report)) == (None, {})
    assert set(findings(report)) == {"schema", "lossless", *FAILING}
    assert len(shop.stored("orders")) == len(GOOD)


def test_bad_rows_are_counted_by_each_check_and_not_published(built):
    shop, report, _ = built["bad"]
    assert failures(report) == FAILING
    assert f"{len(FAILING)} checks failed, so nothing was published" in str(report.error)
    assert "--lenient" not in str(report.error)
    assert not list(shop.data.rglob("*.parquet"))


def test_findings_show_the_failing_rows(built):
    found = findings(built["bad"][1])
    assert {json.loads(sample)["city"] for sample in found["city.length"].samples} == {"Ulm", "Berlin"}
    assert json.loads(found["amount.unique"].samples[0])["amount"] == 101
    assert found["amount.range"].message == "4 failing rows (expected: amount is from 9 to 100)"
    assert "top=101" in found["verdict"].message


def errors_of(schema, frame):
    errors = schema.validate(frame.select("*")).pandera.errors
    return [error for reasons in errors.values() for listed in reasons.values() for error in listed]


def pandera_built_ins():
    columns = {
        "ID.notNull": ("id", pa.Column("int", nullable=False)),
        "ID.values": ("id", pa.Column("int", pa.Check.isin([1, 2, 3, 4]), nullable=True)),
        "city.length": ("city", pa.Column("string", pa.Check.str_length(4, 5), nullable=True)),
        "amount.range": ("amount", pa.Column("int", pa.Check.in_range(9, 100), nullable=True)),
        "address.zip.length": ("zip", pa.Column("string", pa.Check.str_length(2, 2), nullable=True)),
    }
    return {name: pa.DataFrameSchema({column: definition}) for name, (column, definition) in columns.items()}


def in_plain_python(rows):
    """The verdicts of the kinds for which Pandera has nothing with the same rule for NULL."""
    ids, cities, countries, amounts, parents, zips = zip(*rows, strict=True)
    keys, known = list(zip(cities, countries, strict=True)), {"Oslo": "NO", "Rome": "IT"}

    def unique(cells):
        cells = [cell for cell in cells if cell not in (None, (None, None))]
        return len(cells) == len(set(cells))

    return {
        "city.foreignKey": set(cities) <= {*known, None},
        "country.foreignKey": set(countries) <= {"NO", "IT", None},
        "country.notNull": all(country for city, country in keys if city in known),
        "amount.unique": unique(amounts),
        "parent.foreignKey": set(parents) <= {*ids, None},
        "parent.expression": all(p is not None and p < i for i, p in zip(ids, parents, strict=True) if i == 2),
        "address.zip.unique": unique(z for i, z in zip(ids, zips, strict=True) if i is not None and i < 3),
        "primaryKey": unique(keys),
        "foreignKey": all(key in known.items() for key in keys if None not in key),
        "expression": all(i is not None and i > 0 for i in ids),
        "verdict": max(filter(None, amounts)) <= 100,
        "counts": all(city in known for city in cities if city),
    }


@pytest.mark.parametrize("data", ["good", "bad"])
def test_verdicts_equal_stock_panderas_and_a_second_definitions(built, spark, data):
    shop, report, rows = built[data]
    frame = spark.sql(f"SELECT *, named_struct('zip', zip) AS address FROM VALUES {values(rows)} t({COLUMNS})")
    fused = {name: findings(report)[name].passed for name in FAILING}
    schema = flow_assets.pandera_schema(shop.folder, "orders", environment=shop.environment)
    counted = {error["check"]: (error["failing"], error["samples"]) for error in errors_of(schema, frame)}
    assert {name: count for name, (count, _) in counted.items()} == failures(report)
    assert all(len(samples) == len(findings(report)[name].samples) for name, (_, samples) in counted.items())
    errors = errors_of(pa.DataFrameSchema(schema.columns, checks=schema.checks, unique=schema.unique), frame)
    assert all("failed validation" in error["error"] for error in errors), errors
    assert sorted(error["check"] for error in errors) == sorted(name for name in fused if not fused[name])
    second = {name: not errors_of(own, frame) for name, own in pandera_built_ins().items()}
    assert fused == second | in_plain_python(rows)


def test_every_kind_counts_the_same_through_spark_connect(shop, connect_url):
    define(shop, BAD)
    shop.edit("    checks:\n      - {kind: p", "    checks:\n" + MISSPELLED + "      - {kind: p")
    shop.define("jobs: {main: {targets: [orders]}}", module="job")
    result = shop.command("--spark-master", connect_url, "job", "build", env={"COLUMNS": "300"})
    output = result.stdout + result.stderr
    counts = {name: int(count) for name, count in re.findall(r"([\w.]+): (\d+) (?:failing row|repeated key)", output)}
    assert result.returncode != 0
    assert counts | {"verdict": None} == FAILING, output
    assert "verdict: top=101" in output
    assert re.search("misspelled: .* could not run", output)


# `cities` has no `id`, and a lazily analysed subquery must not take ours for it.
MISSPELLED = "      - {kind: foreignKey, name: misspelled, columns: [id], mapping: cities}\n"
