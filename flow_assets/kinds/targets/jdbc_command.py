from __future__ import annotations

import logging
from functools import cached_property
from typing import Annotated, Literal

from flow_assets.common.errors import BuildError
from flow_assets.common.lock_waits import LockTimeout
from flow_assets.connectors.jdbc.database import Database, run
from flow_assets.connectors.jdbc.kinds.connection import database_of
from flow_assets.core.decision import Action, Decision
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.relations.migration import Ddl
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from flow_assets.storage.stores import Stores
from loader.entities import Connection
from loader.models import Mark, Model
from loader.phases import Phase
from loader.references import Ref
from loader.resources import Resource

log = logging.getLogger(__name__)
_NOT_DUE = "its condition does not hold"


class Command(Model):
    sql: Annotated[list[str], Mark.DATABASE_SQL]
    """One statement or several, in the database's own SQL."""
    condition: Annotated[str | None, Mark.DATABASE_SQL] = None
    """A query. The statements run if its first cell is true or at least 1, or if it fails. No force overrides it."""
    transactional: bool = False
    """Whether they succeed or fail as one."""


class JdbcCommandTarget(Target):
    """Runs SQL of your own in a database, in the phases that it names. Only `before` and `after` order it.

    ```yaml
    kind: jdbcCommand
    connection: shop_db
    create:
      sql: CREATE TABLE audit (note varchar(80))
      condition: SELECT count(*) = 0 FROM information_schema.tables WHERE table_name = 'audit'
    build:
      sql: INSERT INTO audit VALUES ('built')
    ```
    """

    kind: Literal["jdbcCommand"]
    connection: Ref[Connection]
    """By name, or written in place."""
    properties: Annotated[dict[str, str], Mark.JDBC_OPTIONS] = {}
    """They override the connection's."""
    validate_: Command | None = None
    create_: Command | None = None
    build_: Command | None = None
    verify_: Command | None = None
    truncate_: Command | None = None
    destroy_: Command | None = None

    @cached_property
    def _server(self) -> Database:
        return database_of(self.connection, self.properties)

    def _command(self, phase: Phase) -> Command:
        command: Command = getattr(self, f"{phase.value}_")
        return command

    def phases(self) -> set[Phase]:
        return set(filter(self._command, Phase))

    def provides(self) -> list[Resource]:
        # Raises while the connection is not configured, which leaves the job out.
        _ = self._server
        return []

    def why_uncontainable(self) -> str:
        return "it runs SQL in a database"

    def validate_use(self, stores: Stores) -> None:
        _ = self._server.engine

    def _is_due(self, phase: Phase) -> bool:
        if not (condition := self._command(phase).condition):
            return True
        try:
            with self._server.transaction() as connection:
                cell = run(connection, condition).scalar()
            return cell is not None and float(cell) >= 1
        except LockTimeout:
            # The condition has not failed, and running the statements could repeat them.
            raise
        except (BuildError, TypeError, ValueError) as error:
            log.debug("%s: the condition failed, so the command is due: %s", self.label, error)
            return True

    def _run(self, phase: Phase) -> None:
        command = self._command(phase)
        with self._server.connect() as connection:
            if not command.transactional:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            with connection.begin():
                for statement in filter(str.strip, command.sql):
                    run(connection, statement)

    def why_needless(self, phase: Phase, runtime: Runtime) -> str | None:
        return None if self._is_due(phase) else _NOT_DUE

    def pending_ddl(self, runtime: Runtime) -> list[Ddl]:
        return [Ddl.of_users(statement) for statement in self._command(Phase.CREATE).sql]

    def decide(self, runtime: Runtime) -> Decision:
        if self._is_due(Phase.BUILD):
            return Decision(Action.BUILD, "its SQL is due", is_final=True)
        return Decision(Action.SKIP, _NOT_DUE, is_tentative=True)

    def build(self, runtime: Runtime, report: BuildReport) -> None:
        decision = self.decide(runtime)
        if decision.action is Action.BUILD:
            self._run(Phase.BUILD)
        report.status = Status.BUILT if decision.action is Action.BUILD else Status.SKIPPED
        report.reason = decision.reason

    def run_validation(self, runtime: Runtime, report: BuildReport) -> None:
        self._run(Phase.VALIDATE)

    def create(self, runtime: Runtime, report: BuildReport) -> None:
        self._run(Phase.CREATE)

    def verify(self, runtime: Runtime, report: BuildReport) -> None:
        self._run(Phase.VERIFY)

    def truncate(self, runtime: Runtime, report: BuildReport) -> None:
        self._run(Phase.TRUNCATE)

    def destroy(self, runtime: Runtime, report: BuildReport) -> None:
        self._run(Phase.DESTROY)
