"""What runs when Dagster materializes an asset: one path for the CLI, the UI, backfills and sensors."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from flow_assets.building.plan import Step
from flow_assets.building.runtime import Progress, Runtime
from flow_assets.lineage.assets import AssetLineage
from flow_assets.lineage.tracer import Tracer
from flow_assets.metrics.recorded import Recorded
from flow_assets.metrics.report import BuildReport
from flow_assets.orchestration import events
from flow_assets.orchestration.resources import ResourceKeys, RunSettings, s3_client
from flow_assets.storage.stores import Stores
from loader.assets import JOB_TAG, lineage_metadata
from loader.catalog import Asset, Catalog
from loader.errors import FlowAssetsError, ProjectError
from loader.jobs import Arguments, Job
from loader.resources import ResourceIndex
from loader.templating import to_text


@dataclass
class Caller:
    """What a caller in the same process adds to its runs."""

    progress: Progress = field(default_factory=Progress)
    arguments: Arguments = field(default_factory=dict)
    """Handed over in memory, since run config is stored and these may be secret."""
    rebuilt: ResourceIndex[str] | None = None
    """Shared by all of its runs."""
    is_stopped: Callable[[], bool] = bool
    """Once true, the remaining steps do nothing."""


class AssetBody:
    def __init__(self, catalog: Catalog, caller: Caller) -> None:
        self.catalog, self.caller = catalog, caller
        self.keys = ResourceKeys.of(catalog.project)

    def __call__(self, context: dg.AssetExecutionContext, asset: Asset) -> Iterator[Any]:
        if self.caller.is_stopped():
            return
        settings: RunSettings = getattr(context.resources, self.keys.run)
        job = asset.sketches.get(context.run.tags.get(JOB_TAG, ""), asset.sketch).job
        key, runtime = dg.AssetKey(self.catalog.key(asset.name)), self._runtime(context, settings)
        builds = key in context.selected_asset_keys
        report = BuildReport(asset.target.name, context.partition_key if asset.partitioning.dimensions else None)
        recorded = Recorded(Path(context.instance.root_directory))
        recorded.note(tuple(key.path), report.partition, None)
        about_run = {"job": job.name, "force": settings.force, "lenient": settings.lenient}
        try:
            with _forwarding_warnings(context), runtime.reporting(asset.target, report):
                arguments = self._arguments(context, asset, job, settings)
                target = self.catalog.project.scope(job, arguments, settings.force).entity("target", asset.target.name)
                report.parameters = Step(asset, target, arguments).report().parameters
                (target.build if builds else target.verify)(runtime, report)
        except BaseException:
            # An interrupted step yields nothing more.
            context.log_event(events.observation(key, report, about_run))
            raise
        context.log.info(f"{report.label}: {report.status}" + (f" ({report.reason})" if report.reason else ""))
        # Dagster ties a check to the partition's latest materialization, so that goes first.
        if builds and report.status.is_good:
            tracing = AssetLineage(self.catalog, Tracer(report.input_columns))
            lineage = tracing.of(asset, target, [column.name for column in report.columns])
            yield events.materialization(key, report, lineage_metadata(self.catalog, lineage))
        selected = {check.name for check in context.selected_asset_check_keys}
        yield from (events.check_result(key, finding) for finding in report.findings if finding.name in selected)
        yield events.observation(key, report, about_run)
        if report.error:
            logging.getLogger("flow_assets.trace").debug("%s failed", report.label, exc_info=report.error)
            # The cause's Java trace is long, and may quote a password.
            raise dg.Failure(str(report.error), allow_retries=not isinstance(report.error, ProjectError)) from None
        if builds:
            recorded.note(tuple(key.path), report.partition, report.version or "")

    def _runtime(self, context: dg.AssetExecutionContext, settings: RunSettings) -> Runtime:
        backfill = context.instance.get_backfill(tag) if (tag := context.run.tags.get("dagster/backfill")) else None
        return Runtime(
            self.catalog.project,
            Stores(
                self.catalog.project,
                partial(s3_client, getattr(context.resources, self.keys.s3)),
                self.caller.progress.transferring,
            ),
            lambda: getattr(context.resources, self.keys.spark).spark_session,
            settings.lenient,
            self.caller.progress,
            batch=context.run.root_run_id or context.run.run_id,
            forced_since=backfill.backfill_timestamp if backfill else None,
            rebuilt=self.caller.rebuilt or settings.rebuilt,
            min_share=settings.min_share,
        )

    def _arguments(self, context: dg.AssetExecutionContext, asset: Asset, job: Job, settings: RunSettings) -> Arguments:
        texts = {name: to_text(value) for name, value in settings.parameters.items() if name in job.parameters}
        given = job.parse_arguments(texts) | self.caller.arguments
        from_partition = self._partition_arguments(context, asset, job)
        for dimension in asset.partitioning.dimensions:
            name = dimension.name
            if name in given and dimension.key(given[name]) != dimension.key(from_partition[name]):
                raise ProjectError(f"'{name}' is set by the partition, and the run config gives another value")
        return job.defaults() | from_partition | given

    def _partition_arguments(self, context: dg.AssetExecutionContext, asset: Asset, job: Job) -> Arguments:
        if asset.partitioning.dimensions:
            return asset.partitioning.arguments(context.partition_key, job.parameters)
        # An unpartitioned target in a partitioned run sees that run's parameters.
        key, in_run = context.run.tags.get("dagster/partition"), context.run.asset_selection
        for other in self.catalog.assets_of(job).values() if key else ():
            if other.partitioning.dimensions and (not in_run or dg.AssetKey(self.catalog.key(other.name)) in in_run):
                try:
                    return other.partitioning.arguments(str(key), job.parameters)
                except (FlowAssetsError, ValueError):
                    continue
        return {}


class _ToRunLog(logging.Handler):
    def __init__(self, context: dg.AssetExecutionContext) -> None:
        super().__init__(logging.WARNING)
        self.context = context

    def emit(self, record: logging.LogRecord) -> None:
        self.context.log.warning(record.getMessage())


@contextmanager
def _forwarding_warnings(context: dg.AssetExecutionContext) -> Iterator[None]:
    handler, logger = _ToRunLog(context), logging.getLogger("flow_assets")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
