from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from flow_assets.common.errors import BuildError
from flow_assets.connectors.hive.catalog import catalog_of
from flow_assets.connectors.hive.query import QueryRelation
from flow_assets.connectors.hive.structure import HiveStructure
from flow_assets.connectors.hive.table_files import files_of
from flow_assets.connectors.hive.tables import HiveTable, HiveTableName, literal
from flow_assets.connectors.hive.views import View, through_views
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import Removal
from flow_assets.core.relations.migration import Ddl, Difference, MigrationStrategy, planned
from flow_assets.core.view_sql import ViewComposer
from flow_assets.engines.spark.errors import is_spark_error
from flow_assets.storage.stores import Stores
from loader import entities
from loader.entities import Selection, reads_of
from loader.references import Ref
from loader.resources import Resource
from loader.scalars import Key
from loader.sql import Sql

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from flow_assets.core.runtime import Runtime


class HiveViewRelation(HiveStructure, QueryRelation, View):
    """A view of the Hive metastore, which the create phase defines again when its SQL or its columns differ.

    A target without a mapping creates and destroys it. Its readers wait for the targets that write its tables.

    ```yaml
    kind: hiveView
    view: capitals
    sql: SELECT * FROM VALUES ('NO', 'Oslo'), ('PE', 'Lima') AS capitals(country, city)
    ```

    A build reads the view by its definition in the project, so it is checked for lost values. Other tools get Spark's
    lenient casts, and so does a build that reads a view that the project does not define.

    `mapping` supports the kinds `relation` (on Hive), `readHive`, `sql`, `alias`, `select`, `filter`, `extend`,
    `project`, `cast`, `drop`, `schema`, `distinct`, `aggregate`, `join` and `union`, and a kind of your own that
    defines `as_sql`. Structs are not reshaped, and a `filter` sees only the columns that its mapping gives.

    A managed table that holds data is replaced by the view only if the view sets a `migrationStrategy`, or the default
    strategy is `alter_replace` or `replace`.
    """

    removal: ClassVar[Removal] = Removal.STRUCTURE

    kind: Literal["hiveView"]
    view: str
    mapping: Ref[entities.Mapping] | None = None
    """In place of SQL: a mapping that reads only Hive, and whose kinds can be translated to SQL."""
    partitions: list[Key] = []
    """Columns of the view that a reader may filter by as if they were partitions."""

    @property
    def table_name(self) -> HiveTableName:
        return HiveTableName.parse(self.view, self.database).qualified

    def partition_keys(self) -> list[Key]:
        return self.partitions

    def validate_definition(self) -> None:
        super().validate_definition()
        if self.query is None and self.mapping is None:
            raise self.error("the relation needs 'sql', 'file' or 'mapping'")

    def direct_sources(self) -> list[Resource]:
        if self.query is None and self.mapping:
            return [place for read in reads_of([self.mapping]) for place in read.resources()]
        return [name.resource for name in self.queried_tables]

    def resources(self, selection: Selection) -> list[Resource]:
        return through_views([self.table_name.resource], self.scope, self)

    def prerequisites(self) -> list[Resource]:
        return [*super().prerequisites(), *self.resources({})[1:]]

    def tables_behind(self) -> list[HiveTableName]:
        return [*self.queried_tables, *super().tables_behind()]

    def _text(self, execution: Execution) -> str:
        if self.query:
            return self.query.text
        assert self.mapping is not None
        return ViewComposer(execution).query(self.mapping)

    def defined_rows(self, execution: Execution) -> DataFrame | None:
        if (live := self.live(execution.stores)) is None or not self.fits(live, execution):
            return None
        if self.query:
            return self.checked_query(self.query.text, execution)
        assert self.mapping is not None
        return execution.frame(self.mapping)

    def _defining(self, text: str) -> Ddl:
        comment = f" COMMENT {literal(self.summary)}" if self.summary else ""
        return Ddl(f"CREATE OR REPLACE VIEW {self.table_name.sql}{comment} AS {text}")

    def _why_different(self, live: HiveTable, text: str, execution: Execution) -> str | None:
        if Sql(live.view_text or "", self.origin).words != Sql(text, self.origin).words:
            return "its SQL differs"
        try:
            spark = execution.spark
            return None if spark.table(live.name.sql).dtypes == spark.sql(text).dtypes else "its columns differ"
        except Exception as error:
            if not is_spark_error(error):
                raise
            return "it no longer fits its tables"

    def fits(self, live: HiveTable, execution: Execution) -> bool:
        return live.is_view and not self._why_different(live, self._text(execution), execution)

    def pending_ddl(self, execution: Execution) -> list[Ddl]:
        try:
            return self.statements(execution)
        except Exception as error:
            # When planning, the tables whose columns the SQL has to list may not exist yet.
            if not is_spark_error(error) or all(map(catalog_of(execution.stores).table, self.tables_behind())):
                raise
            return [self._defining("/* composed from the mapping, once its tables exist */")]

    def statements(self, execution: Execution) -> list[Ddl]:
        live, text = self.live(execution.stores), self._text(execution)
        defining = self._defining(text)
        if live is None:
            return [defining]
        if live.is_view:
            reason, ddl = self._why_different(live, text, execution), [defining]
        else:
            reason, ddl = "it is a table", [*self._dropping_table(live, execution.stores), defining]
        return planned(f"the view {live.name}", [Difference(reason, ddl)] if reason else [], self.strategy, lambda: ddl)

    def _dropping_table(self, live: HiveTable, stores: Stores) -> list[Ddl]:
        table = files_of(self, live.name, stores)
        loses_data = self.owns_files(live) and (table is None or any(file.size for file in table.files({})))
        if loses_data and self.migration_strategy is None and self.strategy is MigrationStrategy.ALTER:
            raise BuildError(
                f"{live.name} is a table that holds data, and not a view",
                hint="Drop it yourself. Or set 'migrationStrategy: alter_replace', which drops it with all its rows.",
            )
        return list(self.dropping(live, loses_data))

    def destroy(self, runtime: Runtime) -> None:
        if (live := self.live(runtime.stores)) is None:
            return
        if not live.is_view:
            raise BuildError(f"refusing to destroy {live.name}, which is a table and not a view")
        catalog_of(runtime.stores).run(live.name, [ddl.statement for ddl in self.dropping(live, False)])
