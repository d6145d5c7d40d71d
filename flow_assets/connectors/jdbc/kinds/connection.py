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
    """

    kind: Literal["jdbc"]
    url: str | None = None
    """While it is blank, the jobs that use the connection are left out of Dagster."""
    driver: str | None = None
    """The class of the JDBC driver. By default, the usual one for the URL."""
    username: str | None = None
    password: str | None = None
    properties: Annotated[dict[str, str], Mark.JDBC_OPTIONS] = {}
    """For the driver, as in the URL."""

    def jdbc_scheme(self) -> str:
        return Database(self, {}).address.scheme


def database_of(connection: Ref[Connection], properties: Mapping[str, str]) -> Database:
    if not isinstance(found := connection.get(), JdbcConnection):
        raise connection.origin.error(
            f"the connection is of kind '{found.kind}'", "A database needs one of kind 'jdbc'."
        )
    return Database(found, properties)
