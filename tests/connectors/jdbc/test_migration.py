"""The create phase, which needs no Spark for a declared schema."""

import json

import pytest

from loader.errors import FlowAssetsError
from tests.support import without_java

TABLE = """
    relations:
      t:
        kind: jdbcTable
        connection: db
        table: t
        description: Who lives where.
        schema:
          fields:
            - {name: id, type: int}
            - {name: city, type: varchar(5), nullable: false, description: It's 100% the town.}
            - {name: price, type: 'decimal(10,2)'}
          primaryKey: id
        indexes: [{name: by_city, columns: city}]
    targets:
      t: {kind: relation, relation: t}
"""
ROW = "INSERT INTO t (id, city, price) VALUES (1, 'Oslo', 12345678.5)"


@pytest.fixture
def made(shop, database):
    shop.start_spark = None
    shop.define(TABLE)
    assert [shop.build(phase="create")["t"] for _ in range(2)] == ["created", "skipped"]
    database.run(ROW)
    return shop


def configure(shop, **settings):
    shop.config |= {f"flowman.default.relation.migration{key.title()}": value for key, value in settings.items()}


def columns(database):
    def kind(found):
        return found.as_generic().compile().partition(" COLLATE")[0] if "TEXT" not in type(found).__name__ else "TEXT"

    return {c["name"]: (kind(c["type"]), c["nullable"], c["comment"]) for c in database.inspect().get_columns("t")}


def indexes(database):
    return {index["name"]: index["column_names"] for index in database.inspect().get_indexes("t")}


def migrate(shop):
    """A second time, nothing is left to do."""
    return [shop.build(phase="create")["t"] for _ in range(2)]


def test_creates_with_key_index_and_comments(made, database):
    assert columns(database) == {
        "id": ("INTEGER", False, None),
        "city": ("VARCHAR(5)", False, "It's 100% the town."),
        "price": ("NUMERIC(10, 2)", True, None),
    }
    inspector = database.inspect()
    assert (inspector.get_pk_constraint("t")["constrained_columns"], indexes(database)) == (
        ["id"],
        {"by_city": ["city"]},
    )
    assert inspector.get_table_comment("t")["text"] == "Who lives where."


def test_the_defaults_add_and_widen_and_lose_nothing(made, database):
    database.run("CREATE INDEX theirs ON t (price)", "ALTER TABLE t ADD spare int", "UPDATE t SET spare = 7")
    made.edit("id, type: int}", "ID, type: long}\n        - {name: born, type: date, nullable: false}")
    made.edit("varchar(5), nullable: false", "varchar(9)")
    made.edit("10,2", "6,4")
    made.edit("columns: city", "columns: [city, id]")
    made.edit("primaryKey: id", "primaryKey: [id, price]")
    assert migrate(made) == ["created", "skipped"]
    assert columns(database) == {
        "id": ("BIGINT", False, None),
        "city": ("VARCHAR(9)", True, "It's 100% the town."),
        "price": ("NUMERIC(12, 4)", False, None),
        "spare": ("INTEGER", True, None),
        "born": ("DATE", True, None),
    }
    assert indexes(database) == {"by_city": ["city", "id"], "theirs": ["price"]}
    assert database.inspect().get_pk_constraint("t")["constrained_columns"] == ["id", "price"]
    assert database.run("SELECT * FROM t") == [(1, "Oslo", 12345678.5, 7, None)]
    made.edit("varchar(9)", "varchar(2)")
    assert made.build(phase="create") == {"t": "skipped"}


def test_strict_also_drops_and_narrows_and_plan_marks_that_beforehand(made, database):
    database.run("CREATE INDEX theirs ON t (price)")
    configure(made, policy="strict")
    made.edit("        - {name: price, type: 'decimal(10,2)'}\n", "        - {name: age, type: int}\n")
    made.edit("varchar(5), nullable: false, description: It's 100% the town.", "varchar(4), description: New")
    before, env = columns(database), without_java(made.folder)
    made.define("jobs: {main: {targets: t}}", "job")
    [entry] = json.loads(made.command("plan", "--json", env=env).stdout)
    losing = [ddl["statement"] for ddl in entry["ddl"] if ddl["loses_data"]]
    assert (entry["action"], "DROP COLUMN" in losing[-1], "VARCHAR(4)" in losing[0]) == ("build", True, True)
    assert any("ADD COLUMN" in ddl["statement"] and not ddl["loses_data"] for ddl in entry["ddl"])
    assert f"{losing[-1]};  -- LOSES DATA" in made.command("plan", env=env).stdout
    assert columns(database) == before
    assert migrate(made) == ["created", "skipped"]
    assert columns(database) == {
        "id": ("INTEGER", False, None),
        "city": ("VARCHAR(4)", True, "New"),
        "age": ("INTEGER", True, None),
    }
    assert (indexes(database), database.run("SELECT * FROM t")) == ({"by_city": ["city"]}, [(1, "Oslo", None)])


@pytest.mark.parametrize("policy", ["relaxed", "strict"])
def test_the_strategies_on_a_change_that_can_be_altered(made, database, policy, caplog):
    made.edit("id, type: int", "id, type: long")
    configure(made, policy=policy, strategy="never")
    assert (made.build(phase="create"), "'id' is int, not bigint" in caplog.text) == ({"t": "skipped"}, True)
    configure(made, strategy="fail")
    with pytest.raises(FlowAssetsError, match="the migration strategy is fail: the column 'id' is int"):
        made.build(phase="create")
    assert columns(database)["id"][0] == "INTEGER"
    configure(made, strategy="alter_replace")
    assert (migrate(made), columns(database)["id"][0]) == (["created", "skipped"], "BIGINT")
    assert database.run("SELECT id FROM t") == [(1,)]
    made.edit("varchar(5)", "varchar(6)")
    configure(made, strategy="replace")
    assert (migrate(made), database.run("SELECT id FROM t")) == (["created", "skipped"], [])


def test_a_change_that_would_lose_values_needs_a_strategy_that_replaces(made, database):
    made.edit("'decimal(10,2)'", "date")
    with pytest.raises(
        FlowAssetsError, match=r"cannot be altered to fit: the column 'price' is decimal\(10,2\), not date"
    ):
        made.build(phase="create")
    assert database.run("SELECT id FROM t") == [(1,)]
    made.edit("table: t", "table: t\n    migrationStrategy: ALTER_REPLACE")
    assert (migrate(made), columns(database)["price"][0]) == (["created", "skipped"], "DATE")


def test_a_schema_from_a_mapping_needs_spark_only_when_something_changed(shop, database):
    shop.define("""
        mappings:
          rows: {kind: sql, sql: SELECT 1 AS id}
        targets:
          t:
            kind: relation
            mapping: rows
            relation: {kind: jdbcTable, connection: db, table: t, schema: {kind: mapping, mapping: rows}}
    """)
    shop.build(phase="create"), shop.build()
    start, shop.start_spark = shop.start_spark, None
    assert (shop.build(phase="create"), shop.build()) == ({"t": "skipped"}, {"t": "skipped"})
    shop.start_spark = start
    shop.edit("SELECT 1 AS id", "'SELECT 1 AS id, 2 AS more'")
    shop.build(phase="create"), shop.build()
    assert database.run("SELECT * FROM t") == [(1, 2)]


def test_own_statements_make_a_table_that_is_never_migrated(shop, database):
    shop.define(
        TABLE.replace("table: t", "table: t\n        sql: ['CREATE TABLE t (id int)', 'INSERT INTO t VALUES (5)']")
    )
    assert (migrate(shop), database.run("SELECT * FROM t")) == (["created", "skipped"], [(5,)])


def test_a_generated_column_stays_generated(shop, database):
    database.run("CREATE TABLE t (n int, twice int GENERATED ALWAYS AS (n * 2) STORED)")
    shop.define("""
        relations:
          t: {kind: jdbcTable, connection: db, table: t, schema: {fields: [{name: twice, type: long}]}}
        targets:
          t: {kind: relation, relation: t}
    """)
    error = shop.run(phase="create")["t"].error
    assert "cannot be altered" in str(error) if database.vendor == "mariadb" else error is None
    database.run("INSERT INTO t (n) VALUES (5)")
    assert database.run("SELECT twice FROM t") == [(10,)]
