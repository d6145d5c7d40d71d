"""Which rows belong to a partition, who wrote them, and what the manifests remember of them."""

import pytest

from flow_assets.common.errors import ForeignData
from flow_assets.connectors.jdbc.manifests import JdbcManifests
from loader.errors import FlowAssetsError
from tests.connectors.jdbc.rig import define_items, rows_of, write

ALIKE = [(1, "x", "a"), (2, "x", "A"), (3, "x", "a ")]


def relation_of(shop):
    return shop.load().scope().entity("relation", "items")


@pytest.mark.parametrize("target", ["partition: {part: a}", "mode: overwrite_dynamic", "mode: upsert"])
def test_a_partition_is_told_from_those_that_its_collation_takes_for_equal(shop, database, target):
    collation = "utf8mb4_general_ci"
    if database.vendor == "postgresql":
        collation = "loose"
        database.run("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    database.run(f"CREATE TABLE items (id int, code text, part varchar(9) COLLATE {collation})")
    database.run(f"INSERT INTO items VALUES {str(ALIKE)[1:-1]}")
    define_items(shop, target, "partitions: {name: part}, mergeKey: code")
    write(shop, "4,x,a")
    assert (rows_of(database), shop.stored("items", part="A")) == ([*ALIKE[1:], (4, "x", "a")], ALIKE[1:2])
    with (relation := relation_of(shop)).server.transaction() as connection:
        found = relation.table_name.require(connection).partitions(connection, {"part": ["a", "A", "c"]})
    assert found == [{"part": "A"}, {"part": "a"}]
    define_items(shop, "partition: {part: a}")
    shop.build(phase="truncate")
    assert rows_of(database) == ALIKE[1:]


def test_a_partition_that_the_column_would_store_as_another_is_refused(shop, database):
    database.run("CREATE TABLE items (id int, code text, part char(3))")
    define_items(shop, "partition: {part: '$p'}")
    for rows in ("1,x,", "2,y,"):
        write(shop, rows)
    define_items(shop, "partition: {part: 'a '}")
    with pytest.raises(FlowAssetsError, match="would store the partition 'a ' as 'a'"):
        shop.build()
    assert [row[:2] for row in rows_of(database)] == [(2, "y")]


def test_rows_with_null_in_the_partition_or_the_key_are_not_doubled(shop, database):
    database.run("CREATE TABLE items (id int, code text, part varchar(9))")
    for mode in ("overwrite_dynamic", "overwrite_dynamic", "upsert"):
        define_items(shop, f"mode: {mode}", "partitions: {name: part}, mergeKey: code")
        write(shop, "1,x, 2,y,a", force=True, lenient=True)
    with pytest.raises(FlowAssetsError, match="NULL in the key column 'code'"):
        write(shop, "3,,a")
    assert rows_of(database) == [(1, "x", None), (2, "y", "a")]


def test_the_rows_of_another_project_are_replaced_only_with_take_over(shop, database):
    define_items(shop, "mode: append")
    shop.build(phase="create"), write(shop, "1,x,a 2,y,b")
    shop.write("project.yml", "name: other\nmodules: [model]\n")

    def define(target):
        define_items(shop, target, "partitions: {name: part}, mergeKey: id")
        shop.edit("  items: {kind: relation", "  ours: {kind: relation"), shop.edit("targets: items", "targets: ours")

    for target, phases in [
        ("mode: overwrite_dynamic", ["build"]),
        ("mode: upsert", ["build"]),
        ("partition: {part: $p}", ["build", "truncate", "destroy"]),
    ]:
        define(target)
        for phase in phases:
            with pytest.raises(ForeignData, match="rows that the target 'items' of the project 'shop' wrote"):
                shop.build(phase=phase)
    assert [isinstance(decision.refusal, ForeignData) for decision in shop.plan().values()] == [True]
    write(shop, "3,z,", "p=c")
    write(shop, "4,w,", take_over=True)
    write(shop, "5,v,")
    assert rows_of(database) == [(2, "y", "b"), (3, "z", "c"), (5, "v", "a")]


def test_an_append_is_remembered_as_long_as_some_of_its_rows_are_there(shop, database):
    def batches():
        project = shop.load()
        target = project.scope(project.job("main"), {"p": "a"}).entity("target", "log")
        return len(target.destination(shop.runtime(project).stores).published().batches)

    def define(target):
        define_items(shop, target)
        shop.edit("targets: items", "targets: [items, log]")

    shop.define("targets: {log: {kind: relation, mapping: raw, relation: items, mode: append}}", "log")
    define("partition: {part: $p}")
    shop.build(phase="create")
    for rows in ("1,x,a 2,y,b", "3,z,c"):
        write(shop, rows, only=["log"], force=True)
    write(shop, "4,w,", "p=d", only=["items"])
    shop.build("p=a", phase="truncate", only=["items"]), shop.build("p=c", only=["items"])
    with (relation := relation_of(shop)).server.transaction() as connection:
        manifests = JdbcManifests(relation.table_name, connection)
        writers = {part: [entry.writer for entry in manifests.entries({"part": [part]})] for part in "abc"}
    assert (batches(), writers) == (2, {"a": [], "b": ["log"], "c": ["items"]})
    define("mode: overwrite_dynamic")
    write(shop, "5,v,b", only=["items"])
    assert batches() == 0
    write(shop, "6,u,e", only=["log"])
    database.run("DELETE FROM items")
    assert batches() == 0
    write(shop, "7,t,f", only=["items"])
    assert batches() == 0
