"""`plan --json` and `job build` in this process. The command's own conductor decides; only Dagster is left out."""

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

    def __init__(self, conductor):
        self.conductor, self.recorded = conductor, ReportedVersions(instance_folder(conductor.catalog.project))

    def run(self, run, steps, announcer):
        conductor, runtime, missed = self.conductor, self.conductor.runtime, set()
        for step in steps:
            report = step.report()
            if not missed or (run.options.keep_going and missed.isdisjoint(step.upstream)):
                with runtime.reporting(step.target, report), conductor.upstream.building(step, runtime, report):
                    step.target.build(runtime, report)
            version = (report.version or "") if report.status.is_good else None
            self.recorded.note(conductor.catalog.key(step.asset.name), step.partition, version)
            missed |= set() if report.status.is_good else {step.target.name}
        return not missed

    def run_phase(self, job, phase, arguments, outcomes, force):
        return all(report.status.is_good for _, report in list(outcomes))


@contextmanager
def _conductor(shop, words, options):
    app = App(str(shop.folder), shop.environment, shop.config, plain=True)
    try:
        conductor = JobRunner(app, job_runs(app, words), RunOptions(**options))
        conductor.runtime.start_spark = conductor.runtime.stores.start_spark = shop.start_spark
        conductor.launcher = _Launcher(conductor)
        yield conductor
    finally:
        for name in ("loader", "flow_assets"):
            logging.getLogger(name).removeHandler(app.terminal)
        app.terminal.out.file.close()
        app.terminal.err.file.close()


def plan(shop, *words, **options):
    """Each step's label and decision, in order."""
    with _conductor(shop, words, options) as conductor:
        return [(step.report().label, decision) for step, decision, _ in conductor.plan()]


def run(shop, *words, phase="build", **options):
    """The reports, in order."""
    with _conductor(shop, words, options) as conductor:
        for index in range(len(conductor.wanted.runs)):
            conductor.take_through(conductor.job_run(index), Phase(phase).lifecycle)
        return conductor.progress.reports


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
