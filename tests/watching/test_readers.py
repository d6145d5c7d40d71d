"""From a file's path back to the partitions that read it."""

from datetime import UTC, datetime, timedelta

import pytest
import yaml

YEAR, DAY, REGION = {"year": "int"}, {"day": "date"}, {"region": "string"}


def project(parameters, columns, read, **raw):
    def keys(types):
        return [{"name": name, **(kind if isinstance(kind, dict) else {"type": kind})} for name, kind in types.items()]

    partition = {name: f"${name}" for name in parameters}
    return yaml.safe_dump(
        {
            "relations": {
                "raw": {"kind": "file", "location": "$data/raw", "partitions": keys(columns), **raw},
                "out": {"kind": "file", "location": "$data/out", "partitions": keys(parameters)},
            },
            "mappings": {"raw": {"kind": "relation", "relation": "raw", "partitions": read}},
            "targets": {"out": {"kind": "relation", "mapping": "raw", "relation": "out", "partition": partition}},
            "jobs": {"main": {"targets": "out", "parameters": keys(parameters)}},
        }
    )


def same(parameters, **raw):
    return project(parameters, parameters, {name: f"${name}" for name in parameters}, **raw)


HOUR = {"hour": {"type": "timestamp", "granularity": "PT1H"}}
LAST_WEEK = {"day": {"start": "$day.minusDays(6)", "end": "$day.plusDays(1)"}}
CASES = {
    "key=value": (same(YEAR), "year=1999/a", "1999"),
    "a value spelled otherwise": (same({"month": "int"}), "MONTH=01/a", "1"),
    "a file for each partition": (same(YEAR, pattern="r-${year}.csv"), "r-1999.csv", "1999"),
    "a glob in the pattern": (same(YEAR, pattern="$year/*.gz"), "1999/a.gz", "1999"),
    "a glob in the location": (same(YEAR, location="$data/raw/v*"), "v2/year=1999/a", "1999"),
    "a date": (same(DAY), "day=2003-02-01/a", "2003-02-01"),
    "a date over three folders": (same(DAY, pattern="$day.format('yyyy/MM/dd')"), "2003/02/01/a", "2003-02-01"),
    "a date backwards": (same(DAY, pattern="$day.format('d.M.yyyy')"), "1.2.2003/a", "2003-02-01"),
    "an hour": (same(HOUR), "hour=2025-03-04 05%3A00%3A00/a", "2025-03-04T05:00"),
    "the day before": (project(DAY, DAY, {"day": "$day.minusDays(1)"}), "day=2003-02-28/a", "2003-03-01"),
    "a parameter in the location": (project(YEAR, {}, {}, location="$data/raw/y$year"), "y1999/a", "1999"),
    "a date in the location": (
        project(DAY, {}, {}, location="$data/raw/$day.format('yyyy/MMdd')"),
        "2003/0201/a",
        "2003-02-01",
    ),
    "a text": (same(REGION), "region=a%2Fb %5B1%5D/a", "a%2Fb %5B1%5D"),
    "two parameters": (same(REGION | YEAR), "region=east/year=1999/a", "east|1999"),
    "three parameters": (same({"a": "int", "b": "string", "c": "int"}), "a=1/b=x/c=3/f", "a=1/b=x/c=3"),
    "a column that is left open": (project(YEAR, REGION | YEAR, {"year": "$year"}), "region=r1/year=1999/a", "1999"),
    "a year's days": (
        project(YEAR, DAY, {"day": {"start": "${year}-01-01", "end": "${year}-03-01"}}),
        "day=2003-02-01/a",
        "2003",
    ),
}


@pytest.mark.parametrize(("definition", "path", "key"), CASES.values(), ids=CASES)
def test_a_new_file_builds_the_partition_that_reads_it(rig, definition, path, key):
    rig.start(definition)
    rig.put(f"raw/{path}")
    assert (rig.tick(), rig.warnings) == ([f"{key}: out"], [])


def test_a_range_rebuilds_its_first_reader_and_the_later_ones_that_are_built(rig):
    rig.start(project(DAY, DAY, LAST_WEEK))
    rig.partitions["out"] = {"2003-01-31", "2003-02-03", "2003-02-07", "2003-02-08"}
    rig.put("raw/day=2003-02-01/a")
    assert rig.tick() == ["2003-02-01: out", "2003-02-03: out", "2003-02-07: out"]


def test_a_parameter_that_the_path_lacks_takes_the_values_that_are_built(rig):
    rig.start(project(REGION | YEAR, YEAR, {"year": "$year"}))
    rig.partitions["out"] = {"east|1999", "west|1999", "west|2000"}
    rig.put("raw/year=1999/a")
    assert rig.tick() == ["east|1999: out", "west|1999: out"]


def test_a_path_that_cannot_be_read_backwards_is_tried_on_recent_and_built_partitions(rig):
    rig.start(same(DAY, pattern="$day.format('ddMMyyyy')"))
    rig.partitions["out"] = {"2003-02-01", "2003-02-02"}
    recent = datetime.now(UTC).date() - timedelta(30)
    rig.put("raw/01022003/a", f"raw/{recent:%d%m%Y}/a", "raw/05052005/a")
    assert rig.tick() == ["2003-02-01: out", f"{recent}: out"]
    assert ["raw/05052005 changed, but no partition" in warning for warning in rig.warnings] == [True]


def test_a_reader_of_all_partitions_is_built_once_for_a_burst(rig):
    rig.start(project({}, YEAR, {}), quiet="60s")
    rig.put("raw/year=1999/a", "raw/year=2000/a")
    assert (rig.tick(), rig.tick(after=60)) == ([], ["out"])


def test_a_reader_waits_for_all_of_its_partitions_to_be_quiet(rig):
    rig.start(project({}, YEAR, {"year": ["1999", "2000"]}), quiet="60s")
    rig.put("raw/year=1999/a")
    rig.tick()
    rig.put("raw/year=2000/a")
    assert (rig.tick(after=60), rig.tick(after=60)) == ([], ["out"])
    rig.finish()
    rig.put("raw/year=2001/a")
    assert (rig.tick(), rig.tick(after=60)) == ([], [])


def test_files_that_come_a_day_early_wait_for_their_day(rig):
    rig.start(same(DAY))
    rig.put(f"raw/day={datetime.now(UTC).date() + timedelta(2)}/a")
    assert (rig.tick(), rig.warnings) == ([], [])
    last = datetime.now(UTC).date() + timedelta(2)
    rig.shop.write("assets.yml", f"partitions: {{day: {{last: {last}}}}}")
    assert rig.tick() == [f"{last}: out"]


def test_a_parameter_that_is_no_partition_comes_from_the_settings(rig):
    definition = yaml.safe_load(same(YEAR, location="$data/raw/$feed"))
    definition["jobs"]["main"]["parameters"].append({"name": "feed", "default": "test"})
    rig.start(yaml.safe_dump(definition), parameters="{feed: live}")
    rig.put("raw/test/year=1999/a", "raw/live/year=2000/a")
    assert rig.tick() == ["2000: out"]


def test_a_parameter_without_a_value_is_named(rig):
    definition = yaml.safe_load(same(YEAR, location="$data/raw/$feed"))
    definition["jobs"]["main"]["parameters"].append({"name": "feed"})
    rig.start(yaml.safe_dump(definition))
    rig.put("raw/live/year=2000/a")
    assert rig.tick() == []
    assert "the parameter 'feed' of job 'main' has no value" in rig.warnings[0]


def test_a_computed_text_is_tried_on_the_built_partitions(rig):
    rig.start(same(REGION, pattern="$region.toUpperCase()"))
    rig.partitions["out"] = {"east", "west"}
    rig.put("raw/EAST/a")
    assert rig.tick() == ["east: out"]


def test_a_month_name_is_tried_on_recent_partitions(rig):
    rig.start(same(DAY, pattern="$day.format('yyyy/MMM/dd')"))
    recent = datetime.now(UTC).date() - timedelta(100)
    rig.put(f"raw/{recent:%Y/%b/%d}/a")
    assert rig.tick() == [f"{recent}: out"]
