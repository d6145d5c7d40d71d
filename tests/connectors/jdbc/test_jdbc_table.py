"""What only a database table does. tests/connectors/test_writes.py has what it shares with files."""

import pytest

from loader.errors import FlowAssetsError

PEOPLE = """
    relations:
      raw:
        kind: file
        location: $data/raw.csv
        schema: {fields: [{name: id, type: int}, {name: city}]}
      people:
        kind: jdbcTable
        connection: db
        table: people
        partitions: [{name: year, type: int}]
        schema: {fields: [{name: id, type: int}, {name: city}], primaryKey: id}
    mappings:
      raw: {kind: relation, relation: raw}
      people: {kind: relation, relation: people, partitions: {year: 2020}}
    targets:
      export: {kind: file, mapping: people, location: $data/export}
      people: {kind: relation, mapping: raw, relation: people, partition: {year: 2020}}
"""


@pytest.fixture
def filled(shop, database):
    shop.define(PEOPLE)
    shop.put("raw.csv", "1,Oslo\n2,Lima\n")
    shop.build(phase="create")
    assert list(shop.build()) == ["people", "export"]
    database.run("INSERT INTO people VALUES (1, 'Other year', 2021)")
    return shop


def rows(database):
    return database.run("SELECT * FROM people ORDER BY year, id")


def test_an_overwrite_keeps_grants_indexes_and_views_and_notices_lost_rows(filled, database):
    database.server.run("CREATE USER reader_" + database.name)
    statements = [
        "CREATE INDEX theirs ON people (year)",
        "CREATE VIEW few AS SELECT city FROM people WHERE year = 2020",
    ]
    database.run(*statements, f"GRANT SELECT ON people TO reader_{database.name}", "DELETE FROM people WHERE id = 2")
    assert filled.plan()["people"].reason == "the output is not intact: it has 1 row, and 2 were written"
    filled.put("raw.csv", "3,Rome\n")
    filled.build(phase="create"), filled.build(only=["people"])
    assert (database.run("SELECT * FROM few"), len(rows(database))) == ([("Rome",)], 2)
    assert [index["name"] for index in database.inspect().get_indexes("people")] == ["theirs"]
    grants = f"SELECT privilege_type FROM information_schema.table_privileges WHERE grantee LIKE '%{database.name}%'"
    assert database.run(grants) == [("SELECT",)]


def test_an_upsert_matches_by_key_within_its_partition(filled, database):
    filled.edit("partition: {year: 2020}}", "partition: {year: 2020}, mode: upsert}")
    filled.edit("primaryKey: id}", "primaryKey: id}\n    columns: {name: city, checks: {kind: unique}}")
    filled.put("raw.csv", "1,\n3,Oslo\n")
    assert [filled.build(only=["people"])["people"] for _ in range(2)] == ["built", "skipped"]
    after = [(1, None, 2020), (2, "Lima", 2020), (3, "Oslo", 2020), (1, "Other year", 2021)]
    assert rows(database) == after
    filled.put("raw.csv", "4,Lima\n")
    with pytest.raises(FlowAssetsError, match="unique: 1 repeated key"):
        filled.build()
    filled.edit("table: people", "table: people\n    mergeKey: city")
    filled.edit("{kind: unique}", "{kind: notNull}")
    filled.put("raw.csv", "5,Bern\n6,Bern\n")
    with pytest.raises(FlowAssetsError, match="several rows have the key year=2020, city=Bern"):
        filled.build()
    assert (rows(database), database.tables()) == (after, ["people"])


def test_what_the_database_refuses_half_way_leaves_the_table_as_it_was(filled, database):
    database.run("ALTER TABLE people ADD CONSTRAINT small CHECK (id < 10)")
    before = rows(database)
    filled.put("raw.csv", "3,Rome\n30,Bern\n")
    with pytest.raises(FlowAssetsError, match=r"the database says: .*small"):
        filled.build()
    assert (rows(database), database.tables()) == (before, ["people"])


def test_is_read_again_unless_its_watermark_is_unchanged(filled, database):
    assert filled.plan()["export"].reason == "changes to relation 'people' cannot be seen"
    filled.edit("table: people", "table: people\n    watermark: SELECT max(id) FROM people WHERE city LIKE '%'")
    assert [filled.build()["export"] for _ in range(2)] == ["built", "skipped"]
    database.run("INSERT INTO people VALUES (9, 'Bern', 2020)")
    assert filled.run(only=["export"])["export"].rows == 3


def test_a_large_table_is_read_in_parallel_and_the_database_picks_the_partition(filled, database, spark):
    numbers = "generate_series(10, 120000) AS seq" if database.vendor == "postgresql" else "seq_10_to_120000"
    database.run(f"INSERT INTO people SELECT seq, 'x', 2020 + seq % 2 FROM {numbers}")
    if database.vendor == "mariadb":
        filled.edit("table: people", "table: people\n    isolation: none")
    filled.define(
        """
        mappings:
          readers:
            kind: sql
            sql: SELECT count(DISTINCT p), count(*) FROM (SELECT spark_partition_id() p FROM people)
    """,
        "more",
    )
    assert filled.rows("readers") == [(3, 59_998)]
    project = filled.load()
    with filled.runtime(project).execution() as execution:
        frame = execution.outputs(project.scope().entity("mapping", "people"))["main"]
        plan = frame._explain_string(mode="formatted") if hasattr(frame, "_explain_string") else None
        assert "IN (2020)" in (plan or frame._jdf.queryExecution().toString())


def test_a_table_that_does_not_exist_is_named(filled, database):
    filled.edit("table: people", "table: People")
    with pytest.raises(FlowAssetsError, match=r"(?s)the table People does not exist.*Did you mean 'people'"):
        filled.build(only=["export"])


def test_a_table_that_cannot_roll_back_is_refused(shop, new_database):
    new_database("mariadb").connect(shop).run("CREATE TABLE people (id int, city text, year int) ENGINE=MyISAM")
    shop.define(PEOPLE)
    shop.put("raw.csv", "1,Oslo\n")
    with pytest.raises(FlowAssetsError, match="cannot undo half a write"):
        shop.build()
