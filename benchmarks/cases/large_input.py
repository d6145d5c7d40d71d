"""Builds of millions of rows."""

from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench
from benchmarks.processes import Timing
from benchmarks.programs import ON_SPARK, ROOT, dbt, engines, script
from benchmarks.report import FINISHES, Ratio, at_least, at_most
from benchmarks.rows import require_same_rows
from benchmarks.workloads import YEAR

ANALYTICS = ROOT / "benchmarks" / "analytics"
LITTLE_MEMORY = ("--conf", "spark.driver.memory=512m")


def _engines_and_peak(build: Timing) -> str:
    counts = (f"{count} on {engine}" for engine, count in engines(build).items())
    return ", ".join([*counts, f"peak {build.megabytes:,.0f} MB"])


def weather(bench: Bench) -> Iterator[Ratio]:
    """The weather job on 3 million rows, against a PySpark script and dbt-duckdb."""
    source, by_script, by_dbt = bench.inputs.weather(), bench.fresh(), bench.fresh()
    ours = bench.weather(srcdir=source)
    duckdb, build, pyspark = bench.in_turns(
        partial(dbt, source, by_dbt, YEAR),
        partial(ours.run, "job", "build"),
        partial(script, "pyspark", source, by_script, YEAR, folder=by_script),
    )
    require_same_rows(ours.home, by_script)
    require_same_rows(ours.home, by_dbt)
    yield Ratio("Weather job / PySpark script", build.seconds, pyspark.seconds, at_most(0.2), _engines_and_peak(build))
    yield Ratio("Weather job / dbt-duckdb", build.seconds, duckdb.seconds, at_most(0.75))
    for name, words in (("Nothing to do", ["job", "build"]), ("plan", ["plan"])):
        seconds = ours.run(*words, JAVA_HOME="/none").seconds
        yield Ratio(f"{name} / PySpark script", seconds, pyspark.seconds, at_most(0.1))


def tenfold(bench: Bench) -> Iterator[Ratio]:
    """The weather job on 30 million rows, also with a memory limit below their size."""
    source, small = bench.inputs.tenfold_weather(), bench.weather(srcdir=bench.inputs.weather())
    large, limited = bench.weather(srcdir=source), bench.weather(srcdir=source)
    once, build = bench.in_turns(partial(small.run, "job", "build"), partial(large.run, "job", "build"))
    dbt(source, by_dbt := bench.fresh(), YEAR)
    require_same_rows(large.home, by_dbt)
    yield Ratio("Ten times the rows / once", build.seconds, once.seconds, at_most(10), _engines_and_peak(build))
    tight = limited.run(*LITTLE_MEMORY, "job", "build")
    require_same_rows(limited.home, by_dbt)
    yield Ratio("Those rows in 512 MB / no limit", tight.seconds, build.seconds, FINISHES, _engines_and_peak(tight))


def large_join(bench: Bench) -> Iterator[Ratio]:
    """A join and a key check of 20 million rows, which unlike the weather job need more than the memory limit."""
    source, words = bench.inputs.shop(20_000_000), ["job", "build", "-t", "dim_products,fct_order_lines"]
    free, limited = (bench.workspace(ANALYTICS, srcdir=source) for _ in range(2))
    build, tight = bench.in_turns(partial(free.run, *words), partial(limited.run, *LITTLE_MEMORY, *words))
    require_same_rows(limited.home, free.home)
    yield Ratio("Large join in 512 MB / no limit", tight.seconds, build.seconds, FINISHES, _engines_and_peak(tight))


def analytics(bench: Bench) -> Iterator[Ratio]:
    """A web shop's twelve marts from 5 million rows, against --engine spark."""
    source = bench.inputs.shop(5_000_000)
    auto, spark = (bench.workspace(ANALYTICS, srcdir=source) for _ in range(2))
    build, on_spark = bench.in_turns(partial(auto.run, "job", "build"), partial(spark.run, *ON_SPARK, "job", "build"))
    require_same_rows(auto.home, spark.home)
    yield Ratio("Analytics on Spark / auto", on_spark.seconds, build.seconds, at_least(4), _engines_and_peak(build))
    yield Ratio("Its targets on Sail / all", engines(build)["sail"], engines(build).total(), at_least(0.9))


CASES = (weather, tenfold, large_join, analytics)
