"""No SQL Server can run here, so this sees only what would be sent to one."""

from types import SimpleNamespace

import sqlalchemy as db

from flow_assets.connectors.jdbc.database import rendered
from flow_assets.connectors.jdbc.ddl import DdlBuilder
from flow_assets.connectors.jdbc.properties import Properties, for_odbc
from flow_assets.connectors.jdbc.table import matching
from flow_assets.connectors.jdbc.vendors import vendor_of


def test_loads_and_is_created_by_the_code_of_every_database(shop):
    shop.define("""
        relations:
          t:
            kind: sqlserver
            connection: {url: 'jdbc:sqlserver://127.0.0.1:1433;databaseName=shop;encrypt=true', username: me}
            table: Order
            storageformat: columnstore
            schema: {fields: [{name: id}, {name: at, type: timestamp}, {name: note}], primaryKey: id}
    """)
    relation = shop.load().scope().entity("relation", "t")
    assert [place.uri for place in relation.resources({})] == ["jdbc://shop/dbo/Order"]
    address = relation.server.address
    assert for_odbc(address, Properties(address.properties))["odbc_connect"].startswith("Database={shop};Encrypt={yes}")
    dialect = db.URL.create("mssql+pyodbc").get_dialect()()
    statements = DdlBuilder(relation.table_name, relation.shape(relation.declared_columns()), dialect).creating()
    assert [" ".join(ddl.statement.split()) for ddl in statements] == [
        "CREATE TABLE [Order] ( [id] NVARCHAR(255) COLLATE Latin1_General_100_BIN2 NOT NULL, "
        "[at] DATETIME2(6) NULL, [note] NVARCHAR(max) NULL, PRIMARY KEY NONCLUSTERED ([id]) )",
        "CREATE CLUSTERED COLUMNSTORE INDEX [CI_Order] ON [Order]",
    ]


def test_a_partition_is_matched_by_its_bytes_whatever_the_collation():
    dialect = db.URL.create("mssql+pyodbc").get_dialect()()
    database = SimpleNamespace(vendor=vendor_of("sqlserver"), engine=SimpleNamespace(dialect=dialect))
    selection = {db.column("shop", db.NVARCHAR(9)): ["ä"], db.column("code", db.CHAR(3)): ["a"], db.column("n"): [1]}
    as_bytes = "CAST(CAST({} AS NVARCHAR(MAX)) + N'.' AS VARBINARY(MAX))".format
    assert rendered(matching(selection, database), dialect).split(" AND ") == [
        "shop IN (N'ä')",
        as_bytes("shop") + " IN (" + as_bytes("N'ä'") + ")",
        "code IN ('a')",
        as_bytes("rtrim(code)") + " IN (" + as_bytes("'a'") + ")",
        "n IN (1)",
    ]
