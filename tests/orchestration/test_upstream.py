"""Dagster's runs and the command build first what a partition was built from."""

import json

import dagster as dg
import pytest

from flow_assets import load_definitions
from tests.build import cumulative
from tests.build.cumulative import ALL_DAYS, DAYS, FIRST, SECOND, THIRD, totals

TOTAL = dg.AssetKey(["shop", "total"])
BACKFILL = """mutation {
  launchPartitionBackfill(backfillParams: {
    selector: {
      partitionSetName: "shop_main_partition_set",
      repositorySelector: {repositoryName: "__repository__", repositoryLocationName: LOCATION}
    },
    partitionNames: DAYS
  }) {__typename}
}"""


@pytest.fixture
def shop(shop, spark):
    return cumulative.define(shop)


def test_a_run_rebuilds_the_days_before_its_own_and_tells_dagster(shop):
    shop.build(*ALL_DAYS)
    shop.put(f"raw/{FIRST}/late.csv", "100\n")
    job = load_definitions(shop.folder, environment=shop.environment).resolve_job_def("shop_main")
    alone = job.execute_in_process(partition_key=THIRD, asset_selection=[TOTAL])
    reason = alone.asset_materializations_for_node(alone.get_asset_materialization_events()[0].node_name)[0]
    assert f"out of date: daily {FIRST}" in reason.metadata["reason"].value

    events = [
        event.materialization
        for event in job.execute_in_process(partition_key=THIRD).get_asset_materialization_events()
    ]
    built = [(each.asset_key.path[-1], each.partition) for each in events if not each.metadata["reused"].value]
    assert built == [("daily", FIRST), ("total", FIRST), ("total", SECOND), ("total", THIRD)]
    commit = json.loads((shop.data / f"total/day={SECOND}/_manifest.json").read_text())["commit"]
    assert [each.tags["dagster/data_version"] for each in events if each.partition == SECOND] == [commit]
    assert totals(shop) == [103, 106, 109]


def test_the_command_does_too_under_the_limits_of_an_automatic_run(shop, connect_url):
    shop.build(*ALL_DAYS)
    shop.put(f"raw/{SECOND}/a.csv", "7\n")
    refused = shop.command("job", "build", f"day={THIRD}", env={"SPARK_REMOTE": connect_url})
    assert (refused.returncode, totals(shop)) == (3, [3, 6, 9])
    assert "would shrink from 3 rows to 1" in refused.stderr
    shop.put(f"raw/{SECOND}/a.csv", "7\n7\n")
    assert shop.command("job", "build", f"day={THIRD}", env={"SPARK_REMOTE": connect_url}).returncode == 0
    assert totals(shop) == [3, 17, 20]


@pytest.mark.slow
def test_a_backfill_with_three_runs_at_once_gives_the_right_totals(shop, serve, tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\nconcurrency: {runs: {max_concurrent_runs: 3}}\n")
    server = serve(env={"DAGSTER_HOME": str(home)})
    found = server.ask("{repositoriesOrError {... on RepositoryConnection {nodes {location {name}}}}}")
    location = found["repositoriesOrError"]["nodes"][0]["location"]["name"]
    launch = BACKFILL.replace("LOCATION", json.dumps(location)).replace("DAYS", json.dumps(DAYS[::-1]))
    assert server.ask(launch)["launchPartitionBackfill"]["__typename"] == "LaunchBackfillSuccess"
    runs = server.wait_for_runs(3)
    assert ({run["status"] for run in runs}, totals(shop)) == ({"SUCCESS"}, [3, 6, 9])
