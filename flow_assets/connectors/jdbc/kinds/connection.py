from collections.abc import Mapping
from typing import Annotated, Literal

from flow_assets.connectors.jdbc.database import Database
from loader.entities import Connection
from loader.models import Mark
from loader.references import Ref


class JdbcConnection(Connection):
    """A database, by its JDBC URL. A connection with a `url` and no known kind is of this one.

    ```yaml
    kind: jdbc
    url: jdbc:postgresql://localhost/shop
    username: reader
    ```

    ## Finding the JDBC driver

    The driver is looked for when it is first needed: among Spark's jars (`spark.jars`, `spark.jars.packages`), then in
    `/usr/share/java` and similar folders or those in `FLOW_ASSETS_JAVA_FOLDERS`, and then by its Maven coordinates. A
    Spark Connect server has to be started with it. A local Spark starts with the drivers in those folders. If a driver
    is loaded later, the database's message for a failing task appears only in the log.

    ## Connection properties

    The URL's properties apply first, then the connection's, and then the relation's. Spark's JDBC options, such as
    `batchsize`, `fetchsize`, `numPartitions` and `partitionColumn`, go to Spark alone, as do those that only tune a
    Java driver. `sessionInitStatement` runs for SQLAlchemy and for Spark's reads. These reach both drivers, and any
    other is refused:

    - **PostgreSQL:** `ssl`, `sslmode`, `sslrootcert`, `sslcert`, `sslkey`, `sslpassword`, `sslNegotiation`,
      `sslfactory` (the non-validating one), `channelBinding`, `gssEncMode`, `kerberosServerName`, `currentSchema`,
      `options`, `ApplicationName`, `connectTimeout`, `loginTimeout`, `targetServerType`, and several hosts.
    - **MariaDB and MySQL:** `useSSL`, `requireSSL`, `sslMode`, `serverSslCert`, `trustServerCertificate`,
      `verifyServerCertificate`, `disableSslHostnameVerification`, `sessionVariables`, `connectTimeout`. Time zone
      properties are dropped.
    - **SQL Server:** `databaseName`, `encrypt`, `trustServerCertificate`, `hostNameInCertificate`, `authentication`,
      `integratedSecurity`, `applicationName`, `applicationIntent`, `multiSubnetFailover`, `loginTimeout`.

    ## PgBouncer

    Transaction pooling works, with these conditions:

    - The JDBC driver needs `ignore_startup_parameters = extra_float_digits`.
    - No statement is prepared under a name, unless you set `prepareThreshold`.
    - `sessionInitStatement` runs at the start of each transaction, so write it with `SET LOCAL`. Neither it nor the
      lock timeout applies to a `jdbcCommand` that is not `transactional`.
    - `currentSchema` is refused if the pool drops it. Name the schema under the relation's `database` instead.
    - A Spark task that reads one table and writes another through the same pool needs two connections at once.
    """

    kind: Literal["jdbc"]
    url: str | None = None
    """The JDBC URL. While it is blank, the jobs that use it are left out of Dagster, and `check` skips them."""
    driver: str | None = None
    """The class of the JDBC driver. By default, the usual one for the URL."""
    username: str | None = None
    password: str | None = None
    properties: Annotated[dict[str, str], Mark.JDBC_OPTIONS] = {}
    """Properties for the driver, like those in the URL."""

    def jdbc_scheme(self) -> str:
        return Database(self, {}).address.scheme


def database_of(connection: Ref[Connection], properties: Mapping[str, str]) -> Database:
    if not isinstance(found := connection.get(), JdbcConnection):
        raise connection.origin.error(
            f"the connection is of kind '{found.kind}'", "A database needs one of kind 'jdbc'."
        )
    return Database(found, properties)
