from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from flow_assets.connectors.jdbc.relation import QueriedRelation
from flow_assets.connectors.jdbc.stored_relation import StoredJdbcRelation
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Removal
from flow_assets.core.relations.migration import Ddl, Difference, planned
from flow_assets.storage.stores import Stores
from loader.entities import Selection
from loader.resources import Resource

if TYPE_CHECKING:
    import sqlalchemy as db

    from flow_assets.core.runtime import Runtime


class JdbcViewRelation(StoredJdbcRelation, QueriedRelation):
    """A view in a database. A target without a mapping creates it, and redefines it when its SQL differs.

    ```yaml
    kind: jdbcView
    connection: shop_db
    view: large_orders
    sql: SELECT * FROM orders WHERE total > 100
    ```

    The view is also redefined if it was changed in the database. Where PostgreSQL cannot replace it in place, it is
    dropped first, which loses its grants. A table that has rows is replaced by the view only under the strategies
    `alter_replace` and `replace`.
    """

    removal: ClassVar[Removal] = Removal.STRUCTURE
    is_view: ClassVar[bool] = True

    kind: Literal["jdbcView"]
    view: str
    """Its name, exactly as the database spells it."""

    @property
    def stored_as(self) -> str:
        return self.view

    def resources(self, selection: Selection) -> list[Resource]:
        return [*self.structure(), *self.queried]

    def prerequisites(self) -> list[Resource]:
        return self.queried

    def _defining(self, connection: db.Connection, or_replace: bool = False) -> list[Ddl]:
        import sqlalchemy as db

        from flow_assets.connectors.jdbc.database import rendered

        name = self.table_name.beside(self.view)
        query = db.text(self.query.replace(":", "\\:")).columns()
        statement = db.schema.CreateView(query, name.name, schema=name.schema, or_replace=or_replace)
        return [Ddl(rendered(statement, connection.dialect).strip())]

    def _live_digest(self, connection: db.Connection) -> str:
        """A digest of the stored SQL, which the database rewrites, so it cannot be compared with the declared SQL."""
        import sqlalchemy as db

        return digest(db.inspect(connection).get_view_definition(self.table_name.beside(self.view).name, self.database))

    def _pending(self, connection: db.Connection) -> list[Ddl]:
        from flow_assets.connectors.jdbc.manifests import JdbcManifests

        name = self.table_name
        if not name.exists(connection):
            return self._defining(connection)
        replacing = [*self.dropping(connection), *self._defining(connection)]
        if not name.is_view(connection):
            differences = [Difference("it is a table", None if replacing[0].loses_data else replacing)]
        elif JdbcManifests(name, connection).has_shape(digest(self.query), self._live_digest(connection)):
            differences = []
        else:
            differences = [Difference("its SQL may differ", self._defining(connection, or_replace=True))]
        return planned(f"the view {name}", differences, self.strategy, lambda: replacing)

    def is_as_declared(self, stores: Stores) -> bool:
        with self.server.transaction() as connection:
            return not self._pending(connection)

    def pending_ddl(self, execution: Execution) -> list[Ddl]:
        with self.server.transaction() as connection:
            return self._pending(connection)

    def create(self, runtime: Runtime) -> None:
        import sqlalchemy as db

        from flow_assets.connectors.jdbc.manifests import create_manifests_table

        create_manifests_table(self.table_name)
        with self.changing() as manifests:
            if not (pending := self._pending(connection := manifests.connection)):
                return
            if pending[0].loses_data:
                self.claim(manifests, {}, runtime)
            if connection.dialect.name != "postgresql":
                self.apply(pending, connection)
            else:
                try:
                    with connection.begin_nested():
                        self.apply(pending, connection)
                except db.exc.ProgrammingError:
                    # PostgreSQL replaces a view only if the first columns stay the same, but can roll back a drop.
                    self.apply([*self.dropping(connection), *self._defining(connection)], connection)
            manifests.forget_all()
            manifests.note_shape(digest(self.query), self._live_digest(connection))
