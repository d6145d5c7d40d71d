from tests.kinds.checks.every_kind import failures

STAFF = """
mappings:
  m: {kind: sql, sql: "SELECT * FROM VALUES $rows t(id, boss, p)"}
  juniors: {kind: filter, input: m, condition: id > 1}
relations:
  staff:
    kind: file
    format: parquet
    location: $data/staff
    schema: {fields: [{name: id, type: int}, {name: boss, type: int}]}
    partitions: [{name: p, type: int}]
    checks: [{kind: foreignKey, columns: boss, relation: staff, references: id}]
targets:
  staff: {kind: relation, mapping: m, relation: staff, partition: {p: $p}}
"""


def run(shop, rows, p=1):
    shop.environment |= {"rows": rows, "p": str(p)}
    (report,) = shop.run().values()
    assert report.findings, report.error
    return failures(report)


def test_a_key_to_itself_sees_other_partitions_but_not_the_rows_that_it_replaces(shop):
    shop.define(STAFF)
    assert run(shop, "(1, 1, 0)") == {}
    assert run(shop, "(2, 1, 0)", p=2) == {}
    assert run(shop, "(3, 1, 0), (4, 2, 0)", p=2) == {"foreignKey": 1}


def test_a_key_to_itself_sees_no_partition_that_an_overwrite_removes(shop):
    shop.define(STAFF.replace(", partition: {p: $p}", ""))
    assert run(shop, "(1, 1, 1)") == {}
    assert run(shop, "(2, 1, 2)") == {"foreignKey": 1}
    shop.edit("relation: staff}", "relation: staff, mode: overwrite_dynamic}")
    assert run(shop, "(2, 1, 2)") == {}


def test_both_sides_may_derive_from_one_mapping(shop):
    shop.define(STAFF)
    shop.edit(
        'p)"}',
        'p)", documentation: {columns: [{name: id, checks: [{kind: foreignKey, mapping: juniors}]},'
        " {name: boss, checks: [{kind: foreignKey, mapping: m, column: id}]}]}}",
    )
    shop.edit("relation: staff, references", "mapping: juniors, references")
    assert run(shop, "(1, 2, 0), (2, 1, 0), (3, 9, 0)") == {
        "foreignKey": 2,
        "m.id.foreignKey": 1,
        "m.boss.foreignKey": 1,
    }


def test_rejecting_a_row_also_rejects_those_that_refer_to_it(shop):
    shop.define(STAFF.replace("references: id", "references: id, severity: reject"))
    assert run(shop, "(1, 1, 0), (2, 9, 0), (3, 2, 0), (4, 3, 0)") == {"foreignKey": 3}
    assert shop.stored("staff") == [(1, 1, 1)]
