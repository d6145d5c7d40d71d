"""Schedules and freshness rules, from `assets.yml` to what Dagster is handed."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import dagster as dg
import pytest

from flow_assets import FlowAssetsError, load_definitions
from flow_assets.kinds.registry import open_project
from loader.inspection import find_mistakes
from loader.project import Overrides

DAYS = """
    relations:
      raw: {kind: file, location: $data/raw}
      out: {kind: file, location: $data/out, partitions: [{name: day, type: date}, {name: region}]}
      hourly: {kind: file, location: $data/hourly, partitions: {name: hour, type: timestamp}}
      log: {kind: file, location: $data/log}
    mappings:
      raw: {kind: relation, relation: raw}
    targets:
      out: {kind: relation, mapping: raw, relation: out, partition: {day: $day, region: $region}}
      hourly: {kind: relation, mapping: raw, relation: hourly, partition: {hour: $hour}}
      log: {kind: relation, mapping: raw, relation: log, mode: append}
    jobs:
      main:
        targets: out
        parameters: [{name: day, type: date, default: 2020-01-01}, {name: region}, {name: limit, type: int, default: 1}]
      hourly: {targets: hourly, parameters: {name: hour, type: timestamp, granularity: PT1H}}
      log: {targets: log, parameters: {name: day, type: date}}
"""
NEW_YEAR = datetime(2026, 1, 1, 0, 30, tzinfo=ZoneInfo("Europe/Berlin"))


def load(shop, settings):
    shop.define(DAYS)
    shop.write("assets.yml", settings)
    return load_definitions(shop.folder, environment=shop.environment)


def tick(shop, entries, more=""):
    definitions = load(shop, f"schedules: {{x: {{cron: 30 0 * * *, timezone: Europe/Berlin, {entries}}}}}\n{more}")
    schedule = definitions.resolve_schedule_def("shop__x__schedule")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("30 0 * * *", "Europe/Berlin")
    with (
        dg.instance_for_test({"telemetry": {"enabled": False}}) as instance,
        dg.build_schedule_context(instance, NEW_YEAR, repository_def=definitions.get_repository_def()) as context,
    ):
        result = schedule.evaluate_tick(context)
    for request in result.run_requests:
        dg.validate_run_config(definitions.resolve_job_def(schedule.job_name), request.run_config)
    return result


@pytest.mark.parametrize(
    ("entries", "key", "parameters"),
    [
        ("parameters: {region: east}", "2026-01-01|east", {}),
        ("partition: previous, parameters: {region: east, limit: 5}", "2025-12-31|east", {"limit": "5"}),
        ("parameters: {region: east, day: 2024-05-06}", "2024-05-06|east", {}),
        ("job: hourly, partition: previous", "2025-12-31T22:00", {}),
        ("job: log, partition: previous", None, {"day": "2025-12-31"}),
    ],
)
def test_a_schedule_builds_the_window_of_its_tick(shop, entries, key, parameters):
    (request,) = tick(shop, entries).run_requests
    config = request.run_config["resources"]["shop_run"]["config"]
    assert (request.tags.get("dagster/partition"), config) == (key, {"min_share": 0.5, "parameters": parameters})


@pytest.mark.parametrize(("entries", "share"), [("job: log", 0.9), ("job: log, minShare: 0", 0)])
def test_the_share_of_rows_to_keep_is_the_projects_or_the_schedules_own(shop, entries, share):
    (request,) = tick(shop, entries, "minShare: 90%").run_requests
    assert request.run_config["resources"]["shop_run"]["config"]["min_share"] == share


def test_a_window_outside_the_calendar_is_skipped(shop):
    result = tick(shop, "parameters: {region: east}", "partitions: {day: {last: 2025-06-30}}")
    assert (result.run_requests, result.skip_message) == ([], "day=2026-01-01 lies outside the calendar")


@pytest.mark.parametrize("cron", ["@weekly", "*/15 6-18 * * MON-fri", "0 0 L * *", "0 0 29 feb *", "5/20 0 1,15 * 7"])
def test_dagster_takes_the_cron_that_we_take(shop, cron):
    rules = f"schedules: {{x: {{job: log, cron: '{cron}'}}}}\nfreshness: {{log: {{deadline: '{cron}', within: 5m}}}}"
    load(shop, rules).get_repository_def().load_all_definitions()


def test_freshness_rules_become_policies(shop):
    definitions = load(
        shop,
        """
        freshness:
          out: {warnAfter: 1d, failAfter: 2d}
          log: {deadline: 0 9 * * *, within: 3h, timezone: Europe/Berlin}
        """,
    )
    policies = {spec.key.path[-1]: spec.freshness_policy for spec in definitions.resolve_all_asset_specs()}
    assert policies == {
        "out": dg.FreshnessPolicy.time_window(timedelta(days=2), timedelta(days=1)),
        "log": dg.FreshnessPolicy.cron("0 9 * * *", timedelta(hours=3), "Europe/Berlin"),
        "hourly": None,
        "raw": None,
    }


MISTAKES = [
    ("sensors:\n  mian:", 2, "no job 'mian'.*Did you mean 'main'"),
    ("sensors:\n  main:\n    quiet: soon", 3, "'soon' is not a length of time"),
    ("sensors:\n  main:\n    retries: -1", 2, "cannot be negative"),
    ("sensors:\n  main:\n    parameters:\n      limit: many", 4, "'many' is not a valid int"),
    ("sensors:\n  main:\n    parameters: {password: open-sesame}", 3, "'password' is a secret"),
    ("minShare: 2", 1, "'2' is not a share"),
    ("schedules:\n  x:\n    cron: '@daily'\n    job: lgo", 4, "no job 'lgo'"),
    ("schedules:\n  x:\n    job: log", 2, "'cron' is missing"),
    ("schedules:\n  x:\n    cron: 0 25 * * *", 3, "'25' is no hour"),
    ("schedules:\n  x:\n    cron: 0 0 * *", 3, "five fields"),
    ("schedules:\n  x:\n    cron: 0 0 30 2 *", 3, "never comes"),
    ("schedules:\n  x:\n    cron: '@daily'\n    timezone: Europe/Berln", 4, "Did you mean 'Europe/Berlin'"),
    ("schedules:\n  x:\n    cron: '@daily'", 2, "'region' of job 'main' has no value"),
    ("freshness:\n  otu: {failAfter: 1d}", 2, "no target 'otu'"),
    ("freshness:\n  out: {warnAfter: 1d}", 2, "give either"),
    ("freshness:\n  out: {warnAfter: 1d, failAfter: 1h}", 2, "must be shorter"),
    ("freshness:\n  out: {deadline: '0 6,9 * * *', within: 4h}", 2, "can be 3:00:00"),
    ("freshness:\n  out: {failAfter: 1d, webhook: mail}", 2, "has to start with http"),
]


@pytest.mark.parametrize(("settings", "line", "message"), MISTAKES)
def test_a_mistake_has_its_line_when_loading_and_when_checking(shop, settings, line, message):
    with pytest.raises(FlowAssetsError, match=f"(?s)assets.yml:{line}: .*{message}") as raised:
        load(shop, settings)
    mistakes = find_mistakes(open_project(shop.folder, Overrides(shop.environment)), lambda target: None)
    assert list(map(str, mistakes)) == [str(raised.value)]


def test_check_lists_the_mistakes_of_assets_yml_together(shop):
    shop.define(DAYS)
    shop.write("assets.yml", "sensors: {mian: {}}\nfreshness: {otu: {failAfter: 1d}}")
    result = shop.command("check")
    assert (result.returncode, "assets.yml:1: " in result.stderr, "assets.yml:2: " in result.stderr) == (5, True, True)


def test_a_job_with_two_partitionings_gets_a_schedule_for_each(shop):
    shop.define("jobs: {both: {extends: [main, hourly]}}", "both")
    definitions = load(shop, "schedules: {x: {cron: '@daily', job: both, parameters: {region: east}, running: false}}")
    assert {s.name: s.default_status.value for s in definitions.get_repository_def().schedule_defs} == {
        "shop__x_by_day_region__schedule": "STOPPED",
        "shop__x_by_hour__schedule": "STOPPED",
    }


def test_a_day_that_has_begun_only_in_the_east_is_built(shop):
    tomorrow = datetime.now(ZoneInfo("UTC")).date() + timedelta(1)
    due = datetime.combine(tomorrow, time(0, 30), ZoneInfo("Asia/Tokyo"))
    definitions = load(shop, "schedules: {x: {cron: 30 0 * * *, timezone: Asia/Tokyo, parameters: {region: east}}}")
    with (
        dg.instance_for_test({"telemetry": {"enabled": False}}) as instance,
        dg.build_schedule_context(instance, due, repository_def=definitions.get_repository_def()) as context,
    ):
        (request,) = definitions.resolve_schedule_def("shop__x__schedule").evaluate_tick(context).run_requests
        job = definitions.resolve_job_def("shop_main")
        result = job.execute_in_process(request.run_config, instance, tags=request.tags, raise_on_error=False)
    # It gets as far as its input, which is missing, and so needs no Spark.
    (observation,) = result.asset_observations_for_node("shop__out")
    assert observation.partition == f"{tomorrow}|east"
    assert "there is no data" in observation.metadata["error"].value
