import pytest

from flow_assets.common.errors import ChecksFailed
from loader.errors import ProjectError
from tests.kinds.checks.every_kind import failures, findings
from tests.support import contents

REJECTING = """
    columns:
      - {name: id, checks: [{kind: unique, severity: reject}]}
      - {name: age, checks: [{kind: range, lower: 0, upper: 99, severity: reject}]}
"""
PARTITIONED = "    partitions: [{name: p, type: int}]\n"


def define(shop, relation, target="", mapping="", rows="(1, 10, 1), (2, 200, 1), (3, 30, 2), (3, 300, 2)"):
    shop.environment["rows"] = rows
    shop.define(f"""
mappings:
  m: {{kind: sql, sql: "SELECT * FROM VALUES $rows t(id, age, p)", {mapping}}}
relations:
  gone: {{kind: file, location: $data/gone}}
  bin: {{kind: file, format: json, location: $data/bin, schema: {{fields: [{{name: id}}, {{name: reject_reason}}]}}}}
  out:
    kind: file
    format: parquet
    location: $data/out
    schema: {{fields: [{{name: id, type: int}}, {{name: age, type: int}}]}}
{relation}
targets:
  out: {{kind: relation, mapping: m, relation: out, {target}}}
""")


def run(shop, rows=None, **options):
    shop.environment["rows"] = rows or shop.environment["rows"]
    (report,) = shop.run(**options).values()
    return report


def rejects(shop, spark):
    return sorted(map(tuple, spark.read.parquet(str(shop.data / "out_rejects")).collect()))


def test_documented_checks_warn_and_an_error_keeps_the_old_data_even_if_lenient(shop):
    young = "{kind: expression, expression: age < 99}"
    define(
        shop,
        f"    documentation: {{checks: [{young}, {{kind: expression, expression: id > 0, severity: error}}]}}\n"
        "    columns: [{name: id, checks: [{kind: unique, severity: warn}]}]",
        mapping=f"documentation: {{tests: [{young}], outputs: {{main: {{checks: [{young}]}}}}}}",
    )
    report = run(shop)
    assert (report.status, report.rows) == ("built", 4)
    assert failures(report) == {"id.unique": 1, "expression": 2, "m.expression": 2, "m.expression_2": 2}
    before = contents(shop.data)
    assert isinstance(run(shop, "(0, 1, 1)", lenient=True).error, ChecksFailed)
    assert contents(shop.data) == before


def test_a_check_that_cannot_run_fails_at_its_own_severity_and_spares_the_others(shop):
    define(
        shop,
        """
    checks: [{kind: expression, name: fine, expression: id > 0}]
    documentation:
      columns: [{name: nope, checks: [{kind: notNull, name: column}]}]
      checks:
        - {kind: expression, name: syntax, expression: "id >>> "}
        - {kind: expression, name: raises, expression: "assert_true(id < 3) IS NULL"}
        - {kind: foreignKey, name: missing, columns: id, relation: gone}
        - {kind: sql, name: shape, query: SELECT id FROM __this__}
        - {kind: sql, name: "null", query: "SELECT true AS success, NULL AS a, 1 AS b"}
        """,
    )
    report = run(shop)
    assert (report.error, report.status) == (None, "built")
    assert list(failures(report)) == ["column", "syntax", "raises", "missing", "shape", "null"]
    assert all("main.yml:" in findings(report)[name].message for name in failures(report))
    shop.edit("id > 0", "nope > 0, severity: reject")
    assert "fine: the check at" in str(run(shop).error)


@pytest.mark.parametrize(
    ("relation", "target", "partitions"),
    [("", "", [()] * 4), (PARTITIONED, "partition: {p: 7}", [(7,)] * 4), (PARTITIONED, "", [(1,), (1,), (2,), (2,)])],
    ids=["unpartitioned", "static", "dynamic"],
)
def test_every_row_is_published_or_rejected_and_old_rejects_go(shop, spark, relation, target, partitions):
    define(shop, relation + REJECTING, target)
    report = run(shop)
    assert (report.error, report.rows, report.rejected) == (None, 1, 3)
    assert failures(report) == {"id.unique": 1, "age.range": 2}
    assert shop.stored("out") == [(1, 10, *partitions[0])]
    expected = [(2, 200, "age.range"), (3, 30, "id.unique"), (3, 300, "id.unique, age.range")]
    assert rejects(shop, spark) == [row + p for row, p in zip(expected, partitions[1:], strict=True)]
    assert run(shop, "(5, 50, 1)").rejected == 0
    assert not any(spark.read.parquet(str(f)).count() for f in (shop.data / "out_rejects").rglob("*.parquet"))


def test_all_rows_may_be_rejected_to_a_named_relation(shop):
    define(shop, REJECTING + "    rejects: bin", rows="(1, 100, 1)")
    assert shop.build() == {"out": "built"}
    assert (shop.stored("out"), shop.stored("bin")) == ([], [("1", "age.range")])


def test_a_dynamic_overwrite_clears_the_rejects_of_the_partitions_that_it_writes(shop, spark):
    define(shop, PARTITIONED + REJECTING, "mode: overwrite_dynamic", rows="(1, 100, 1), (2, 200, 2)")
    shop.build()
    assert run(shop, "(1, 10, 1)").error is None
    assert rejects(shop, spark) == [(2, 200, "age.range", 2)]


def test_an_append_rejects_keys_that_are_already_published_and_keeps_earlier_rejects(shop, spark):
    define(shop, REJECTING, "mode: append", rows="(1, 10, 1), (2, 200, 1)")
    shop.build()
    assert run(shop, "(1, 11, 1), (2, 20, 1)").error is None
    assert shop.stored("out") == [(1, 10), (2, 20)]
    assert rejects(shop, spark) == [(1, 11, "id.unique"), (2, 200, "age.range")]


def test_an_append_that_repeats_a_published_primary_key_is_blocked(shop):
    define(shop, "", "mode: append", rows="(1, 10, 1)")
    shop.edit("{name: age, type: int}]", "{name: age, type: int}], primaryKey: id")
    shop.build()
    assert failures(run(shop, "(1, 11, 1), (2, 20, 1)")) == {"primary_key": 1}
    assert shop.stored("out") == [(1, 10)]


def test_a_column_named_like_the_reject_reason_is_not_overwritten(shop):
    define(shop, REJECTING)
    shop.edit("{name: age, type: int}", "{name: age, type: int}, {name: Reject_Reason}")
    assert "a column 'reject_reason'" in str(run(shop).error)


@pytest.mark.parametrize(
    ("relation", "mapping", "message"),
    [
        ("    checks: [{kind: sql, query: SELECT 1, severity: reject}]", "", "cannot reject"),
        ("", "documentation: {tests: [{kind: primaryKey, columns: id, severity: reject}]}", "cannot reject"),
        ("    columns: [{name: agee, checks: [{kind: notNull}]}]", "", "Did you mean 'age'"),
        ("    columns: [{name: age, checks: [{kind: length}]}]", "", "needs 'minimum'"),
        ("    checks: [{kind: foreignKey, columns: id}]", "", "needs 'relation' or 'mapping'"),
    ],
)
def test_a_wrong_check_is_refused_without_spark(shop, relation, mapping, message):
    define(shop, relation, mapping=mapping)
    shop.start_spark = lambda: pytest.fail("Spark was started")
    with pytest.raises(ProjectError, match=message):
        shop.build()
