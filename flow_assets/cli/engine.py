"""The `engine` commands."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from textwrap import indent
from typing import TYPE_CHECKING

import click

from flow_assets.cli.app import App, Exit, pass_app
from flow_assets.cli.options import job_words, lenient, only

if TYPE_CHECKING:
    from flow_assets.engines.spark.warm.folder import EngineFolder

engine = click.Group("engine", help="Compare Sail with Spark, or keep a local Spark warm for later commands.")


def _seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    from loader.errors import ProjectError
    from loader.quantities import Span

    try:
        if (seconds := None if text is None else Span.parse(text).total_seconds()) is not None and seconds < 1:
            raise click.BadParameter("it must be 1s or more")
    except ProjectError as error:
        raise click.BadParameter(str(error)) from None
    return seconds


def _folder(app: App) -> EngineFolder:
    from flow_assets.common.state_folder import state_folder, state_folder_at
    from flow_assets.engines.spark.warm.folder import EngineFolder

    return EngineFolder(state_folder(app.project) if app.is_loaded else state_folder_at(app.path))


@engine.command()
@job_words
@only
@lenient
@pass_app
def compare(app: App, words: Sequence[str], only: Sequence[str]) -> Exit:
    """Compute each target's rows on Sail and on Spark, and publish nothing. Exits with 3 if they differ."""
    from flow_assets.build.engine_comparison import Agreement, compare_engines
    from flow_assets.build.lifecycle.job_run import RunOptions
    from flow_assets.build.writing_target import WritingTarget
    from flow_assets.cli.job_runner import JobRunner
    from flow_assets.cli.run_requests import job_runs
    from loader.phases import Phase

    runner, agreements = JobRunner(app, job_runs(app, words), RunOptions(only=only)), dict[str, Agreement]()
    runtime = app.runtime()
    for run in map(runner.job_run, range(len(runner.wanted.runs))):
        for step in runner.steps(run, Phase.BUILD):
            if isinstance(step.target, WritingTarget) and (label := step.report().label) not in agreements:
                comparison = compare_engines(step.target, runtime)
                agreements[label] = comparison.agreement
                lines = [f"{label}: {comparison.agreement} ({comparison.summary})"]
                app.terminal.print("\n".join(lines + [indent(line, "  ") for line in comparison.examples]))
    counts = Counter(agreements.values())
    app.terminal.print("Targets: " + (", ".join(f"{n} {each}" for each, n in counts.items()) or "none writes rows"))
    return Exit.FAILED if counts[Agreement.DIFFERENT] else Exit.SUCCESS


@engine.command()
@click.option("--idle", metavar="TIME", callback=_seconds, help="Stop after this long without a user. By default 30m.")
@pass_app
def start(app: App, idle: float | None) -> Exit:
    """Start the engine with the project's settings."""
    from flow_assets.engines.spark.warm import control

    project = app.project
    with app.terminal.status("Starting the engine"):
        if not control.start(project, idle or project.settings.engine.idle.total_seconds()):
            app.terminal.say("It was running already.")
    return _show(app)


@engine.command()
@pass_app
def status(app: App) -> Exit:
    """Say whether the engine is running. Exits with 3 if it is not."""
    return _show(app)


@engine.command()
@pass_app
def stop(app: App) -> None:
    """Stop the engine. A build that is using it fails, and publishes nothing."""
    from flow_assets.engines.spark.warm import control

    app.terminal.print("The engine is stopped." if control.stop(_folder(app)) else "No engine was running.")


@engine.command()
@pass_app
def prepare(app: App) -> None:
    """Make every later start of a local Spark quicker. Needed once for an installation, and takes a minute."""
    from flow_assets.engines.spark.warm import class_archive

    with app.terminal.status("Archiving Spark's classes"):
        archive = class_archive.prepare()
    app.terminal.print(f"Spark's classes are ready in {archive} ({archive.stat().st_size / 1e6:.0f} MB).")


def _show(app: App) -> Exit:
    from flow_assets.common.ports import HOST

    folder = _folder(app)
    if not (record := folder.running()):
        has_died = folder.record() is not None
        app.terminal.print("The engine has died. The next build replaces it." if has_died else "No engine is running.")
        return Exit.FAILED
    idle = timedelta(seconds=round(record.idle_seconds))
    facts = {
        "address": f"{HOST}:{record.port}",
        "process": folder.supervisor_pid(),
        "up for": timedelta(seconds=round(time.time() - record.started)),
        "users": len(folder.leases(taken=True)),
        "stops": f"after {idle} without a user" if idle else "with its last user",
        "log": folder.log,
    }
    app.terminal.print("\n".join(["The engine is running.", *(f"  {name:8}{fact}" for name, fact in facts.items())]))
    return Exit.SUCCESS
