"""One database, as SQLAlchemy and as Spark reach it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from flow_assets.common.errors import BuildError, StorageError
from flow_assets.connectors.jdbc.properties import Properties
from flow_assets.connectors.jdbc.url import JdbcUrl
from flow_assets.connectors.jdbc.vendors import vendor_of
from flow_assets.core.relations.table_resources import table_resource
from flow_assets.engines.spark.jdbc_drivers import DRIVERS, driver_class
from loader.errors import ProjectError, Unconfigured, located
from loader.resources import Resource
from loader.secrets import remember, remember_if_secret
from loader.templating.unknown import is_unknown

if TYPE_CHECKING:
    import sqlalchemy as db

    from flow_assets.connectors.jdbc.kinds.connection import JdbcConnection
    from flow_assets.engines.spark import sql
    from loader.settings import StorageSettings

_ROWS_AT_A_TIME = "10000"


class Database:
    """`properties` override the connection's. Nothing is contacted until `connect`."""

    def __init__(self, connection: JdbcConnection, properties: Mapping[str, str]) -> None:
        self._connection = connection
        with self._blaming_the_connection():
            if not (url := (connection.url or "").strip()):
                raise Unconfigured("it has no 'url'", hint="If that comes from a variable, set it with -D.")
            self.address = JdbcUrl.parse(url) if url.startswith("jdbc:") or not is_unknown(url) else JdbcUrl("", url)
        self.vendor = vendor_of(self.address.scheme)
        login = {"user": connection.username, "password": remember(connection.password or "")}
        layers = [self.address.properties, {k: v for k, v in login.items() if v}, connection.properties, properties]
        self._given = {name: remember_if_secret(name, value) for layer in layers for name, value in layer.items()}

    def _blaming_the_connection(self) -> Any:
        return located(self._connection.origin.location, self._connection.label)

    @property
    def place(self) -> str:
        """The URL without the login and the properties."""
        return f"jdbc:{self.address.scheme}:{self.address.place}"

    def setting(self, name: str) -> str | None:
        return Properties(self._given).get(name)

    def resource(self, schema: str | None, table: str) -> Resource:
        """Name a table without the host, which two connections to one database may spell differently."""
        name = self.address.name or self.setting("databaseName") or self.setting("database") or ""
        if not self.vendor.default_schema:
            return table_resource("jdbc", schema or name, table)
        usual = (self.setting("currentSchema") or self.vendor.default_schema).partition(",")[0].strip('" ')
        return table_resource("jdbc", name, schema or usual, table)

    def spark_options(self, spark: sql.SparkSession) -> dict[str, str]:
        with self._blaming_the_connection():
            driver = driver_class(
                spark, self._connection.driver or self.setting("driver"), DRIVERS.get(self.address.scheme, ())
            )
            url, options = self.vendor.for_jdbc(self.address, Properties(self._given), driver or "")
        defaults = {"fetchsize": _ROWS_AT_A_TIME, "batchsize": _ROWS_AT_A_TIME}
        ours = {"url": url, **({"driver": driver} if driver else {})}
        return Properties(defaults | options).without(ours) | ours

    @cached_property
    def has_dialect(self) -> bool:
        """Whether SQLAlchemy supports this database. Spark can read it either way."""
        import sqlalchemy as db

        try:
            db.URL.create(self.vendor.sqlalchemy).get_dialect()
        except db.exc.NoSuchModuleError:
            return False
        return True

    @cached_property
    def engine(self) -> db.Engine:
        import sqlalchemy as db

        with self._blaming_the_connection():
            if not self.has_dialect:
                raise ProjectError(
                    f"SQLAlchemy has no dialect '{self.vendor.sqlalchemy}', so this database can only be read",
                    hint="Install a package that brings one.",
                )
            arguments = self.vendor.connect_arguments(self.address, Properties(self._given))
            try:
                return db.create_engine(self._url(arguments), connect_args=arguments, poolclass=db.NullPool)
            except ImportError as error:
                hint = f"Run: pip install '{self.vendor.install or error.name}'"
                raise ProjectError(f"this database needs the Python package {error.name}", hint=hint) from error

    def _url(self, arguments: dict[str, Any]) -> db.URL:
        import sqlalchemy as db

        if arguments:
            query = {"odbc_connect": arguments.pop("odbc_connect")} if "odbc_connect" in arguments else {}
            return db.URL.create(self.vendor.sqlalchemy, query=query)
        host, port = self.address.hosts[0] if self.address.hosts else (None, None)
        login = self.setting("user"), self.setting("password")
        return db.URL.create(self.vendor.sqlalchemy, *login, host, port, self.address.name)

    @property
    def storage_settings(self) -> StorageSettings:
        return self._connection.scope.project.settings.storage

    @contextmanager
    def connect(self, *, is_brief: bool = False) -> Iterator[db.Connection]:
        """Open a connection outside a transaction, and translate the database's errors.

        A statement that waits for another session's lock names that session, and ends in `LockTimeout`.
        With `is_brief` it gives up after a second and says nothing, for callers that try again.
        """
        import sqlalchemy as db

        from flow_assets.connectors.jdbc.sessions import Session

        try:
            connection = self.engine.connect()
        except db.exc.DBAPIError as error:
            with self._blaming_the_connection():
                raise StorageError(f"cannot connect to {self.place}: {_said(error)}") from None
        try:
            with connection, Session(self, connection, is_brief).started():
                yield connection
        except db.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise StorageError(f"the connection to the database was lost: {_said(error)}") from None
            raise BuildError(f"the database says: {_said(error)}") from None

    @contextmanager
    def transaction(self, *, is_brief: bool = False) -> Iterator[db.Connection]:
        """Spark must not be called inside it, since a pool may have no second connection to give."""
        with self.connect(is_brief=is_brief) as connection:
            if level := self.vendor.locking.isolation:
                connection.execution_options(isolation_level=level)
            with connection.begin():
                yield connection


def _said(error: db.exc.DBAPIError) -> str:
    parts = error.orig.args if error.orig else ()
    lines = str(parts[-1] if parts else error.orig).strip().splitlines()
    return " ".join(line.strip() for line in lines[:2] if not line.startswith("LINE "))[:500]


def run(connection: db.Connection, statement: str) -> db.CursorResult[Any]:
    """Run SQL as it is written: a `%` or a `:name` in it is no parameter."""
    return connection.exec_driver_sql(statement, execution_options={"no_parameters": True})


def create_if_absent(table: db.Table, connection: db.Connection) -> None:
    """Create the table outside a transaction, since DDL would end one in MySQL."""
    import sqlalchemy as db

    try:
        with connection.begin():
            table.create(connection, checkfirst=True)
    except db.exc.DBAPIError as error:
        # Asking again would connect again, without the session's settings.
        if error.connection_invalidated:
            raise
        # Another writer may have been quicker.
        with connection.begin():
            if not db.inspect(connection).has_table(table.name, table.schema):
                raise


def as_written(compiled: str, dialect: db.Dialect) -> str:
    """Undoes the doubling of `%`, which is meant for a Python driver."""
    return compiled.replace("%%", "%") if dialect.paramstyle in ("format", "pyformat") else compiled


def rendered(element: db.ClauseElement, dialect: db.Dialect) -> str:
    """Render SQL with literal values. Escaping depends on the server, so `dialect` must have connected."""
    return as_written(str(element.compile(dialect=dialect, compile_kwargs={"literal_binds": True})), dialect)
