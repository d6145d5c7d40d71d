"""The `plan` command."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from flow_assets.cli.app import App, Exit, pass_app
from flow_assets.cli.options import allow_empty, dirty, force, job_words, lenient, only, take_over

if TYPE_CHECKING:
    from flow_assets.build.lifecycle.job_run import Step
    from flow_assets.core.decision import Decision
    from flow_assets.core.relations.migration import Ddl

_COLUMNS = ["target", "partition", "action", "reason"]


@click.command()
@job_words
@force
@only
@dirty
@take_over
@allow_empty
@lenient
@click.option("--json", "as_json", is_flag=True, help="A list of {target, partition, action, reason}, some with ddl.")
@pass_app
def plan(app: App, /, words: Sequence[str], as_json: bool, **options: Any) -> Exit:
    """Say what a build would do and why, with the DDL that it would run first."""
    from flow_assets.build.lifecycle.job_run import RunOptions
    from flow_assets.cli.job_runner import JobRunner
    from flow_assets.cli.run_requests import job_runs

    runner = JobRunner(app, job_runs(app, words), RunOptions(**options))
    with runner.runtime.stores.listing_once():
        planned = list(runner.plan())
    entries = [_entry(*each) for each in planned]
    app.terminal.print(json.dumps(entries, indent=2)) if as_json else _show(app, entries)
    refusals = [(step, decision.refusal) for step, decision, _ in planned if decision.refusal]
    for step, refusal in refusals:
        app.terminal.error(f"{step.report().label}: {refusal}")
    return Exit.FAILED if refusals else Exit.SUCCESS


def _show(app: App, entries: Sequence[dict[str, Any]]) -> None:
    app.terminal.table(_COLUMNS, [[entry[name] or "-" for name in _COLUMNS] for entry in entries])
    for entry in (entry for entry in entries if "ddl" in entry):
        app.terminal.print(f"\nDDL of {entry['target']}:")
        for ddl in entry["ddl"]:
            mark = "  -- LOSES DATA" if ddl["loses_data"] else ""
            app.terminal.print(textwrap.indent(f"{ddl['statement']};{mark}", "  "))


def _entry(step: Step, decision: Decision, statements: Sequence[Ddl]) -> dict[str, Any]:
    from flow_assets.core.decision import Action
    from loader.secrets import redact

    action = "refuse" if decision.refusal else "build" if decision.action is Action.BUILD else "skip"
    entry: dict[str, Any] = dict(
        zip(_COLUMNS, (step.target.name, step.partition, action, decision.reason), strict=True)
    )
    shown = [asdict(ddl) | {"statement": redact(ddl.statement)} for ddl in statements]
    return entry | ({"ddl": shown} if shown else {})
