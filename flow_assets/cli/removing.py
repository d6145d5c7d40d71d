"""What comes before a truncate or a destroy: the refusals, the list of what would go, and the question."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from flow_assets.build.lifecycle.phases import why_skipped
from flow_assets.build.lifecycle.removal_scope import RemovedData, losses_of
from flow_assets.common.errors import BuildError, ForeignData
from loader.errors import FlowAssetsError, located

if TYPE_CHECKING:
    from flow_assets.build.lifecycle.job_run import Step
    from flow_assets.cli.job_runner import JobRunner

_LISTED = 50


def approve(conductor: JobRunner, steps: Iterable[Step], given: Collection[str], yes: bool) -> None:
    """Raises unless the removal may go ahead. A dry run only lists what would go."""
    runtime, terminal = conductor.runtime, conductor.app.terminal
    due = [step for step in steps if not why_skipped(step.target, step.phase, runtime)]
    losses = losses_of(due, given, runtime)
    beyond = [loss for loss in losses if loss.is_beyond]
    if conductor.options.dry_run:
        return _rehearse(conductor, due, losses)
    must_ask = bool(beyond) and not yes
    if must_ask:
        terminal.say(_listing("This would remove more than the partition that it names:", beyond, _LISTED))
    if not conductor.options.keep_going and (terminal.can_ask or not must_ask):
        _refuse_foreign(conductor, due)
    if must_ask and not (terminal.can_ask and terminal.confirms("Remove all of this?")):
        raise BuildError(
            "nothing was removed, since this reaches past the partition that it names",
            hint="Add --yes to remove all of it. For one partition, use truncate, and pick the targets with -t.",
        )
    return None


def _rehearse(conductor: JobRunner, steps: Sequence[Step], losses: Sequence[RemovedData]) -> None:
    terminal = conductor.app.terminal
    if named := [loss for loss in losses if not loss.is_beyond]:
        terminal.print(_listing("\nIt would remove:", named))
    if beyond := [loss for loss in losses if loss.is_beyond]:
        terminal.print(_listing("\nWith --yes, it would remove more than the partition that it names:", beyond))
    try:
        _refuse_foreign(conductor, steps)
    except ForeignData as foreign:
        terminal.warn(f"it would be refused: {foreign}")


def _refuse_foreign(conductor: JobRunner, steps: Sequence[Step]) -> None:
    """One refusal keeps every target from removing anything."""
    for step in steps:
        try:
            step.target.refuse_removal(step.phase, conductor.runtime)
        except ForeignData:
            with located(step.target.origin.location, step.target.label):
                raise
        except FlowAssetsError:
            # The step itself runs into it, and is reported as failed.
            continue


def _listing(title: str, losses: Sequence[RemovedData], limit: int | None = None) -> str:
    lines = [f"  {loss.target}: {loss.place}" for loss in losses[:limit]]
    rest = [f"  and {len(losses) - len(lines):,} more; --dry-run lists all"] if len(losses) > len(lines) else []
    return "\n".join([title, *lines, *rest])
