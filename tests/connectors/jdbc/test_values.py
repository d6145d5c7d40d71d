"""What goes into a table comes back as it went in."""

from datetime import date
from decimal import Decimal

import pytest

from loader.errors import FlowAssetsError

EVERY_TYPE = """
    relations:
      t:
        kind: jdbcTable
        connection: db
        table: t
        schema:
          fields: [{name: id, type: tinyint}, {name: big, type: long}, {name: exact, type: 'decimal(38,10)'},
            {name: f, type: float}, {name: d, type: double}, {name: flag, type: boolean}, {name: day, type: date},
            {name: at, type: timestamp}, {name: words}, {name: code, type: varchar(3)}, {name: bytes, type: binary}]
    mappings:
      rows:
        kind: sql
        sql: |
          SELECT * FROM VALUES
            (1, 9007199254740993, 1234567890123456789012345678.0123456789BD, 0.1F, 0.1D + 0.2D, true, DATE'1500-02-28',
             TIMESTAMP'2021-11-07 05:30:00.000001Z', 'Zoë 日本 🌧 \\\\ '' " %s :a', 'äöü', X'00FF'),
            (2, -1, -0.0000000001BD, -3F, 1e300D, false, DATE'9999-12-31',
             TIMESTAMP'2021-11-07 06:30:00Z', '', '', X''),
            (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
            AS t(id, big, exact, f, d, flag, day, at, words, code, bytes)
      read: {kind: relation, relation: t}
      queried: {kind: relation, relation: {kind: jdbcQuery, connection: db, sql: 'SELECT * FROM t -- all'}}
      went: {kind: extend, input: rows, columns: {at: unix_micros(at), exact: 'cast(exact AS decimal(38,10))'}}
      came: {kind: extend, input: read, columns: {at: unix_micros(at)}}
      asked: {kind: extend, input: queried, columns: {at: unix_micros(at)}}
    targets:
      t: {kind: relation, mapping: rows, relation: t}
"""


def test_every_type_also_in_an_hour_that_the_writers_zone_has_twice(shop, database):
    shop.define(EVERY_TYPE)
    shop.config["spark.sql.session.timeZone"] = "America/New_York"
    shop.build(phase="create"), shop.build()
    shop.config["spark.sql.session.timeZone"] = "Asia/Tokyo"
    went = shop.rows("went")
    assert (shop.rows("came"), shop.rows("asked")) == (went, went)
    in_utc = "at AT TIME ZONE 'UTC'" if database.vendor == "postgresql" else "at"
    assert database.run(f"SELECT concat({in_utc}, ''), day, exact FROM t WHERE id = 1") == [
        ("2021-11-07 05:30:00.000001", date(1500, 2, 28), Decimal("1234567890123456789012345678.0123456789"))
    ]


def test_odd_names_and_partition_values(shop, database):
    shop.define("""
        relations:
          t:
            kind: jdbcTable
            connection: db
            table: Order "x" `y` 100%
            partitions: [{name: Group}, {name: at, type: timestamp}]
            schema: {fields: [{name: select, type: int}, {name: It's "a" `b`.c %s :d}], primaryKey: SELECT}
            indexes: [{name: By "c", columns: It's "a" `b`.c %s :d}]
        mappings:
          rows: {kind: sql, sql: 'SELECT 1 AS `SELECT`, "x" AS `it''s "a" ``b``.c %s :d`'}
        targets:
          t: {kind: relation, mapping: rows, relation: t, partition: {group: $g, at: '2020-01-02T03:04:05'}}
        jobs:
          main: {parameters: [{name: g, default: a}], targets: t}
    """)
    groups = ["a", "A", "o'x\\", "') OR 1=1 -- \"ü%"]
    for phase, group in [("create", "a"), *(("build", group) for group in groups)]:
        shop.build(f"g={group}", phase=phase)
    assert shop.build(phase="create") == {"t a": "skipped"}
    assert [row[:3] for row in shop.stored("t", group=groups[3], at="2020-01-02T03:04:05")] == [(1, "x", groups[3])]
    shop.build(f"g={groups[2]}", phase="truncate")
    assert {row[2] for row in shop.stored("t")} == {*groups} - {groups[2]}
    assert database.tables() == ['Order "x" `y` 100%']
    shop.build(phase="destroy")
    assert database.tables() == []


def test_a_table_of_anothers_is_written_by_name_in_its_own_types(shop, database):
    serial, coarse, moods = {
        "postgresql": ("serial", "timestamp(0)", "mood"),
        "mariadb": ("int AUTO_INCREMENT", "datetime", "enum('good', 'bad')"),
    }[database.vendor]
    kinds = ["CREATE TYPE mood AS ENUM ('good', 'bad')"] if moods == "mood" else []
    columns = f"id {serial} PRIMARY KEY, note varchar(3), at {coarse}, feels {moods}, doc json, spare int"
    database.run(*kinds, f"CREATE TABLE t ({columns})")
    shop.define("""
        mappings:
          rows:
            kind: sql
            sql: SELECT '[1]' AS DOC, 'good' AS feels, TIMESTAMP'2020-01-02 03:04:05.4' AS at, 'abcd' AS note, 1 AS more
        targets:
          t: {kind: relation, mapping: rows, relation: {kind: jdbcTable, connection: db, table: t}}
    """)
    with pytest.raises(FlowAssetsError, match=r"1 value of at did not fit.*1 value of note did not fit varchar\(3\)"):
        shop.build()
    assert shop.build(lenient=True) == {"t": "built"}
    assert database.run("SELECT id, note, concat(at, ''), feels, concat(doc, ''), spare FROM t") == [
        (1, "abc", "2020-01-02 03:04:05", "good", "[1]", None)
    ]


def test_generated_columns_and_those_of_unknown_types_are_left_to_the_database(shop, database):
    odd = "xml" if database.vendor == "postgresql" else "point"
    database.run(f"CREATE TABLE t (id int, n int, twice int GENERATED ALWAYS AS (n * 2) STORED, odd {odd})")
    database.run("INSERT INTO t (id, n) VALUES (1, 1)")
    shop.define("""
        mappings:
          rows: {kind: sql, sql: "SELECT * FROM VALUES (1, 3), (2, 4) AS v(id, n)"}
        relations:
          t: {kind: jdbcTable, connection: db, table: t, mergeKey: id}
        targets:
          t: {kind: relation, mapping: rows, relation: t, mode: upsert}
    """)
    shop.build()
    assert database.run("SELECT * FROM t ORDER BY id") == [(1, 3, 6, None), (2, 4, 8, None)]


def test_years_and_bits_are_numbers(shop, new_database):
    database = new_database("mariadb").connect(shop)
    database.run("CREATE TABLE t (y year, b bit(16))", "INSERT INTO t VALUES (2020, 33000)")
    shop.define("""
        mappings:
          rows: {kind: relation, relation: t}
        relations:
          t: {kind: jdbcTable, connection: db, table: t}
    """)
    assert shop.rows("rows") == [(2020, 33000)]


def test_arrays_of_times_of_uuids_and_of_odd_text(shop, new_database):
    database = new_database("postgresql").connect(shop)
    database.run(
        "CREATE TABLE a (at timestamptz[], days date[], ids uuid[], words text[])",
        "CREATE TABLE b (LIKE a)",
        r"""INSERT INTO a VALUES (ARRAY[now(), NULL], '{2020-01-02}', ARRAY[gen_random_uuid()],
            ARRAY['', 'NULL', NULL, ' "a\,{b}']), ('{}', NULL, NULL, '{}')""",
    )
    shop.define("""
        mappings:
          a: {kind: relation, relation: {kind: jdbcTable, connection: db, table: a}}
        targets:
          b: {kind: relation, mapping: a, relation: {kind: jdbcTable, connection: db, table: b}}
    """)
    shop.build()
    assert database.run("SELECT * FROM b ORDER BY at") == database.run("SELECT * FROM a ORDER BY at")
