from typing import Literal

from loader.entities import Connection


class ImpalaConnection(Connection):
    """An Impala daemon.

    ```yaml
    kind: impala
    host: localhost
    port: 21050
    ```
    """

    kind: Literal["impala"]
    host: str | None = None
    port: int | None = None
    driver: str | None = None
    """The class of the JDBC driver."""
    username: str | None = None
    password: str | None = None
    properties: dict[str, str] = {}
    """Properties for the driver."""
