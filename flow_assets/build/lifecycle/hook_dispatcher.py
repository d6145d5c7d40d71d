"""Tells hooks and metric sinks how one run of a job goes."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from flow_assets.core.hook import Event, Hook, HookStatus, scope_with
from flow_assets.core.metrics.board import Board
from flow_assets.core.metrics.figures import metrics_of
from flow_assets.core.metrics.report import BuildReport, Measurement, Status
from flow_assets.core.metrics.sink import Sink
from flow_assets.core.runtime import Runtime
from flow_assets.engines.spark.errors import explain
from loader.entities import Target
from loader.errors import FlowAssetsError, Location, collected, distinct, raise_all
from loader.jobs import Job
from loader.phases import Phase
from loader.project import Project
from loader.reading import Reader
from loader.scope import Scope
from loader.yaml_reader import Node

log = logging.getLogger(__name__)


def refuse_unknown_listeners(project: Project, job: Job) -> None:
    """Raises for an unknown kind or key in a hook, metric sink or board. Later failures only warn."""
    errors: list[FlowAssetsError] = []
    for node in [*project.namespace.hooks, *job.hooks]:
        with collected(errors):
            Reader(project.kinds, entity="hook", keys_only=True).model(Hook, node)
    for node in project.namespace.metrics:
        with collected(errors):
            Reader(project.kinds, entity="metric sink", keys_only=True).model(Sink, node)
    if job.metrics:
        with collected(errors):
            Reader(project.kinds, entity=job.label, keys_only=True).model(Board, job.metrics)
    raise_all(errors)


@contextmanager
def _warn_on_error(location: Location, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        for each in distinct([explain(error)]):
            log.warning("%s: %s: %s", each.location or location, what, each.message)


class HookDispatcher:
    """`enter` each phase that has targets, wrap each target in `target`, and `close` at the end."""

    def __init__(self, scope: Scope, runtime: Runtime) -> None:
        self._scope, self._runtime, self._job = scope, runtime, scope.job or Job()
        refuse_unknown_listeners(scope.project, self._job)
        self._hooks: list[Hook] = []
        for node in [*scope.project.namespace.hooks, *self._job.hooks]:
            with _warn_on_error(node.location, "hook"):
                self._hooks.append(Reader(scope.project.kinds, scope, "hook").model(Hook, node))
        self._phase: Phase | None = None
        self._since = time.perf_counter()
        self._reports: list[BuildReport] = []
        self._metrics: list[Measurement] = []
        self._stage_metrics: list[Measurement] = []
        """The per-stage metrics of the current phase."""

    def enter(self, phase: Phase) -> None:
        if phase is self._phase:
            return
        if self._phase:
            self._leave(self._phase, None)
        else:
            self._notify(Event(self._labels("lifecycle")))
        self._phase, self._since, self._stage_metrics = phase, time.perf_counter(), []
        self._notify(Event(self._labels("job", phase)))

    def close(self, outcome: HookStatus | None = None) -> None:
        """Reports the end of the run. Pass `outcome` if something other than a target ended it."""
        if self._phase:
            self._leave(self._phase, outcome)
            outcome = outcome or HookStatus.of(self._reports)
            self._notify(Event(self._labels("lifecycle"), outcome, self._reports, self._metrics))
        self._phase = None

    @contextmanager
    def target(self, target: Target, report: BuildReport) -> Iterator[None]:
        own = {"name": target.name, "kind": target.kind, "target": target.name}
        labels, start = target.labels | self._labels("target", report.phase) | own, time.perf_counter()
        self._notify(Event(labels))
        try:
            yield
        finally:
            self._reports.append(report)
            if report.status is not Status.SKIPPED:
                self._metrics.append(Measurement("target_runtime", _milliseconds_since(start), labels))
                self._metrics += [replace(each, labels=labels | each.labels) for each in report.measurements]
            if report.status is Status.BUILT and report.rows is not None:
                self._metrics.append(Measurement("target_records", report.rows, labels))
            for each in metrics_of(report):
                self._stage_metrics.append(Measurement(each.metric, each.value, labels | {"stage": each.stage or ""}))
            self._notify(Event(labels, HookStatus.of([report]), [report]))

    def _leave(self, phase: Phase, outcome: HookStatus | None) -> None:
        labels, reports = self._labels("job", phase), [report for report in self._reports if report.phase is phase]
        outcome = outcome or HookStatus.of(reports)
        if outcome is not HookStatus.SKIPPED:
            self._metrics.append(Measurement("job_runtime", _milliseconds_since(self._since), labels))
        metrics = [metric for metric in self._metrics if metric.labels["phase"] == labels["phase"]]
        self._notify(event := Event(labels, outcome, reports, metrics))
        if metrics and self._job.metrics:
            self._publish(self._job.metrics, event)

    def _publish(self, board: Node, event: Event) -> None:
        kinds = self._scope.project.kinds
        with _warn_on_error(board.location, "metrics"):
            reader = Reader(kinds, scope_with(self._scope, event.variables), self._job.label)
            picked = reader.model(Board, board).select(event.metrics, event.variables, self._stage_metrics)
            for node in self._scope.project.namespace.metrics if picked else ():
                with _warn_on_error(node.location, "metric sink"):
                    replace(reader, entity="metric sink").model(Sink, node).publish(picked, self._runtime)

    def _labels(self, category: str, phase: Phase | None = None) -> dict[str, str]:
        project, name = self._scope.project, self._job.name
        about = {"namespace": project.namespace.name, "project": project.name, "version": project.version or ""}
        labels = {"name": name, "category": category, "kind": "job", "job": name, **about}
        return labels | ({"phase": phase.upper()} if phase else {})

    def _notify(self, event: Event) -> None:
        for hook in self._hooks:
            with _warn_on_error(hook.origin.location, "hook"):
                hook.notify(event, self._runtime.stores)


def _milliseconds_since(start: float) -> float:
    return round((time.perf_counter() - start) * 1000)
