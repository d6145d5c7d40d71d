"""The commands on a project as a whole: `check` and `ui`."""

from __future__ import annotations

import signal
from contextlib import ExitStack
from typing import TYPE_CHECKING, cast

import click

from flow_assets.cli.app import App, Exit, pass_app
from flow_assets.cli.options import engine_option

if TYPE_CHECKING:
    from loader.catalog import Catalog
    from loader.errors import FlowAssetsError
    from loader.project import Project


def all_mistakes(project: Project, from_loading: list[FlowAssetsError]) -> list[FlowAssetsError]:
    """Returns the project's distinct mistakes, sorted by file and line."""
    from flow_assets.build.lifecycle.hook_dispatcher import refuse_unknown_listeners
    from flow_assets.build.lifecycle.overwrite_conflicts import mistakes_in_job
    from flow_assets.core.target import Target
    from flow_assets.history.forwarding import forwarding_mistakes
    from flow_assets.storage.stores import Stores
    from flow_assets.testing.mistakes import mistakes_in_tests, scopes_of_tests
    from loader.errors import collected, distinct, raise_all
    from loader.inspection import find_mistakes

    errors = from_loading + find_mistakes(
        project,
        lambda target: cast(Target, target).validate_use(Stores(project)),
        scopes_of_tests(project),
        lambda job, templates: raise_all(distinct([e for _, e in mistakes_in_job(job, templates, Stores(project))])),
    )
    errors += mistakes_in_tests(project)
    with collected(errors):
        errors += forwarding_mistakes(project)
    for name in project.definitions["job"]:
        with collected(errors):
            refuse_unknown_listeners(project, project.job(name))
    return sorted(distinct(errors), key=lambda e: (e.location.file, e.location.line) if e.location else ("", 0))


@click.command()
@pass_app
def check(app: App) -> Exit:
    """Find every mistake that shows without Spark or data."""
    from loader.errors import counted

    errors: list[FlowAssetsError] = []
    project = app.load(errors)
    errors = all_mistakes(project, errors)
    for error in errors:
        app.terminal.error(str(error))
    counts = ", ".join(counted(len(named), category) for category, named in project.definitions.items() if named)
    app.terminal.print(
        f"{project.name}: {counted(len(errors), 'error') if errors else 'no errors'} in {counts or 'nothing'}"
    )
    return Exit.ERROR if errors else Exit.SUCCESS


def _will_start_spark(app: App, catalog: Catalog) -> bool:
    """Whether some target is known to need Spark, and Spark can start."""
    from flow_assets.engines.choice import chosen_engine
    from flow_assets.engines.spark.java import find_java
    from loader.engine_settings import EngineChoice

    choice, runtime = chosen_engine(app.project), app.runtime()
    if choice is EngineChoice.SAIL or not find_java():
        return False
    return choice is EngineChoice.SPARK or any(runtime.why_never_sail(a.target) for a in catalog.assets.values())


@click.command()
@click.option("-p", "--port", type=click.IntRange(0, 65535), help="By default 3000, or the next free one.")
@engine_option
@pass_app
def ui(app: App, port: int | None) -> Exit:
    """Serve Dagster's UI and daemon for the project, on loopback."""
    from flow_assets.common.ports import HOST, free_port
    from flow_assets.common.state_folder import state_folder
    from flow_assets.engines.spark.warm.control import temporary_engine
    from flow_assets.orchestration.ui import serving
    from loader.catalog import Catalog

    # A mistake is clearer here than behind a page of the UI.
    catalog = Catalog(app.project)
    port = free_port(*range(3000, 3020), 0) if port is None else free_port(port)
    log = app.terminal.open_log(state_folder(app.project))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    app.terminal.say("Starting Dagster" + (f"; its log is {log.name}" if log else ""))
    try:
        with ExitStack() as running:
            engine = running.enter_context(ExitStack())
            process = running.enter_context(serving(app.project, port, app.lenient_flag, log))
            # It ends last, once Dagster has ended its runs.
            engine.enter_context(temporary_engine(app.project, app.terminal.say, _will_start_spark(app, catalog)))
            app.terminal.print(f"http://{HOST}:{port}")
            app.terminal.say("Press Ctrl-C to stop.")
            process.wait()
    except KeyboardInterrupt:
        return Exit.SUCCESS
    app.terminal.error("Dagster stopped by itself")
    return Exit.FAILED
