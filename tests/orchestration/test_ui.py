"""Dagster's own UI, daemon and command line, with a real browser."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from flow_assets.engines.spark.warm.folder import EngineFolder
from flow_assets.orchestration.instance import runs_that_fit
from tests.support import ROOT, processes_below, wait_for
from weather_project.generate import generate

ASSETS = ["measurements_raw", "stations_raw", "measurements", "stations", "aggregates"]
DAGSTER = [sys.executable, "-m", "dagster"]


def materialize(page, url, years):
    page.goto(url)
    page.get_by_role("button", name="Materialize all").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_placeholder("ex: 1901").fill(years)
    dialog.get_by_placeholder("ex: 1901").press("Enter")
    dialog.get_by_role("button", name="Launch").click()
    expect(dialog).to_be_hidden()


def year_statuses(runs):
    return {run["tags"]["dagster/partition"]: run["status"] for run in runs if "dagster/partition" in run["tags"]}


def check_statuses(server, asset, check):
    query = f"""{{assetCheckExecutions(assetKey: {{path: ["weather", "{asset}"]}}, checkName: "{check}", limit: 99)
        {{status evaluation {{partition}}}}}}"""
    executions = reversed(server.ask(query)["assetCheckExecutions"])
    return {run["evaluation"]["partition"]: run["status"] for run in executions if run["evaluation"]}


def test_a_fresh_checkout_under_dagster_dev_materializes_and_backfills_from_dagsters_command_line(
    serve, page, tmp_path
):
    checkout, home = tmp_path / "checkout", tmp_path / "home"
    shutil.copytree(ROOT / "weather_project", checkout / "weather_project", ignore=shutil.ignore_patterns("data", ".*"))
    # Otherwise the clock would add a run to those that are counted here.
    live = checkout / "weather_project/config/live.yml"
    live.write_text(live.read_text().replace("poll=true", "poll=false"))
    shutil.copy(ROOT / "workspace.yaml", checkout)
    home.mkdir()
    shutil.copy(ROOT / "dagster.yaml", home)
    environment, output = {"DAGSTER_HOME": str(home)}, checkout / "weather_project/data/output"
    server = serve([*DAGSTER, "dev", "-w", "workspace.yaml"], env=environment, cwd=checkout)

    page.goto(f"{server.url}/asset-groups")
    for name in ASSETS:
        expect(page.get_by_text(name, exact=True).first).to_be_visible()

    # Two runs at once, which both find the stations missing.
    backfill = [
        "job",
        "backfill",
        "-w",
        "workspace.yaml",
        "-j",
        "weather_main",
        "--partitions",
        "2013,2015",
        "--noprompt",
    ]
    subprocess.run([*DAGSTER, *backfill], env=os.environ | environment, cwd=checkout, check=True)
    assert year_statuses(server.wait_for_runs(2)) == {"2013": "SUCCESS", "2015": "SUCCESS"}
    query = '{assetNodeOrError(assetKey: {path: ["weather", "stations"]}) {... on AssetNode {%s}}}'
    events = server.ask(query % "assetMaterializations {tags {key value}}")["assetNodeOrError"]["assetMaterializations"]
    versions = [tag["value"] for event in events for tag in event["tags"] if tag["key"] == "dagster/data_version"]
    assert versions == [json.loads((output / "stations/_manifest.json").read_text())["commit"]] * 2

    materialize(page, f"{server.url}/locations/weather/jobs/weather_main", "2014")
    assert year_statuses(server.wait_for_runs(3))["2014"] == "SUCCESS"
    assert len(list(output.glob("aggregates/year=*/_SUCCESS"))) == 3


def test_the_ui_on_s3_from_one_year_to_a_backfill_with_a_bad_one(shop, bucket, serve, page):
    generate(shop.data / "isd", stations=3, rows=20)
    shutil.copy(next((shop.data / "isd/2013").iterdir()), shop.data / "isd/2014/misplaced.gz")
    bucket.upload(shop.data / "isd", "isd")
    shop.use_weather_project(f"{bucket.url}/isd")
    shop.environment["basedir"] = f"{bucket.url}/out"
    server = serve(env={"SPARK_REMOTE": "", "FLOW_ASSETS_ENGINE": "spark"})
    engine = EngineFolder(shop.folder / ".flow-assets")
    wait_for(engine.record, "the engine to start")
    materialize(page, f"{server.url}/locations/weather/jobs/weather_main", "2013")
    assert year_statuses(server.wait_for_runs(1)) == {"2013": "SUCCESS"}
    before = bucket.contents("out")

    shop.edit("max(wind_speed)", "max(wind_speed) / 2", "mapping/aggregates.yml")
    materialize(page, f"{server.url}/asset-groups", "[2013...2015]")
    server.wait_for_backfill()
    assert year_statuses(server.runs()) == {"2013": "SUCCESS", "2014": "FAILURE", "2015": "SUCCESS"}
    assert check_statuses(server, "measurements", "in_its_year") == {
        "2013": "SUCCEEDED",
        "2014": "FAILED",
        "2015": "SUCCEEDED",
    }
    written = {key.rpartition("/")[0] for key, content in bucket.contents("out").items() if before.get(key) != content}
    assert written == {"out/aggregates/year=2013", "out/aggregates/year=2015", "out/measurements/year=2015"}
    spans = sorted((run["startTime"], run["endTime"]) for run in server.runs())
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) <= runs_that_fit()

    asset = f"{server.url}/assets/weather/measurements"
    page.goto(f"{asset}?view=partitions")
    expect(page.get_by_text("Failed (1)")).to_be_visible()
    expect(page.get_by_text("Materialized (2)")).to_be_visible()

    page.goto(f"{asset}?view=checks&checkDetail=in_its_year")
    expect(page.get_by_text("This is a blocking asset check")).to_be_visible()
    page.get_by_role("tab", name="Partitions").last.click()
    expect(page.get_by_text("Passed (2)")).to_be_visible()
    page.get_by_role("tab", name="Execution history").click()
    page.get_by_role("row").filter(has_text="Failed").get_by_role("button", name="metadata").click()
    expect(page.get_by_role("cell", name="2013-01-", exact=False).first).to_be_visible()

    page.goto(f"{server.url}/assets/weather/aggregates")
    expect(page.get_by_text("measurements.air_temperature, measurements.air_temperature_qual").first).to_be_visible()

    page.goto(f"{asset}?view=events")
    expect(page.get_by_text("observed in run")).to_be_visible()
    for name in ("status", "rows", "bytes", "seconds.total", "parameters"):
        expect(page.get_by_role("cell", name=name, exact=True).first).to_be_visible()

    assert shop.command("job", "truncate", "main", "year=2013", "-t", "measurements,stations", "--yes").returncode == 0
    for removed in (asset, f"{server.url}/assets/weather/stations"):
        page.goto(f"{removed}?view=events")
        expect(page.get_by_role("cell", name="removed", exact=True).first).to_be_visible()

    # Each run has used the UI's engine, which ends with it.
    (jvm,) = (each for each in processes_below(engine.supervisor_pid()) if each.name() == "java")
    (events,) = (file.path for file in jvm.open_files() if "/events_" in file.path)
    assert all(f"/isd/{year}/" in Path(events).read_text() for year in (2013, 2014, 2015))
    server.stop()
    assert (engine.record(), engine.supervisor_pid()) == (None, None)
