"""Measures the stages of one execution: the relations that it reads and writes, and the mappings between them."""

from __future__ import annotations

import logging
import statistics
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count

from flow_assets.core.metrics.report import BuildReport, EngineUsed
from flow_assets.core.metrics.sources import ReadMetrics, collecting, note_source
from flow_assets.engines.base import Engine
from flow_assets.engines.choice import current_attempt
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.errors import explain
from flow_assets.engines.work import NodeOutput, Recording, Task, Work
from loader.entities import Mapping, Read, Relation
from loader.kinds import Entity
from loader.secrets import redact

log = logging.getLogger(__name__)
IN, OUT, ERROR, BYTES = "records.in", "records.out", "records.error", "bytes"
Figures = dict[str, float]
_counter_ids = count(1_000_000_000)


@dataclass
class _ReadStage(ReadMetrics):
    """One read of a relation."""

    counter: str | None = None


@dataclass
class _MappingStage:
    mapping: Mapping
    counters: dict[str, str] = field(default_factory=dict)
    """The plan text of each output's row counter."""
    rejected: int = 0


class Meter:
    """Collects an execution's metrics without a costly pass over the data. It does nothing without a report."""

    def __init__(self, report: BuildReport | None = None, counts_mappings: bool = False) -> None:
        self._report, self._counts_mappings = report, counts_mappings and report is not None
        self._spark: sql.SparkSession | None = None
        self._recording = Recording()
        self._tag = ""
        self._names: dict[tuple[str, str], str] = {}
        self._sources: dict[str, dict[tuple[int, str], _ReadStage]] = {}
        self._steps: dict[int, _MappingStage] = {}
        self._sinks: dict[str, Figures] = {}

    def start(self, engine: Engine, tag: str, cleanup: ExitStack) -> None:
        """Start measuring. `tag` is on all of the execution's Spark jobs."""
        if self._report:
            spark = engine.spark
            self._spark, self._tag, self._recording = spark, tag, cleanup.enter_context(engine.recording(tag))
            # Now, since a build that is cancelled asks Spark nothing more.
            master = spark.conf.get("spark.master", None)
            self._report.engine = EngineUsed(
                engine.name, engine.version, master and redact(master), None, current_attempt().reason
            )

    def stage_name(self, role: str, entity: Entity) -> str:
        """Return the entity's name, with its role in front if an earlier stage has that name."""
        # One that is written in place goes by the name in the label of what holds it.
        name = entity.name or entity.label.partition("'")[2].rpartition("'")[0] or entity.kind
        if (role, name) not in self._names:
            self._names[role, name] = f"{role}:{name}" if name in self._names.values() else name
        return self._names[role, name]

    @contextmanager
    def reading(self, read: Read) -> Iterator[None]:
        reads = self._sources.setdefault(self.stage_name("source", read.relation), {})
        with collecting(reads.setdefault(read.identity, _ReadStage())):
            yield

    def source_rows(self, read: Read, frame: sql.DataFrame) -> sql.DataFrame:
        stage = self._sources[self.stage_name("source", read.relation)][read.identity]
        if self._counts_mappings and self._recording.counts_filters:
            frame, stage.counter = _with_row_counter(frame)
        elif stage.rows is None:
            stage.counter = self._recording.mark_source(frame)
        return frame

    def mapping_rows(self, mapping: Mapping, frames: dict[str, sql.DataFrame]) -> dict[str, sql.DataFrame]:
        if not (self._counts_mappings and self._recording.counts_filters):
            return frames
        step, counted = self._steps.setdefault(id(mapping), _MappingStage(mapping)), {}
        for output, frame in frames.items():
            counted[output], step.counters[output] = _with_row_counter(frame)
        return counted

    def rejected(self, by: Relation | Mapping, records: int) -> None:
        """Count rejected records. This makes a mapping a stage even where mappings are not counted."""
        if isinstance(by, Mapping):
            self._steps.setdefault(id(by), _MappingStage(by)).rejected = records
        else:
            note_source(rejected=records)

    @contextmanager
    def writing(self, relation: Relation) -> Iterator[None]:
        name = self.stage_name("sink", relation)
        self._sinks.setdefault(name, {})
        if spark := self._spark:
            spark.addTag(tag := self._writing_tag(name))
        try:
            yield
        finally:
            if spark:
                with suppress(Exception):
                    spark.removeTag(tag)

    def _writing_tag(self, sink: str) -> str:
        return f"{self._tag}_writes_{list(self._sinks).index(sink)}_"

    def staged(self, relation: Relation, rows: int) -> None:
        """Count the rows that reached a sink. A second staging, without the rejects, leaves the count as it is."""
        self._recording.settle()
        figures = self._sinks[self.stage_name("sink", relation)]
        figures |= {IN: figures.get(IN, rows), OUT: 0}

    def published(self, relation: Relation, rows: int, size: int | None) -> None:
        figures = self._sinks[self.stage_name("sink", relation)]
        figures |= {OUT: rows, ERROR: figures[IN] - rows} | _known({BYTES: size})

    def finish(self, quietly: bool = False) -> None:
        """Puts the figures into the report. One that cannot be had is left out, and fails nothing."""
        if not (self._report and self._spark):
            return
        for name, reads in self._sources.items():
            if detected := [redact(note) for source in reads.values() for note in source.detected]:
                self._report.detected[name] = detected
        work = Work()
        try:
            work = self._recording.work()
            executors = len({task.executor for task in work.tasks} - {None}) or None
            self._report.engine = self._report.engine and replace(self._report.engine, executors=executors)
        except Exception as error:
            level = logging.DEBUG if quietly else logging.WARNING
            log.log(level, "%s: no task metrics: %s", self._report.label, explain(error).message)
        self._report.stages |= {stage: figures for stage, figures in self._stages(work) if figures}

    def _stages(self, work: Work) -> Iterator[tuple[str | None, Figures]]:
        yield None, _times(work.tasks)
        read_rows: dict[tuple[int, str], int | None] = {}
        for name, reads in self._sources.items():
            by_node = {identity: _scanned(source, work) for identity, source in reads.items()}
            read_rows |= {identity: each.rows if each else None for identity, each in by_node.items()}
            whole, rejected = _joined(by_node.values()), sum(source.rejected for source in reads.values())
            size = _total([source.bytes for source in reads.values()])
            taken = whole.rows + rejected if whole else None
            yield name, _row_figures(taken, whole, rejected) | _known({BYTES: size})
        yield from self._mapping_stages(work, read_rows)
        for name, figures in self._sinks.items():
            tasks = [task for task in work.tasks if self._writing_tag(name) in task.tags]
            yield name, figures | _times([task for task in tasks if task.wrote_rows] or tasks)

    def _mapping_stages(
        self, work: Work, read_rows: dict[tuple[int, str], int | None]
    ) -> Iterator[tuple[str, Figures]]:
        by_node = {
            (key, output): produced
            for key, step in self._steps.items()
            for output, counter in step.counters.items()
            if (produced := work.output_of([counter]))
        }
        for key, step in self._steps.items():
            inputs = {(id(ref.get()), ref.output) for ref in step.mapping.inputs()}
            taken = [by_node[each].rows if each in by_node else None for each in inputs]
            taken += [read_rows.get(read.identity) for read in step.mapping.own_reads()]
            outputs = _joined([by_node[key, output] for output in step.counters if (key, output) in by_node])
            if outputs or not step.counters:
                figures = _row_figures(_total(taken), outputs, step.rejected) | {ERROR: step.rejected}
                yield self.stage_name("mapping", step.mapping), figures


def _with_row_counter(frame: sql.DataFrame) -> tuple[sql.DataFrame, str]:
    """Adds a filter that passes every row, and that Spark counts. Also gives its text in the plan.

    Being non-deterministic, it stays where it is. `observe` would count twice below a sort, and get lost in a view.
    """
    number = -next(_counter_ids)
    return frame.where(F.spark_partition_id() != number), f"SPARK_PARTITION_ID() = {number})"


def _scanned(source: _ReadStage, work: Work) -> NodeOutput | None:
    marks = [[source.counter]] if source.counter else source.scans
    seen = _joined([produced for mark in marks if (produced := work.output_of(mark))])
    if source.rows is not None:
        return NodeOutput(source.rows + source.python_rows, seen.tasks if seen else frozenset())
    return seen if source.counter or seen is None else NodeOutput(seen.rows + source.python_rows, seen.tasks)


def _joined(by_node: Collection[NodeOutput | None]) -> NodeOutput | None:
    known = [produced for produced in by_node if produced]
    if not known or len(known) < len(by_node):
        return None
    return NodeOutput(sum(each.rows for each in known), frozenset(task for each in known for task in each.tasks))


def _total(figures: list[int | None]) -> int | None:
    return None if not figures or None in figures else sum(filter(None, figures))


def _known(figures: dict[str, int | None]) -> Figures:
    return {name: value for name, value in figures.items() if value is not None}


def _row_figures(taken: int | None, produced: NodeOutput | None, rejected: int) -> Figures:
    return _known({IN: taken, OUT: produced.rows, ERROR: rejected}) | _times(produced.tasks) if produced else {}


def _times(tasks: Collection[Task]) -> Figures:
    measures = {"total": sum, "avg": statistics.fmean, "min": min, "max": max, "stddev": statistics.pstdev}
    seconds = [task.seconds for task in tasks]
    return {f"process.time.{name}": round(of(seconds), 6) for name, of in measures.items()} if tasks else {}  # type: ignore[operator]
