"""The commands that run phases: those of `job`, `project`, `target` and `relation`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from flow_assets.cli import groups
from flow_assets.cli.app import App, Exit, comma_separated, pass_app
from flow_assets.cli.options import (
    Decorator,
    allow_empty,
    dirty,
    dry_run,
    engine_option,
    force,
    job_words,
    keep_going,
    lenient,
    no_lifecycle,
    only,
    take_over,
    together,
    workers,
    yes,
)

if TYPE_CHECKING:
    from flow_assets.build.lifecycle.job_run import Step
    from loader.catalog import JobRuns


_PHASES = {
    "validate": "Run the `validate` targets.",
    "create": "Validate, then create the places that are written to.",
    "build": "Validate, create, then build what is out of date.",
    "verify": "Build, then check the published data. With -nl, nothing is built or changed.",
    "truncate": "Remove the partitions that are written.",
    "destroy": "Remove the relations that are written, with all of their partitions and rejects.",
}
_RELATION_PHASES = {
    "create": "Create the places of these relations.",
    "verify": "Run their checks on the published data.",
    "truncate": "Remove their rows, or with -p those of one partition.",
    "destroy": "Remove them whole.",
}
_ARGUMENTS = "A parameter takes a value (year=2014) or a range without its end (year:start=2013 year:end=2015)."


def _run_job(app: App, wanted: JobRuns, words: Sequence[str], name: str, no_lifecycle: bool, **options: Any) -> Exit:
    from flow_assets.build.lifecycle.job_run import RunOptions
    from flow_assets.cli.job_runner import JobRunner
    from flow_assets.cli.parallel import reads_other_runs, run_in_parallel
    from flow_assets.cli.parallel_choice import run_range
    from flow_assets.cli.removing import approve
    from flow_assets.engines.spark.hive_settings import embedded_metastore
    from loader.phases import Phase

    workers, is_approved = options.pop("workers", None), options.pop("yes", False)
    runner, phase = JobRunner(app, wanted, RunOptions(**options)), Phase(name)
    phases = [phase] if no_lifecycle else phase.lifecycle
    if runner.options.dry_run:
        with runner.runtime.stores.listing_once():
            _show_dry_run(app, runner.dry_run(phases))
    if phase.removes:
        steps = (step for index in range(len(wanted.runs)) for step in runner.job_run(index).steps(phase))
        approve(runner, steps, _given(app, wanted, words), is_approved)
    if runner.options.dry_run:
        return Exit.SUCCESS
    if workers is None:
        return run_range(runner, phases)
    if min(workers, len(wanted.runs)) > 1:
        # A mistake of the whole range shows in its first run, which the other workers would not wait for.
        for each in phases:
            runner.steps(runner.job_run(0), each)
        if target := reads_other_runs(runner):
            app.terminal.warn(f"target '{target}' reads the partitions of other runs, so they go one at a time")
        elif embedded_metastore(app.project):
            app.terminal.warn("the embedded Hive metastore admits one process, so the runs go one at a time")
        else:
            return run_in_parallel(runner, phases, workers)
    return runner.run_all(phases)


def _given(app: App, wanted: JobRuns, words: Sequence[str]) -> set[str]:
    """The parameters that the user has given a value."""
    typed = {word.partition("=")[0].partition(":")[0] for word in [*words, *(app.entered.words if app.entered else ())]}
    return {name for name, parameter in wanted.job.parameters.items() if name in typed or parameter.default is None}


def _show_dry_run(app: App, steps: Iterable[tuple[Step, bool, str]]) -> None:
    rows = [
        [step.phase, step.target.name, step.shown_partition or "-", "run" if runs else "skip", reason or "-"]
        for step, runs, reason in steps
    ]
    app.terminal.table(["phase", "target", "partition", "action", "reason"], rows)


def _with_options(command: Callable[..., Exit], *options: Decorator) -> Any:
    shared = force, keep_going, dry_run, take_over, allow_empty, lenient, engine_option, pass_app
    return together(*options, *shared)(command)


def _confirmation_options(phase: str) -> list[Decorator]:
    return [yes] if phase in ("truncate", "destroy") else []


def _add_phase(name: str, phase: str) -> None:
    def of_job(app: App, /, words: Sequence[str], **options: Any) -> Exit:
        from flow_assets.cli.run_requests import job_runs

        return _run_job(app, job_runs(app, words), words, phase, **options)

    def of_project(app: App, /, words: Sequence[str], **options: Any) -> Exit:
        return of_job(app, ["main", *words], **options)

    def of_target(app: App, /, words: Sequence[str], **options: Any) -> Exit:
        from flow_assets.cli.run_requests import target_runs

        wanted, names = target_runs(app, words)
        return _run_job(app, wanted, words, phase, only=names, **options)

    confirmation = _confirmation_options(phase)
    for_jobs, text = (only, dirty, workers, no_lifecycle, *confirmation), _PHASES[phase]
    arguments = click.argument("words", nargs=-1, metavar="[KEY=VALUE]...")
    targets = click.argument("words", nargs=-1, required=True, metavar="NAME[,NAME].. [KEY=VALUE]...")
    groups.project.command(name, help=f"{text}\n\nOn the job `main`.")(_with_options(of_project, arguments, *for_jobs))
    if name == phase:
        groups.job.command(name, help=f"{text}\n\n{_ARGUMENTS}")(_with_options(of_job, job_words, *for_jobs))
        alone = f"{text}\n\nOnly these targets, and none of those that they read from."
        groups.target.command(name, help=alone)(_with_options(of_target, targets, no_lifecycle, *confirmation))


def _add_relation_phase(name: str) -> None:
    def of_relations(app: App, /, names: Sequence[str], partition: Sequence[str], **options: Any) -> Exit:
        from flow_assets.build.lifecycle.job_run import RunOptions
        from flow_assets.build.lifecycle.phases import why_skipped
        from flow_assets.cli.job_runner import JobRunner
        from flow_assets.cli.removing import approve
        from flow_assets.cli.run_requests import relation_steps
        from loader.catalog import JobRuns
        from loader.jobs import Job
        from loader.phases import Phase

        if partition and name == "destroy":
            raise click.UsageError("destroy removes a whole relation. For one partition, use: relation truncate -p")
        steps = relation_steps(app, names, partition, Phase(name), options["force"])
        is_approved = options.pop("yes", False)
        runner = JobRunner(app, JobRuns(Job(), [{}]), RunOptions(**options))
        if runner.options.dry_run:
            reasons = ((step, why_skipped(step.target, step.phase, runner.runtime)) for step in steps)
            _show_dry_run(app, ((step, not reason, reason or "") for step, reason in reasons))
        if Phase(name).removes:
            approve(runner, steps, (), is_approved)
        return Exit.SUCCESS if runner.options.dry_run else runner.run_without_job(steps)

    names = click.argument("names", nargs=-1, required=True, callback=comma_separated, metavar="NAME[,NAME]..")
    partition = click.option(
        "-p",
        "--partition",
        multiple=True,
        callback=comma_separated,
        metavar="KEY=VALUE,..",
        help="Only this partition.",
    )
    command = _with_options(of_relations, names, partition, *_confirmation_options(name))
    groups.relation.command(name, help=_RELATION_PHASES[name])(command)


for _name in _PHASES:
    _add_phase(_name, _name)
_add_phase("migrate", "create")
for _name in _RELATION_PHASES:
    _add_relation_phase(_name)
