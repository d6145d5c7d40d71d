"""Turns mappings and relations into DataFrames, for one target."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, cast

from flow_assets.common.errors import BuildError, LostValue, MissingInput, UnreadableInput
from flow_assets.core.conversion.column_metadata import declared_columns_of, declared_frame, without_lengths
from flow_assets.core.engine_needs import require_engine_for
from flow_assets.core.metrics.meter import Meter
from flow_assets.core.metrics.report import Measurement
from flow_assets.core.relations.missing_partitions import may_have_gaps, refuse_gaps
from flow_assets.core.spark_files import SparkFiles
from flow_assets.engines.base import Engine
from flow_assets.engines.choice import current_attempt, engine_of, prefer_spark
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.errors import attributed, explain, stop_in
from flow_assets.engines.spark.interrupts import is_ctrl_c, restoring_ctrl_c
from flow_assets.engines.spark.session import is_connect
from flow_assets.storage.build_record import REJECT_REASON, REJECT_RECORD, REJECT_SOURCE, Finding
from flow_assets.storage.digests import content_versions
from flow_assets.storage.stores import Stores
from loader.entities import IfMissing, Read, upstream_mappings
from loader.errors import FlowAssetsError, counted, distinct
from loader.field_types import Column
from loader.models import Origin
from loader.project import Project
from loader.references import Ref
from loader.secrets import redact
from loader.sql import THIS, Sql

if TYPE_CHECKING:
    from flow_assets.core.mapping import Mapping
    from flow_assets.core.relations.base import Relation, Snapshot
    from flow_assets.core.sql_guards.planning import Plan

log = logging.getLogger(__name__)


class Inputs:
    """Lists each input once, so that what is read is exactly what was fingerprinted."""

    def __init__(self, stores: Stores) -> None:
        self.stores = stores
        self.pinned: dict[tuple[int, str], Snapshot] = {}
        self._listed: dict[tuple[int, str], tuple[Read, Snapshot]] = {}
        self._versions: dict[tuple[int, str], dict[str, str] | None] = {}
        self._absent: set[tuple[int, str]] = set()

    def pin(self, read: Read, snapshot: Snapshot) -> None:
        """Set the snapshot of an input that cannot be listed, such as the messages that a build has taken."""
        self.pinned[read.identity] = snapshot

    def snapshot(self, read: Read) -> Snapshot:
        if read.identity in self.pinned:
            return self.pinned[read.identity]
        if read.identity not in self._listed:
            with attributed(read.relation.origin):
                self._listed[read.identity] = read, self._list(read)
        return self._listed[read.identity][1]

    def _list(self, read: Read) -> Snapshot:
        from flow_assets.core.relations.base import Snapshot

        relation = cast("Relation", read.relation)
        try:
            snapshot = relation.snapshot(read.selection, self.stores)
        except MissingInput:
            if read.if_missing is not IfMissing.EMPTY:
                raise
            self._absent.add(read.identity)
            return Snapshot({})
        stored = relation.stored_partitions(read.selection, snapshot, self.stores) if may_have_gaps(read) else None
        if stored is not None:
            refuse_gaps(read, (partition.values for partition in stored))
        return snapshot

    def is_absent(self, read: Read) -> bool:
        """Whether there is nothing to read, and `ifMissing` takes that for no rows."""
        return read.if_missing is IfMissing.EMPTY and not self.snapshot(read).versions and read.identity in self._absent

    def versions(self, read: Read) -> dict[str, str] | None:
        """Return the snapshot's versions, with each file's version taken from its content."""
        if not (snapshot := self.snapshot(read)).files or snapshot.versions is None:
            return snapshot.versions
        if read.identity not in self._versions:
            with attributed(read.relation.origin):
                self._versions[read.identity] = snapshot.versions | content_versions(snapshot.files, self.stores)
        return self._versions[read.identity]

    @property
    def size(self) -> int:
        """The total bytes of the files that have been listed."""
        return sum(snapshot.size for _, snapshot in self._listed.values())

    def have_changed(self) -> bool:
        again = Inputs(self.stores)
        watched = [(read, old.state) for read, old in self._listed.values() if old.state is not None]
        return any(again.snapshot(read).state != state for read, state in watched)


class Execution:
    """Starts Spark at first need. As a context manager, it leaves the session as it found it."""

    only_describes = False
    """Whether nothing but the frames' columns will be looked at."""

    def __init__(
        self,
        project: Project,
        inputs: Inputs,
        start_spark: Callable[[], sql.SparkSession],
        lenient: bool = False,
        meter: Meter | None = None,
    ) -> None:
        self.project, self.inputs, self.stores, self.lenient = project, inputs, inputs.stores, lenient
        self.cleanup, self.meter = ExitStack(), meter or Meter()
        self.files = SparkFiles(self)
        self.parse_losses: list[Finding] = []
        """The findings about values that were lost in reading or converting."""
        self.found_columns: dict[str, list[str]] = {}
        """The column names of each relation that was read and declares none, by its label."""
        self.rejected: list[sql.DataFrame] = []
        """The records that sources and mappings could not make rows of."""
        self.observers: list[Callable[[], list[Measurement]]] = []
        """A function for each planned `observe` mapping, which returns its measurements."""
        shared = current_attempt().fetched
        self.fetched: dict[int, tuple[Relation, list[bytes]]] = {} if shared is None else shared
        """The servers' replies, by the id of the relation. `describe` shares them, so that none is asked twice."""
        self.diagnoses: list[tuple[Origin, Callable[[], object]]] = []
        """For each file read and conversion, a function that raises an error naming all of its bad input."""
        self._start_spark = start_spark
        self._tag = f"flow_assets_{uuid.uuid4().hex[:12]}"
        self._frames: dict[int, dict[str, sql.DataFrame]] = {}
        self._reads: dict[tuple[int, str], sql.DataFrame] = {}
        self._views: dict[int, tuple[str, sql.DataFrame]] = {}

    @cached_property
    def spark(self) -> sql.SparkSession:
        spark = self._start_spark()
        self.cleanup.enter_context((engine := engine_of(spark)).configured(self.project.config))
        spark.addTag(self._tag)
        self.at_end(spark.removeTag, self._tag)
        self.meter.start(engine, self._tag, self.cleanup)
        return spark

    @property
    def engine(self) -> Engine:
        return engine_of(self.spark)

    def at_end(self, action: Callable[..., object], *arguments: object) -> None:
        """Tidy up in Spark later, if it is still alive by then."""

        def attempt() -> None:
            with suppress(Exception):
                action(*arguments)

        self.cleanup.callback(attempt)

    def interrupt(self) -> None:
        """Stop this execution's Spark jobs, which go on when the Python call to them is cut short."""
        if "spark" in self.__dict__:
            with suppress(Exception):
                self.engine.interrupt(self._tag)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is not None:
            self.interrupt()
        with restoring_ctrl_c(), self.cleanup:
            if isinstance(error, Exception) and is_ctrl_c(error):
                raise KeyboardInterrupt from None
            if error is None or isinstance(error, Exception):
                self.meter.finish(quietly=error is not None)
            if isinstance(error, Exception | NeedsSpark):
                self.files.confirm()
            if isinstance(error, Exception):
                failure = explain(error)
                if isinstance(failure, LostValue) and stop_in(f"{error} {error.__cause__}"):
                    # Spark may drop the row first, in a join or a filter, or skip the operand beside a NULL.
                    prefer_spark("a lost value that Spark may not come to")
                if isinstance(failure, UnreadableInput | LostValue):
                    self._name_all_that_is_unreadable(error)
                if isinstance(failure, LostValue) and failure is not error:
                    raise failure from error

    def _name_all_that_is_unreadable(self, first: Exception) -> None:
        found: list[FlowAssetsError] = []
        for origin, diagnose in list(self.diagnoses):
            try:
                with attributed(origin):
                    diagnose()
            except (UnreadableInput, LostValue) as error:
                found.append(error)
            except Exception:
                log.debug("the search for more unreadable files failed", exc_info=True)
        if found := distinct(found):
            raise (found[0] if len(found) == 1 else BuildError("\n".join(map(str, found)))) from first

    def frame(self, ref: Ref[Any]) -> sql.DataFrame:
        """Return a mapping's output. Each mapping is planned once."""
        if id(ref.get()) not in self._frames:
            # Inputs first, so that a long chain needs no deep recursion.
            for mapping in upstream_mappings([ref]):
                self.outputs(cast("Mapping", mapping))
        return self._frames[id(ref.get())][ref.output]

    def outputs(self, mapping: Mapping) -> dict[str, sql.DataFrame]:
        if id(mapping) not in self._frames:
            with attributed(mapping.origin):
                require_engine_for(mapping)
                frames = mapping.frames(self)
                for frame in frames.values():
                    # Spark Connect analyses lazily, and would blame a later mapping. A filter's schema is cached.
                    _ = frame.select("*").schema
                self._frames[id(mapping)] = self._finished(mapping, frames)
        return self._frames[id(mapping)]

    def _finished(self, mapping: Mapping, frames: dict[str, sql.DataFrame]) -> dict[str, sql.DataFrame]:
        if not mapping.inputs() and is_connect(self.spark):
            frames = {output: self.unshared(frame) for output, frame in frames.items()}
        return mapping.with_hints(self.meter.mapping_rows(mapping, frames), self)

    def unshared(self, frame: sql.DataFrame) -> sql.DataFrame:
        """Make the plan unique. Spark shares cached frames by plan, and another run's may hold older input."""
        return frame.where(F.lit(self._tag).isNotNull())

    def reject(self, by: Relation | Mapping, records: sql.DataFrame) -> int:
        """Sets records aside, for a build to keep, and counts them. Called from `read` or `transform`.

        They have the text columns `REJECT_SOURCE`, `REJECT_RECORD` and `REJECT_REASON`, and should be cheap to compute.
        """
        if self.only_describes:
            return 0
        first = F.min(F.concat_ws("\0", REJECT_SOURCE, F.substring(REJECT_REASON, 1, 300)))
        count, example = records.agg(F.count("*"), first).collect()[0]
        self.meter.rejected(by, count)
        if count:
            self.rejected.append(records.select(REJECT_SOURCE, REJECT_RECORD, REJECT_REASON))
            source, reason = map(redact, example.partition("\0")[::2])
            where = "at" if source == by.label else f"{source}:"
            log.warning("%s rejected %s, such as %s %s", by.label, counted(count, "record"), where, reason)
        return int(count)

    def measurements(self) -> list[Measurement]:
        """Return the measurements of the `observe` mappings that were planned."""
        return [measurement for observer in self.observers for measurement in observer()]

    def read(self, read: Read) -> sql.DataFrame:
        if read.identity not in self._reads:
            with attributed(read.relation.origin), self.meter.reading(read):
                frame = self._read(cast("Relation", read.relation), read)
                self._reads[read.identity] = self.meter.source_rows(read, frame)
                if read.relation.declared_columns() is None:
                    # Two reads of one relation may find different columns, and then neither list is the relation's.
                    agree = self.found_columns.get(read.relation.label, frame.columns) == frame.columns
                    self.found_columns[read.relation.label] = frame.columns if agree else []
        return self._reads[read.identity]

    def replace_read(self, read: Read, frame: sql.DataFrame) -> None:
        self._reads[read.identity] = frame

    def _read(self, relation: Relation, read: Read) -> sql.DataFrame:
        require_engine_for(relation)
        if not self.inputs.is_absent(read):
            return relation.read(self.inputs.snapshot(read), self)
        if (columns := relation.all_columns(self)) is None:
            raise BuildError(
                "there is no data, and no rows can stand in for it, since its columns are not declared",
                hint="Give the relation a 'schema', or the mapping 'columns'.",
            )
        return declared_frame(self.spark, columns)

    def view(self, frame: sql.DataFrame) -> str:
        """Register the frame as a temporary view that no other execution can see or replace, and return its name."""
        if id(frame) not in self._views:
            name = f"{self._tag}_{len(self._views)}"
            frame.createOrReplaceTempView(name)
            self.at_end(self.spark.catalog.dropTempView, name)
            self._views[id(frame)] = name, frame
        return self._views[id(frame)][0]

    def resolved(self, text: Sql, this: sql.DataFrame | None) -> str:
        def view_of(table: str) -> str:
            if table != THIS:
                return self.view(self.frame(text.tables[table]))
            if this is None:
                raise text.origin.error(f"{THIS} has no meaning here")
            return self.view(this)

        return text.with_tables(view_of)

    def query(self, text: Sql, this: sql.DataFrame | None = None) -> sql.DataFrame:
        with attributed(text.origin):
            frame = self.planned(lambda evaluator: evaluator.query(text, this))
            # Spark gives a UNION the metadata of its first branch, whose text lengths need not hold for the others.
            return without_lengths(frame) if "union" in map(str.lower, text.words) else frame

    def expression(self, text: Sql) -> sql.Column:
        from flow_assets.core.sql_guards.planning import guarded_expression

        return guarded_expression(text, self)

    def where(self, frame: sql.DataFrame, condition: Sql | None) -> sql.DataFrame:
        return (
            self.planned(lambda evaluator: frame.where(evaluator.expression(condition, frame))) if condition else frame
        )

    def planned(self, plan: Plan) -> sql.DataFrame:
        """Build a frame from the project's SQL, with guards so that it loses no value in silence."""
        from flow_assets.core.sql_guards.planning import planned

        return planned(plan, self)

    def describe(self, ref: Ref[Any]) -> list[Column]:
        """Return a mapping's columns. Sources with a schema are not read, so their files may be long gone."""
        return declared_columns_of(self._describing.frame(ref).schema)

    def stored_columns(self, relation: Relation) -> list[Column]:
        """Return a relation's columns, from its data if it declares none. That data does not become an input."""
        return declared_columns_of(self._describing.read(Read(relation, {})).schema)

    @cached_property
    def with_rows(self) -> Execution:
        """An execution whose frames hold real rows, for a mapping whose columns depend on the data."""
        return self

    @cached_property
    def _describing(self) -> Execution:
        describing = _Describing(self.project, Inputs(self.stores), lambda: self.spark, self.lenient)
        describing.fetched, describing.inputs.pinned = self.fetched, self.inputs.pinned
        return self.cleanup.enter_context(describing)


class _Describing(Execution):
    only_describes = True

    def _read(self, relation: Relation, read: Read) -> sql.DataFrame:
        columns = relation.all_columns(self)
        return super()._read(relation, read) if columns is None else declared_frame(self.spark, columns)

    def _finished(self, mapping: Mapping, frames: dict[str, sql.DataFrame]) -> dict[str, sql.DataFrame]:
        return {output: mapping.documented(output, frame) for output, frame in frames.items()}

    @cached_property
    def with_rows(self) -> Execution:
        execution = Execution(self.project, self.inputs, lambda: self.spark, self.lenient)
        execution.fetched = self.fetched
        return self.cleanup.enter_context(execution)

    @cached_property
    def _describing(self) -> Execution:
        return self
