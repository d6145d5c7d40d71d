"""Times flow-assets against the scripts that it replaces, in turns, and compares their rows."""

import argparse
import json
import shutil
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import workloads
from processes import Timing, python
from workloads import SMALL_YEARS, YEAR, require_same_rows

ROOT = Path(__file__).resolve().parent.parent
RIVALS = ROOT / "benchmarks" / "rivals"
UNPREPARED = ("--conf", "spark.driver.extraJavaOptions=-Xshare:auto")
"""Java's default. Naming it keeps out the archive of `engine prepare`."""
LOADING = """
import sys, time
from flow_assets import load_definitions
start = time.perf_counter()
print(len(load_definitions(sys.argv[1]).get_repository_def().get_all_jobs()) and time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Ratio:
    case: str
    ours: float
    theirs: float
    goal: float | None = None
    """The most that `ours / theirs` should be."""


@dataclass
class Bench:
    data: Path
    scratch: Path

    def fresh(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def command(self, project: Path, home: Path, *words: object, **variables: str) -> Timing:
        return python("-m", "flow_assets", "-f", project, *words, FLOW_ASSETS_HOME=str(home / "state"), **variables)

    def weather(self, source: Path, output: Path, *words: object, **variables: str) -> Timing:
        places = ["-D", f"srcdir={source}", "-D", f"basedir={output}"]
        return self.command(ROOT / "weather_project", output, *places, *words, **variables)

    @contextmanager
    def engine(self, command: Callable[..., Timing]) -> Iterator[None]:
        command("engine", "start")
        try:
            yield
        finally:
            command("engine", "stop")

    def rival(self, name: str, source: Path, output: Path, year: int = YEAR) -> float:
        return python(RIVALS / f"{name}_script.py", source, output, year).seconds


def one_year(bench: Bench) -> Iterator[Ratio]:
    source, (theirs, duck, plain, cold, warm) = workloads.large(bench.data), (bench.fresh() for _ in range(5))

    def warm_build() -> float:
        for name in ("measurements", "stations", "aggregates"):
            shutil.rmtree(warm / name, ignore_errors=True)
        return bench.weather(source, warm, "job", "build", JAVA_HOME="/none").seconds

    # First, so that no other run pays for reading the input from the disk.
    duckdb = bench.rival("duckdb", source, duck)
    prepared = bench.weather(source, cold, "job", "build").seconds
    script = bench.rival("pyspark", source, theirs)
    yield Ratio("Cold build of main", prepared, script, 1.2)
    yield Ratio("  unprepared", bench.weather(source, plain, *UNPREPARED, "job", "build").seconds, script, 1.2)
    yield Ratio("DuckDB, for reference", duckdb, script)
    with bench.engine(partial(bench.weather, source, warm)):
        builds = {number: warm_build() for number in ("first", "second", "third")}
    # Again, since a machine's speed drifts.
    script = bench.rival("pyspark", source, theirs)
    for number, seconds in builds.items():
        yield Ratio(f"Warm engine, its {number} build", seconds, script, 0.6)
    for case, words in (("Nothing to do", ["job", "build"]), ("plan", ["plan"])):
        yield Ratio(case, bench.weather(source, cold, *words, JAVA_HOME="/none").seconds, script, 0.1)
    for output in (cold, plain, warm, duck):
        require_same_rows(output, theirs)


def ten_years(bench: Bench) -> Iterator[Ratio]:
    source, (theirs, ours, plain) = workloads.small(bench.data), (bench.fresh() for _ in range(3))
    years = [f"year:start={SMALL_YEARS.start}", f"year:end={SMALL_YEARS.stop}"]
    before = sum(bench.rival("pyspark", source, theirs, year) for year in SMALL_YEARS[:5])
    build = bench.weather(source, ours, "job", "build", "main", *years)
    unprepared = bench.weather(source, plain, *UNPREPARED, "job", "build", "main", *years)
    after = sum(bench.rival("pyspark", source, theirs, year) for year in SMALL_YEARS[5:])
    for case, output, timing in (("Ten small years", ours, build), ("  ten years unprepared", plain, unprepared)):
        require_same_rows(output, theirs)
        yield Ratio(case, timing.seconds, before + after, 0.35)


def verify(bench: Bench) -> Iterator[Ratio]:
    bench.rival("duckdb", workloads.large(bench.data), home := bench.fresh())
    rows = home / "measurements" / f"year={YEAR}"
    (rows / "_SUCCESS").touch()
    project = workloads.project_with_twenty_checks(home / "project", rows)
    stock = python(RIVALS / "pandera_script.py", rows, 1)
    command = partial(bench.command, project, home)
    ours = command("relation", "verify", "rows")
    with bench.engine(command):
        _, warm = (command("relation", "verify", "rows", JAVA_HOME="/none") for _ in range(2))
    # A JVM's first query is slow whatever it does.
    theirs = json.loads(python(RIVALS / "pandera_script.py", rows, 2).output)
    alone = json.loads(python(ROOT / "benchmarks" / "checks_alone.py", project, 2).output)
    if not theirs["failed"] or alone["failed"] != theirs["failed"]:
        raise SystemExit(f"Pandera failed {theirs['failed']}, and we failed {alone['failed']}")
    yield Ratio("Verify, 20 checks", ours.seconds, stock.seconds, 0.25)
    yield Ratio("  a second time on the engine", warm.seconds, stock.seconds, 0.25)
    yield Ratio("  a second pass alone", alone["seconds"], theirs["seconds"], 0.25)


def ten_times_the_rows(bench: Bench) -> Iterator[Ratio]:
    source, ours, duck = workloads.tenfold(bench.data), bench.fresh(), bench.fresh()
    once = bench.weather(workloads.large(bench.data), bench.fresh(), "job", "build")
    tenfold = bench.weather(source, ours, "job", "build")
    bench.rival("duckdb", source, duck)
    require_same_rows(ours, duck)
    yield Ratio("Ten times the rows", tenfold.seconds, once.seconds, 10)
    yield Ratio("  Python's peak, in MB", tenfold.python_megabytes, once.python_megabytes, 1.1)


def loading(bench: Bench) -> Iterator[Ratio]:
    few, many = (python("-c", LOADING, workloads.project_with_targets(bench.fresh(), count)) for count in (200, 2000))
    yield Ratio("Loading 2,000 targets", many.seconds, few.seconds, 11)
    yield Ratio("  without the imports", float(many.output), float(few.output))


CASES: dict[str, Callable[[Bench], Iterator[Ratio]]] = {
    case.__name__: case for case in (one_year, ten_years, verify, ten_times_the_rows, loading)
}


def report(rounds: dict[str, list[Ratio]]) -> None:
    """Medians. Each ratio is of two runs of the same round."""
    print(f"{'case':30}{'ours':>8}{'rival':>8}{'ratio':>7}{'least':>7}{'most':>7}{'goal':>6}")
    for case, found in rounds.items():
        ratios, goal = [each.ours / each.theirs for each in found], found[0].goal
        ours, theirs, ratio = map(statistics.median, ([e.ours for e in found], [e.theirs for e in found], ratios))
        verdict = "" if goal is None else f"{goal:6} {'met' if ratio <= goal else 'MISSED'}"
        print(f"{case:30}{ours:8.1f}{theirs:8.1f}{ratio:7.2f}{min(ratios):7.2f}{max(ratios):7.2f}{verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all: {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--data", type=Path, default=ROOT / ".bench", help="keeps the generated input")
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"there is no case {', '.join(unknown)}")
    rounds: dict[str, list[Ratio]] = defaultdict(list)
    options.data.mkdir(parents=True, exist_ok=True)
    python("-m", "flow_assets", "engine", "prepare")
    for case in (CASES[name] for name in options.cases or CASES for _ in range(options.rounds)):
        with tempfile.TemporaryDirectory(dir=options.data) as scratch:
            for ratio in case(Bench(options.data.resolve(), Path(scratch).resolve())):
                rounds[ratio.case].append(ratio)
                print(f"{ratio.case}: {ratio.ours:.1f} against {ratio.theirs:.1f}", flush=True)
    report(rounds)


if __name__ == "__main__":
    main()
