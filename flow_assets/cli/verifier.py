"""Runs checks on published data, and changes nothing."""

from collections.abc import Sequence

from flow_assets.building.plan import steps_of
from flow_assets.cli.app import App, Exit
from flow_assets.cli.progress import TerminalProgress, closing_table
from loader.catalog import Catalog, JobRuns


def verify_job(app: App, wanted: JobRuns, only: Sequence[str]) -> Exit:
    """Goes on after a failure, to list all that is wrong."""
    catalog, runtime = Catalog(app.project, wanted), app.runtime()
    steps = [step for arguments in wanted.runs for step in steps_of(catalog, wanted.job, arguments, only=only)]
    with TerminalProgress(app.terminal) as progress:
        runtime.progress = progress
        for step in {(step.asset, step.partition): step for step in steps}.values():
            with runtime.reporting(step.target, report := step.report()):
                step.target.verify(runtime, report)
    closing_table(app.terminal, progress.reports)
    return Exit.SUCCESS if all(report.status.is_good for report in progress.reports) else Exit.FAILED
