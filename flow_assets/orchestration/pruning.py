"""Removes a project's old runs from Dagster, except those that its current state needs."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property

import dagster as dg

from flow_assets.orchestration.automatic import forwarding_job_name
from flow_assets.orchestration.exporting import Exporter, ended_runs
from flow_assets.orchestration.history_sensors import history_sensor_names
from flow_assets.orchestration.run_log import RunLog, runs_key
from flow_assets.orchestration.tags import BACKFILL_TAG, RUN_KEY_TAG
from flow_assets.watching.cursor import Cursor
from loader.errors import FlowAssetsError
from loader.project import Project

_KINDS = dg.DagsterEventType
_ABOUT_ASSETS = (_KINDS.ASSET_MATERIALIZATION, _KINDS.ASSET_MATERIALIZATION_PLANNED, _KINDS.ASSET_OBSERVATION)


class RunPruner:
    def __init__(self, project: Project, instance: dg.DagsterInstance) -> None:
        self._instance, self._exporter = instance, Exporter(project, instance)
        self._own_key, self._forwarding = runs_key(project), forwarding_job_name(project)
        self._removed: set[str] = set()

    def prune(self, before: datetime, dry_run: bool) -> tuple[int, int]:
        """Removes the runs that ended before then, and returns how many went and how many had to stay."""
        kept = 0
        for record in ended_runs(self._instance, created_before=before):
            if (record.end_time or record.update_timestamp.timestamp()) >= before.timestamp():
                continue
            log = self._exporter.log_of(record)
            if not (log.is_ours or log.run.job_name == self._forwarding):
                continue
            if self._is_needed(log):
                kept += 1
                continue
            self._removed.add(log.run.run_id)
            if not dry_run:
                # The logs go first, so that the next prune finds what a kill has left.
                self._instance.compute_log_manager.delete_logs(prefix=[log.run.run_id])
                self._instance.delete_run(log.run.run_id)
        if not dry_run:
            self._remove_ticks(before)
        return len(self._removed), kept

    def _remove_ticks(self, before: datetime) -> None:
        """Each run that the history's sensors take leaves a tick and a log file, which Dagster would keep for ever."""
        instance, names = self._instance, history_sensor_names(self._exporter.project)
        for state in (state for state in instance.all_instigator_state() if state.instigator_name in names):
            ids = state.instigator_origin_id, state.selector_id
            folder = [state.repository_selector.repository_name, state.instigator_name]
            for tick in instance.get_ticks(*ids, before=before.timestamp()):
                instance.compute_log_manager.delete_logs([*folder, str(tick.tick_id)])
            instance.purge_ticks(*ids, before.timestamp())

    def _is_needed(self, log: RunLog) -> bool:
        run = log.run
        backfill = self._instance.get_backfill(tag) if (tag := run.tags.get(BACKFILL_TAG)) else None
        return (
            run.run_id in self._exporter.pending
            or run.tags.get(RUN_KEY_TAG) in self._awaited
            or (backfill is not None and not backfill.status.value.startswith(("COMPLETED", "FAILED", "CANCELED")))
            or any(self._is_current(run.run_id, *event) for event in set(self._asset_events(log)))
            or not self._removed.issuperset(self._retries(run.run_id))
        )

    def _retries(self, run_id: str) -> Iterator[str]:
        for tag in ("dagster/parent_run_id", "dagster/root_run_id"):
            yield from self._instance.get_run_ids(dg.RunsFilter(tags={tag: run_id}))

    @cached_property
    def _awaited(self) -> set[str]:
        """The runs that a sensor has asked for, and would ask for again if it could not see how they ended."""
        keys: set[str] = set()
        for state in self._instance.all_instigator_state():
            # Other sensors' cursors do not decode.
            with suppress(FlowAssetsError):
                keys |= {f.run_key for f in Cursor.decode(getattr(state.instigator_data, "cursor", None)).flights}
        return keys

    def _asset_events(self, log: RunLog) -> Iterator[tuple[dg.DagsterEventType, dg.AssetKey, str | None]]:
        for event in log.events:
            if event.event_type in _ABOUT_ASSETS and event.asset_key and event.asset_key != self._own_key:
                yield event.event_type, event.asset_key, event.partition

    def _is_current(self, run_id: str, kind: dg.DagsterEventType, key: dg.AssetKey, partition: str | None) -> bool:
        if key.path[0] != self._own_key.path[0]:
            # The run is someone else's too.
            return True
        if kind is _KINDS.ASSET_MATERIALIZATION_PLANNED:
            # A partition shows as failed by its latest plan.
            planned = self._instance.get_latest_planned_materialization_info(key, partition)
            return planned is not None and planned.run_id == run_id
        is_observation = kind is _KINDS.ASSET_OBSERVATION
        fetch = self._instance.fetch_observations if is_observation else self._instance.fetch_materializations
        latest = fetch(dg.AssetRecordsFilter(key, [partition] if partition else None), limit=1).records
        return any(record.run_id == run_id for record in latest)
