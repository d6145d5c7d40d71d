"""What comes before a truncate or a destroy: the refusals, the list of what would go, and the question."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from flow_assets.build.lifecycle.phases import why_skipped
from flow_assets.build.lifecycle.removal_scope import RemovedData, removed_data
from flow_assets.common.errors import BuildError, ForeignData
from loader.errors import FlowAssetsError, located

if TYPE_CHECKING:
    from flow_assets.build.lifecycle.job_run import Step
    from flow_assets.cli.job_runner import JobRunner

_LISTED = 50


def approve(runner: JobRunner, steps: Iterable[Step], given: Collection[str], yes: bool) -> None:
    """Raises unless the removal may go ahead. A dry run only lists what would go."""
    runtime, terminal = runner.runtime, runner.app.terminal
    due = [step for step in steps if not why_skipped(step.target, step.phase, runtime)]
    removed = removed_data(due, given, runtime)
    beyond = [data for data in removed if data.is_beyond]
    if runner.options.dry_run:
        return _show_dry_run(runner, due, removed)
    must_ask = bool(beyond) and not yes
    if must_ask:
        terminal.say(_listing("This would remove more than the partition that it names:", beyond, _LISTED))
    if not runner.options.keep_going and (terminal.can_ask or not must_ask):
        _refuse_foreign(runner, due)
    if must_ask and not (terminal.can_ask and terminal.confirms("Remove all of this?")):
        raise BuildError(
            "nothing was removed, since this reaches past the partition that it names",
            hint="Add --yes to remove all of it. For one partition, use truncate, and pick the targets with -t.",
        )
    return None


def _show_dry_run(runner: JobRunner, steps: Sequence[Step], removed: Sequence[RemovedData]) -> None:
    terminal = runner.app.terminal
    if named := [data for data in removed if not data.is_beyond]:
        terminal.print(_listing("\nIt would remove:", named))
    if beyond := [data for data in removed if data.is_beyond]:
        terminal.print(_listing("\nWith --yes, it would remove more than the partition that it names:", beyond))
    try:
        _refuse_foreign(runner, steps)
    except ForeignData as foreign:
        terminal.warn(f"it would be refused: {foreign}")


def _refuse_foreign(runner: JobRunner, steps: Sequence[Step]) -> None:
    """Raises if any step would remove data that the project did not write, before anything is removed."""
    for step in steps:
        try:
            step.target.refuse_removal(step.phase, runner.runtime)
        except ForeignData:
            with located(step.target.origin.location, step.target.label):
                raise
        except FlowAssetsError:
            # The step itself runs into it, and is reported as failed.
            continue


def _listing(title: str, removed: Sequence[RemovedData], limit: int | None = None) -> str:
    lines = [f"  {data.target}: {data.place}" for data in removed[:limit]]
    rest = [f"  and {len(removed) - len(lines):,} more; --dry-run lists all"] if len(removed) > len(lines) else []
    return "\n".join([title, *lines, *rest])
