"""A write never changes another table through a foreign key or inheritance."""

import pytest

from loader.errors import FlowAssetsError
from tests.connectors.jdbc.rig import define_items, rows_of, write
from tests.connectors.jdbc.servers import USER

ITEMS = [(1, "x", "a"), (2, "y", "a"), (3, "z", "b")]
CASCADES = "FOREIGN KEY (item) REFERENCES {} (id) ON DELETE CASCADE"


@pytest.fixture
def items(database):
    columns = "id int PRIMARY KEY, code varchar(9) UNIQUE, part varchar(9)"
    database.run(f"CREATE TABLE items ({columns})", f"INSERT INTO items VALUES {str(ITEMS)[1:-1]}")
    return database


def invoices_elsewhere(database, grant="SELECT"):
    """A table of the administrator's in another schema, with an invoice for the first item."""
    schema, is_postgresql = f"other_{database.name}", database.vendor == "postgresql"
    key = CASCADES.format("public.items" if is_postgresql else f"{database.name}.items")
    statements = [f"CREATE SCHEMA {schema}", f"CREATE TABLE {schema}.invoices (item int, {key})"]
    statements += [f"GRANT {grant} ON {schema}.invoices TO {USER}"] if grant else []
    statements += [f"GRANT USAGE ON SCHEMA {schema} TO {USER}"] if is_postgresql else []
    database.server.run(*statements, f"INSERT INTO {schema}.invoices VALUES (1)", database=database.name)
    return lambda: database.server.run(f"SELECT * FROM {schema}.invoices", database=database.name)


@pytest.mark.parametrize("target", ["", "partition: {part: a}", "mode: overwrite_dynamic"])
def test_an_overwrite_keeps_the_rows_that_are_referred_to_or_refuses(shop, items, target):
    invoices = invoices_elsewhere(items)
    define_items(shop, target)
    write(shop, "1,y,a 4,w,a")
    after = [(1, "y", "a"), *([ITEMS[2]] if target else []), (4, "w", "a")]
    assert (rows_of(items), invoices()) == (after, [(1,)])
    with pytest.raises(FlowAssetsError, match=r"would also change other_\w+\.invoices \(the rows that refer to id=1\)"):
        write(shop, "5,v,a")
    assert (rows_of(items), invoices()) == (after, [(1,)])


def test_no_removal_reaches_another_table(shop, items):
    invoices = invoices_elsewhere(items)
    define_items(shop, "kind: merge, mergeKey: id, clauses: {action: delete}")
    write(shop, "2,y,a")
    with pytest.raises(FlowAssetsError, match="would also change"):
        write(shop, "1,x,a")
    for phase in ("truncate", "destroy"):
        with pytest.raises(FlowAssetsError, match=r"would also change|depend on it|foreign key constraint"):
            shop.build(phase=phase)
    define_items(shop, table="migrationStrategy: replace, migrationPolicy: strict")
    with pytest.raises(FlowAssetsError, match=r"depend on it|foreign key constraint"):
        shop.build(phase="create")
    assert (rows_of(items), invoices()) == ([ITEMS[0], ITEMS[2]], [(1,)])
    assert ("items",) in items.run("SELECT writer FROM flow_assets_manifests")


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
def test_no_update_reaches_another_table(shop, items, action):
    key = f"FOREIGN KEY (code) REFERENCES items (code) ON UPDATE {action}"
    items.run(f"CREATE TABLE labels (code varchar(9), {key})", "INSERT INTO labels VALUES ('x')")
    define_items(shop, "mode: upsert", table="mergeKey: id")
    write(shop, "1,x,c 2,new,c")
    with pytest.raises(FlowAssetsError, match=f"would also change .*labels .* ON UPDATE {action}"):
        write(shop, "1,X,d")
    assert (rows_of(items)[:2], rows_of(items, "labels")) == ([(1, "x", "c"), (2, "new", "c")], [("x",)])


def test_a_table_that_the_user_may_not_read_is_not_changed(shop, items):
    invoices = invoices_elsewhere(items, grant=None)
    if items.vendor == "mariadb":
        items.server.run(f"GRANT PROCESS ON *.* TO {USER}")
    try:
        define_items(shop)
        write(shop, "1,x,c 2,y,c 3,z,c")
        with pytest.raises(FlowAssetsError, match="rows that this user may not read"):
            write(shop, "2,y,c")
    finally:
        if items.vendor == "mariadb":
            items.server.run(f"REVOKE PROCESS ON *.* FROM {USER}")
    assert invoices() == [(1,)]


def test_rows_that_stay_are_kept_where_mariadb_hides_the_key(shop, new_database):
    database = new_database("mariadb").connect(shop)
    database.run("CREATE TABLE items (id int PRIMARY KEY, code text, part text)", "INSERT INTO items (id) VALUES (1)")
    invoices = invoices_elsewhere(database, grant=None)
    define_items(shop)
    write(shop, "1,x,a")
    assert (rows_of(database), invoices()) == (ITEMS[:1], [(1,)])


def test_rows_of_another_partition_are_not_deleted_through_the_tables_own_key(shop, database):
    key = "FOREIGN KEY (code) REFERENCES items (id) ON DELETE CASCADE"
    database.run(f"CREATE TABLE items (id int PRIMARY KEY, code int, part varchar(9), {key})")
    database.run("INSERT INTO items VALUES (1, NULL, 'a'), (2, 1, 'a'), (3, 2, 'b')")
    define_items(shop, "partition: {part: a}")
    write(shop, "4,,a 2,4,a")
    with pytest.raises(FlowAssetsError, match="would also change"):
        write(shop, "4,,a")
    assert rows_of(database) == [(2, 4, "a"), (3, 2, "b"), (4, None, "a")]


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
def test_a_table_that_the_project_overwrites_may_be_reached_and_is_then_out_of_date(shop, items, action):
    key = CASCADES.format("items").replace("CASCADE", action)
    items.run(f"CREATE TABLE stock (item int UNIQUE, {key})")
    define_items(shop)
    shop.edit("targets: items}", "targets: [items, stock]}")
    stock = """
        mappings: {stock: {kind: sql, sql: SELECT 1 AS item}}
        targets: {stock: {kind: relation, mapping: stock, relation: {kind: jdbcTable, connection: db, table: stock}}}
    """
    shop.define(stock, "stock")
    write(shop, "1,x,a")
    below = "FOREIGN KEY (item) REFERENCES stock (item) ON DELETE CASCADE ON UPDATE CASCADE"
    items.run(f"CREATE TABLE theirs (item int, {below})", "INSERT INTO theirs VALUES (1)")
    with pytest.raises(FlowAssetsError, match=r"would also change .*theirs"):
        write(shop, "2,y,a", only=["items"])
    items.run("DELETE FROM theirs")
    write(shop, "2,y,a", only=["items"])
    assert next(d.reason for name, d in shop.plan().items() if "stock" in name).startswith("the output is not intact")


def test_postgresql_partitions_belong_to_their_table_and_heirs_do_not(shop, new_database):
    database = new_database("postgresql").connect(shop)
    database.run(
        "CREATE TABLE items (id int PRIMARY KEY, code text, part text) PARTITION BY HASH (id)",
        "CREATE TABLE items_all PARTITION OF items FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
        f"CREATE TABLE invoices (item int, {CASCADES.format('items_all')})",
        "INSERT INTO items VALUES (1, 'x', 'a'), (2, 'y', 'a'); INSERT INTO invoices VALUES (1)",
    )
    define_items(shop, "partition: {part: $p}")
    write(shop, "1,new,a")
    assert (rows_of(database), rows_of(database, "invoices")) == ([(1, "new", "a")], [(1,)])
    database.run(
        "DROP TABLE invoices, items; CREATE TABLE items (id int, code text, part text)",
        "CREATE TABLE archive () INHERITS (items); INSERT INTO archive VALUES (9, 'old', 'b')",
    )
    write(shop, "1,x,a")
    for phase in ("build", "truncate"):
        with pytest.raises(FlowAssetsError, match="would also change archive, which inherits from it"):
            shop.build("p=b", phase=phase)
    assert rows_of(database) == [(1, "x", "a"), (9, "old", "b")]
