"""The `demo` command."""

import importlib.resources
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click

from flow_assets.cli.app import App, Exit, pass_app
from flow_assets.cli.options import engine_option

_YEAR = 2013
_GENERATORS = {"isd": "generate.py", "live": "generate_live.py"}


@click.command()
@click.argument("folder", default="flow-assets-demo", type=click.Path(file_okay=False, path_type=Path), metavar="[DIR]")
@engine_option
@pass_app
def demo(app: App, folder: Path) -> Exit:
    """Copy the weather project to DIR, generate sample data, build it and show the result."""
    from flow_assets.build.lifecycle.job_run import RunOptions
    from flow_assets.cli.job_runner import JobRunner
    from loader.catalog import MAIN_JOB, JobRuns
    from loader.phases import Phase

    _copy_project(folder)
    app.path = str(folder)
    for name, script in _GENERATORS.items():
        if not (source := folder.absolute() / "data" / name).exists():
            with app.terminal.status(f"Generating sample data in {os.path.relpath(source)} (not real observations)"):
                subprocess.run([sys.executable, folder / script, source], check=True, stdout=subprocess.DEVNULL)
    job = app.job(MAIN_JOB)
    runner = JobRunner(app, JobRuns(job, job.expand([f"year={_YEAR}"])), RunOptions())
    if (code := runner.run_all(Phase.BUILD.lifecycle)) is Exit.SUCCESS:
        _show_result(app)
        command = f"{shlex.quote(_program())} -f {shlex.quote(str(folder))}"
        app.terminal.say(f"\nNext:\n  {command} job build main year={_YEAR + 1}\n  {command} plan\n  {command} ui")
    return code


def _program() -> str:
    """Returns the command by which the user can run this program again."""
    installed = Path(sys.executable).with_name("flow-assets")
    return "flow-assets" if shutil.which("flow-assets") or not installed.exists() else os.path.relpath(installed)


def _copy_project(folder: Path) -> None:
    from flow_assets.common.errors import BuildError

    if (folder / "generate.py").exists() and (folder / "project.yml").exists():
        # An earlier demo, perhaps edited since.
        return
    try:
        if folder.exists() and any(folder.iterdir()):
            raise BuildError(f"{folder} is not empty", hint="Name a new folder for the demo.")
        skipped = shutil.ignore_patterns("data", ".*", "__pycache__", "__init__.py", "py.typed")
        shutil.copytree(str(importlib.resources.files("weather_project")), folder, ignore=skipped, dirs_exist_ok=True)
    except OSError as error:
        raise BuildError(f"cannot create {folder}: {error.strerror or error}") from error


def _show_result(app: App) -> None:
    from pyarrow import parquet

    relation = app.project.scope().entity("relation", "aggregates")
    table = parquet.read_table(str(relation.resources({"year": [_YEAR]})[0]), partitioning=None).sort_by("country")
    rows = [
        ["-" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value) for value in row.values()]
        for row in table.to_pylist()
    ]
    app.terminal.print(f"\nWind speed (m/s) and temperature (°C) in {_YEAR}, from generated data:")
    header = [name.replace("_wind_speed", " wind").replace("_temperature", " temp") for name in table.column_names]
    app.terminal.table(header, rows, numeric=header[1:])
