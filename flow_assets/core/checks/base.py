"""The base classes of check kinds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, ClassVar

from flow_assets.core.checks.row_counter import CheckVerdict, count_failures
from flow_assets.engines.spark import F, T, sql
from flow_assets.engines.spark.conditions import all_of
from flow_assets.engines.spark.types import column, fields_named
from flow_assets.storage.build_record import Severity
from loader.entities import Read, Relation, mappings_named_in, reads_of
from loader.kinds import Entity
from loader.models import Mark
from loader.sql import Sql

if TYPE_CHECKING:
    from flow_assets.core.execution import Execution


def not_true(condition: sql.Column) -> sql.Column:
    """Negates a condition so that, unlike with `~`, NULL gives true."""
    return ~F.coalesce(condition, F.lit(False))


@dataclass(frozen=True)
class Subject:
    """The rows that a check looks at."""

    frame: sql.DataFrame
    execution: Execution
    relation: Relation | None = None
    existing: sql.DataFrame | None = None
    """The published rows that an append adds to."""
    path: tuple[str, ...] = ()
    """The column, for a column check."""
    replaces_all: bool = False
    """Whether publishing these rows removes all other partitions."""

    @property
    def column(self) -> sql.Column:
        return column(*self.path)

    @cached_property
    def data_type(self) -> T.DataType:
        known = next((f.dataType for f in fields_named(self.frame, self.path[0]) if (f.name,) == self.path), None)
        return known or self.frame.select(self.column).schema[0].dataType

    def typed(self, text: str | None) -> sql.Column:
        """Casts a value from YAML to the column's type."""
        return F.lit(text).cast(self.data_type)

    def in_other_partitions(self, rows: sql.DataFrame, relation: Relation) -> sql.DataFrame:
        """Keeps the `rows` that lie in partitions where the subject has no rows."""
        keys = [key.name for key in relation.partition_keys()]
        return rows.join(self.frame.select(*map(column, keys)).distinct(), keys, "anti")

    def found_in(
        self, other: sql.DataFrame, pairs: Sequence[tuple[sql.Column, sql.Column]], *, nulls_match: bool
    ) -> sql.Column:
        """Whether `other` has a row that matches in each pair of our column and theirs."""
        theirs = other.select(*(c.alias(f"__key{i}") for i, (_, c) in enumerate(pairs))).distinct()
        # Spark Connect analyses lazily, and inside the subquery would take our column for one that they lack.
        _ = theirs.schema
        keys = [column(f"__key{i}") for i in range(len(pairs))]
        matches = (
            key.eqNullSafe(ours.outer()) if nulls_match else key == ours.outer()
            for key, (ours, _) in zip(keys, pairs, strict=True)
        )
        # Without the alias, Spark looks for our names beneath their projection first, and finds their columns.
        return theirs.alias("__other").where(all_of(matches)).exists()


class Check(Entity):
    shares_pass: ClassVar[bool] = True
    """Whether `failing` alone decides, so that the check can join the shared pass over the rows."""
    finds_rows: ClassVar[bool] = True
    sees_existing: ClassVar[bool] = False
    """Whether an append's rows are compared with those that are already published."""

    description: Annotated[str | None, Mark.COSMETIC] = None
    filter: Sql | None = None
    """Only the rows that this holds for are checked."""
    severity: Severity | None = None
    """`error` blocks the publish, `warn` does not, and `reject` sets the failing rows aside."""

    def validate_definition(self) -> None:
        if self.severity is Severity.REJECT and not self.finds_rows:
            raise self.error(f"a check of kind '{self.kind}' names no rows, so it cannot reject", "Use error or warn.")

    def expectation(self) -> str:
        """Says in a few words what a passing row satisfies."""
        raise NotImplementedError

    def failing(self, subject: Subject) -> sql.Column:
        """True for a row that fails, before `filter`. NULL counts as passing."""
        raise NotImplementedError

    def column_names(self) -> list[str]:
        """The subject's columns that the check names outside SQL."""
        return []

    def reads(self) -> list[Read]:
        return reads_of(mappings_named_in(self))

    def applies(self, subject: Subject) -> sql.Column:
        return F.expr(subject.execution.resolved(self.filter, None)) if self.filter else F.lit(True)

    def flag(self, subject: Subject) -> sql.Column:
        return F.coalesce(self.applies(subject) & self.failing(subject), F.lit(False))

    def judge(self, subject: Subject) -> CheckVerdict:
        return count_failures(subject.frame, [self.flag(subject)])[0]


class ColumnCheck(Check):
    category: ClassVar[str] = "column check"


class SchemaCheck(Check):
    category: ClassVar[str] = "schema check"
