"""The commands that build and verify: `job`, `target` and `plan`."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from flow_assets.cli.app import App, Exit, comma_separated, job_and_arguments, pass_app

if TYPE_CHECKING:
    from loader.catalog import JobRuns


def _set_lenient(context: click.Context, _: click.Parameter, value: bool) -> None:
    context.ensure_object(App).lenient_flag |= value


force = click.option("-f", "--force", is_flag=True, help="Build even what is up to date.")
keep_going = click.option("-k", "--keep-going", is_flag=True, help="After a failure, go on with independent targets.")
lenient = click.option("--lenient", is_flag=True, expose_value=False, callback=_set_lenient, hidden=True)
no_lifecycle = click.option("-nl", "--no-lifecycle", is_flag=True, help="Run this phase without those before it.")
only = click.option(
    "-t",
    "--target",
    "only",
    multiple=True,
    callback=comma_separated,
    metavar="REGEX,..",
    help="Only the targets whose names match.",
)
job_words = click.argument("words", nargs=-1, metavar="[JOB] [KEY=VALUE]...")
target_words = click.argument("words", nargs=-1, required=True, metavar="NAME[,NAME].. [KEY=VALUE]...")


def phase_options(command: Callable[..., Exit]) -> Callable[..., Exit]:
    """What every command that runs a phase takes."""
    return force(keep_going(no_lifecycle(lenient(command))))


def _job_runs(app: App, words: Sequence[str]) -> JobRuns:
    from loader.catalog import JobRuns

    name, arguments = job_and_arguments(words)
    job = app.job(name)
    return JobRuns(job, job.expand(arguments))


def _target_runs(app: App, words: Sequence[str]) -> tuple[JobRuns, list[str]]:
    """Targets run outside any job where they can; else in the first job that lists them all."""
    import re

    from loader.catalog import MAIN_JOB, JobRuns
    from loader.errors import FlowAssetsError, ProjectError
    from loader.jobs import Job

    project = app.project
    names = [name.removeprefix(f"{project.name}/") for word in words if "=" not in word for name in word.split(",")]
    arguments = [word for word in words if "=" in word]
    for name in names:
        app.require("target", name)
    alone, problem = Job(targets=dict.fromkeys(names)), None
    jobs = map(project.job, sorted(project.definitions["job"], key=lambda name: name != MAIN_JOB))
    job = next((job for job in jobs if set(names) <= job.targets.keys()), None)
    try:
        for target in project.scope(alone).targets().values():
            target.provides(), target.requires()
    except FlowAssetsError as error:
        problem = error
    variables = {name: value for name, value in app.environment.items() if job and name in job.parameters}
    if job and (problem or arguments or variables or not job.environment):
        given = {word.partition("=")[0].partition(":")[0] for word in arguments}
        arguments += [f"{name}={value}" for name, value in variables.items() if name not in given]
        needed = job.parameters.keys() - given - variables.keys() - job.defaults().keys()
        if problem or not needed:
            return JobRuns(job, job.expand(arguments)), list(map(re.escape, names))
    if problem or arguments:
        raise problem or ProjectError(f"no job lists {', '.join(names)}, so there are no parameters", hint="Use -D.")
    return JobRuns(alone, [{}]), []


def _build(app: App, wanted: JobRuns, **options: Any) -> Exit:
    from flow_assets.cli.builder import Builder, BuildOptions

    return Builder(app, wanted, BuildOptions(**options)).build()


def _verify(app: App, wanted: JobRuns, no_lifecycle: bool, **options: Any) -> Exit:
    from flow_assets.cli.verifier import verify_job

    if not no_lifecycle and (code := _build(app, wanted, **options)) is not Exit.SUCCESS:
        return code
    return verify_job(app, wanted, options["only"])


@click.group()
def job() -> None:
    """Run a job's targets."""


@job.command("build")
@job_words
@only
@phase_options
@pass_app
def job_build(app: App, /, words: Sequence[str], no_lifecycle: bool, **options: Any) -> Exit:
    """Build what is out of date.

    A parameter takes a value (year=2014) or a range without its end (year:start=2013 year:end=2015).
    """
    return _build(app, _job_runs(app, words), **options)


@job.command("verify")
@job_words
@only
@phase_options
@pass_app
def job_verify(app: App, /, words: Sequence[str], **options: Any) -> Exit:
    """Build, then run the checks on the published data. With -nl, nothing is built or changed."""
    return _verify(app, _job_runs(app, words), **options)


@click.group()
def target() -> None:
    """Run single targets."""


@target.command("build")
@target_words
@phase_options
@pass_app
def target_build(app: App, /, words: Sequence[str], no_lifecycle: bool, **options: Any) -> Exit:
    """Build these targets, and none of those that they read from."""
    wanted, names = _target_runs(app, words)
    return _build(app, wanted, only=names, **options)


@target.command("verify")
@target_words
@phase_options
@pass_app
def target_verify(app: App, /, words: Sequence[str], **options: Any) -> Exit:
    """Build these targets, then run their checks on the published data."""
    wanted, names = _target_runs(app, words)
    return _verify(app, wanted, only=names, **options)


@click.command()
@job_words
@force
@only
@lenient
@click.option("--json", "as_json", is_flag=True, help="A list of {target, partition, action, reason}.")
@pass_app
def plan(app: App, /, words: Sequence[str], as_json: bool, **options: Any) -> None:
    """Say what a build would do, and why."""
    from flow_assets.building.decision import Action
    from flow_assets.cli.builder import Builder, BuildOptions

    entries = [
        {
            "target": step.target.name,
            "partition": step.partition,
            "action": "build" if decision.action is Action.BUILD else "skip",
            "reason": decision.reason,
        }
        for step, decision in Builder(app, _job_runs(app, words), BuildOptions(**options)).plan()
    ]
    if as_json:
        app.terminal.print(json.dumps(entries, indent=2))
    else:
        rows = [[value or "-" for value in entry.values()] for entry in entries]
        app.terminal.table(["target", "partition", "action", "reason"], rows)
