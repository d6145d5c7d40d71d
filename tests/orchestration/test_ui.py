"""Dagster's own UI, in a real browser."""

import shutil
import sys

from playwright.sync_api import expect

from tests.support import ROOT, contents
from weather_project.generate import generate

ASSETS = ["measurements_raw", "stations_raw", "measurements", "stations", "aggregates"]


def materialize(page, url, years):
    page.goto(url)
    page.get_by_role("button", name="Materialize all").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_placeholder("ex: 1901").fill(years)
    dialog.get_by_placeholder("ex: 1901").press("Enter")
    dialog.get_by_role("button", name="Launch").click()
    expect(dialog).to_be_hidden()


def test_dagster_dev_shows_the_graph_of_a_fresh_checkout_and_materializes_it(shop, serve, page, tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT / "weather_project", checkout / "weather_project", ignore=shutil.ignore_patterns("data", ".*"))
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(ROOT / name, checkout)
    server = serve([sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml"], cwd=checkout)

    page.goto(f"{server.url}/asset-groups")
    for name in ASSETS:
        expect(page.get_by_text(name, exact=True).first).to_be_visible()
    materialize(page, f"{server.url}/locations/weather/jobs/weather_main", "2014")
    assert {run["status"] for run in server.wait_for_runs(1)} == {"SUCCESS"}
    assert (checkout / "weather_project/data/output/aggregates/year=2014/_SUCCESS").exists()


def test_materialize_rebuilds_only_what_was_edited(shop, serve, page):
    generate(shop.data / "isd", stations=3, rows=20)
    shop.use_weather_project(shop.data / "isd")
    server = serve()
    job = f"{server.url}/locations/weather/jobs/weather_main"
    materialize(page, job, "2013")
    server.wait_for_runs(1)
    before = {name: contents(shop.data / "out" / name) for name in ("measurements", "stations", "aggregates")}

    shop.edit("max(wind_speed)", "max(wind_speed) / 2", "mapping/aggregates.yml")
    materialize(page, job, "2013")
    assert [run["status"] for run in server.wait_for_runs(2)] == ["SUCCESS"] * 2
    assert [name for name in before if contents(shop.data / "out" / name) != before[name]] == ["aggregates"]
