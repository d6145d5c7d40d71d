from typing import Literal

from flow_assets.connections.jdbc import database_of
from flow_assets.databases.database import run
from flow_assets.hooks.moments import HookOfMoments
from loader.entities import Connection
from loader.references import Ref


class JdbcHook(HookOfMoments):
    """Runs SQL in a database when a job or a target starts or ends, in each phase.

    Each field is a statement, which is rendered at that moment. Values go in as they are. `jobFinish` and
    `targetFinish` run whatever the outcome.

    ```yaml
    kind: jdbc
    connection: shop_db
    jobFinish: INSERT INTO job_log VALUES ('$job', '$phase', '$status')
    ```
    """

    kind: Literal["jdbc"]
    connection: Ref[Connection]
    """By name, or written in place."""
    properties: dict[str, str] = {}
    """They override the connection's."""

    def send(self, text: str) -> None:
        with database_of(self.connection, self.properties).transaction() as connection:
            run(connection, text)
