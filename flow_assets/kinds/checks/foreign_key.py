from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, ClassVar, Literal, cast

from flow_assets.common.errors import MissingInput
from flow_assets.core.checks.base import Check, ColumnCheck, SchemaCheck, Subject
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.conditions import all_of
from flow_assets.engines.spark.types import column, path_in
from loader.entities import Mapping, Read, Relation
from loader.references import Ref

if TYPE_CHECKING:
    from flow_assets.core.relations import base as relations


class _ForeignKeyCheck(Check):
    sees_existing: ClassVar[bool] = True

    relation: Ref[Relation] | None = None
    """The other side, with all of its partitions."""
    mapping: Ref[Mapping] | None = None
    """The other side, where no relation is given."""

    def validate_definition(self) -> None:
        if not (self.relation or self.mapping):
            raise self.error("a foreign key needs 'relation' or 'mapping'")

    def expectation(self) -> str:
        other = self.relation or self.mapping
        assert other is not None
        return f"has a match in {other.category} '{other.text}'"

    def reads(self) -> list[Read]:
        return super().reads() + ([Read(self.relation.get(), {})] if self.relation else [])

    def _other_side(self, subject: Subject) -> sql.DataFrame:
        if self.relation is None:
            assert self.mapping is not None
            return subject.execution.frame(self.mapping)
        if self.relation.get() is not subject.relation:
            return subject.execution.read(Read(self.relation.get(), {}))
        # The rows that it refers to are being published with it.
        sides = (rows for rows in (subject.existing, _other_partitions(subject)) if rows is not None)
        return reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), sides, subject.frame)

    def unmatched(self, subject: Subject, names: list[tuple[sql.Column, str]]) -> sql.Column:
        other = self._other_side(subject)
        pairs = [(ours, column(*path_in(other, theirs))) for ours, theirs in names]
        complete = all_of((ours.isNotNull() for ours, _ in pairs))
        return complete & ~subject.found_in(other, pairs, nulls_match=False)


def _other_partitions(subject: Subject) -> sql.DataFrame | None:
    relation = cast("relations.Relation", subject.relation)
    if subject.replaces_all or not relation.partition_keys():
        return None
    try:
        # Not through the execution: the relation that is being written is no input of its own.
        snapshot = relation.snapshot({}, subject.execution.stores)
    except MissingInput:
        return None
    if snapshot.versions == {}:
        return None
    return subject.in_other_partitions(relation.read(snapshot, subject.execution), relation)


class ColumnForeignKeyCheck(_ForeignKeyCheck, ColumnCheck):
    """Each value occurs in a column of another relation or mapping. NULLs are skipped.

    ```yaml
    kind: foreignKey
    mapping: people
    column: id
    ```
    """

    kind: Literal["foreignKey"]
    column: str | None = None
    """The other side's column; by default the one of the same name."""

    def failing(self, subject: Subject) -> sql.Column:
        return self.unmatched(subject, [(subject.column, self.column or subject.path[-1])])


class SchemaForeignKeyCheck(_ForeignKeyCheck, SchemaCheck):
    """Each key occurs in another relation or mapping. A key with any NULL part is skipped.

    ```yaml
    kind: foreignKey
    columns: [id, city]
    mapping: people
    ```
    """

    kind: Literal["foreignKey"]
    columns: list[str]
    """The columns of this side."""
    references: list[str] = []
    """The other side's columns; by default those of the same names."""

    def validate_definition(self) -> None:
        super().validate_definition()
        if not self.columns or len(self.references) not in (0, len(self.columns)):
            raise self.error("'columns' needs at least one name, and 'references' as many")

    def column_names(self) -> list[str]:
        return self.columns

    def failing(self, subject: Subject) -> sql.Column:
        names = zip(self.columns, self.references or self.columns, strict=True)
        return self.unmatched(subject, [(column(*path_in(subject.frame, ours)), theirs) for ours, theirs in names])
