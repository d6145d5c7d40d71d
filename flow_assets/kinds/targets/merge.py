from __future__ import annotations

from functools import cached_property, partial
from typing import ClassVar, Literal

from flow_assets.build.writing_target import WritingTarget
from flow_assets.common.errors import BuildError
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Destination, Mode
from flow_assets.core.relations.merge import CLAUSE, Effect, Merge, MergeAction, old_value
from flow_assets.core.sql_guards.planning import Evaluator
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.conditions import all_of
from flow_assets.engines.spark.types import column, columns_of
from flow_assets.storage.build_record import Severity
from flow_assets.storage.stores import Stores
from loader.entities import Mapping, Read, Relation
from loader.errors import located, suggest
from loader.field_types import INTEGER_BITS
from loader.models import Model
from loader.references import Ref
from loader.sql import Expression

_ROW = "__row"
_KEYS_LISTED = 1000


class Clause(Model):
    action: MergeAction
    """`insert` for a source row without a match; `update` or `delete` for a matched one."""
    condition: Expression | None = None
    columns: dict[str, Expression] = {}
    """The value of each column that it sets. By default, the source's columns of the same names."""


class MergeTarget(WritingTarget):
    """Inserts, updates and deletes rows of a database table, as SQL's `MERGE` does. It runs once for each input.

    Conditions and values are Spark SQL over `source.` and `target.`. The first clause that holds for a row applies.
    The rows as they will be are verified, and then all changes are made in one transaction.

    ```yaml
    kind: merge
    mapping: people
    relation:
      kind: jdbcTable
      connection: shop_db
      table: residents
      schema: {fields: [{name: id, type: int}, {name: city}], primaryKey: id}
    clauses:
      - {action: delete, condition: source.city IS NULL}
      - {action: update, columns: {city: upper(source.city)}}
      - {action: insert}
    ```
    """

    is_merge: ClassVar[bool] = True

    kind: Literal["merge"]
    relation: Ref[Relation]
    """By name, or written in place."""
    mapping: Ref[Mapping]
    merge_key: list[str] = []
    """Columns that are equal in rows that match. With no `condition` either, the relation's upsert key."""
    condition: Expression | None = None
    """What else holds for rows that match."""
    clauses: list[Clause]

    def validate_definition(self) -> None:
        if self.mode or not self.clauses:
            raise self.error("a merge has no 'mode'" if self.mode else "a merge needs 'clauses'")

    def output(self) -> Read:
        with located(self.origin.location, self.label):
            return Read(self.relation.get(), {})

    @property
    def output_mode(self) -> Mode:
        """Like an append, it must not be repeated for the same input."""
        return Mode.APPEND

    @property
    def _key(self) -> list[str]:
        return self.merge_key or ([] if self.condition else self.sink.upsert_key())

    def sink_destination(self, stores: Stores) -> Destination:
        if any(rule.severity is Severity.REJECT for rule in self.sink.rules()):
            raise self.error("a merge cannot set rows aside", "Give the relation's checks the severity error or warn.")
        return self.sink.merge_destination(self._merge, self.name, stores)

    @cached_property
    def _merge(self) -> Merge:
        texts = [self.condition, *(text for c in self.clauses for text in (c.condition, *c.columns.values()))]
        words = {word.strip("`").lower() for text in texts if text for word in text.words}
        replaces_rows = any(clause.action is not MergeAction.INSERT for clause in self.clauses)
        return Merge(self._key, words | {name.lower() for name in self._key}, self._effects, replaces_rows)

    def _table(self, execution: Execution) -> sql.DataFrame:
        """Reads the table that is merged into, without making it an input."""
        return self.sink.own_rows({}, self._merge.reads, execution)

    def _settings(
        self, clause: Clause, source: list[str], table: list[str], evaluator: Evaluator
    ) -> dict[str, sql.Column]:
        """The values to assign, by column name as the table spells it."""
        if clause.action is MergeAction.DELETE:
            return {}
        spelled = {name.lower(): name for name in table}
        if unknown := [name for name in clause.columns if name.lower() not in spelled]:
            raise clause.error(f"{self.sink.label} has no column '{unknown[0]}'", suggest(unknown[0], table))
        given = {spelled[name.lower()]: evaluator.expression(value) for name, value in clause.columns.items()}
        if not (settings := given or {spelled[n.lower()]: column("source", n) for n in source if n.lower() in spelled}):
            raise clause.error(f"the rows share no column with {self.sink.label}", "Give the clause 'columns'.")
        return settings

    def _effects(self, execution: Execution) -> list[Effect]:
        source, table = execution.frame(self.mapping).columns, self._table(execution).columns
        plain = Evaluator(execution)
        return [Effect(clause.action, list(self._settings(clause, source, table, plain))) for clause in self.clauses]

    def _narrowed(self, table: sql.DataFrame, source: sql.DataFrame) -> sql.DataFrame:
        """A small merge lets the database pick the rows that may match."""
        for name in self._key:
            ours, theirs = (columns_of(frame.select(column(name)).schema)[0].type.name for frame in (source, table))
            if {ours, theirs} <= INTEGER_BITS.keys():
                values = [row[0] for row in source.select(column(name)).distinct().limit(_KEYS_LISTED + 1).collect()]
                if len(values) <= _KEYS_LISTED:
                    table = table.where(column(name).isin([value for value in values if value is not None]))
        return table

    def rows(self, execution: Execution) -> sql.DataFrame:
        source, table = execution.frame(self.mapping).localCheckpoint(), self._table(execution)
        if self._merge.before_reading:
            self._merge.before_reading(source)
        changes = execution.planned(partial(self._changes, source, self._narrowed(table, source))).localCheckpoint()
        self._refuse_ambiguity(changes)
        return changes.drop(_ROW)

    def _changes(self, source: sql.DataFrame, table: sql.DataFrame, evaluator: Evaluator) -> sql.DataFrame:
        settings = [self._settings(clause, source.columns, table.columns, evaluator) for clause in self.clauses]
        numbered = table.withColumn(_ROW, F.monotonically_increasing_id())
        matches = [column("source", name) == column("target", name) for name in self._key]
        matches += [evaluator.expression(self.condition)] if self.condition else []
        pairs = source.alias("source").join(numbered.alias("target"), all_of(matches), "left")
        row, number = column("target", _ROW), F.lit(None).cast("int")
        for index, clause in reversed(list(enumerate(self.clauses))):
            applies = row.isNull() if clause.action is MergeAction.INSERT else row.isNotNull()
            holds = evaluator.expression(clause.condition) if clause.condition else F.lit(True)
            number = F.when(applies & holds, index).otherwise(number)

        def value(name: str) -> sql.Column:
            chosen = column("target", name)
            for index, each in enumerate(settings):
                chosen = F.when(F.col(CLAUSE) == index, each[name]).otherwise(chosen) if name in each else chosen
            return chosen.alias(name)

        old = (column("target", name).alias(old_value(name)) for name in table.columns)
        changed = pairs.withColumn(CLAUSE, number).where(F.col(CLAUSE).isNotNull())
        return changed.select(*map(value, table.columns), *old, CLAUSE, row.alias(_ROW))

    def _refuse_ambiguity(self, changes: sql.DataFrame) -> None:
        shown = [F.first(column(old_value(name))).cast("string").alias(name) for name in self._key]
        counts = changes.where(F.col(_ROW).isNotNull()).groupBy(_ROW).agg(F.count("*").alias("__rows"), *shown)
        if found := counts.where(F.col("__rows") > 1).head():
            key = ", ".join(f"{name}={found[name]}" for name in self._key)
            raise BuildError(
                f"{found['__rows']} source rows match one row of the table{f' ({key})' if key else ''}, "
                "so nothing was published",
                hint="Keep one of them, with a mapping of kind 'latest' or 'deduplicate'.",
            )
