"""Turns the arguments of a phase command into the runs that they request."""

import re
from collections.abc import Sequence
from dataclasses import replace

from flow_assets.build.lifecycle.job_run import Step
from flow_assets.build.lifecycle.relation_phases import RelationPhases
from flow_assets.cli.app import App, job_and_arguments
from flow_assets.history.details import masked
from loader.assignments import Assignment
from loader.catalog import MAIN_JOB, Asset, JobRuns
from loader.errors import FlowAssetsError, ProjectError, located
from loader.jobs import Job
from loader.partitioning import Partitioning
from loader.phases import Phase


def _key(word: str) -> str:
    return word.partition("=")[0].partition(":")[0]


def _joined(defaults: Sequence[str], words: Sequence[str]) -> list[str]:
    given = set(map(_key, words))
    return [*(word for word in defaults if _key(word) not in given), *words]


def job_runs(app: App, words: Sequence[str]) -> JobRuns:
    """In the shell, the entered job and its arguments stand in for those that are left out."""
    name, arguments = job_and_arguments(words)
    entered = app.entered
    if entered and entered.job and (name == entered.job.name or len(arguments) == len(words)):
        name, arguments = entered.job.name, _joined(entered.words, arguments)
    job = app.job(name)
    return JobRuns(job, job.expand(arguments))


def target_runs(app: App, words: Sequence[str]) -> tuple[JobRuns, list[str]]:
    """Targets run outside any job where they can; else in the first job that lists them all."""
    project = app.project
    names = [name.removeprefix(f"{project.name}/") for word in words if "=" not in word for name in word.split(",")]
    arguments, patterns = [word for word in words if "=" in word], list(map(re.escape, names))
    for name in names:
        app.require("target", name)
    if (entered := app.entered) and entered.job:
        job = entered.job
        return JobRuns(_job_for_targets(job, names), job.expand(_joined(entered.words, arguments))), patterns
    alone = Job(targets=dict.fromkeys(names))
    problem = _why_not(app, alone)
    jobs = map(project.job, sorted(project.definitions["job"], key=lambda name: name != MAIN_JOB))
    if listing := next((job for job in jobs if set(names) <= job.targets.keys()), None):
        variables = [f"{name}={value}" for name, value in app.environment.items() if name in listing.parameters]
        given = _joined(variables, arguments)
        is_complete = listing.parameters.keys() <= {*map(_key, given), *listing.defaults()}
        # A job's variables may send a target elsewhere, which nobody has asked for.
        if problem or (is_complete and (given or not listing.environment)):
            return JobRuns(_job_for_targets(listing, names), listing.expand(given)), patterns
    if problem or arguments:
        raise problem or ProjectError(f"no job lists {', '.join(names)}, so there are no parameters", hint="Use -D.")
    return JobRuns(alone, [{}]), []


def _job_for_targets(job: Job, names: Sequence[str]) -> Job:
    """Returns the job with these targets added, and without its executions, hooks and metrics."""
    return replace(job, targets=dict.fromkeys(names) | job.targets, executions=[], hooks=[], metrics=None)


def _why_not(app: App, job: Job) -> FlowAssetsError | None:
    try:
        for target in app.project.scope(job).targets().values():
            target.provides(), target.requires()
    except FlowAssetsError as error:
        return error
    return None


def relation_steps(app: App, names: Sequence[str], partition: Sequence[str], phase: Phase, force: bool) -> list[Step]:
    values = {entry.name: entry.template for entry in map(Assignment.parse, partition)}
    # A relation is created whole.
    selected = None if phase is Phase.CREATE else "/".join(f"{k}={v}" for k, v in masked(values).items())
    steps = []
    for name in names:
        app.require("relation", name)
        relation = app.scope().entity("relation", name)
        with located(relation.origin.location, relation.label):
            alone = RelationPhases.of(relation, values, force)
        steps.append(
            Step(Asset.placeholder(relation.name, Partitioning(), {}), alone, {}, phase=phase, selected=selected)
        )
    return steps
