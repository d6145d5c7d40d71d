"""`-j`: the runs of a range side by side. Each worker is a process, since a Spark session's settings are shared."""

from __future__ import annotations

import multiprocessing
import signal
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, fields, replace
from typing import Any

from flow_assets.build.lifecycle.deferred_targets import readers_of_all_runs
from flow_assets.build.lifecycle.job_run import RunOptions
from flow_assets.cli.app import App, Exit
from flow_assets.cli.job_runner import JobRunner
from flow_assets.common.errors import BuildError
from flow_assets.common.garbage import collect_rarely
from flow_assets.core.metrics.report import BuildReport
from flow_assets.engines.spark.errors import explain
from loader.catalog import JobRuns
from loader.jobs import Arguments, Turn
from loader.phases import Phase
from loader.secrets import remember_if_secret
from loader.templating import to_text
from loader.windows import Same


@dataclass(frozen=True)
class _WorkerConfig:
    """What a worker needs to load the project for itself."""

    app: dict[str, Any]
    job: str
    runs: Sequence[Arguments]
    options: RunOptions
    phases: Sequence[Phase]
    started: float


_runners: list[JobRunner] = []


def _work(config: _WorkerConfig, index: int) -> list[BuildReport]:
    if not _runners:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        collect_rarely()
        # This process has not parsed the arguments, and so does not know their secrets.
        for name, value in (item for arguments in config.runs for item in arguments.items()):
            remember_if_secret(name, to_text(value))
        app = App(**config.app)
        _runners.append(JobRunner(app, JobRuns(app.job(config.job), config.runs), config.options, config.started))
    runner = _runners[0]
    earlier = len(runner.progress.reports)
    try:
        runner.run_phases(runner.job_run(index), config.phases)
    except Exception as error:
        # Our errors do not survive pickling.
        raise BuildError(str(explain(error))) from None
    finally:
        runner.export_runs()
    return [replace(report, error=None) for report in runner.progress.reports[earlier:]]


def reads_other_runs(runner: JobRunner) -> str | None:
    """A partitioned target that reads more than its own partition, so that the order of the runs matters."""
    catalog = runner.catalog
    built = {asset.name for asset in catalog.assets_of(runner.wanted.job).values()}
    for name, asset in catalog.assets_of(runner.wanted.job).items():
        for other, window in asset.upstream.items() if asset.partitioning.dimensions else ():
            if other in built and catalog.assets[other].partitioning.dimensions and not isinstance(window, Same):
                return name
    return None


def run_in_parallel(runner: JobRunner, phases: Sequence[Phase], workers: int) -> Exit:
    with runner.summarized():
        run_in_workers(runner, phases, workers, _batches(runner))
    return runner.exit_code


def run_in_workers(runner: JobRunner, phases: Sequence[Phase], workers: int, batches: list[list[int]]) -> None:
    """Takes each run that it starts out of its batch, and adds the reports to the runner's in the range's order."""
    app, wanted = runner.app, runner.wanted
    simple = {
        f.name: value
        for f in fields(app)
        if isinstance(value := getattr(app, f.name), str | bool | dict | tuple | list)
    }
    config = _WorkerConfig(simple | {"plain": True}, wanted.job.name, wanted.runs, runner.options, phases, time.time())
    done: dict[int, list[BuildReport]] = {}
    try:
        with app.terminal.unredirected(), ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            for batch in batches:
                _drain(pool, config, batch, workers, done)
    finally:
        runner.progress.reports += [report for index in sorted(done) for report in done[index]]
        runner.progress.has_failure = not all(report.status.is_good for report in runner.progress.reports)


def _batches(runner: JobRunner) -> list[list[int]]:
    """Splits the range into batches. The first or last run goes alone if it has targets of its own."""
    wanted = runner.wanted
    indexes, turns = list(range(len(wanted.runs))), {entry.cycle for entry in wanted.job.executions}
    first = [indexes.pop(0)] if Turn.FIRST in turns else []
    last = [indexes.pop()] if Turn.LAST in turns or readers_of_all_runs(runner.job_run(0)) else []
    return [first, indexes, last]


def _drain(
    pool: ProcessPoolExecutor, config: _WorkerConfig, batch: list[int], workers: int, done: dict[int, list[BuildReport]]
) -> None:
    running: dict[Future[list[BuildReport]], int] = {}
    try:
        while True:
            has_failure = any(not report.status.is_good for reports in done.values() for report in reports)
            while batch and len(running) < workers and (config.options.keep_going or not has_failure):
                index = batch.pop(0)
                running[pool.submit(_work, config, index)] = index
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                done[running.pop(future)] = future.result()
    except BrokenProcessPool:
        raise BuildError("a worker stopped unexpectedly", hint="The system may lack memory; try a lower -j.") from None
    except KeyboardInterrupt:
        for worker in multiprocessing.active_children():
            worker.terminate()
        raise
