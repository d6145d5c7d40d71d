"""Reads one project's rows for the history out of Dagster's record of a run."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import dagster as dg

from flow_assets.core.metrics.report import Status
from flow_assets.history.details import RunDetails, masked, storable
from flow_assets.orchestration.tags import BACKFILL_TAG, PARTITION_TAG, PROJECT_TAG, TRIGGER_TAG
from loader.assets import JOB_TAG
from loader.catalog import key_part
from loader.project import Project

KILLED = "The run's process ended without a word, as after a kill."
_FORMAT = 1
_RESERVED = ("dagster/", ".dagster/", "flow_assets/")
# How Dagster's code server and its run monitoring say that a run's process has gone.
_KILL_MESSAGES = (KILLED, "Run execution process for", "Detected run worker status")
_TIMES, _SPARK = ("started_at", "ended_at"), ("spark_version", "spark_master", "spark_executors")
_KINDS = dg.DagsterEventType
_ENDS = {_KINDS.RUN_SUCCESS, _KINDS.RUN_FAILURE, _KINDS.RUN_CANCELED}

Row = dict[str, Any]


def runs_key(project: Project) -> dg.AssetKey:
    """The key that has one observation for each run, with the run's id as its partition. No asset defines it."""
    return dg.AssetKey([key_part(project.name), "_runs"])


def trigger_of(run: dg.DagsterRun) -> str:
    tags = run.tags
    # A run that is repeated by hand inherits the tags of the first.
    if not run.parent_run_id or "dagster/retry_number" in tags:
        if BACKFILL_TAG in tags:
            return "backfill"
        if TRIGGER_TAG in tags:
            return tags[TRIGGER_TAG]
        if "dagster/schedule_name" in tags:
            return "schedule"
        if "dagster/sensor_name" in tags or "dagster/auto_materialize" in tags:
            return "sensor"
    return "ui" if run.remote_job_origin else "api"


def own_tags(run: dg.DagsterRun) -> dict[str, str]:
    return {name: value for name, value in run.tags.items() if not name.startswith(_RESERVED)}


class RunLog:
    def __init__(self, project: Project, instance: dg.DagsterInstance, record: dg.RunRecord) -> None:
        self._project, self._instance, self._record, self.run = project, instance, record, record.dagster_run
        self._entries, self._key = instance.all_logs(self.run.run_id), runs_key(project)
        self.events = [entry.dagster_event for entry in self._entries if entry.dagster_event]
        self._observed: list[tuple[dg.AssetKey, Row]] = []
        for observation in filter(None, (entry.asset_observation for entry in self._entries)):
            key, values = observation.asset_key, _values(observation)
            if key != self._key and key.path[0] == self._key.path[0] and {"format_version", "status"} <= set(values):
                self._observed.append((key, values))

    @cached_property
    def final(self) -> Row | None:
        """The metadata of the run's own observation, once it has one. Older releases put that into the run's log."""
        records = self._instance.fetch_observations(dg.AssetRecordsFilter(self._key, [self.run.run_id]), 1).records
        entries = [*self._entries, *(record.event_log_entry for record in records)]
        observations = filter(None, (entry.asset_observation for entry in entries))
        return next((_values(each) for each in observations if each.asset_key == self._key), None)

    @property
    def is_ours(self) -> bool:
        """Whether the run is known to be the project's. One that Dagster started and that reached no step is not."""
        return self.run.tags.get(PROJECT_TAG) == self._project.name or bool(self._observed or self.final)

    @cached_property
    def planned(self) -> dict[dg.AssetKey, str | None]:
        """The assets that the run planned to build, each with the key of its step."""
        events = (event for event in self.events if event.event_type is _KINDS.ASSET_MATERIALIZATION_PLANNED)
        return {event.asset_key: event.step_key for event in events if event.asset_key}

    def conclusion(self, noted: RunDetails | None) -> Row:
        """Returns the metadata for the run's own observation. `noted` holds what the run noted at its start."""
        known = asdict(noted) if noted else {}
        parameters = dict(known.get("parameters", {}))
        for _, values in self._observed:
            known, parameters = values | known, parameters | values.get("parameters", {})
        status, spark = self._status(), [values for _, values in self._observed if "spark_version" in values]
        started = self._record.start_time or self._record.create_timestamp.timestamp()
        found = {
            "format_version": _FORMAT,
            "run_id": self.run.run_id,
            "project": self._project.name,
            "job": known.get("job") or self.run.tags.get(JOB_TAG) or None,
            "phase": known.get("run_phase", "build"),
            "partition_key": self.run.tags.get(PARTITION_TAG),
            "parameters": masked(parameters),
            "profiles": known.get("profiles"),
            "trigger": known.get("trigger") or trigger_of(self.run),
            "user": known.get("user"),
            "started_at": datetime.fromtimestamp(started, UTC).isoformat(),
            "ended_at": datetime.fromtimestamp(max(started, self._ended()), UTC).isoformat(),
            "status": status,
            "error": self._error(status),
            **{name: max((values[name] for values in spark if name in values), default=None) for name in _SPARK},
            "labels": masked(known.get("labels", self._project.settings.labels) | own_tags(self.run)),
        }
        return {name: value for name, value in found.items() if value is not None}

    def rows(self, final: Row) -> tuple[Row, list[Row]]:
        """Returns the run's row for `runs` and its rows for `run_metrics`."""
        run = final | _times(final) | {"targets": list(self._targets(final["status"]))}
        del run["format_version"]
        shared = {name: run.get(name) for name in ("run_id", "project", "job", "started_at")}
        metrics = [
            {**shared, **_identity(key, values), **metric}
            for key, values in self._observed
            for metric in values.get("metrics", ())
        ]
        return run, metrics

    def _targets(self, status: str) -> Iterator[Row]:
        for key, values in self._observed:
            texts = {
                name: storable(values[name]) for name in ("phase", "status", "reason", "error") if values.get(name)
            }
            yield _identity(key, values) | texts | _times(values) | {"rows": values.get("rows")}
        yield from self._unobserved(status)

    def _unobserved(self, status: str) -> Iterator[Row]:
        """The builds that were planned and left no observation: the one that a kill cut short, and those not begun."""
        seen = {key for key, values in self._observed if values.get("phase") == "build"}
        starts = {e.step_key: e.timestamp for e in self._entries if e.dagster_event_type is _KINDS.STEP_START}
        ended = {event.step_key for event in self.events if event.is_step_success or event.is_step_failure}
        for event in self.events:
            key = event.asset_key if event.event_type is _KINDS.ASSET_MATERIALIZATION_PLANNED else None
            if key and key not in seen and key.path[0] == self._key.path[0]:
                seen.add(key)
                row: Row = {"target": self._target_of(key), "partition_key": event.partition, "phase": "build"}
                if status == "killed" and event.step_key in starts.keys() - ended:
                    started = datetime.fromtimestamp(starts[event.step_key], UTC)
                    yield row | {"status": "killed", "error": KILLED, "started_at": started}
                else:
                    yield row | {"status": Status.NOT_RUN.value}

    def _target_of(self, key: dg.AssetKey) -> str:
        """A key has other signs in place of some, and a suffix where two jobs send a target to different places."""
        asset, names = key.path[-1], self._project.definitions["target"]
        return max((name for name in names if f"{asset}__".startswith(f"{key_part(name)}__")), key=len, default=asset)

    @cached_property
    def _kill_event(self) -> dg.DagsterEvent | None:
        said = (e for e in self.events if e.event_type in (_KINDS.RUN_FAILURE, _KINDS.ENGINE_EVENT) and not e.step_key)
        return next((event for event in said if any(words in (event.message or "") for words in _KILL_MESSAGES)), None)

    def _status(self) -> str:
        if self.run.is_success:
            return "success"
        if self.run.status is dg.DagsterRunStatus.CANCELED:
            return "cancelled"
        if self._kill_event:
            return "killed"
        # Dagster calls a run failed that a signal has stopped, unless it sent that itself.
        was_interrupted = any("Interrupt" in str(error.cls_name) for error in self._errors())
        is_cancelled = was_interrupted or any(values["status"] == Status.CANCELLED for _, values in self._observed)
        return "cancelled" if is_cancelled else "failed"

    def _errors(self) -> Iterator[Any]:
        kinds = (_KINDS.STEP_FAILURE, _KINDS.RESOURCE_INIT_FAILURE, _KINDS.RUN_FAILURE)
        failures = (event.event_specific_data for event in self.events if event.event_type in kinds)
        return filter(None, (getattr(failure, "error", None) for failure in failures))

    def _error(self, status: str) -> str | None:
        if status == "success":
            return None
        texts = [values["error"] for _, values in self._observed if values.get("error")]
        if status == "killed" and self._kill_event:
            texts.append(self._kill_event.message)
        elif status == "failed" and not texts:
            texts = [(error.cause or error).message.strip() for error in self._errors()]
            texts = texts or [event.message for event in self.events if event.event_type is _KINDS.RUN_FAILURE]
        return storable("\n".join(dict.fromkeys(filter(None, texts)))) or None

    def _ended(self) -> float:
        """A kill may be noticed days later. The run's last event is nearer to its real end."""
        last = 0.0
        for entry in self._entries:
            if entry.dagster_event and entry.dagster_event.message == KILLED:
                break
            last = entry.timestamp
            if entry.dagster_event_type in _ENDS:
                break
        return last


def _values(observation: dg.AssetObservation) -> Row:
    return {name: value.value for name, value in observation.metadata.items()}


def _identity(key: dg.AssetKey, values: Mapping[str, Any]) -> Row:
    return {"target": values.get("target", key.path[-1]), "partition_key": values.get("partition")}


def _times(values: Mapping[str, Any]) -> Row:
    return {name: datetime.fromisoformat(values[name]) for name in _TIMES if name in values}
