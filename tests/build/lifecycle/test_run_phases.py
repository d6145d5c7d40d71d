"""Validate, verify and measure targets in the runs that Dagster starts."""

from types import SimpleNamespace

import dagster as dg
import pytest

from flow_assets import load_definitions
from tests.support import contents

SALES, SHOPS = dg.AssetKey(["shop", "sales"]), dg.AssetKey(["shop", "shops"])


@pytest.fixture
def launch(sales, spark):
    del sales.config["spark.remote"]
    resource = dg.ResourceDefinition.hardcoded_resource(type("Spark", (), {"spark_session": spark}))

    def launch(assets=None, partition="2020", job="shop_main", backfill=False):
        definitions = load_definitions(sales.folder, environment=sales.environment, spark=resource)
        chosen = definitions.resolve_job_def(job) if job else definitions.resolve_implicit_global_asset_job_def()
        with dg.DagsterInstance.ephemeral() as instance:
            options = {"partition_key": partition, "asset_selection": assets, "raise_on_error": False}
            if backfill:
                options["tags"] = {"dagster/backfill": "some"}
                instance.get_backfill = lambda _: SimpleNamespace(partition_names=[], backfill_timestamp=1.0)
            result = chosen.execute_in_process(instance=instance, **options)
            # The result leaves out what a step logged just before it failed.
            result.logged = instance.all_logs(result.run_id, of_type=dg.DagsterEventType.ASSET_OBSERVATION)
        return result

    return launch


def observed(result):
    observations = (entry.asset_observation for entry in result.logged)
    return [(each.asset_key.path[-1], each.metadata["status"].value) for each in observations]


def test_a_backfill_whose_runs_would_erase_each_other_changes_nothing(sales, launch):
    assert launch(backfill=True).success
    before = contents(sales.data)
    sales.edit("SELECT 1 AS shop", "SELECT $year AS shop")
    failures = launch(partition="2021", backfill=True).get_step_failure_events()
    assert "the run for each 'year' erases" in failures[0].step_failure_data.error.message
    assert contents(sales.data) == before
    assert launch().success


def test_a_run_of_one_asset_does_not_erase_another_targets_output(sales, launch):
    sales.edit("targets:\n", "targets:\n  twin: {kind: relation, relation: shops, mapping: shops}\n")
    sales.edit("priced]", "priced, twin]")
    [failure] = launch([SHOPS], partition=None, job=None).get_step_failure_events()
    assert "erases what target 'shops' writes" in failure.step_failure_data.error.message


def test_a_run_validates_first_and_verifies_and_measures_last(launch):
    result = launch()
    assert (result.success, observed(result)) == (
        True,
        [
            ("priced", "verified"),
            ("sales", "built"),
            ("shops", "built"),
            ("turnover", "verified"),
            ("affordable", "verified"),
        ],
    )
    assert {status for _, status in observed(launch())} == {"skipped"}


@pytest.mark.parametrize("assets", [None, [SALES]], ids=["the job", "one asset"])
def test_a_failed_validation_publishes_nothing(sales, launch, assets):
    sales.put("raw/year=2021/a.csv", "3,-30\n")
    result = launch(assets, "2021")
    assert (result.success, result.get_asset_materialization_events()) == (False, [])
    assert "positive" in result.get_step_failure_events()[0].step_failure_data.error.message
    assert [path.name for path in sales.data.iterdir()] == ["raw"]


def test_a_failed_verify_target_fails_the_run_and_the_data_stays(sales, launch):
    sales.put("raw/year=2020/a.csv", "1,500\n")
    result = launch([SALES], job=None)
    assert (result.success, observed(result)[-1]) == (False, ("affordable", "failed"))
    assert [event.asset_key for event in result.get_asset_materialization_events()] == [SALES]
    assert sales.stored("sales") == [(1, 500, 2020)]


def test_a_run_without_a_partition_is_not_judged_by_the_default_one(sales, launch):
    sales.put("raw/year=2020/a.csv", "1,-10\n")
    result = launch([SHOPS], partition=None, job=None)
    assert (result.success, observed(result)) == (True, [("shops", "built")])


def test_a_job_that_builds_nothing_is_a_dagster_job_too(sales, launch):
    sales.define("jobs: {audit: {environment: year=2021, targets: priced}}", module="audit")
    assert observed(launch(partition=None, job="shop_audit")) == [("priced", "verified")]
    sales.put("raw/year=2021/a.csv", "3,-30\n")
    assert not launch(partition=None, job="shop_audit").success


def test_hooks_hear_of_each_phase_once(sales, launch, listener):
    hook = f"{{kind: rest, url: '{listener.url}/$phase/$status', when: {{category: job}}}}"
    sales.edit("  main:\n", f"  main:\n    hooks: {hook}\n")
    assert launch().success
    assert [path for path in listener.paths if "RUNNING" not in path] == [
        "/VALIDATE/SUCCESS",
        "/CREATE/SKIPPED",
        "/BUILD/SUCCESS",
        "/VERIFY/SUCCESS",
    ]
