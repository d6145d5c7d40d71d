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
from flow_assets.cli.progress import closing_table
from flow_assets.common.errors import BuildError
from flow_assets.core.metrics.report import BuildReport
from flow_assets.engines.spark.errors import explain
from loader.catalog import JobRuns
from loader.jobs import Arguments, Turn
from loader.phases import Phase
from loader.secrets import remember_if_secret
from loader.templating import to_text
from loader.windows import Same


@dataclass(frozen=True)
class _Order:
    """What a worker needs to load the project for itself."""

    app: dict[str, Any]
    job: str
    runs: Sequence[Arguments]
    options: RunOptions
    phases: Sequence[Phase]
    started: float


_conductors: list[JobRunner] = []


def _work(order: _Order, index: int) -> list[BuildReport]:
    if not _conductors:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # This process has not parsed the arguments, and so does not know their secrets.
        for name, value in (item for arguments in order.runs for item in arguments.items()):
            remember_if_secret(name, to_text(value))
        app = App(**order.app)
        _conductors.append(JobRunner(app, JobRuns(app.job(order.job), order.runs), order.options, order.started))
    conductor = _conductors[0]
    earlier = len(conductor.progress.reports)
    try:
        conductor.take_through(conductor.job_run(index), order.phases)
    except Exception as error:
        # Our errors do not survive pickling.
        raise BuildError(str(explain(error))) from None
    return [replace(report, error=None) for report in conductor.progress.reports[earlier:]]


def reads_other_runs(conductor: JobRunner) -> str | None:
    """A partitioned target that reads more than its own partition, so that the order of the runs matters."""
    catalog = conductor.catalog
    built = {asset.name for asset in catalog.assets_of(conductor.wanted.job).values()}
    for name, asset in catalog.assets_of(conductor.wanted.job).items():
        for other, window in asset.upstream.items() if asset.partitioning.dimensions else ():
            if other in built and catalog.assets[other].partitioning.dimensions and not isinstance(window, Same):
                return name
    return None


def conduct_in_parallel(conductor: JobRunner, phases: Sequence[Phase], workers: int) -> Exit:
    app, wanted = conductor.app, conductor.wanted
    simple = {
        f.name: value
        for f in fields(app)
        if isinstance(value := getattr(app, f.name), str | bool | dict | tuple | list)
    }
    order = _Order(simple | {"plain": True}, wanted.job.name, wanted.runs, conductor.options, phases, time.time())
    done: dict[int, list[BuildReport]] = {}
    try:
        with conductor.keeping_history(), ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            for batch in _batches(conductor):
                _drain(pool, order, batch, workers, done)
    finally:
        conductor.progress.reports = [report for index in sorted(done) for report in done[index]]
        closing_table(app.terminal, conductor.progress.reports)
    return conductor.exit_code


def _batches(conductor: JobRunner) -> list[list[int]]:
    """A first or last run that `executions` set apart has the job to itself, as has one that targets wait for."""
    wanted = conductor.wanted
    indexes, turns = list(range(len(wanted.runs))), {entry.cycle for entry in wanted.job.executions}
    first = [indexes.pop(0)] if Turn.FIRST in turns else []
    last = [indexes.pop()] if Turn.LAST in turns or readers_of_all_runs(conductor.job_run(0)) else []
    return [first, indexes, last]


def _drain(
    pool: ProcessPoolExecutor, order: _Order, batch: list[int], workers: int, done: dict[int, list[BuildReport]]
) -> None:
    running: dict[Future[list[BuildReport]], int] = {}
    try:
        while True:
            has_failure = any(not report.status.is_good for reports in done.values() for report in reports)
            while batch and len(running) < workers and (order.options.keep_going or not has_failure):
                index = batch.pop(0)
                running[pool.submit(_work, order, index)] = index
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
