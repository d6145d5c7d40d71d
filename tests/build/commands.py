"""`plan --json` and `job build` in this process. The command's own job runner decides; only Dagster is left out."""

import logging
from contextlib import contextmanager

from flow_assets.build.lifecycle.job_run import RunOptions
from flow_assets.cli.app import App
from flow_assets.cli.job_runner import JobRunner
from flow_assets.cli.run_requests import job_runs
from flow_assets.common.state_folder import instance_folder
from flow_assets.core.metrics.report import Status
from flow_assets.orchestration.reported_versions import ReportedVersions
from loader.phases import Phase


class _Launcher:
    was_interrupted = False

    def __init__(self, runner):
        self.runner, self.recorded = runner, ReportedVersions(instance_folder(runner.catalog.project))

    def run(self, run, steps, dispatcher):
        runner, runtime, missed = self.runner, self.runner.runtime, set()
        for step in steps:
            report = step.report()
            if not missed or (run.options.keep_going and missed.isdisjoint(step.upstream)):
                with runtime.reporting(step.target, report), runner.upstream.building(step, runtime, report):
                    step.target.build(runtime, report)
            version = (report.version or "") if report.status.is_good else None
            self.recorded.note(runner.catalog.key(step.asset.name), step.partition, version)
            missed |= set() if report.status.is_good else {step.target.name}
        return not missed

    def run_phase(self, job, phase, arguments, outcomes, force):
        return all(report.status.is_good for _, report in list(outcomes))


@contextmanager
def _runner(shop, words, options):
    app = App(str(shop.folder), shop.environment, shop.config, plain=True)
    try:
        runner = JobRunner(app, job_runs(app, words), RunOptions(**options))
        runner.runtime.start_spark = runner.runtime.stores.start_spark = shop.start_spark
        runner.launcher = _Launcher(runner)
        yield runner
    finally:
        for name in ("loader", "flow_assets"):
            logging.getLogger(name).removeHandler(app.terminal)
        app.terminal.out.file.close()
        app.terminal.err.file.close()


def plan(shop, *words, **options):
    """Each step's label and decision, in order."""
    with _runner(shop, words, options) as runner:
        return [(step.report().label, decision) for step, decision, _ in runner.plan()]


def run(shop, *words, phase="build", **options):
    """The reports, in order."""
    with _runner(shop, words, options) as runner:
        for index in range(len(runner.wanted.runs)):
            runner.run_phases(runner.job_run(index), Phase(phase).lifecycle)
        return runner.progress.reports


def due(decisions):
    return [label for label, decision in decisions if decision.action.name == "BUILD"]


def built(reports):
    return [report.label for report in reports if report.status is Status.BUILT]


def build_as_planned(shop, *words, **options):
    """What was built, in order, which has to be what the plan named."""
    planned, reports = due(plan(shop, *words, **options)), run(shop, *words, **options)
    assert [str(report.error) for report in reports if report.error] == []
    assert built(reports) == planned
    return planned
