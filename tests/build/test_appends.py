"""No input is added twice, by an append or by a target that reads its own output."""

import os
import shutil

import pytest

from flow_assets.common.errors import AlreadyAppended
from tests.build import commands

PROJECT = """
    relations:
      raw: {kind: file, location: $data/raw, schema: &columns {fields: [{name: city}, {name: n, type: long}]}}
      lands: {kind: file, location: $data/lands.csv, schema: {fields: [{name: city}, {name: land}]}}
      log: {kind: file, format: parquet, location: $data/log, schema: *columns}
    mappings:
      raw: {kind: relation, relation: raw}
      lands: {kind: relation, relation: lands}
      before: {kind: previous, relation: log}
      rows: {kind: sql, sql: "SELECT city, n FROM raw"}
    targets:
      log: {kind: relation, mapping: rows, relation: log, mode: append}
    jobs:
      main: {parameters: {name: day, type: int, default: 1}, targets: [log]}
"""
SKIPPED, BUILT = {"log": "skipped"}, {"log": "built"}


@pytest.fixture
def shop(shop):
    shop.define(PROJECT)
    shop.put("raw/a.csv", "Oslo,1\n")
    shop.put("lands.csv", "Oslo,NO\nBern,CH\n")
    return shop


def numbers(shop):
    return [n for _, n in shop.stored("log")]


@pytest.mark.parametrize(
    "sink",
    [
        "kind: file, format: parquet, location: $data/log",
        "kind: file, format: parquet, location: $data/log, partitions: {name: city}",
        "kind: local, location: $data/log.csv",
    ],
)
def test_an_input_is_appended_once_ever_until_the_rows_are_truncated(shop, sink):
    shop.edit("kind: file, format: parquet, location: $data/log", sink)
    assert [shop.build(), shop.build()] == [BUILT, SKIPPED]
    shop.put("raw/a.csv", "Bern,2\n")
    assert shop.build() == BUILT
    shop.put("raw/a.csv", "Oslo,1\n")
    shutil.rmtree(shop.folder / ".flow-assets", ignore_errors=True)
    assert shop.build() == SKIPPED
    assert sorted(str(cell) for row in shop.stored("log") for cell in row) == ["1", "2", "Bern", "Oslo"]
    shop.build(phase="truncate")
    assert (shop.build(), len(shop.stored("log"))) == (BUILT, 1)


def test_other_arguments_are_another_batch_and_a_range_can_be_repeated(shop):
    shop.edit("city, n FROM", "city, n * $day AS n FROM")
    assert commands.build_as_planned(shop, "day:start=1", "day:end=3") == ["log", "log"]
    assert commands.build_as_planned(shop, "day:start=1", "day:end=4") == ["log"]
    assert numbers(shop) == [1, 2, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda shop: shop.edit("city, n FROM", "upper(city) AS city, n FROM"), "the definitions have changed"),
        (lambda shop: shop.put("raw/b.csv", "Bern,2\n"), "the rows of a.csv have been appended before"),
        (lambda shop: shop.put("raw/a.csv", "Oslo,1\nBern,2\n"), "the rows of a.csv have been appended before"),
        (lambda shop: (shop.data / "raw/a.csv").rename(shop.data / "raw/c.csv"), "the rows of c.csv"),
    ],
)
def test_the_same_source_rows_are_refused_unless_forced(shop, change, message):
    shop.build()
    change(shop)
    assert isinstance(shop.plan()["log"].refusal, AlreadyAppended)
    with pytest.raises(AlreadyAppended, match=f"(?s){message}.*--force"):
        shop.build()
    assert numbers(shop) == [1]
    assert shop.run(force=True)["log"].reason == "forced, so it appends even if this input was appended before"
    assert (numbers(shop).count(1), shop.build()) == (2, SKIPPED)


def test_a_renamed_target_does_not_append_again(shop):
    shop.build()
    shop.edit("  log: {kind: relation", "  entries: {kind: relation")
    shop.edit("[log]", "[entries]")
    with pytest.raises(AlreadyAppended):
        shop.build()


def test_a_lookup_may_stay_the_same_and_the_rows_that_are_looked_up_for_may_not(shop):
    shop.edit("SELECT city, n FROM raw", "WITH l AS (FROM lands) SELECT land AS city, n FROM raw JOIN l USING (city)")
    shop.build()
    shop.put("raw/a.csv", "Bern,2\n")
    shop.build()
    shop.put("lands.csv", "Bern,Switzerland\n")
    with pytest.raises(AlreadyAppended, match=r"the rows of a\.csv"):
        shop.build()
    assert shop.stored("log") == [("CH", 2), ("NO", 1)]


def test_each_side_of_a_union_counts(shop):
    shop.edit("FROM raw", "FROM raw UNION ALL SELECT city, 0 FROM lands")
    shop.build()
    shop.put("raw/a.csv", "Bern,2\n")
    with pytest.raises(AlreadyAppended, match=r"lands\.csv"):
        shop.build()


def test_source_rows_are_known_through_a_target_in_between(shop):
    shop.edit("raw: {kind: relation, relation: raw}", "raw: {kind: relation, relation: clean}")
    shop.edit("[log]", "[log, clean]")
    shop.define(
        """
        relations: {clean: {kind: file, format: parquet, location: $data/clean}}
        targets: {clean: {kind: relation, mapping: {kind: relation, relation: raw}, relation: clean}}
        """,
        "clean",
    )
    shop.build()
    shop.put("raw/b.csv", "Bern,2\n")
    with pytest.raises(AlreadyAppended, match="the rows of relation 'clean'"):
        shop.build()
    (shop.data / "raw/a.csv").unlink()
    assert commands.build_as_planned(shop) == ["clean", "log"]
    assert numbers(shop) == [2, 1]


def test_appends_after_an_overwrite_are_made_again_and_do_not_disturb_each_other(shop):
    targets = """
        targets:
          second: {kind: relation, mapping: rows, relation: log, mode: append}
          first: {kind: relation, mapping: rows, relation: log}
    """
    shop.define(targets, "more")
    shop.edit("[log]", "[log, second]")
    assert [commands.build_as_planned(shop) for _ in range(2)] == [["log", "second"], []]
    shop.edit("[log, second]", "[first, log, second]")
    assert commands.build_as_planned(shop) == ["first", "log", "second"]
    assert numbers(shop) == [1, 1, 1]


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("mode: append", "mode: append, buildPolicy: compat", "the build policy is compat"),
        ("FROM raw", "FROM raw WHERE now() IS NOT NULL", "mapping 'rows' reads the clock"),
    ],
)
def test_a_policy_or_an_input_without_a_fingerprint_appends_every_time_and_says_so(shop, old, new, why):
    shop.edit(old, new)
    shop.build(batch="first")
    assert shop.build(batch="first") == SKIPPED, "a retry of the same run"
    assert shop.run()["log"].reason == f"{why}, so it appends even if this input was appended before"
    assert numbers(shop) == [1, 1]


def test_a_running_total_counts_the_latest_input_of_each_day_once(shop):
    shop.edit(", mode: append", "")
    total = "SELECT city, sum(n) AS n FROM (FROM before UNION ALL SELECT city, n * $day FROM raw) GROUP BY city"
    shop.edit("SELECT city, n FROM raw", total)
    shop.build()
    os.utime(shop.data / "raw/a.csv", (1, 1))
    assert commands.build_as_planned(shop, "day:start=1", "day:end=3") == ["log"]
    assert (shop.build("day=1"), numbers(shop)) == (SKIPPED, [3])
    for n, expected in [(10, 13), (1, 14)]:
        shop.put("raw/a.csv", f"Oslo,{n}\n")
        assert (shop.build("day=1"), numbers(shop)) == (BUILT, [expected])


def test_an_edit_applies_the_last_input_again_only_where_that_changes_nothing(shop):
    shop.edit(", mode: append", "")
    shop.edit("SELECT city, n FROM raw", "SELECT city, max(n) AS n FROM (FROM before UNION ALL FROM raw) GROUP BY 1")
    shop.build()
    shop.edit("max(n)", "sum(n)")
    with pytest.raises(AlreadyAppended, match=r"(?s)would count twice.*--force"):
        shop.build()
    shop.edit("city, sum(n)", "upper(city) AS city, min(n)")
    assert (shop.build(), shop.stored("log")) == (BUILT, [("OSLO", 1)])


def test_a_renamed_project_takes_its_appends_over(shop):
    shop.build()
    shop.edit("name: shop", "name: store", "project.yml")
    assert "--take-over" in str(shop.plan()["log"].refusal)
    assert [shop.build(take_over=True), shop.build(), numbers(shop)] == [SKIPPED, SKIPPED, [1]]


def test_an_append_that_leaves_out_its_previous_rows_may_read_a_growing_source(shop):
    shop.edit("FROM raw", "FROM raw ANTI JOIN before USING (city)")
    shop.build()
    shop.put("raw/b.csv", "Bern,2\n")
    assert [shop.build(), shop.build(), numbers(shop)] == [BUILT, SKIPPED, [2, 1]]
