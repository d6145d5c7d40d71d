"""Many partitions, folders or targets, each of them small."""

import sys
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial

from benchmarks.bench import Bench
from benchmarks.processes import CaseError, run
from benchmarks.programs import ROOT, script
from benchmarks.report import Ratio, at_most
from benchmarks.rows import require_same_rows
from benchmarks.workloads import LAST_DAY, YEAR, project_with_targets

DAILY = ROOT / "benchmarks" / "daily"
LOADING = """
import sys
from flow_assets import load_definitions
load_definitions(sys.argv[1]).get_repository_def().get_all_jobs()
"""


def _last_days(count: int) -> tuple[date, list[str]]:
    """Returns the first of them, and the job with its arguments."""
    end = LAST_DAY + timedelta(1)
    return (start := end - timedelta(count)), ["main", f"day:start={start}", f"day:end={end}"]


def daily(bench: Bench) -> Iterator[Ratio]:
    """365 days of three small targets in one command, against a PySpark script that loops over them."""
    source, theirs = bench.inputs.days(count := bench.inputs.scaled(365)), bench.fresh()
    ours, (start, job) = bench.workspace(DAILY, srcdir=source), _last_days(count)
    build, loop = bench.in_turns(
        partial(ours.run, "job", "build", *job), partial(script, "daily", source, theirs, start, count, folder=theirs)
    )
    require_same_rows(ours.home, theirs)
    yield Ratio(f"{count} days / PySpark loop", build.seconds, loop.seconds, at_most(0.5))


def plan_days(bench: Bench) -> Iterator[Ratio]:
    """The plan of 365 days among 3,650 source folders, against 365."""
    count = bench.inputs.scaled(365)
    spaces = [bench.workspace(DAILY, srcdir=bench.inputs.days(folders)) for folders in (10 * count, count)]
    many, few = bench.in_turns(*(partial(space.run, "plan", *_last_days(count)[1]) for space in spaces))
    if many.output != few.output or str(LAST_DAY) not in few.output:
        raise CaseError(f"the plans differ, or lack {LAST_DAY}:\n{many.output[-1000:]}\n{few.output[-1000:]}")
    yield Ratio(f"plan among {10 * count:,} folders / {count}", many.seconds, few.seconds, at_most(1.5))


def one_target(bench: Bench) -> Iterator[Ratio]:
    """Building one target among 2,000, against among 200."""
    count = bench.inputs.scaled(200)
    spaces = [bench.workspace(project_with_targets(bench.fresh(), targets)) for targets in (10 * count, count)]
    many, few = bench.in_turns(*(partial(space.run, "target", "build", "t1", f"year={YEAR}") for space in spaces))
    require_same_rows(*(space.home for space in spaces))
    yield Ratio(f"One target among {10 * count:,} / {count}", many.seconds, few.seconds, at_most(2))


def loading(bench: Bench) -> Iterator[Ratio]:
    """Defining the assets of 2,000 targets, as the UI does, against 200."""
    count = bench.inputs.scaled(200)
    spaces = [bench.workspace(project_with_targets(bench.fresh(), targets)) for targets in (10 * count, count)]
    load = partial(run, sys.executable, "-c", LOADING)
    many, few = bench.in_turns(
        *(partial(load, space.project, folder=space.home, **space.version.variables(space.home)) for space in spaces)
    )
    yield Ratio(f"Loading {10 * count:,} targets / {count}", many.seconds, few.seconds, at_most(11))


CASES = (daily, plan_days, one_target, loading)
