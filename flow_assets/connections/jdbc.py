from typing import Literal

from loader.entities import Connection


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
    driver: str | None = None
    """The class of the JDBC driver."""
    username: str | None = None
    password: str | None = None
    properties: dict[str, str] = {}
    """For the driver."""
