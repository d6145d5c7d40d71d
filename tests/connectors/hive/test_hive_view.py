import pytest

from flow_assets.common.errors import BuildError, LostValue
from loader.errors import ProjectError

CHAIN = """
    relations:
      people:
        kind: hiveTable
        database: $db
        table: people
        format: parquet
        schema: {fields: [{name: id, type: int}, {name: city}]}
      inner: {kind: hiveView, database: $db, view: inner_view, sql: "SELECT * FROM ${db}.People WHERE id > 0; -- all"}
      outer: {kind: hiveView, database: $db, view: outer_view, sql: "SELECT * FROM ${db}.inner_view"}
      counted: {kind: hiveQuery, sql: "SELECT count(*) AS n FROM ${db}.outer_view"}
    mappings:
      people: {kind: values, columns: {id: int, city: string}, records: [[1, Oslo]]}
      counted: {kind: relation, relation: counted}
      direct: {kind: readHive, database: $db, table: outer_view}
    targets:
      counted: {kind: file, mapping: counted, location: $data/counted}
      direct: {kind: file, mapping: direct, location: $data/direct}
      outer: {kind: relation, relation: outer}
      inner: {kind: relation, relation: inner}
      people: {kind: relation, relation: people, mapping: people}
      database: {kind: hiveDatabase, database: $db}
"""


def test_tables_order_their_views_and_readers_which_build_when_the_files_change(shop, hive):
    shop.environment["db"] = hive.database = f"{hive.database}_new"
    shop.define(CHAIN)
    order = ["database", "people", "inner", "outer"]
    assert [name for name in shop.build(phase="create") if name in order] == order
    assert list(shop.build().items()) == [("people", "built"), ("counted", "built"), ("direct", "built")]
    assert {*shop.build(phase="create").values(), *shop.build().values()} == {"skipped"}
    hive.sql("INSERT INTO $db.people VALUES (2, 'Lima')")
    assert set(shop.build(only=["counted", "direct"]).values()) == {"built"}
    assert shop.rows("counted") == [(2,)]
    shop.edit("count(*) AS n", "sum(int(city)) AS n")
    with pytest.raises(BuildError, match=r"int\(city\) loses a value for '(Oslo|Lima)'"):
        shop.rows("counted")
    shop.edit("{name: city}", "{name: city}, {name: age, type: int}")
    shop.edit("id > 0", "id > 1")
    shop.build(phase="create")
    assert hive.rows("outer_view") == [(2, "Lima", None)]
    with pytest.raises(BuildError, match="still holds inner_view"):
        shop.build(phase="destroy", only=["database"])
    assert [name for name in shop.build(phase="destroy") if name in order] == order[::-1]
    assert not hive.spark.catalog.databaseExists(hive.database)


def test_a_query_compares_a_char_column_as_spark_does(shop, hive):
    hive.sql("CREATE TABLE $db.codes (code char(5)) STORED AS PARQUET")
    hive.sql("INSERT INTO $db.codes VALUES ('A1')")
    shop.define("""
        relations:
          found: {kind: hiveQuery, sql: "SELECT count(*) AS n FROM ${db}.codes WHERE code = 'A1'"}
        mappings:
          found: {kind: relation, relation: found}
    """)
    assert shop.rows("found") == [(1,)]


def test_a_query_loses_no_value_in_a_view_or_a_table_that_it_names(shop, hive):
    hive.sql("CREATE TABLE $db.t (qty smallint, code string) STORED AS TEXTFILE")
    shop.put("db/t/theirs", "7\x0112\n")
    shop.define("""
        relations:
          v: {kind: hiveView, database: $db, view: v, sql: "SELECT t.qty, int(code) AS n FROM ${db}.t"}
          q: {kind: hiveQuery, sql: "SELECT v.* FROM ${db}.v"}
        targets:
          v: {kind: relation, relation: v}
    """)
    shop.build(phase="create")
    assert shop.stored("q") == [(7, 12)]
    for line, said in (("7\x01A", r"int\(code\) loses a value for 'A'"), ("70000\x011", "qty did not fit smallint")):
        shop.put("db/t/theirs", line)
        with pytest.raises(LostValue, match=said):
            shop.stored("q")


def test_a_table_with_rows_becomes_a_view_only_when_asked(shop, hive):
    hive.sql("CREATE TABLE $db.v STORED AS PARQUET AS SELECT 1 AS id")
    shop.write("v.sql", "SELECT 2 AS id")
    shop.define("""
        relations:
          v: {kind: hiveView, database: $db, view: v, file: v.sql}
        targets:
          v: {kind: relation, relation: v}
    """)
    for phase, words in (("create", "is a table that holds data"), ("destroy", "is a table and not a view")):
        with pytest.raises(BuildError, match=words):
            shop.build(phase=phase)
    shop.edit("file:", "migrationStrategy: alter_replace, file:")
    assert [ddl.loses_data for ddl in hive.ddl("v")] == [True, False]
    shop.build(phase="create")
    assert hive.rows("v") == [(2,)]
    shop.edit("hiveView, database: $db, view: v", "hiveTable, database: $db, table: v")
    shop.edit("migrationStrategy: alter_replace, file: v.sql", "schema: {fields: [{name: id}]}")
    shop.build(phase="create")
    assert hive.rows("v") == []


def test_a_view_from_mappings_gives_their_rows(shop, hive):
    hive.sql("CREATE TABLE $db.t (id INT, city STRING, s STRUCT<a: INT>) PARTITIONED BY (y INT) STORED AS PARQUET")
    hive.sql("INSERT INTO $db.t PARTITION (y = 1) VALUES (1, 'Oslo', struct(5)), (2, 'Lima', NULL), (3, 'Oslo', NULL)")
    shop.define("""
        relations:
          t: {kind: hiveTable, database: $db, table: t, partitions: [{name: y, type: int}]}
          v: {kind: hiveView, database: $db, view: v, mapping: all}
        mappings:
          t: {kind: relation, relation: t, partitions: {y: [1, 2]}, filter: id > 0}
          raw: {kind: readHive, database: $db, table: t, columns: {id: long, city: string, more: int}, filter: id < 3}
          same: {kind: alias, input: t}
          extended: {kind: extend, input: same, columns: {both: "concat(city, id)", city: upper(city) -- loud}}
          projected: {kind: project, input: extended, columns: [id, both, s.a, {column: y, name: Year, type: string}]}
          paired: {kind: join, inputs: [projected, raw], condition: projected.id = raw.id, filter: projected.id < 9}
          selected: {kind: select, input: paired, columns: {id: projected.id, city: raw.city, both: both, a: a}}
          counted: {kind: aggregate, input: t, dimensions: city, aggregations: {n: count(*)}, filter: n > 1}
          joined: {kind: join, inputs: [selected, counted], columns: city, mode: left}
          queried: {kind: sql, sql: "WITH x AS (SELECT city FROM t) SELECT x.city, 1.5 AS n FROM x"}
          once: {kind: distinct, input: queried}
          kept: {kind: filter, input: once, condition: city IN (SELECT city FROM counted)}
          dropped: {kind: drop, input: t, columns: [s, y], filter: y = 1}
          cast: {kind: cast, input: dropped, columns: {id: long}}
          fitted: {kind: schema, input: cast, columns: {city: char(2), id: int}}
          all: {kind: union, inputs: [joined, kept, fitted]}
          back: {kind: relation, relation: v}
        targets:
          v: {kind: relation, relation: v}
    """)
    assert [shop.build(phase="create")["v"] for _ in range(2)] == ["created", "skipped"]
    assert hive.rows("v") == shop.rows("back", lenient=True) == (expected := shop.table("all", lenient=True))[1]
    assert (hive.spark.table(f"{hive.database}.v").dtypes, len(expected[1])) == (expected[0], 7)
    with pytest.raises(LostValue, match=r"mapping 'fitted'.*city did not fit char\(2\)"):
        shop.rows("back")
    shop.edit("{kind: alias, input: t}", "{kind: latest, input: t, keyColumns: id, versionColumns: y}")
    with pytest.raises(ProjectError, match=r"mapping 'same': a mapping of kind 'latest' cannot be part of a Hive view"):
        shop.build(phase="create")
    shop.edit("kind: hiveTable, database: $db, table: t", "kind: file, location: $data/t")
    shop.edit("mapping: all", "mapping: t")
    with pytest.raises(ProjectError, match="kind 'file' cannot be read by a Hive view"):
        shop.build(phase="create")
