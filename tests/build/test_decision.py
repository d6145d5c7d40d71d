"""Exactly what is out of date is rebuilt, and `plan` says why."""

import json
import os
import shutil
import time

import pytest

from flow_assets.core.decision import Action
from loader.errors import FlowAssetsError
from tests.support import contents

PROJECT = """
    relations:
      raw:
        kind: file
        location: $data/raw
        pattern: $year
        partitions: {name: year, type: int}
        schema: {fields: [{name: city}, {name: n, type: int}]}
      visits:
        kind: file
        description: Visits.
        format: parquet
        location: $data/visits
        partitions: {name: year, type: int}
        columns: {name: n, checks: {kind: range, lower: 0, upper: 100}}
      totals: {kind: file, format: json, location: $data/totals, partitions: {name: year, type: int}}
    mappings:
      raw: {kind: relation, relation: raw, partitions: {year: $year}}
      visits: {kind: relation, relation: visits, partitions: {year: $year}}
      totals: {kind: sql, file: totals.sql}
    targets:
      totals: {kind: relation, mapping: totals, relation: totals, partition: {year: $year}}
      visits: {kind: relation, mapping: raw, relation: visits, partition: {year: $year}}
    jobs:
      main:
        parameters: {name: year, type: int, default: 2013}
        targets: [totals, visits]
"""
BOTH_YEARS = ("year:start=2013", "year:end=2015")


@pytest.fixture
def shop(shop):
    shop.define(PROJECT)
    shop.write("totals.sql", "SELECT sum(n) AS total FROM visits")
    shop.put("raw/2013/a.csv", "Oslo,1\nBern,2\n")
    shop.put("raw/2014/a.csv", "Rome,4\n")
    return shop


def due(shop, *arguments, **options):
    plan = shop.plan(*arguments, **options)
    return {label: decision.reason for label, decision in plan.items() if decision.action is not Action.SKIP}


def test_a_read_of_fixed_partitions_stays_up_to_date_in_the_run_of_another_year(shop):
    shop.edit("relation: raw, partitions: {year: $year}", "relation: raw, partitions: {year: [2013, 2014]}")
    shop.edit("relation: visits, partition: {year: $year}", "relation: visits, partition: {year: 0}")
    shop.build("year=2013", only=["visits"])
    assert "visits" not in due(shop, "year=2014")


def test_one_changed_input_rebuilds_its_year_alone(shop):
    shop.build(*BOTH_YEARS)
    untouched = contents(shop.data / "visits/year=2013")
    shop.put("raw/2014/a.csv", "Rome,5\n")
    shop.put("raw/2014/b.csv", "Graz,1\n")
    assert due(shop, *BOTH_YEARS) == {
        "visits 2014": "the data of relation 'raw' year=2014 changed: a.csv changed, b.csv new",
        "totals 2014": "target 'visits' is rebuilt",
    }
    assert list(shop.build(*BOTH_YEARS).values()) == ["skipped", "skipped", "built", "built"]
    assert shop.stored("totals") == [(3, 2013), (6, 2014)]
    assert contents(shop.data / "visits/year=2013") == untouched


def test_what_counts_as_a_change_and_what_does_not(shop):
    shop.build()
    shop.edit("Visits.", "All visits. # and a comment")
    shop.write("totals.sql", "-- a comment\nSELECT  sum(n) AS total\nFROM visits")
    shop.config = {"spark.sql.shuffle.partitions": "3", "spark.hadoop.fs.s3a.secret.key": "s3cr3t-value"}
    assert due(shop) == {}
    assert due(shop, force=True) == {"visits 2013": "forced", "totals 2013": "forced"}

    shop.config = {"spark.sql.session.timeZone": "Europe/Oslo"}
    assert set(due(shop).values()) == {"the setting spark.sql.session.timeZone changed"}
    shop.config = {}
    shop.write("totals.sql", "SELECT max(n) AS total FROM visits")
    assert due(shop) == {"totals 2013": "mapping 'totals' changed"}
    shop.write("totals.sql", "SELECT current_date() AS total FROM visits")
    assert due(shop) == {"totals 2013": "mapping 'totals' reads the clock"}
    shop.write("totals.sql", "SELECT sum(n) AS total FROM visits")
    shop.edit("format: json", "format: csv")
    assert due(shop) == {"totals 2013": "relation 'totals' changed"}


def test_an_upstream_commit_alone_makes_the_downstream_due(shop):
    shop.build()
    shop.build(force=True, only=["visits"])
    assert due(shop) == {"totals 2013": "the data of relation 'visits' year=2013 changed: year=2013 changed"}


def test_output_that_is_not_intact_is_rebuilt_and_never_read(shop):
    shop.build()
    folder = shop.data / "visits/year=2013"
    part, whole = next(folder.glob("part-*")), contents(folder)
    extra = f"part-00000-fa{'0' * 20}.parquet"
    for harm, reason in [
        (lambda: shutil.copy(part, folder / extra), f"not in the manifest: {extra}"),
        (lambda: (folder / "_manifest.json").write_text("{"), "the manifest is damaged"),
        (lambda: part.write_bytes(b"cut"), f"missing or changed since it was published: {part.name}"),
        (part.unlink, f"missing or changed since it was published: {part.name}"),
    ]:
        shutil.rmtree(folder)
        for name, content in whole.items():
            shop.put(f"visits/year=2013/{name}", content)
        harm()
        assert due(shop)["visits 2013"] == f"the output is not intact: {reason}"
    with pytest.raises(FlowAssetsError, match="missing or changed since it was published"):
        shop.build(only=["totals"])
    assert shop.build() == {"visits 2013": "built", "totals 2013": "built"}


def test_a_manifest_of_a_later_format_is_not_overwritten(shop):
    shop.put("visits/year=2013/_manifest.json", json.dumps({"format": "flow-assets", "version": 2}))
    with pytest.raises(FlowAssetsError, match="has format version 2"):
        shop.build()


def test_a_failing_check_leaves_the_partition_byte_for_byte(shop):
    shop.build()
    before = contents(shop.data / "visits"), contents(shop.data / "totals")
    shop.put("raw/2013/b.csv", "Graz,101\n")
    with pytest.raises(FlowAssetsError, match=r'(?s)n.range: 1 failing row \(expected: n is from 0 to 100\).*"Graz"'):
        shop.build()
    assert (contents(shop.data / "visits"), contents(shop.data / "totals")) == before


def test_an_absent_source_fails_and_the_old_data_stays(shop):
    shop.build()
    before = contents(shop.data / "visits")
    shutil.rmtree(shop.data / "raw/2013")
    with pytest.raises(FlowAssetsError, match=f"there is no data at {shop.data}/raw/2013"):
        shop.build()
    assert contents(shop.data / "visits") == before


def test_changed_checks_verify_the_published_rows_and_write_nothing(shop):
    shop.build()
    files = sorted(contents(shop.data))
    shop.edit("upper: 100", "upper: 1")
    with pytest.raises(FlowAssetsError, match="1 check failed on the published rows"):
        shop.build()
    shop.edit("upper: 1}", "upper: 2}")
    assert shop.build() == {"visits 2013": "verified", "totals 2013": "skipped"}
    assert (due(shop), sorted(contents(shop.data))) == ({}, files)
    assert set(due(shop, lenient=True)) == {"visits 2013", "totals 2013"}


def test_rows_that_lost_values_under_lenient_do_not_pass_a_strict_run(shop):
    shop.put("raw/2013/b.csv", "Graz,many\n")
    shop.build(lenient=True)
    with pytest.raises(FlowAssetsError, match="lossless: 1 row of relation 'raw' did not fit"):
        shop.build()


class TestFlowmansOutput:
    @pytest.fixture
    def theirs(self, shop, spark):
        def write(n):
            folder = shop.data / "visits/year=2013"
            spark.sql(f"SELECT 'Theirs' AS city, {n} AS n").write.parquet(str(folder))
            return folder

        return write

    def test_is_adopted_once(self, shop, theirs):
        before = contents(folder := theirs(7))
        assert shop.build() == {"visits 2013": "verified", "totals 2013": "built"}
        assert contents(folder).keys() - before.keys() == {"_manifest.json"}
        assert (shop.stored("totals"), due(shop)) == ([(7, 2013)], {})

    @pytest.mark.parametrize("flaw", ["fails a check", "older than its input", "unfinished"])
    def test_is_rebuilt_when_it(self, shop, theirs, flaw):
        folder = theirs(101 if flaw == "fails a check" else 7)
        if flaw == "older than its input":
            later = (folder / "_SUCCESS").stat().st_mtime + 10
            os.utime(shop.data / "raw/2013/a.csv", (later, later))
        if flaw == "unfinished":
            (folder / "_SUCCESS").unlink()
            assert "did not write" in str(shop.plan()["visits 2013"].refusal)
        assert shop.build(take_over=flaw == "unfinished")["visits 2013"] == "built"
        assert shop.stored("totals") == [(3, 2013)]


def test_an_explicit_build_policy_keeps_flowmans_meaning(shop):
    shop.build()
    shop.write("totals.sql", "SELECT max(n) AS total FROM visits")
    shop.edit("mapping: totals,", "mapping: totals, buildPolicy: $policy,")
    for policy, expected in [("compat", []), ("IF_EMPTY", []), ("if_tainted", []), ("always", ["totals 2013"])]:
        shop.environment["policy"] = policy
        assert list(due(shop)) == expected
    shop.environment["policy"] = "if_tainted"
    assert list(due(shop, "year=2014")) == ["visits 2014", "totals 2014"]
    shop.put("raw/2013/b.csv", "Graz,9\n")
    assert shop.build() == {"visits 2013": "built", "totals 2013": "built"}


def test_a_forced_backfill_writes_each_partition_once(shop):
    shop.build()
    began = time.time()
    assert [shop.build(force=True, forced_since=began)["visits 2013"] for _ in range(2)] == ["built", "skipped"]


def test_a_value_that_reaches_sql_counts_even_if_its_name_looks_secret(shop):
    shop.edit("file: totals.sql", "sql: SELECT $account_key AS total")
    shop.environment["account_key"] = "100100100"
    shop.build()
    shop.environment["account_key"] = "200200200"
    assert due(shop) == {"totals 2013": "mapping 'totals' changed"}
