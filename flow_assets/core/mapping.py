"""The base classes of mapping kinds."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar

from flow_assets.core.checks.rules import ColumnDocumentation, Documentation, Rule, declared_rules
from flow_assets.core.conversion.column_metadata import redeclared
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import UNKNOWN, Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.view_sql import Select, ViewComposer
from flow_assets.engines.spark import F, sql
from flow_assets.storage.build_record import Severity
from loader import entities
from loader.errors import suggest
from loader.field_types import Column
from loader.models import Choice, Mark
from loader.references import Ref
from loader.sql import Sql

MappingRef = Ref[entities.Mapping]


class StorageLevel(Choice):
    NONE = "NONE"
    OFF_HEAP = "OFF_HEAP"
    DISK_ONLY = "DISK_ONLY"
    DISK_ONLY_2 = "DISK_ONLY_2"
    DISK_ONLY_3 = "DISK_ONLY_3"
    MEMORY_ONLY = "MEMORY_ONLY"
    MEMORY_ONLY_2 = "MEMORY_ONLY_2"
    MEMORY_AND_DISK = "MEMORY_AND_DISK"
    MEMORY_AND_DISK_2 = "MEMORY_AND_DISK_2"

    @classmethod
    def synonyms(cls) -> dict[str, str]:
        # PySpark's levels are all serialized.
        return {f"{m}_SER{copies}": m + copies for m in ("MEMORY_ONLY", "MEMORY_AND_DISK") for copies in ("", "_2")}


class MappingDocumentation(Documentation):
    outputs: dict[str, Documentation] = {}
    """Descriptions and checks for each output, by its name."""


class Mapping(entities.Mapping):
    may_hold_logins: ClassVar[bool] = False

    cache: Annotated[StorageLevel, Mark.COSMETIC] = StorageLevel.NONE
    """Keeps the rows while a target builds, at this storage level of Spark's."""
    broadcast: Annotated[bool, Mark.COSMETIC] = False
    """Sends the rows to every executor for joins."""
    checkpoint: Annotated[bool, Mark.COSMETIC] = False
    """Computes the rows once and cuts the plan there."""
    description: Annotated[str | None, Mark.COSMETIC] = None
    documentation: Annotated[MappingDocumentation | None, Mark.VERIFIES] = None
    """Descriptions and checks. The checks run in every build that uses the mapping, as warnings by default."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        """Return the rows of the output `main`."""
        raise NotImplementedError

    def frames(self, execution: Execution) -> dict[str, sql.DataFrame]:
        """Override for outputs other than `main`."""
        return {"main": self.transform(execution)}

    @property
    def may_reject(self) -> bool:
        """Whether it may hand records to `Execution.reject`."""
        return False

    def as_sql(self, composer: ViewComposer) -> Select | None:
        """Return the output `main` as a query for a Hive view. The default, None, refuses the kind in a view."""
        return None

    def lineage(self, tracer: Tracer) -> Columns:
        """Return the columns of the output `main` with their sources. By default they are unknown."""
        return UNKNOWN

    def lineages(self, tracer: Tracer) -> dict[str, Columns]:
        """Override for outputs other than `main`."""
        return {"main": self.lineage(tracer)}

    @classmethod
    def implements(cls, *methods: str) -> bool:
        """Whether the kind has one of the methods, not counting one inherited from a kind whose rows it changes."""
        defined = (vars(kind).keys() & {*methods, "transform", "frames"} for kind in cls.__mro__)
        return not next(filter(None, defined)).isdisjoint(methods)

    def with_hints(self, frames: dict[str, sql.DataFrame], execution: Execution) -> dict[str, sql.DataFrame]:
        if self.checkpoint:
            frames = {name: frame.localCheckpoint(eager=False) for name, frame in frames.items()}
        if self.cache is not StorageLevel.NONE:
            import pyspark

            for frame in [frames["cache"]] if "cache" in frames else frames.values():
                execution.at_end(frame.persist(getattr(pyspark.StorageLevel, self.cache)).unpersist)
        return {name: F.broadcast(frame) for name, frame in frames.items()} if self.broadcast else frames

    def documented(self, output: str, frame: sql.DataFrame) -> sql.DataFrame:
        """Attach the descriptions from `documentation` to an output's columns, so that they travel downstream."""
        if self.documentation is None:
            return frame
        own = self.documentation.outputs.get(output, Documentation()).columns
        notes = [*self.documentation.columns, *own] if output == "main" else own
        return redeclared(frame, partial(_described, notes))

    def replaced(self) -> entities.Read | None:
        """Return its read of the partition that the build is about to replace, if it has one."""
        return None

    def rules(self) -> list[tuple[str, Rule]]:
        """Return each check with the name of its output."""
        if self.documentation is None:
            return []
        found = [
            (output, rule)
            for output, documented in [("main", self.documentation), *self.documentation.outputs.items()]
            for rule in declared_rules(documented.columns, documented.checks, Severity.WARN)
        ]
        for output, rule in found:
            if output not in self.outputs():
                raise rule.check.error(f"there is no output '{output}'", suggest(output, self.outputs()))
            if rule.severity is Severity.REJECT:
                raise rule.check.error("a mapping's check cannot reject rows", "Move it to the relation.")
        return found


def _described(notes: list[ColumnDocumentation], column: Column) -> Column:
    for note in (note for note in notes if note.name.lower() == column.name.lower()):
        members = tuple(_described(note.columns, member) for member in column.type.members)
        description = note.description or column.description
        column = replace(column, type=replace(column.type, members=members), description=description)
    return column


class FilteredMapping(Mapping):
    filter: Sql | None = None
    """Keeps the rows that this holds for."""

    def filtered(self, frame: sql.DataFrame, execution: Execution) -> sql.DataFrame:
        return execution.where(frame, self.filter)

    def frames(self, execution: Execution) -> dict[str, sql.DataFrame]:
        return {"main": self.filtered(self.transform(execution), execution)}

    def unfiltered_sql(self, composer: ViewComposer) -> Select | None:
        """Return what `transform` gives, as a query."""
        return None

    def as_sql(self, composer: ViewComposer) -> Select | None:
        select = self.unfiltered_sql(composer)
        return select and composer.where(select, self.filter)


class FiltersEarly(FilteredMapping):
    """The base of kinds whose `transform` applies the filter itself, before it changes the columns."""

    def frames(self, execution: Execution) -> dict[str, sql.DataFrame]:
        return {"main": self.transform(execution)}
