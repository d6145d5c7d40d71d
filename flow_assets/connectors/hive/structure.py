"""The base class of Hive tables and views: a name in the metastore, which the create phase makes and migrates."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from flow_assets.connectors.hive.catalog import catalog_of
from flow_assets.connectors.hive.relation import CatalogRelation
from flow_assets.connectors.hive.staging import StagingTables
from flow_assets.connectors.hive.table_files import TableFiles
from flow_assets.connectors.hive.tables import HiveTable, HiveTableName, database_resource
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution
from flow_assets.core.relations.migrated import MigratedRelation
from flow_assets.core.relations.migration import Ddl
from flow_assets.engines.spark.errors import attributed
from flow_assets.storage.stores import Stores
from loader.entities import Read, Relation, definitions_behind, reads_behind
from loader.errors import ProjectError
from loader.models import walk
from loader.resources import Resource
from loader.templating.unknown import is_unknown

if TYPE_CHECKING:
    from flow_assets.core.runtime import Runtime

OWNS_FILES = "flow_assets.owns_files"
"""Marks a table that is external only because it was given a location."""


def refuse_odd_name(name: str) -> None:
    if not (is_unknown(name) or re.fullmatch(r"[A-Za-z0-9_]+", name)):
        raise ProjectError(f"Hive does not take the name '{name}'", hint="Use letters, digits and '_'.")


class HiveStructure(CatalogRelation, MigratedRelation):
    database: str | None = None
    """By default, `default`."""

    @property
    def table_name(self) -> HiveTableName:
        raise NotImplementedError

    def validate_definition(self) -> None:
        super().validate_definition()
        refuse_odd_name(self.table_name.table)
        refuse_odd_name(str(self.table_name.database))

    def source_sql(self) -> str:
        return self.table_name.sql

    def tables_read(self) -> list[HiveTableName]:
        return [self.table_name]

    def structure(self) -> list[Resource]:
        return [self.table_name.resource]

    def prerequisites(self) -> list[Resource]:
        tables = (place for read in reads_behind(self) for place in read.relation.resources({}))
        return [database_resource(str(self.table_name.database)), *tables]

    def live(self, stores: Stores) -> HiveTable | None:
        return catalog_of(stores).table(self.table_name)

    def exists(self, stores: Stores) -> bool:
        return self.live(stores) is not None

    def statements(self, execution: Execution) -> list[Ddl]:
        """Return the statements that create it, or migrate it to its declaration."""
        raise NotImplementedError

    def pending_ddl(self, execution: Execution) -> list[Ddl]:
        return self.statements(execution)

    def fits(self, live: HiveTable, execution: Execution) -> bool:
        raise NotImplementedError

    def tables_behind(self) -> list[HiveTableName]:
        """Return the tables whose columns decide this relation's."""
        relations = (read.relation for read in reads_behind(self))
        return [name for each in relations if isinstance(each, CatalogRelation) for name in each.tables_read()]

    def is_as_declared(self, stores: Stores) -> bool:
        if (live := self.live(stores)) is None:
            return False

        def check() -> bool:
            with self.execution(stores) as execution, attributed(self.origin):
                return self.fits(live, execution)

        if any(map(_depends_on_data, reads_behind(self))):
            return check()
        texts = [[entity.fingerprint(), _descriptions(entity)] for entity in [self, *definitions_behind(self)]]
        tables = [table and table.facts for table in map(catalog_of(stores).table, self.tables_behind())]
        question = (
            f"fits {digest([texts, tables, live.facts, self.policy, self.strategy, getattr(self, 'properties', None)])}"
        )
        return bool(catalog_of(stores).cached(self.table_name, question, check))

    def create(self, runtime: Runtime) -> None:
        self.migrate(runtime.stores)

    def migrate(self, stores: Stores) -> None:
        catalog_of(stores).invalidate(self.table_name)
        with self.execution(stores) as execution, attributed(self.origin):
            for ddl in self.statements(execution):
                if ddl.statement.startswith("DROP TABLE") and (live := self.live(stores)):
                    self.before_dropping(live, ddl.loses_data, stores)
                catalog_of(stores).run(self.table_name, [ddl.statement])
        # This caches the answer for the next command.
        self.is_as_declared(stores)

    def owns_files(self, live: HiveTable) -> bool:
        return live.is_managed or OWNS_FILES in live.properties

    def dropping(self, live: HiveTable, loses_data: bool) -> Sequence[Ddl]:
        is_view = live.is_view
        return [Ddl(f"DROP {'VIEW' if is_view else 'TABLE'} IF EXISTS {live.name.sql}", loses_data and not is_view)]

    def before_dropping(self, live: HiveTable, removes_files: bool, stores: Stores) -> None:
        if "location" not in live.facts or live.is_view or (live.why_not_plain_files and not live.is_managed):
            return
        table = TableFiles(self, live, stores)
        if live.is_managed or (removes_files and self.owns_files(live)):
            table.remove_all("destroy")
        elif removes_files:
            table.remove_own()
        else:
            table.sweep()
        StagingTables(live, table.catalog).sweep(set())


def _depends_on_data(read: Read) -> bool:
    return not isinstance(read.relation, CatalogRelation) and read.relation.declared_columns() is None


def _descriptions(entity: object) -> list[object]:
    """Collect an entity's descriptions. They become comments, but are in no fingerprint."""
    columns = entity.with_partitions(entity.declared_columns() or []) if isinstance(entity, Relation) else []
    own = [getattr(part, "summary", None) or getattr(part, "description", None) for part in walk(entity)]
    return [*own, *(column.description for column in columns)]
