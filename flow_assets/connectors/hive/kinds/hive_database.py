from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from flow_assets.common.errors import BuildError, MissingInput
from flow_assets.connectors.hive.catalog import catalog_of
from flow_assets.connectors.hive.structure import refuse_odd_name
from flow_assets.connectors.hive.tables import DEFAULT_DATABASE, database_resource, literal
from flow_assets.core.metrics.report import BuildReport
from flow_assets.core.relations.migration import Ddl
from flow_assets.core.runtime import Runtime
from flow_assets.core.spark_files import spark_path
from flow_assets.core.target import Target
from flow_assets.storage.removal import refuse_protected
from flow_assets.storage.stores import Stores, scheme_of
from loader.errors import some
from loader.models import Mark
from loader.phases import Phase
from loader.resources import Resource
from loader.sql import quote


class HiveDatabaseTarget(Target):
    """Creates a database of the Hive metastore before its tables, and destroys it after them.

    A database that still holds tables or files is not destroyed.

    ```yaml
    kind: hiveDatabase
    database: census
    location: $basedir/census
    ```
    """

    needs_hive: ClassVar[bool] = True

    kind: Literal["hiveDatabase"]
    database: str
    catalog: str | None = None
    """The name of a Spark catalog. By default, the metastore is used."""
    location: Annotated[str | None, Mark.PATH] = None
    """The folder for its tables. By default, `NAME.db` in the warehouse."""

    def validate_definition(self) -> None:
        refuse_odd_name(self.database.strip())
        if self.location and self.location.strip():
            scheme_of(self.scope.uri(self.location))

    @property
    def _sql(self) -> str:
        return ".".join(quote(name.strip()) for name in (self.catalog, self.database) if name and name.strip())

    def phases(self) -> set[Phase]:
        return {Phase.CREATE, Phase.VERIFY, Phase.DESTROY}

    def creates(self) -> list[Resource]:
        return [database_resource(self.database.strip())]

    def why_uncontainable(self) -> str | None:
        return "it changes the Hive metastore"

    def _exists(self, stores: Stores) -> bool:
        catalog = catalog_of(stores)

        def find() -> bool:
            with catalog.session() as spark:
                return spark.catalog.databaseExists(self._sql)

        return find() if self.catalog else bool(catalog.cached(self._sql, "exists", find))

    def why_needless(self, phase: Phase, runtime: Runtime) -> str | None:
        if phase is Phase.VERIFY or self._exists(runtime.stores) != (phase is Phase.CREATE):
            return None
        return "it exists" if phase is Phase.CREATE else "it does not exist"

    def pending_ddl(self, runtime: Runtime) -> list[Ddl]:
        if self._exists(runtime.stores):
            return []
        place = ""
        if self.location and self.location.strip():
            refuse_protected(uri := self.scope.uri(self.location), self.scope.project, "keep a database in")
            place = f" LOCATION {literal(spark_path(uri))}"
        return [Ddl(f"CREATE DATABASE IF NOT EXISTS {self._sql}{place}")]

    def create(self, runtime: Runtime, report: BuildReport) -> None:
        catalog_of(runtime.stores).run(self._sql, [ddl.statement for ddl in self.pending_ddl(runtime)])
        self.verify(runtime, report)

    def verify(self, runtime: Runtime, report: BuildReport) -> None:
        if not self._exists(runtime.stores):
            raise MissingInput(f"there is no database {self.database}", hint="Run the create phase.")

    def destroy(self, runtime: Runtime, report: BuildReport) -> None:
        catalog = catalog_of(runtime.stores)
        if self.database.strip().lower() == DEFAULT_DATABASE:
            report.reason = "the default database always stays"
            return
        if tables := [row[1] for row in catalog.rows(f"SHOW TABLES IN {self._sql}") if not row[2]]:
            raise BuildError(
                f"refusing to destroy the database {self.database}, which still holds {some(tables)}",
                hint="Destroy those first, or drop them yourself.",
            )
        if (self.catalog or "spark_catalog") == "spark_catalog":
            self._refuse_to_take_files(catalog.folder_of(self._sql), runtime.stores)
        catalog.run(self._sql, [f"DROP DATABASE IF EXISTS {self._sql}"])

    def _refuse_to_take_files(self, folder: str, stores: Stores) -> None:
        refuse_protected(folder, self.scope.project, "destroy")
        if stores.of(folder).entries(folder) is not None and any(True for _ in stores.of(folder).walk(folder)):
            raise BuildError(
                f"refusing to destroy the database {self.database}, since Hive would delete the files in {folder}",
                hint="They may be an external table's. Move or remove them first.",
            )

    def why_spark(self) -> str | None:
        return "Hive"
