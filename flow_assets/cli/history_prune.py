"""The commands `history prune` and `history refill`."""

from __future__ import annotations

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from flow_assets.cli import groups
from flow_assets.cli.app import App, Exit, pass_app


def _span(_: click.Context, __: click.Parameter, text: str | None) -> timedelta | None:
    from loader.errors import ProjectError
    from loader.quantities import Span

    try:
        return None if text is None else Span.parse(text)
    except ProjectError as error:
        raise click.BadParameter(f"{error.message}. {error.hint}") from None


@groups.history.command()
@click.option("--retention", callback=_span, metavar="SPAN", help="How much to keep, such as 90d.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
@pass_app
def prune(app: App, retention: timedelta | None, dry_run: bool) -> Exit:
    """Remove old runs from the history and from Dagster, and old log files.

    A run stays in Dagster while it is the latest of some partition. Rows that were sent to a relation stay there.
    """
    from flow_assets.common.file_locks import locked
    from flow_assets.common.lock_waits import lock_timeout
    from flow_assets.common.state_folder import instance_folder, keeping_state, state_folder
    from flow_assets.history.pending import PendingRuns
    from flow_assets.history.store import HistoryStore
    from flow_assets.orchestration.history_catch_up import catch_up
    from loader.errors import counted

    project, now = app.project, datetime.now(UTC)
    if (retention := project.settings.history.retention if retention is None else retention) is None:
        raise click.UsageError("Say how much to keep: pass --retention 90d, or set history.retention in assets.yml.")
    before = now - min(retention, timedelta(seconds=now.timestamp()))
    has_instance, removed, kept = instance_folder(project).is_dir(), 0, 0
    with keeping_state(state := state_folder(project)):
        if has_instance and not dry_run:
            catch_up(project)
            with locked((pending := PendingRuns.of(project)).export_lock, lock_timeout(project)):
                pending.note_pruned(before)
        rows = HistoryStore.of(project).prune(project.name, before, dry_run)
        if has_instance:
            from flow_assets.orchestration.cli_instance import open_instance
            from flow_assets.orchestration.pruning import RunPruner

            with open_instance(project) as instance:
                removed, kept = RunPruner(project, instance).prune(before, dry_run)
        logs = [path for path in (state / "logs").glob("*.log") if _is_old(path, before)]
        for path in () if dry_run else logs:
            path.unlink(missing_ok=True)
    app.terminal.print(
        f"{'Would remove' if dry_run else 'Removed'} {counted(rows, 'run')} from the history, "
        f"{counted(removed, 'run')} from Dagster and {counted(len(logs), 'log file')}, "
        f"from before {before:%Y-%m-%d %H:%M} UTC."
    )
    if kept:
        app.terminal.print(f"Dagster keeps {counted(kept, 'older run')}, on which the current state rests.")
    return Exit.SUCCESS


def _is_old(log: Path, before: datetime) -> bool:
    """A log is old only once its process, whose id ends its name, is gone: a `ui` or shell may just be quiet."""
    if log.stat().st_mtime >= before.timestamp():
        return False
    try:
        os.kill(int(log.stem.rpartition("-")[2]), 0)
    except (OSError, ValueError, OverflowError):
        return True
    return False


@groups.history.command()
@pass_app
def refill(app: App) -> Exit:
    """Add every run that Dagster knows of and the history lacks, except those that were pruned."""
    from flow_assets.orchestration.cli_instance import open_instance
    from flow_assets.orchestration.exporting import Exporter
    from loader.errors import counted

    with open_instance(app.project) as instance:
        exporter = Exporter(app.project, instance)
        problems = exporter.catch_up()
        count, others = exporter.refill()
    for problem in dict.fromkeys([*problems, *others]):
        app.terminal.error(problem)
    app.terminal.print(f"Went through {counted(count, 'run')} of {app.project.name}.")
    return Exit.FAILED if problems or others else Exit.SUCCESS
