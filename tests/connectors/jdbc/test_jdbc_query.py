from datetime import date

QUERY = """
    relations:
      days:
        kind: jdbcQuery
        connection: db
        partitions: [{name: day, type: date}, {name: who}]
        sql: |
          WITH known AS (SELECT * FROM Visits WHERE who LIKE '%' OR who IS NULL)
          SELECT n, day, who FROM known;
      visits:
        kind: jdbcTable
        connection: db
        table: TABLE
        schema: {fields: [{name: n, type: int}, {name: day, type: date}, {name: who}]}
    mappings:
      rows:
        kind: values
        columns: {n: int, day: date, who: string}
        records: [[null, 2020-01-01, O'Hara], [2, 2020-01-02, O'Hara], [3, 2020-01-01, null]]
      days: {kind: relation, relation: days}
    targets:
      copy: {kind: file, mapping: days, location: $data/copy}
      visits: {kind: relation, mapping: rows, relation: visits}
"""


def test_waits_for_the_writers_of_its_tables_and_selects_partitions(shop, database):
    # PostgreSQL folds a name that is not quoted.
    shop.define(QUERY.replace("TABLE", "visits" if database.vendor == "postgresql" else "Visits"))
    shop.build(phase="create")
    assert [(name, report.rows) for name, report in shop.run().items()] == [("visits", 3), ("copy", 3)]
    assert shop.stored("days", day="2020-01-01", who="O'Hara") == [(None, date(2020, 1, 1), "O'Hara")]
    assert shop.stored("days", who="nobody") == []
