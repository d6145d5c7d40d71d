"""The `plan` command."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from flow_assets.cli.app import App, Exit, pass_app
from flow_assets.cli.options import allow_empty, dirty, engine_option, force, job_words, lenient, only, take_over

if TYPE_CHECKING:
    from flow_assets.build.lifecycle.job_run import Step
    from flow_assets.core.decision import Decision
    from flow_assets.core.relations.migration import Ddl
    from flow_assets.core.runtime import Runtime

_COLUMNS = ["target", "partition", "action", "reason"]


@click.command()
@job_words
@force
@only
@dirty
@take_over
@allow_empty
@lenient
@engine_option
@click.option("--json", "as_json", is_flag=True, help="The same as a list of objects, with any DDL.")
@pass_app
def plan(app: App, /, words: Sequence[str], as_json: bool, **options: Any) -> Exit:
    """Say what a build would do, why and on which engine, with the DDL that it would run first."""
    from flow_assets.build.lifecycle.job_run import RunOptions
    from flow_assets.cli.job_runner import JobRunner
    from flow_assets.cli.run_requests import job_runs

    runner = JobRunner(app, job_runs(app, words), RunOptions(**options))
    with runner.runtime.stores.listing_once():
        planned = list(runner.plan())
        entries = [_entry(*each) for each in planned]
        if due := [(step, e) for (step, _, _), e in zip(planned, entries, strict=True) if e["action"] == "build"]:
            _add_engines(app, runner.runtime, due)
    app.terminal.print(json.dumps(entries, indent=2)) if as_json else _show(app, entries)
    refusals = [(step, decision.refusal) for step, decision, _ in planned if decision.refusal]
    for step, refusal in refusals:
        app.terminal.error(f"{step.report().label}: {refusal}")
    return Exit.FAILED if refusals else Exit.SUCCESS


def _add_engines(app: App, runtime: Runtime, due: Sequence[tuple[Step, dict[str, Any]]]) -> None:
    from flow_assets.build.engine_forecast import Forecaster
    from flow_assets.engines.choice import chosen_engine
    from loader.engine_settings import EngineChoice
    from loader.phases import Phase

    forecaster = Forecaster(runtime)
    for step, entry in due:
        if step.phase is Phase.BUILD and (forecast := forecaster.of(step.target)):
            entry |= {"engine": forecast.engine.value, "engine_reason": forecast.reason}
            if chosen_engine(app.project) not in (EngineChoice.AUTO, forecast.engine):
                app.terminal.warn(f"{step.target.label} would fail, since it needs Spark and the engine is sail")


def _show(app: App, entries: Sequence[dict[str, Any]]) -> None:
    from flow_assets.cli.progress import engine_cell

    rows = [
        [*(entry[name] or "-" for name in _COLUMNS), engine_cell(entry.get("engine", "-"), entry.get("engine_reason"))]
        for entry in entries
    ]
    app.terminal.table([*_COLUMNS, "engine"], rows)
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
