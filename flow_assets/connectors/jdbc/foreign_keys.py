"""What the catalog says of the tables that a change to one table can reach."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import sqlalchemy as db

from flow_assets.connectors.jdbc.table import LiveTable, TableName, quoted
from flow_assets.connectors.jdbc.types import MYSQL

UNSEEN = "with an action that this user may not see"
_PASSIVE = ("NO ACTION", "RESTRICT")
_DESCENDANTS = """
    WITH RECURSIVE below(oid) AS (
        SELECT inhrelid FROM pg_inherits WHERE inhparent = to_regclass(:quoted)
        UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = below.oid)"""
_ACTION = "CASE {} WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' WHEN 'd' THEN 'SET DEFAULT' ELSE 'NO ACTION' END"
# A key from or to a partitioned table is listed once more for each partition.
_OF_POSTGRESQL = f"""{_DESCENDANTS}
    SELECT n.nspname, t.relname, c.conname, {_ACTION.format("c.confdeltype")}, {_ACTION.format("c.confupdtype")},
        c.conrelid = to_regclass(:quoted), row_security_active(c.conrelid), own.attname, referred.attname
    FROM pg_constraint c
    JOIN pg_class t ON t.oid = c.conrelid JOIN pg_namespace n ON n.oid = t.relnamespace
    CROSS JOIN unnest(c.conkey, c.confkey) k(own, referred)
    JOIN pg_attribute own ON (own.attrelid, own.attnum) = (c.conrelid, k.own)
    JOIN pg_attribute referred ON (referred.attrelid, referred.attnum) = (c.confrelid, k.referred)
    LEFT JOIN pg_constraint origin ON origin.oid = c.conparentid
    WHERE c.contype = 'f' AND (c.confrelid = to_regclass(:quoted) AND COALESCE(origin.conrelid = c.conrelid, true)
        OR c.confrelid IN (SELECT oid FROM below JOIN pg_class USING (oid) WHERE relispartition) AND origin.oid IS NULL)
    ORDER BY 1, 2, 3"""
# A user who may only read the other table sees its key and not the key's actions.
_OF_MYSQL = """
    SELECT k.table_schema, k.table_name, k.constraint_name, r.delete_rule, r.update_rule,
        BINARY k.table_schema = k.referenced_table_schema AND BINARY k.table_name = k.referenced_table_name, 0,
        k.column_name, k.referenced_column_name
    FROM information_schema.key_column_usage k
    LEFT JOIN information_schema.referential_constraints r
        ON (r.constraint_schema, r.table_name, r.constraint_name) = (k.table_schema, k.table_name, k.constraint_name)
    WHERE k.referenced_table_schema = COALESCE(:schema, DATABASE()) AND k.referenced_table_name = :name
    ORDER BY 1, 2, 3"""
# This lists the keys of all tables, whatever the user's rights to them, but needs the PROCESS privilege.
_OF_INNODB = """
    SELECT SUBSTRING_INDEX(f.for_name, '/', 1), SUBSTRING_INDEX(f.for_name, '/', -1), SUBSTRING_INDEX(f.id, '/', -1),
        IF(f.type & 1, 'CASCADE', IF(f.type & 2, 'SET NULL', 'NO ACTION')),
        IF(f.type & 4, 'CASCADE', IF(f.type & 8, 'SET NULL', 'NO ACTION')),
        f.for_name = f.ref_name, 0, c.for_col_name, c.ref_col_name
    FROM information_schema.{0}foreign f JOIN information_schema.{0}foreign_cols c ON c.id = f.id
    WHERE f.ref_name = CONCAT(COALESCE(:schema, DATABASE()), '/', :name)
    ORDER BY 1, 2, 3"""
_OF_SQL_SERVER = """
    SELECT OBJECT_SCHEMA_NAME(k.parent_object_id), OBJECT_NAME(k.parent_object_id), k.name,
        REPLACE(k.delete_referential_action_desc, '_', ' '), REPLACE(k.update_referential_action_desc, '_', ' '),
        IIF(k.parent_object_id = k.referenced_object_id, 1, 0), 0,
        COL_NAME(c.parent_object_id, c.parent_column_id), COL_NAME(c.referenced_object_id, c.referenced_column_id)
    FROM sys.foreign_keys k JOIN sys.foreign_key_columns c ON c.constraint_object_id = k.object_id
    WHERE k.referenced_object_id = OBJECT_ID(:quoted) AND k.is_disabled = 0
    ORDER BY 1, 2, 3"""
# TimescaleDB keeps a table's own rows in such tables.
_HEIRS = f"""{_DESCENDANTS}
    SELECT oid::bigint, oid::regclass::text FROM below JOIN pg_class USING (oid)
    WHERE NOT relispartition AND relnamespace::regnamespace::text <> '_timescaledb_internal'"""


@dataclass(frozen=True)
class Reference:
    """A foreign key of `table`. An action is None where it changes no row."""

    table: TableName
    name: str
    on_delete: str | None
    on_update: str | None
    is_own: bool
    """Whether the table refers to itself."""
    hides_rows: bool
    """Whether row security keeps some of its rows from this user."""
    columns: Sequence[str]
    referred: Sequence[str]


def may_hide_references(connection: db.Connection) -> bool:
    """MySQL lists no key of a table to which the user has no right, and still carries out its actions."""
    return connection.dialect.name in MYSQL


def references_to(live: LiveTable, connection: db.Connection) -> list[Reference]:
    """List the foreign keys to the table from every schema, in the databases that we have a query for."""
    found: dict[object, Reference] = {}
    for (schema, table, name), group in groupby(_catalog_rows(live, connection), lambda row: tuple(row[:3])):
        rows = list(group)
        pairs = {row[7]: row[8] for row in rows}
        actions = [None if (a or "").upper() in _PASSIVE else a or UNSEEN for a in rows[0][3:5]]
        owner, flags = TableName(live.name.database, schema, table), (bool(rows[0][5]), bool(rows[0][6]))
        found[schema, table, name] = Reference(owner, name, actions[0], actions[1], *flags, [*pairs], [*pairs.values()])
    return list(found.values())


def _catalog_rows(live: LiveTable, connection: db.Connection) -> Iterator[Sequence[Any]]:
    dialect, name = connection.dialect, live.name
    values = {"quoted": quoted(live.table, dialect), "schema": name.schema, "name": name.name}
    if dialect.name in MYSQL:
        yield from connection.execute(db.text(_OF_MYSQL), values)
        prefix = "innodb_sys_" if getattr(dialect, "is_mariadb", False) else "innodb_"
        try:
            yield from connection.execute(db.text(_OF_INNODB.format(prefix)), values)
        except db.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
    elif query := {"postgresql": _OF_POSTGRESQL, "mssql": _OF_SQL_SERVER}.get(dialect.name):
        yield from connection.execute(db.text(query), values)
    else:
        yield from _reflected(name, connection)


def _reflected(name: TableName, connection: db.Connection) -> Iterator[Sequence[Any]]:
    for (schema, table), keys in db.inspect(connection).get_multi_foreign_keys(name.schema).items():
        for number, key in enumerate(key for key in keys if key["referred_table"] == name.name):
            actions = [key.get("options", {}).get(event) or _PASSIVE[0] for event in ("ondelete", "onupdate")]
            for pair in zip(key["constrained_columns"], key["referred_columns"], strict=True):
                yield schema, table, key["name"] or str(number), *actions, table == name.name, False, *pair


def child_tables(live: LiveTable, connection: db.Connection) -> dict[int, str]:
    """By object id, the tables that inherit from it, which PostgreSQL changes with it. Partitions are its own."""
    if connection.dialect.name != "postgresql":
        return {}
    rows = connection.execute(db.text(_HEIRS), {"quoted": quoted(live.table, connection.dialect)})
    return {row[0]: row[1] for row in rows}
