"""What runs after a change, in which order, and what happens when it fails."""

import sys
from typing import Literal

import pytest

from flow_assets.core.relations.subscription import Topic
from flow_assets.kinds import registry
from flow_assets.watching.run_queue import RunState
from loader.kinds import Kinds
from loader.resources import Resource
from tests.watching.rig import YEARS

YEAR = ["1950: facts sums"]
REPORTS = """
    relations:
      total: {kind: file, location: $data/total}
      log: {kind: file, location: $data/log}
      after_log: {kind: file, location: $data/after_log}
      regional: {kind: file, location: $data/regional, partitions: {name: region}}
    mappings:
      all_sums: {kind: relation, relation: sums}
      total: {kind: relation, relation: total}
      log: {kind: relation, relation: log}
    targets:
      total: {kind: relation, mapping: all_sums, relation: total}
      log: {kind: relation, mapping: all_sums, relation: log, mode: append}
      after_log: {kind: relation, mapping: log, relation: after_log}
      regional: {kind: relation, mapping: total, relation: regional, partition: {region: $region}}
    jobs:
      reports: {targets: [regional, total, log, after_log], parameters: {name: region}}
"""


def test_a_changed_list_rebuilds_the_built_years_after_it(rig, shop):
    rig.put("list.csv", "raw/1949/a")
    rig.start()
    rig.partitions["sums"] = {"1950"}
    # Built by a command line that reports to another instance.
    shop.put("sums/year=1960/a", "")
    rig.put("list.csv")
    assert rig.waves() == [["places"], ["1950: sums", "1960: sums"]]


def test_the_cap_keeps_the_latest_years_and_names_the_rest(rig):
    rig.start(maxPartitions=2)
    rig.partitions["sums"] = set(map(str, range(1950, 1955)))
    rig.put("list.csv")
    rig.tick()
    rig.finish()
    assert rig.tick() == ["1953: sums", "1954: sums"]
    assert "leaves 3 older partitions of sums to a backfill" in rig.warnings[0]


def test_a_year_and_the_list_together_build_the_sums_once(rig):
    rig.start()
    rig.put("list.csv", "raw/1950/a")
    assert [sorted(wave) for wave in rig.waves()] == [["1950: facts", "places"], ["1950: sums"]]


@pytest.mark.parametrize(("is_stored", "waves"), [(False, [["1950: facts", "places"], ["1950: sums"]]), (True, [YEAR])])
def test_a_list_that_has_never_been_built_comes_before_the_first_year(rig, shop, is_stored, waves):
    rig.partitions.clear()
    if is_stored:
        shop.put("places/_SUCCESS", "")
    rig.start()
    rig.put("raw/1950/a")
    assert [sorted(wave) for wave in rig.waves()] == waves


def test_downstream_crosses_jobs_and_partitionings_and_stops_at_an_append(rig, shop):
    shop.define(REPORTS, "reports")
    rig.start()
    rig.partitions["regional"] = {"east"}
    rig.put("raw/1950/a", "raw/1951/a")
    assert rig.tick() == [*YEAR, "1951: facts sums"]
    rig.finish(key="1950")
    assert rig.tick() == []
    rig.finish()
    assert rig.waves() == [["total"], ["east: regional"]]


def test_a_target_that_reads_its_own_last_year_is_rebuilt_in_order(rig, shop):
    shop.define("mappings: {before: {kind: relation, relation: sums, partitions: {year: '#set($y=$year - 1)$y'}}}", "b")
    rig.start(YEARS.replace("FROM facts, places", "FROM facts, before"), more="partitions: {year: {last: 1952}}")
    rig.partitions["sums"] = {"1949", "1950", "1951", "1952"}
    rig.put("raw/1950/a")
    assert rig.waves() == [YEAR, ["1951: sums"], ["1952: sums"]]


def test_an_append_target_is_left_alone(rig):
    rig.start(
        YEARS.replace(
            "relation: places}\n      sums: {kind: relation",
            "relation: places, mode: append}\n      sums: {kind: relation",
        )
    )
    rig.put("list.csv")
    assert rig.waves() == []


class Feed(Topic):
    kind: Literal["feed"]

    def resources(self, selection):
        return [Resource("feed://news")]

    def subscribe(self, reader, patient):
        raise AssertionError("a sensor consumes nothing")

    def backlog(self, reader):
        return (self.scope.project.basedir / "offset").read_text()


def test_an_append_target_follows_a_topic(rig, shop, monkeypatch):
    known = Kinds([*registry._modules([]), sys.modules[__name__]])
    monkeypatch.setattr(registry, "known_kinds", lambda: known)
    shop.write("offset", "")
    rig.start("""
        relations: {news: {kind: feed}, log: {kind: file, location: $data/log}}
        mappings: {news: {kind: relation, relation: news}}
        targets: {log: {kind: relation, mapping: news, relation: log, mode: append}}
        jobs: {main: {targets: log}}
    """)
    shop.write("offset", "2")
    assert rig.waves() == [["log"]]


def test_a_failed_run_is_tried_a_bounded_number_of_times(rig, shop):
    shop.define(REPORTS, "reports")
    rig.start(retries=2, retryDelay="60s")
    rig.put("raw/1950/a")
    assert rig.tick() == YEAR
    rig.finish(RunState.FAILED)
    assert (rig.tick(), rig.tick(after=60)) == ([], YEAR)
    rig.finish(RunState.FAILED, built=["facts"])
    assert (rig.tick(), rig.tick(after=60)) == ([], ["1950: sums"])
    rig.finish(RunState.FAILED)
    assert (rig.tick(), rig.warnings) == ([], ["sums 1950 failed 3 times, and is left until its input changes again"])
    assert rig.tick(after=9999) == []
    rig.put("raw/1950/a")
    assert rig.tick() == YEAR


def test_a_cancelled_run_is_not_retried(rig):
    rig.start(retryDelay="0s")
    rig.put("raw/1950/a")
    rig.tick()
    rig.finish(RunState.CANCELLED)
    assert rig.waves() == []


def test_a_run_that_never_ends_counts_as_failed(rig):
    rig.start(runTimeout="1h", retryDelay="0s")
    rig.put("raw/1950/a")
    assert (rig.tick(), rig.tick(after=3599), rig.tick(after=1)) == (YEAR, [], YEAR)


def test_a_change_during_a_run_is_built_after_it(rig):
    rig.start()
    rig.put("raw/1950/a")
    rig.tick()
    rig.put("raw/1950/b")
    assert rig.tick() == []
    rig.finish()
    assert rig.waves() == [YEAR]


@pytest.mark.parametrize("cursor_was_stored", [True, False])
def test_a_daemon_that_dies_in_a_tick_is_asked_for_the_same_run_again(rig, cursor_was_stored):
    rig.start()
    rig.put("raw/1950/a")
    before = rig.cursor
    rig.tick(submit=False)
    lost, rig.cursor = rig.asked[0].run_key, rig.cursor if cursor_was_stored else before
    assert (rig.tick(), rig.asked[0].run_key, rig.tick()) == (YEAR, lost, [])


def test_work_for_a_target_that_is_gone_is_dropped(rig, shop):
    rig.start()
    rig.put("raw/1950/a")
    rig.tick()
    rig.put("raw/1950/b")
    rig.tick()
    shop.edit("      facts: {kind: relation, mapping".strip(), "renamed: {kind: relation, mapping")
    shop.edit("[sums, facts,", "[sums, renamed,")
    rig.finish(RunState.FAILED)
    assert rig.tick() == []
    assert rig.warnings == ["facts 1950 is no longer a partition of this sensor, and is not built"]
