"""What Spark's own users get: a cold JVM, and the warm engine."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks.bench import Bench
from benchmarks.processes import CaseError, Timing, run
from benchmarks.programs import ON_SPARK, ROOT, Workspace, dbt, script
from benchmarks.report import Ratio, at_most
from benchmarks.rows import require_same_rows
from benchmarks.workloads import YEAR, project_with_twenty_checks


@contextmanager
def _warm_engine(space: Workspace) -> Iterator[Callable[..., Timing]]:
    """Yields what runs a command on it. The command finds no Java, so it cannot start a Spark of its own."""
    space.run(*ON_SPARK, "engine", "start")
    try:
        yield partial(space.run, *ON_SPARK, JAVA_HOME="/none")
    finally:
        space.run("engine", "stop")


def spark(bench: Bench) -> Iterator[Ratio]:
    """The weather job with --engine spark, cold and on the warm engine, against the PySpark script."""
    source, theirs = bench.inputs.weather(), bench.fresh()
    cold, warm = bench.weather(srcdir=source), bench.weather(srcdir=source)
    rival = partial(script, "pyspark", source, theirs, YEAR, folder=theirs)
    build, pyspark = bench.in_turns(partial(cold.run, *ON_SPARK, "job", "build"), rival)
    require_same_rows(cold.home, theirs)
    yield Ratio("Weather job on Spark / PySpark script", build.seconds, pyspark.seconds, at_most(1.2))
    builds = {}
    with _warm_engine(warm) as command:
        for number in ("first", "second", "third"):
            for table in warm.home.glob("[!.]*/"):
                shutil.rmtree(table)
            builds[number] = command("job", "build")
    # Again, since a machine's speed drifts.
    pyspark = rival()
    require_same_rows(warm.home, theirs)
    for number, build in builds.items():
        yield Ratio(f"Warm engine's {number} build / script", build.seconds, pyspark.seconds, at_most(0.6))


def verify(bench: Bench) -> Iterator[Ratio]:
    """Twenty checks of 3 million rows, against a stock Pandera script."""
    dbt(bench.inputs.weather(), home := bench.fresh(), YEAR)
    rows, words = home / "measurements" / f"year={YEAR}", ["relation", "verify", "rows"]
    (rows / "_SUCCESS").touch()
    ours = bench.workspace(project_with_twenty_checks(bench.fresh(), rows))
    stock, cold = bench.in_turns(partial(script, "pandera", rows, 1, folder=home), partial(ours.run, *words))
    with _warm_engine(ours) as command:
        _, warm = (command(*words) for _ in range(2))
    # A JVM's first query is slow whatever it does.
    theirs = json.loads(script("pandera", rows, 2, folder=home).output)
    variables = ours.version.variables(home) | {"FLOW_ASSETS_ENGINE": "spark"}
    program = ROOT / "benchmarks" / "checks_alone.py"
    alone = json.loads(run(sys.executable, program, ours.project, 2, folder=home, **variables).output)
    if not theirs["failed"] or alone["failed"] != theirs["failed"]:
        raise CaseError(f"Pandera failed {theirs['failed']}, and we failed {alone['failed']}")
    yield Ratio("relation verify / Pandera script", cold.seconds, stock.seconds, at_most(0.25))
    yield Ratio("Again on the warm engine / script", warm.seconds, stock.seconds, at_most(0.25))
    yield Ratio("Spark's second pass alone / Pandera's", alone["seconds"], theirs["seconds"], at_most(0.25))


CASES = (spark, verify)
