"""Without `-j`: starts a range one run at a time, and hands the rest to workers if that is safe and saves time.

A small run is mostly Python, which uses one core. A large one keeps all cores busy by itself.
"""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from functools import cache

from flow_assets.cli.app import Exit
from flow_assets.cli.job_runner import JobRunner
from flow_assets.cli.parallel import run_in_workers
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.engines.spark.engine import SparkEngine
from flow_assets.engines.spark.start_settings import machine_memory
from loader.errors import FlowAssetsError
from loader.phases import Phase
from loader.resources import Resource, ResourceIndex

FEWEST_RUNS = 30
"""For fewer, the workers take about as long to start as they save."""
_SMALL_IN_A_ROW, _SECONDS_OF_SMALL = 3, 2.0
_MOST_WORKERS, _MEMORY_PER_WORKER = 4, 2 * 1024**3


def run_range(runner: JobRunner, phases: Sequence[Phase]) -> Exit:
    waiting, small = list(range(len(runner.wanted.runs))), 0
    workers = min(os.cpu_count() or 1, machine_memory() // _MEMORY_PER_WORKER, _MOST_WORKERS)
    may_hand_over = cache(lambda: workers > 1 and order_is_free(runner))
    with runner.summarized():
        with runner.progress:
            while waiting and not (small >= _SMALL_IN_A_ROW and len(waiting) >= FEWEST_RUNS and may_hand_over()):
                earlier, start = len(runner.progress.reports), time.monotonic()
                runner.run_phases(runner.job_run(waiting.pop(0)), phases)
                is_quick = time.monotonic() - start < _SECONDS_OF_SMALL
                small = small + 1 if is_quick and _built_on_sail(runner.progress.reports[earlier:]) else 0
        if waiting:
            runner.export_runs()
            run_in_workers(runner, phases, workers, [waiting])
        # These are left after a failure, and are reported as not run.
        for index in waiting:
            runner.run_phases(runner.job_run(index), phases)
    return runner.exit_code


def order_is_free(runner: JobRunner) -> bool:
    """Whether no run reads or writes what another writes, and no hook or metric would show their order."""
    job, catalog = runner.wanted.job, runner.catalog
    has_only_assets = len(catalog.assets_of(job)) == len(catalog.targets_of(job))
    if job.hooks or job.metrics or job.executions or catalog.project.namespace.hooks or not has_only_assets:
        return False
    written, used = ResourceIndex[int](), list[tuple[Resource, int]]()
    try:
        for index in range(len(runner.wanted.runs)):
            for target in map(runner.job_run(index).target, catalog.assets_of(job)):
                for resource in (provided := target.provides()):
                    written.add(resource, index)
                compared = [each for read in target.check_reads() for each in read.resources()]
                used += [(each, index) for each in (*provided, *target.requires(), *compared)]
    except FlowAssetsError:
        # The run that has the mistake reports it.
        return False
    return all(other == index for resource, index in used for other in written.overlapping(resource))


def _built_on_sail(reports: Sequence[BuildReport]) -> bool:
    """A worker on Spark would start a JVM of its own."""
    statuses = {each.status for each in reports}
    used_spark = any(each.engine and each.engine.name == SparkEngine.name for each in reports)
    return Status.BUILT in statuses and all(each.is_good for each in statuses) and not used_spark
