import pytest

from loader.errors import FlowAssetsError

VIEW = """
    relations:
      t: {kind: jdbcTable, connection: db, table: t, schema: {fields: [{name: id, type: int}, {name: note}]}}
      v: {kind: jdbcView, connection: db, view: Some, sql: "SELECT id, note FROM t WHERE note NOT LIKE ':x%'"}
    mappings:
      rows: {kind: values, columns: {id: int, note: string}, records: [[1, a], [2, ':xy'], [null, b]]}
      seen: {kind: relation, relation: v}
    targets:
      count: {kind: blackhole, mapping: seen}
      v: {kind: relation, relation: v}
      t: {kind: relation, mapping: rows, relation: t}
"""


def test_is_made_after_its_tables_redefined_and_destroyed_before_them(shop, database):
    shop.define(VIEW)
    assert list(shop.build(phase="create").items()) == [("t", "created"), ("v", "created")]
    assert (list(shop.build()), shop.stored("v")) == (["t", "count"], [(1, "a"), (None, "b")])
    assert set(shop.build(phase="create").values()) == {"skipped"}
    shop.edit("SELECT id, note", "SELECT note")
    assert (shop.build(phase="create")["v"], shop.stored("v")) == ("created", [("a",), ("b",)])
    shop.edit("SELECT note", "SELECT nothing")
    with pytest.raises(FlowAssetsError, match="nothing"):
        shop.build(phase="create")
    assert len(database.run('SELECT * FROM "Some"')) == 2
    assert list(shop.build(phase="destroy")) == ["v", "t"]
    assert (database.tables(), database.inspect().get_view_names()) == ([], [])


def test_the_defaults_do_not_replace_a_table_that_has_rows(shop, database):
    shop.define(VIEW)
    database.run('CREATE TABLE "Some" (id int)', 'INSERT INTO "Some" VALUES (1)')
    with pytest.raises(FlowAssetsError, match="cannot be altered to fit: it is a table"):
        shop.build(phase="create")
    with pytest.raises(FlowAssetsError, match="is a table and not a view"):
        shop.build(phase="destroy")
    assert database.run('SELECT * FROM "Some"') == [(1,)]
    shop.edit("view: Some", "view: Some, migrationStrategy: alter_replace")
    shop.build(phase="create")
    assert database.inspect().get_view_names() == ["Some"]
