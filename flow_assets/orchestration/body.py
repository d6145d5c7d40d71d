"""Materializes an asset, in the same way for the CLI, the UI, backfills and sensors."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import dagster as dg

from flow_assets.build.lifecycle.hook_dispatcher import HookDispatcher
from flow_assets.build.lifecycle.job_run import JobRun, RunOptions, Step
from flow_assets.build.lifecycle.run_phases import RunPhases
from flow_assets.build.upstream.walk import Upstream
from flow_assets.common.errors import BuildError, MissingInput
from flow_assets.common.output_redaction import redacted_output
from flow_assets.core.lineage.assets import AssetLineage
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.runtime import Progress, Runtime
from flow_assets.history.details import RunDetails, shown_arguments
from flow_assets.history.pending import RunLock
from flow_assets.orchestration import events
from flow_assets.orchestration.exporting import pending_of
from flow_assets.orchestration.phase_jobs import Context, Observer
from flow_assets.orchestration.removals import report_removals
from flow_assets.orchestration.reported_versions import ReportedVersions
from flow_assets.orchestration.resources import ResourceKeys, RunSettings, s3_client, why_resource_needs_spark
from flow_assets.orchestration.run_log import own_tags, trigger_of
from flow_assets.orchestration.tags import BACKFILL_TAG, PARTITION_TAG
from flow_assets.storage.stores import Stores
from loader.assets import JOB_TAG, AssetGraph, lineage_metadata
from loader.catalog import Asset, Catalog
from loader.errors import FlowAssetsError, ProjectError
from loader.jobs import Arguments, Job
from loader.phases import Phase
from loader.resources import ResourceIndex
from loader.secrets import redact
from loader.templating import to_text


@dataclass
class RunContext:
    """What a caller in the same process adds to its runs."""

    progress: Progress = field(default_factory=Progress)
    arguments: Arguments = field(default_factory=dict)
    """The job's arguments go in memory, since run config is stored and they may be secret."""
    hooks: HookDispatcher | None = None
    """A caller that runs the other phases itself passes its own dispatcher."""
    rebuilt: ResourceIndex[str] = field(default_factory=ResourceIndex)
    """All runs of such a caller share this record of what was rebuilt."""
    forced_since: float | None = None
    details: RunDetails | None = None
    """A caller that writes the history itself passes the run's details."""
    upstream: Upstream | None = None
    """A caller that builds the upstream partitions itself passes its view of them."""
    is_stopped: Callable[[], bool] = bool
    """Once true, the remaining steps do nothing."""


class AssetBody:
    """The function behind every asset. The CLI passes no `lineage`, since nobody sees its definitions."""

    def __init__(self, catalog: Catalog, caller: RunContext, lineage: AssetLineage | None = None) -> None:
        self.catalog, self.caller = catalog, caller
        self.keys = ResourceKeys.of(catalog.project)
        self.graph = AssetGraph(catalog, self, set(astuple(self.keys)), lineage.declared if lineage else None)

    def __call__(self, context: dg.AssetExecutionContext, asset: Asset) -> Iterator[Any]:
        if self.caller.is_stopped():
            return
        job = asset.templates.get(context.run.tags.get(JOB_TAG, ""), asset.template).job
        step, key = _RunStep(self, context, job), self.graph.key(asset.name)
        builds = key in context.selected_asset_keys
        report = BuildReport(asset.target.name, context.partition_key if asset.partitioning.dimensions else None)
        report.phase = Phase.BUILD if builds else Phase.VERIFY
        step.versions.note(tuple(key.path), report.partition, None)
        try:
            with _logging_to(context), ExitStack() as stack, step.runtime.reporting(asset.target, report):
                run = step.job_run(self._partition_arguments(context, asset, job), asset)
                target = run.target(asset.target.name)
                report.parameters = (own := Step(asset, target, run.arguments)).report().parameters
                if builds:
                    hooks = self.caller.hooks or step.run_phases(run).dispatcher
                    hooks.enter(Phase.BUILD)
                    if not self.caller.upstream:
                        step.build_upstream(run, own, hooks)
                    # The earlier phases and upstream builds are timed in their own reports.
                    report.started = datetime.now(UTC)
                    stack.enter_context(hooks.target(target, report))
                    stack.enter_context(step.upstream.building(own, step.runtime, report))
                step.runtime.run(target.build if builds else target.verify, target, report)
        except BaseException:
            # An interrupted step yields nothing more.
            context.log_event(events.observation(key, report, step.run_metadata))
            raise
        context.log.info(events.summary(report))
        report_removals(context.instance, self.graph, report.emptied)
        # Dagster ties a check to the partition's latest materialization, so that goes first.
        if builds and report.status.is_good:
            yield events.materialization(key, report, step.lineage(own, report))
        selected = {check.name for check in context.selected_asset_check_keys}
        yield from (events.check_result(key, finding) for finding in report.findings if finding.name in selected)
        yield events.observation(key, report, step.run_metadata)
        with _as_failure(report.label):
            if report.error:
                raise report.error
            if builds:
                step.versions.note(tuple(key.path), report.partition, report.version or "")
                with _logging_to(context):
                    step.verify_if_last(asset)

    def without_assets(self, job: Job, context: dg.OpExecutionContext) -> None:
        """Runs a job whose targets only validate, create, verify or measure."""
        step = _RunStep(self, context, job)
        with _as_failure(job.name), _logging_to(context):
            step.run_phases(step.job_run({}, None)).after([], step.observer)

    def _partition_arguments(self, context: dg.AssetExecutionContext, asset: Asset, job: Job) -> Arguments:
        if asset.partitioning.dimensions:
            return asset.partitioning.arguments(context.partition_key, job.parameters)
        # An unpartitioned target in a partitioned run sees that run's parameters.
        key, in_run = context.run.tags.get(PARTITION_TAG), context.run.asset_selection
        for other in self.catalog.assets_of(job).values() if key else ():
            if other.partitioning.dimensions and (not in_run or dg.AssetKey(self.catalog.key(other.name)) in in_run):
                try:
                    return other.partitioning.arguments(str(key), job.parameters)
                except (FlowAssetsError, ValueError):
                    continue
        return {}


class _RunStep:
    """One step of a Dagster run, with what it shares with the others."""

    def __init__(self, body: AssetBody, context: Context, job: Job) -> None:
        self._body, self._catalog, self._context, self._job = body, body.catalog, context, job
        self._settings: RunSettings = getattr(context.resources, body.keys.run)
        self._given: set[str] = set()
        self._details = body.caller.details or RunDetails.of(
            self._catalog.project, job.name, trigger_of(context.run), own_tags(context.run)
        )
        if not self._settings.run_lock:
            self._hold_run_lock(self._settings.parameters)
        self.run_metadata: dict[str, object] = {
            **self._details.for_targets(),
            "force": self._settings.force,
            "lenient": self._settings.lenient,
        }
        self.observer = Observer(context, body.graph, self.run_metadata)

    def _hold_run_lock(self, arguments: Mapping[str, object]) -> None:
        context, settings = self._context, self._settings
        if self._body.caller.details or context.instance.is_ephemeral:
            return
        if not settings.run_lock:
            # Under another executor this process is one step's, and the run outlives it.
            is_whole_run = context.job_def.executor_def.name in ("in_process", "execute_in_process_executor")
            pending = pending_of(self._catalog.project, context.instance)
            settings.run_lock = RunLock(pending, context.run.run_id, is_whole_run)
        settings.run_lock.show(replace(self._details, parameters=shown_arguments(arguments)))

    @cached_property
    def _backfill(self) -> Any:
        tag = self._context.run.tags.get(BACKFILL_TAG)
        return self._context.instance.get_backfill(tag) if tag else None

    @cached_property
    def upstream(self) -> Upstream:
        if self._body.caller.upstream:
            return self._body.caller.upstream
        if self._settings.upstream is None:
            partitions = self._backfill and self._backfill.partition_names
            self._settings.upstream = Upstream(self._catalog, self.runtime, partitions or ())
        return self._settings.upstream

    def _planned(self) -> set[str]:
        if (name := self._job.name) not in self._settings.planned:
            self._settings.planned[name] = self._targets(dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED)
        return self._settings.planned[name]

    def build_upstream(self, run: JobRun, own: Step, hooks: HookDispatcher) -> None:
        """Builds the partitions that `own` is built from and that are out of date, of the assets in this run."""
        for step in self.upstream.due_before(run, own, self._planned()):
            report, key = step.report(), self._body.graph.key(step.asset.name)
            with (
                hooks.target(step.target, report),
                self.runtime.reporting(step.target, report),
                self.upstream.building(step, self.runtime, report),
            ):
                self.runtime.run(step.target.build, step.target, report)
            if isinstance(report.error, MissingInput) and self.upstream.is_absent(step):
                # Its own run reports that.
                continue
            self._context.log.info(events.summary(report))
            if report.status is Status.BUILT:
                self._context.log_event(events.other_materialization(key, report, self.lineage(step, report)))
                self.versions.note(tuple(key.path), report.partition, report.version or "")
            self._context.log_event(events.observation(key, report, self.run_metadata))
            if report.error:
                raise BuildError(f"it is built from {report.label}, which is out of date and failed: {report.error}")

    @property
    def versions(self) -> ReportedVersions:
        return ReportedVersions(Path(self._context.instance.root_directory))

    def lineage(self, step: Step, report: BuildReport) -> dict[str, Any]:
        tracing = AssetLineage(self._catalog, Tracer(report.input_columns))
        return lineage_metadata(self._catalog, tracing.of(step.asset, step.target, [c.name for c in report.columns]))

    @cached_property
    def runtime(self) -> Runtime:
        context, caller, keys, settings = self._context, self._body.caller, self._body.keys, self._settings
        backfill, resources = self._backfill, context.resources
        return Runtime(
            self._catalog.project,
            Stores(
                self._catalog.project, partial(s3_client, getattr(resources, keys.s3)), caller.progress.transferring
            ),
            lambda: getattr(resources, keys.spark).spark_session,
            settings.lenient,
            caller.progress,
            batch=context.run.root_run_id or context.run.run_id,
            forced_since=backfill.backfill_timestamp if backfill else caller.forced_since,
            rebuilt=caller.rebuilt if caller.hooks else settings.rebuilt,
            min_share=settings.min_share,
            allow_empty=settings.allow_empty,
            take_over=settings.take_over,
            why_spark=why_resource_needs_spark(getattr(resources, keys.spark)),
        )

    def job_run(self, from_partition: Arguments, asset: Asset | None) -> JobRun:
        job, settings = self._job, self._settings
        texts = {name: to_text(value) for name, value in settings.parameters.items() if name in job.parameters}
        given = job.parse_arguments(texts) | self._body.caller.arguments
        for dimension in asset.partitioning.dimensions if asset else ():
            name = dimension.name
            if name in given and dimension.key(given[name]) != dimension.key(from_partition[name]):
                raise ProjectError(f"'{name}' is set by the partition, and the run config gives another value")
        self._given = {*given, *from_partition}
        dirty = [re.escape(name) for name in settings.dirty if name in self._catalog.targets_of(job)]
        self._hold_run_lock(arguments := job.defaults() | from_partition | given)
        return JobRun(self._catalog, job, arguments, RunOptions(settings.force, dirty=dirty))

    def run_phases(self, run: JobRun) -> RunPhases:
        """Returns the job's phases, after running its validate and create phases once."""
        by_job = self._settings.phases
        if self._job.name not in by_job:
            partitioned = {
                name for asset in self._catalog.assets_of(self._job).values() for name in asset.partitioning.names
            }
            by_job[self._job.name] = RunPhases(run, partitioned - self._given, self.runtime)
        by_job[self._job.name].before(self._planned, self.observer)
        return by_job[self._job.name]

    def verify_if_last(self, asset: Asset) -> None:
        """The step that ends a job's builds goes on to its verify phase."""
        phases = self._settings.phases.get(self._job.name)
        if phases and phases.verifies:
            planned = self._planned()
            if planned <= {asset.target.name, *self._targets(dg.DagsterEventType.ASSET_MATERIALIZATION)}:
                phases.after(planned, self.observer)

    def _targets(self, event: dg.DagsterEventType) -> set[str]:
        """Finds the targets with such an event in the run's log, since steps may be processes of their own."""
        records = self._context.instance.get_records_for_run(self._context.run.run_id, of_type=event).records
        keys = {record.asset_key for record in records}
        assets = self._catalog.assets_of(self._job)
        return {name for name, asset in assets.items() if self._body.graph.key(asset.name) in keys}


@contextmanager
def _as_failure(label: str) -> Iterator[None]:
    try:
        yield
    except FlowAssetsError as error:
        logging.getLogger("flow_assets.trace").debug("%s failed", label, exc_info=error)
        # The cause's Java trace is long, and may quote a password.
        raise dg.Failure(str(error), allow_retries=not isinstance(error, ProjectError)) from None


class _ToRunLog(logging.Handler):
    def __init__(self, context: Context) -> None:
        super().__init__(logging.WARNING)
        self.context = context

    def emit(self, record: logging.LogRecord) -> None:
        self.context.log.warning(redact(record.getMessage()))


@contextmanager
def _logging_to(context: Context) -> Iterator[None]:
    """Our warnings go to the run's log. Dagster also keeps whatever the process prints, so that is masked."""
    handler, logger = _ToRunLog(context), logging.getLogger("flow_assets")
    logger.addHandler(handler)
    try:
        with redacted_output():
            yield
    finally:
        logger.removeHandler(handler)
