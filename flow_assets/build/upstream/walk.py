"""Follows a partition back through all that it was built from, to find what has to be built before it."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from flow_assets.build.lifecycle.job_run import JobRun, Step
from flow_assets.build.upstream.producers import Key, Producer, Producers
from flow_assets.core.decision import Staleness
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.relations.destination import Mode
from flow_assets.core.runtime import Runtime
from loader.catalog import Catalog
from loader.errors import FlowAssetsError, some

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Partition:
    step: Step
    sources: list[_Partition] = field(default_factory=list)
    readers: set[Key] = field(default_factory=set)
    is_rebuilt: bool = False
    why_left: str | None = None
    """Why it stays out of date, where the cause lies in itself."""
    is_behind: bool = False
    """Whether it or anything that it was built from stays out of date."""
    passes_on: bool = True
    """False for a partition whose readers depend only on its last commit, and not on its inputs."""


def _label(step: Step) -> str:
    report = step.report()
    is_by_arguments = getattr(step.target, "output_mode", None) is Mode.OVERWRITE_DYNAMIC and not report.partition
    return " ".join([report.label, *(f"{k}={v}" for k, v in sorted(report.parameters.items()) if is_by_arguments)])


class Upstream:
    """The upstream partitions that one command or Dagster run has examined. Each is examined once."""

    def __init__(self, catalog: Catalog, runtime: Runtime, backfill: Collection[str] = ()) -> None:
        """`backfill` has the partitions that other runs are asked for at the same time."""
        self._writers = Producers(catalog, runtime, backfill)
        self._known: dict[Key, _Partition] = {}
        self._absent: set[Key] = set()

    def due_before(self, run: JobRun, step: Step, may_build: Collection[str]) -> list[Step]:
        """The steps to build before the given one, in order. `may_build` names the targets that are in the run."""
        root, due = _Partition(step), []
        earlier = self._known.get(key := (step.asset, step.partition))
        root.readers, root.is_rebuilt = (earlier.readers, earlier.is_rebuilt) if earlier else (set(), False)
        self._known[key] = root
        # With no recursion, since a cumulative table is a chain as long as its history.
        path: list[tuple[_Partition, Producer | None, Iterator[Producer]]] = [(root, None, self._behind(step, run))]
        while path:
            partition, writer, sources = path[-1]
            if source := next(sources, None):
                if source.earlier and self._is_rebuilt_with(source.step):
                    continue
                if source.key not in self._known:
                    self._known[source.key] = found = _Partition(source.step)
                    path.append((found, source, self._behind(source.step, run)))
                self._known[source.key].readers.add(writer.key if writer else key)
                partition.sources.append(self._known[source.key])
                continue
            path.pop()
            partition.is_behind = any(each.is_behind and each.passes_on for each in partition.sources)
            # After its sources, so that one which another run publishes meanwhile is seen as a change.
            if writer and (build := self._judge(partition, writer, run, may_build)):
                due.append(build)
        root.passes_on = not root.is_behind or self._writers.is_followed(step.target)
        return due

    def _is_rebuilt_with(self, step: Step) -> bool:
        known = self._known.get((step.asset, step.partition))
        return known is not None and known.is_rebuilt and known.step.arguments == step.arguments

    def _behind(self, step: Step, run: JobRun) -> Iterator[Producer]:
        return self._writers.behind(step, run.job, self._known)

    def _judge(self, partition: _Partition, writer: Producer, run: JobRun, may_build: Collection[str]) -> Step | None:
        try:
            staleness = Staleness.STALE if writer.is_absent else self._writers.staleness(writer)
        except FlowAssetsError as error:
            partition.why_left, partition.is_behind = f"it cannot be checked: {error.message}", True
            return None
        rebuilt = [source.step for source in partition.sources if source.is_rebuilt]
        if staleness in (Staleness.CURRENT, Staleness.EXPIRED) and not rebuilt:
            return None
        is_replaced = not writer.is_absent and any(self._writers.is_snapshot_of(writer.step, each) for each in rebuilt)
        if is_replaced or staleness in (Staleness.EXPIRED, Staleness.STALE_AND_EXPIRED):
            partition.why_left = "some of its source rows are gone"
        elif writer.step.target.name in may_build and (build := writer.step_in(run.job)):
            partition.step, partition.is_rebuilt = build, True
            self._absent |= {writer.key} if writer.is_absent else set()
            return build
        else:
            partition.why_left = "this run does not build it"
        partition.is_behind = True
        return None

    def note_rebuilt(self, step: Step) -> None:
        """Forgets what was found out about the partitions that read the step's output."""
        partition = self._known[step.asset, step.partition]
        partition.is_rebuilt, pending, partition.readers = True, list(partition.readers), set()
        while pending:
            if (key := pending.pop()) != (step.asset, step.partition) and (reader := self._known.pop(key, None)):
                pending += reader.readers

    def is_absent(self, step: Step) -> bool:
        return (step.asset, step.partition) in self._absent

    def left_behind(self, step: Step) -> str | None:
        """In a user's words, what a step is built from that stays out of date."""
        root = self._known.get((step.asset, step.partition))
        pending, seen, causes = [root] if root and root.is_behind else [], {root}, dict[str, list[str]]()
        while pending:
            for source in pending.pop().sources:
                if source.is_behind and source.passes_on and source not in seen:
                    seen.add(source)
                    pending.append(source)
                    if source.why_left:
                        causes.setdefault(source.why_left, []).append(_label(source.step))
        named = "; ".join(f"{some(sorted(labels))} ({why})" for why, labels in causes.items())
        return f"it is built from what is out of date: {named}" if named else None

    @contextmanager
    def building(self, step: Step, runtime: Runtime, report: BuildReport) -> Iterator[None]:
        """Holds an unrequested build to the limits of an automatic one, and keeps a report from hiding staleness."""
        known, limits = self._known.get((step.asset, step.partition)), (runtime.min_share, runtime.allow_empty)
        if known and not known.step.is_requested:
            share = runtime.project.settings.min_share if runtime.min_share is None else runtime.min_share
            runtime.min_share, runtime.allow_empty = share, False
        try:
            yield
        finally:
            runtime.min_share, runtime.allow_empty = limits
        if (known is None or known.step.is_requested) and (behind := self.left_behind(step)):
            log.warning("%s: %s", report.label, behind)
            report.reason = behind if report.status is Status.SKIPPED else report.reason
