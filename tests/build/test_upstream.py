"""A partition is out of date when anything that it was built from is, and building that first costs no history."""

import shutil

import pytest

from tests.build import commands, cumulative
from tests.build.cumulative import ALL_DAYS, FIRST, SECOND, THIRD, totals
from tests.support import Workshop, contents

LAST = f"day={THIRD}"
ALL_THE_WAY = [f"daily {FIRST}", f"total {FIRST}", f"total {SECOND}", f"total {THIRD}"]


@pytest.fixture(scope="module")
def built(tmp_path_factory, spark):
    root, saved = tmp_path_factory.mktemp("cumulative"), tmp_path_factory.mktemp("saved")
    shop = cumulative.define(Workshop(root, lambda: spark))
    commands.build_as_planned(shop, *ALL_DAYS)
    assert totals(shop) == [3, 6, 9]
    shutil.copytree(root, saved, dirs_exist_ok=True)
    return shop, root, saved


@pytest.fixture
def shop(built):
    """A fresh copy, which changes nothing."""
    shop, root, saved = built
    shutil.rmtree(root)
    shutil.copytree(saved, root, copy_function=shutil.copy)
    assert commands.due(commands.plan(shop, *ALL_DAYS)) == []
    return shop


def reason(shop, **options):
    return dict(commands.plan(shop, LAST, **options))[f"total {THIRD}"].reason


def test_a_late_file_is_carried_through_every_day_that_follows(shop):
    shop.put(f"raw/{FIRST}/late.csv", "100\n")
    assert commands.build_as_planned(shop, LAST) == ALL_THE_WAY
    assert (totals(shop), reason(shop)) == ([103, 106, 109], "up to date")


def test_what_a_run_may_not_build_is_named(shop):
    shop.put(f"raw/{FIRST}/late.csv", "100\n")
    expected = f"it is built from what is out of date: daily {FIRST} (this run does not build it)"
    assert reason(shop, only=["total"]) == expected
    assert [report.reason for report in commands.run(shop, LAST, only=["total"])] == [expected]
    shop.edit("targets: [total, daily]", "targets: [total]\n  other: {parameters: *asked, targets: [daily]}")
    shop.edit("parameters: [", "parameters: &asked [")
    assert (reason(shop), totals(shop)) == (expected, [3, 6, 9])


def test_an_earlier_partition_keeps_the_arguments_that_it_was_built_with(shop):
    assert commands.build_as_planned(shop, LAST, "factor=10") == [f"daily {THIRD}", f"total {THIRD}"]
    shop.put(f"raw/{FIRST}/late.csv", "100\n")
    assert commands.build_as_planned(shop, LAST, "factor=10") == ALL_THE_WAY
    assert totals(shop) == [103, 106, 136]


def test_forcing_reaches_only_what_is_asked_for(shop):
    assert commands.build_as_planned(shop, LAST, force=True) == [f"daily {THIRD}", f"total {THIRD}"]


def test_a_partition_whose_source_has_expired_is_final_unless_it_is_asked_for(shop):
    shop.put(f"raw/{SECOND}/b.csv", "10\n")
    commands.build_as_planned(shop, LAST)
    shutil.rmtree(shop.data / f"raw/{FIRST}")
    (shop.data / f"raw/{SECOND}/b.csv").unlink()
    assert reason(shop) == "up to date"
    assert commands.due(commands.plan(shop, f"day={SECOND}")) == [f"daily {SECOND}", f"total {SECOND}"]
    shop.edit("n * $factor", "n * $factor * 2")
    assert commands.build_as_planned(shop, LAST) == [f"daily {THIRD}", f"total {THIRD}"]
    assert totals(shop) == [3, 16, 22]
    assert f"daily {FIRST}, daily {SECOND} (some of its source rows are gone)" in reason(shop)


def test_an_unrequested_build_keeps_a_share_of_its_rows(shop):
    before = contents(shop.data / "daily"), contents(shop.data / "total")
    shop.put(f"raw/{FIRST}/a.csv", "7\n")
    errors = {report.label: str(report.error) for report in commands.run(shop, LAST) if report.error}
    assert "would shrink from 3 rows to 1" in errors.pop(f"daily {FIRST}")
    assert (errors, (contents(shop.data / "daily"), contents(shop.data / "total"))) == ({}, before)
    assert commands.build_as_planned(shop, *ALL_DAYS) == ALL_THE_WAY
    assert totals(shop) == [7, 10, 13]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("relation: daily, partition:", "relation: daily, mode: append, partition:"),
        ("$factor AS n FROM raw", "$factor AS n FROM raw WHERE now() IS NOT NULL"),
        ("FROM raw", "FROM raw UNION ALL SELECT n FROM earlier"),
    ],
)
def test_an_append_a_clock_or_a_previous_output_counts_as_its_last_commit(shop, old, new):
    shop.define("mappings: {earlier: {kind: previous, relation: daily, partition: {day: $day}}}", "earlier")
    shop.edit(old, new)
    shop.put(f"raw/{FIRST}/late.csv", "100\n")
    assert {label for label, _ in commands.plan(shop, LAST)} == {f"daily {THIRD}", f"total {THIRD}"}


def test_a_reader_of_all_partitions_gets_those_of_other_runs_first(shop):
    shop.define(
        """
        mappings: {days: {kind: relation, relation: daily}, sum: {kind: sql, sql: SELECT sum(n) AS n FROM days}}
        relations: {sum: {kind: file, format: json, location: $data/sum}}
        targets: {sum: {kind: relation, mapping: sum, relation: sum}}
        """,
        "sum",
    )
    shop.edit("[total, daily]", "[sum, daily]")
    shop.put(f"raw/{FIRST}/late.csv", "100\n")
    assert commands.build_as_planned(shop, LAST) == [f"daily {FIRST}", "sum"]
    assert shop.stored("sum") == [(109,)]


def test_an_earlier_run_of_a_dynamic_overwrite_is_named(shop):
    shop.edit("relation: daily, partition: {day: $day}", "relation: daily, mode: overwrite_dynamic")
    shop.edit("AS n FROM raw", "AS n, day FROM raw")
    commands.run(shop, *ALL_DAYS)
    commands.run(shop, LAST)
    assert reason(shop) == "up to date"
    shop.put(f"raw/{FIRST}/late.csv", "100\n")
    assert f"out of date: daily day={FIRST} factor=1 (this run does not build it)" in reason(shop)
    commands.run(shop, f"day={FIRST}")
    commands.run(shop, LAST)
    assert (totals(shop), reason(shop)) == ([103, 106, 109], "up to date")


def test_the_plan_foresees_a_refusal_of_what_an_earlier_build_makes_due(shop):
    shop.put(f"total/day={THIRD}/.env", "mine")
    assert reason(shop) == "up to date"
    shop.put(f"raw/{FIRST}/late.csv", "100\n")
    assert ".env" in str(dict(commands.plan(shop, LAST))[f"total {THIRD}"].refusal)


def read_one_file(shop, sql):
    shop.define("relations: {today: {kind: file, location: $data/today.csv, schema: {fields: {name: n}}}}", "today")
    shop.edit("relation: raw, partitions: {day: $day}", "relation: today")
    shop.edit("SELECT n * $factor AS n FROM raw", sql)


@pytest.mark.parametrize("sql", ["SELECT n FROM raw", "SELECT n, '$day' AS taken FROM raw WHERE n > 0"])
def test_a_snapshot_of_a_file_that_is_replaced_each_day_is_kept(shop, sql):
    read_one_file(shop, sql)
    for n, day in zip((1, 10, 100), (FIRST, SECOND, THIRD), strict=True):
        shop.put("today.csv", f"{n}\n")
        assert commands.build_as_planned(shop, f"day={day}") == [f"daily {day}", f"total {day}"]
    assert (totals(shop), reason(shop)) == ([1, 11, 111], "up to date")


def test_a_cumulative_table_of_such_a_file_is_kept_too(shop):
    read_one_file(shop, "SELECT n FROM raw")
    shop.edit("SELECT n FROM daily", "SELECT int(n) FROM raw")
    for n, day in zip((1, 10, 100), (FIRST, SECOND, THIRD), strict=True):
        shop.put("today.csv", f"{n}\n")
        assert commands.build_as_planned(shop, f"day={day}", only=["total"]) == [f"total {day}"]
    assert totals(shop) == [1, 11, 111]


def test_one_file_for_all_days_is_no_snapshot(shop):
    read_one_file(shop, "SELECT n FROM raw WHERE length(n) = day(DATE '$day')")
    shop.put("today.csv", "1\n10\n100\n")
    commands.run(shop, *ALL_DAYS)
    shop.put("today.csv", "2\n10\n100\n")
    commands.build_as_planned(shop, LAST)
    assert totals(shop) == [2, 12, 112]


def test_a_copy_is_followed_too(shop):
    shop.define("targets: {fetch: {kind: copyFile, source: $data/far/$day, target: $data/raw/$day}}", "fetch")
    shop.edit("[total, daily]", "[total, daily, fetch]")
    (shop.data / "raw").rename(shop.data / "far")
    assert len(commands.built(commands.run(shop, *ALL_DAYS))) == 3
    shop.put(f"far/{FIRST}/late.csv", "100\n")
    shutil.rmtree(shop.data / f"far/{SECOND}")
    assert commands.build_as_planned(shop, LAST) == [f"fetch {FIRST}", *ALL_THE_WAY]
    assert totals(shop) == [103, 106, 109]
