"""Gives each run that has ended its own observation, and its rows in the history. Every step may be repeated."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import dagster as dg

from flow_assets.common.file_locks import locked
from flow_assets.common.lock_waits import lock_timeout
from flow_assets.history.outbox import Outbox
from flow_assets.history.pending import PendingRuns
from flow_assets.orchestration.run_log import KILLED, Row, RunLog, runs_key
from loader.project import Project
from loader.secrets import redact

ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
_RUNS_PER_PAGE = 500
_SECONDS_TO_END = 24 * 3600


def pending_of(project: Project, instance: dg.DagsterInstance) -> PendingRuns:
    """Returns the pending runs where the command line finds them too, wherever the instance keeps its artifacts."""
    if os.environ.get("DAGSTER_HOME") and not instance.is_ephemeral:
        return PendingRuns.of(project)
    return PendingRuns(Path(instance.root_directory), project.name)


def ended_runs(instance: dg.DagsterInstance, **filters: object) -> Iterator[dg.RunRecord]:
    """Yields the ended runs, newest first. The caller may delete them as they come."""
    chosen = dg.RunsFilter(statuses=ENDED, **filters)  # type: ignore[arg-type]
    ids = list(instance.get_run_ids(chosen))
    for start in range(0, len(ids), _RUNS_PER_PAGE):
        yield from instance.get_run_records(dg.RunsFilter(run_ids=ids[start : start + _RUNS_PER_PAGE]))


class Exporter:
    """Exports ended runs. Its methods return problems in place of raising, and a run that fails stays pending."""

    def __init__(self, project: Project, instance: dg.DagsterInstance) -> None:
        self.project, self.instance = project, instance
        self.pending = pending_of(project, instance)

    def export(self, *run_ids: str) -> list[str]:
        """Exports runs that are known to be the project's, in one write. If that fails, each is tried alone."""
        if len(run_ids) > 1:
            with suppress(Exception), locked(self.pending.export_lock, lock_timeout(self.project)):
                self._export(*run_ids)
                return []
        return self._each(run_ids, self._export)

    def catch_up(self, seconds: float | None = None) -> list[str]:
        """Exports the pending runs, and starts on no further one after `seconds`."""
        start = time.monotonic()
        due = self.pending.outstanding()
        return self._each(
            (i for i in due if seconds is None or time.monotonic() - start < seconds), self._end_and_export
        )

    def refill(self) -> tuple[int, list[str]]:
        """Exports every ended run of the project, and returns their number with the problems."""
        ours = [r.dagster_run.run_id for r in ended_runs(self.instance) if self.log_of(r).is_ours]
        return len(ours), self._each(reversed(ours), self._export)

    def log_of(self, record: dg.RunRecord) -> RunLog:
        return RunLog(self.project, self.instance, record)

    def _each(self, run_ids: Iterable[str], action: Callable[[str], None]) -> list[str]:
        failed: dict[str, list[str]] = {}
        for run_id in run_ids:
            try:
                with locked(self.pending.export_lock, lock_timeout(self.project)):
                    action(run_id)
            except Exception as error:
                failed.setdefault(redact(str(error)), []).append(run_id)
        return [
            f"the history lacks the run {ids[0]}{f' and {len(ids) - 1} more' if ids[1:] else ''} for now: {problem}"
            for problem, ids in failed.items()
        ]

    def _end_and_export(self, run_id: str) -> None:
        # Before the run is looked up: it may end well in between.
        if not (note := self.pending.note(run_id)):
            return
        run = self.instance.get_run_by_id(run_id)
        if run and not run.is_finished:
            if not note.is_abandoned:
                # It goes on in other processes. If it ever ends, the sensors hear of it.
                if note.age > _SECONDS_TO_END:
                    self.pending.remove(run_id)
                return
            if run.status is dg.DagsterRunStatus.CANCELING:
                self.instance.report_run_canceled(run, KILLED)
            else:
                self.instance.report_run_failed(run, KILLED)
        self._export(run_id)

    def _export(self, *run_ids: str) -> None:
        from flow_assets.history.store import HistoryStore

        if rows := [each for run_id in run_ids if (each := self._conclude(run_id))]:
            HistoryStore.of(self.project).add(*rows)
        for run_id in run_ids:
            self.pending.remove(run_id)

    def _conclude(self, run_id: str) -> tuple[Row, list[Row]] | None:
        """Gives the run its own observation, and returns its rows. Returns None for a deleted or pruned run."""
        if not (record := self.instance.get_run_record_by_id(run_id)):
            return None
        self.pending.add(run_id)
        log = self.log_of(record)
        final = log.final or log.conclusion(self.pending.details(run_id))
        run, metrics = log.rows(final)
        if self.pending.is_pruned(run["ended_at"]):
            return None
        if not log.final:
            # Only whoever writes the observation sends the rows on, so that nothing sends them twice.
            for table in self.project.settings.history.relations():
                Outbox(self.pending, table).put(run_id, [run] if table == "runs" else metrics)
            observation = dg.AssetObservation(runs_key(self.project), partition=run_id, metadata=final)
            self.instance.report_runless_asset_event(observation)
        return run, metrics
