import threading

import pytest

from flow_assets.core.relations.merge import TableChanged
from loader.errors import FlowAssetsError
from tests.connectors.jdbc.rig import Before, define_items, write

MERGE = """
    relations:
      changes:
        kind: file
        location: $data/changes.csv
        schema: {fields: [{name: ID, type: int}, {name: op}, {name: city}]}
      people:
        kind: jdbcTable
        connection: db
        table: people
        schema: {fields: [{name: id, type: int}, {name: city}, {name: moves, type: int}], primaryKey: id}
        columns: {name: city, checks: {kind: length, maximum: 5}}
    mappings:
      changes: {kind: relation, relation: changes}
    targets:
      merge:
        kind: merge
        mapping: changes
        relation: people
        clauses:
          - {action: delete, condition: source.op = 'D'}
          - {action: update, condition: source.op = 'M', columns: {city: upper(source.city), moves: target.moves + 1}}
          - {action: UPDATE, condition: op = 'R', columns: {city: source.city}}
          - {action: insert, condition: source.op <> 'D'}
"""
BEFORE = [(1, "Oslo", 0), (2, "Lima", 0), (3, "Rome", 7), (4, "Bern", None)]


def rows(database):
    return database.run("SELECT * FROM people ORDER BY id, city")


@pytest.fixture
def merging(shop, database):
    shop.define(MERGE)
    shop.build(phase="create")
    database.run(f"INSERT INTO people VALUES {str(BEFORE)[1:-1].replace('None', 'NULL')}")
    return shop


def test_the_first_clause_that_holds_applies_once_unless_forced(merging, database):
    merging.put("changes.csv", "1,D,\n2,M,Riga\n3,R,\n4,?,x\n5,M,Kyiv\n6,D,\n")
    assert [merging.build()["merge"] for _ in range(2)] == ["built", "skipped"]
    assert rows(database) == [(2, "RIGA", 1), (3, None, 7), (4, "Bern", None), (5, "Kyiv", None)]
    assert [merging.build(batch="run", force=True)["merge"] for _ in range(2)] == ["built", "skipped"]
    assert rows(database)[0] == (2, "RIGA", 2)
    merging.put("changes.csv", "")
    assert (merging.run()["merge"].rows, len(rows(database)), database.tables()) == (0, 4, ["people"])


def test_nothing_changes_if_a_row_would_be_bad_or_matches_twice(merging, database):
    for changes, message in [
        ("1,D,\n2,M,Too long\n", "length"),
        ("1,D,\n2,M,a\n2,R,b\n", r"2 source rows match one row of the table \(id=2\)"),
        ("1,D,\n8,M,a\n8,M,b\n", "primary_key"),
    ]:
        merging.put("changes.csv", changes)
        with pytest.raises(FlowAssetsError, match=message):
            merging.build()
    assert rows(database) == BEFORE


def test_a_condition_narrows_the_match_in_a_table_without_a_key(shop, database):
    database.run(
        "CREATE TABLE people (id int, city varchar(9), moves int)",
        "INSERT INTO people VALUES (1, 'Old', 1), (1, 'Now', NULL), (1, 'Now', NULL), (NULL, 'Nobody', NULL)",
    )
    shop.define(MERGE.replace(", primaryKey: id", "").replace("maximum: 5", "maximum: 9"))
    shop.edit("    clauses:", "    mergeKey: id\n    condition: target.moves IS NULL\n    clauses:")
    shop.put("changes.csv", "1,R,New\n,R,Null\n")
    shop.build()
    assert shop.stored("people") == [
        (1, "New", None),
        (1, "New", None),
        (1, "Old", 1),
        (None, "Nobody", None),
        (None, "Null", None),
    ]


def test_no_row_changes_that_only_the_databases_collation_matches(shop, new_database):
    database = new_database("mariadb").connect(shop)
    database.run(
        "CREATE TABLE people (id int, city varchar(9) COLLATE utf8mb4_general_ci, moves int)",
        "INSERT INTO people VALUES (1, 'Oslo', 0), (2, 'OSLO', 0)",
    )
    shop.define(MERGE.replace(", primaryKey: id", ""))
    shop.edit("    clauses:", "    mergeKey: city\n    clauses:")
    shop.put("changes.csv", "1,D,Oslo\n")
    with pytest.raises(FlowAssetsError, match="changes 1 row, and the database finds 2"):
        shop.build()
    assert len(rows(database)) == 2


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE people SET moves = moves + 10 WHERE id = 2",
        # The source's row would now update, and no longer insert.
        "INSERT INTO people SELECT max(id) + 1, 'Their', 0 FROM people",
    ],
)
def test_another_tools_change_to_its_rows_is_never_overwritten(merging, database, change):
    def interfere():
        database.run(change)
        theirs[:] = rows(database)

    theirs = []
    merging.put("changes.csv", "2,M,Riga\n5,D,\n6,D,\n7,D,\n")
    with pytest.raises(TableChanged, match="something else changed rows of people"):
        merging.build(progress=Before("publish", interfere))
    assert (rows(database), database.tables()) == (theirs, ["people"])
    merging.build(progress=Before("publish", lambda: database.run("UPDATE people SET moves = 99 WHERE id = 1")))
    assert rows(database) == [(1, "Oslo", 99), (2, "RIGA", theirs[1][2] + 1), *BEFORE[2:]]


def test_waits_for_another_tools_open_insert_and_then_sees_it(merging, database):
    def insert_and_commit_later():
        if not timer.ident:
            theirs.exec_driver_sql("BEGIN"), theirs.exec_driver_sql("INSERT INTO people VALUES (5, 'Their', 0)")
            timer.start()
        else:
            database.run("UPDATE people SET moves = moves + 1 WHERE id = 5")

    merging.put("changes.csv", "5,D,\n")
    with database.server.engine(database.name).connect() as theirs:
        timer = threading.Timer(2, theirs.exec_driver_sql, ["COMMIT"])
        with pytest.raises(TableChanged):
            merging.build(progress=Before("publish", insert_and_commit_later))
        timer.join()


def test_a_source_key_that_the_table_cannot_hold_matches_no_row(shop, new_database):
    database, key = new_database("postgresql").connect(shop), "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    database.run("CREATE TABLE items (id int, code uuid, part text, notes json, due date)")
    database.run(f"INSERT INTO items VALUES (1, '{key}', 'a', '1', 'infinity')")
    define_items(shop, "kind: merge, mergeKey: code, clauses: {action: update, columns: {id: source.id}}")
    write(shop, f"5,{key},a 6,junk,a")
    assert database.run("SELECT id FROM items") == [(5,)]


def test_files_cannot_be_merged_into(shop):
    shop.define(MERGE.replace("relation: people", "relation: {kind: file, location: $data/out}\n        mergeKey: id"))
    with pytest.raises(FlowAssetsError, match="rows cannot be merged into a relation of kind 'file'"):
        shop.plan()
