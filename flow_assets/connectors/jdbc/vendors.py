"""What differs between databases, as data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from flow_assets.connectors.jdbc import locking_sql, properties
from flow_assets.connectors.jdbc import result_types as described
from flow_assets.connectors.jdbc.locking_sql import Locking
from flow_assets.connectors.jdbc.properties import Properties
from flow_assets.connectors.jdbc.url import JdbcUrl


@dataclass(frozen=True)
class Vendor:
    sqlalchemy: str
    """The dialect and its Python driver."""
    install: str | None = None
    """The package that installs the driver."""
    connect_arguments: Callable[[JdbcUrl, Properties], dict[str, Any]] = properties.plain
    for_jdbc: Callable[[JdbcUrl, Properties, str], tuple[str, dict[str, str]]] = properties.unchanged
    """Gives Spark's URL and options for a driver class."""
    sqlglot: str | None = None
    default_schema: str | None = None
    """None where a database has no schemas, or names them by user."""
    utc_suffix: str | None = None
    """Ends a timestamp's text. None where times cannot be written as text, and pass through Java's time zone."""
    session: tuple[str, ...] = ()
    """Statements to run on each of SQLAlchemy's connections."""
    locking: Locking = field(default_factory=Locking)
    exact_text: str | None = None
    """Turns the expression `{}` into one that equals only the same characters, whatever its collation."""
    result_types: Callable[[Any], Any] | None = None
    """Tells the real type of a query's column. With it, values are cast in the database for their way to Spark."""
    table_options: dict[str, str] = field(default_factory=dict)


_MYSQL = Vendor(
    "mysql+pymysql",
    "flow-assets[mysql]",
    properties.for_pymysql,
    properties.for_mysql_drivers,
    sqlglot="mysql",
    utc_suffix="",
    session=("SET time_zone = '+00:00', sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')",),
    locking=locking_sql.MYSQL,
    exact_text="CAST(CONVERT({} USING utf8mb4) AS BINARY)",
    result_types=described.of_mysql,
    table_options={"mysql_engine": "InnoDB", "mysql_charset": "utf8mb4"},
)


_VENDORS = {
    "postgresql": Vendor(
        "postgresql+psycopg",
        "flow-assets[postgres]",
        properties.for_libpq,
        properties.for_postgresql_driver,
        sqlglot="postgres",
        default_schema="public",
        # A column without a time zone ignores it.
        utc_suffix="+00",
        locking=locking_sql.POSTGRESQL,
        exact_text='(CAST({} AS TEXT) COLLATE "C")',
        result_types=described.of_postgresql,
    ),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "sqlserver": Vendor(
        "mssql+pyodbc",
        "flow-assets[sqlserver]",
        properties.for_odbc,
        sqlglot="tsql",
        default_schema="dbo",
        utc_suffix="",
        locking=locking_sql.SQL_SERVER,
        # Every collation there ignores trailing spaces, and a comparison of bytes ignores trailing zeros.
        exact_text="CAST(CAST({} AS NVARCHAR(MAX)) + N'.' AS VARBINARY(MAX))",
    ),
    "oracle": Vendor(
        "oracle+oracledb",
        "oracledb",
        properties.for_oracledb,
        sqlglot="oracle",
        locking=locking_sql.ORACLE,
    ),
}


def vendor_of(scheme: str) -> Vendor:
    """Find a scheme's vendor. An unlisted one is known to SQLAlchemy by the same name, or not at all."""
    return _VENDORS.get(scheme) or Vendor(scheme)
