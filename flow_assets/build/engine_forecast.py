"""Which engine a build would use, found by planning its queries on inputs without rows."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from flow_assets.build.staging import as_staged
from flow_assets.build.writing_target import WritingTarget
from flow_assets.core.checks.base import Subject
from flow_assets.core.conversion.column_metadata import declared_frame
from flow_assets.core.execution import Execution, Inputs
from flow_assets.core.relations.base import Relation
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from flow_assets.core.verification.one_pass import evaluate
from flow_assets.engines.choice import attempt_session, chosen_engine, planning_on_sail
from flow_assets.engines.fallback import NeedsRows, NeedsSpark
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.errors import attributed
from flow_assets.engines.spark.types import columns_of
from loader.engine_settings import EngineChoice
from loader.entities import Read, mappings_named_in
from loader.field_types import Column
from loader.resources import ResourceIndex
from loader.secrets import redact

log = logging.getLogger(__name__)
_UNSURE = "as far as can be told without its input"


@dataclass(frozen=True)
class Forecast:
    engine: EngineChoice
    reason: str | None = None


class Forecaster:
    """Takes targets in the order of their builds, since one may read what an earlier one has yet to write."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._forecasts: dict[str, Forecast | None] = {}
        self._written: ResourceIndex[tuple[Column, ...]] = ResourceIndex()

    def of(self, target: Target) -> Forecast | None:
        """None for a target that computes no rows. The first partition of a target stands for all."""
        if target.name not in self._forecasts:
            has_rows = isinstance(target, WritingTarget) or mappings_named_in(target) or target.reads()
            self._forecasts[target.name] = self._forecast(target) if has_rows else None
        return self._forecasts[target.name]

    def _forecast(self, target: Target) -> Forecast:
        runtime = self._runtime
        if chosen_engine(runtime.project) is EngineChoice.SPARK:
            return Forecast(EngineChoice.SPARK)
        if reason := runtime.why_never_sail(target):
            return Forecast(EngineChoice.SPARK, reason)
        try:
            with planning_on_sail(), _WithoutRows(runtime, self._written) as execution:
                for ref in mappings_named_in(target):
                    execution.frame(ref)
                if isinstance(target, WritingTarget):
                    self._plan_output(target, execution)
        except NeedsSpark as needs:
            return Forecast(EngineChoice.SPARK, redact(needs.reason))
        except (NeedsRows, Exception):
            # An error is the build's to report.
            log.debug("%s cannot be planned", target.label, exc_info=True)
            return Forecast(EngineChoice.SAIL, _UNSURE)
        return Forecast(EngineChoice.SAIL)

    def _plan_output(self, target: WritingTarget, execution: Execution) -> None:
        sink, rows = target.sink, target.rows(execution)
        with attributed(sink.origin):
            staged = as_staged(rows, target.output(), execution)
            columns = sink.with_partitions(columns_of(staged.schema))
            for place in sink.resources({}):
                self._written.add(place, tuple(columns))
            keys = [] if target.output().selection else [key.name for key in sink.partition_keys()]
            with suppress(NeedsRows):
                sink.plan_write(staged, keys, execution)
            stored = Subject(declared_frame(execution.spark, columns), execution, sink)
        checked = [(rule, stored) for rule in sink.rules()]
        checked += [(rule, Subject(execution.outputs(m)[at], execution)) for m, at, rule in target.mapping_rules()]
        for rule, subject in checked:
            with suppress(NeedsRows), attributed(rule.check.origin):
                evaluate([rule], {}, subject)


class _WithoutRows(Execution):
    only_describes = True

    def __init__(self, runtime: Runtime, written: ResourceIndex[tuple[Column, ...]]) -> None:
        super().__init__(runtime.project, Inputs(runtime.stores), partial(attempt_session, runtime.start_spark))
        self._written = written

    def _read(self, relation: Relation, read: Read) -> sql.DataFrame:
        planned = (list(columns) for place in read.resources() for columns in self._written.overlapping(place))
        if columns := relation.all_columns(self) or next(planned, None):
            return declared_frame(self.spark, columns)
        # Files on this machine tell their columns cheaply. Any others would have to be fetched.
        if all(place.uri.startswith("/") for place in read.resources()) and relation.is_quickly_listed:
            return super()._read(relation, read)
        raise NeedsRows
