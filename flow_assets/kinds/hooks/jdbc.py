from typing import Annotated, Literal

from flow_assets.connectors.jdbc.database import run
from flow_assets.connectors.jdbc.kinds.connection import database_of
from flow_assets.core.hook import Event, scope_with
from flow_assets.kinds.hooks.event_texts import EventTextHook
from loader.entities import Connection
from loader.models import Mark
from loader.references import Ref
from loader.sql_arguments import with_arguments_as_text
from loader.sql_dialects import dialect_of


class JdbcHook(EventTextHook):
    """Runs SQL in a database when a job or a target starts or ends, in each phase.

    Each field is a statement, which is rendered at that moment. Arguments and the event's values stay text in it.
    `jobFinish` and `targetFinish` run whatever the outcome.

    ```yaml
    kind: jdbc
    connection: shop_db
    jobFinish: INSERT INTO job_log VALUES ('$job', '$phase', '$status')
    ```
    """

    kind: Literal["jdbc"]
    connection: Ref[Connection]
    """By name, or written in place."""
    properties: Annotated[dict[str, str], Mark.JDBC_OPTIONS] = {}
    """They override the connection's."""

    def rendered(self, template: str, event: Event) -> str:
        marked = scope_with(self.scope, event.variables).render_marked(template)
        return with_arguments_as_text(marked, lambda: dialect_of(database_of(self.connection, self.properties).place))

    def send(self, text: str) -> None:
        with database_of(self.connection, self.properties).transaction() as connection:
            run(connection, text)
