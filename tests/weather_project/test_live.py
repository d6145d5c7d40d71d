"""The job `live`, on files."""

import zipfile

from pyarrow import parquet

from tests.connectors.http.server import Answer, running_server
from tests.support import contents, without_java
from tests.weather_project.expected import assert_live_matches_real_data, assert_observations_match, reports_in, rows_by
from weather_project.generate_live import generate_live

TARGETS = ("observations", "aircraft_weather")


def test_the_real_files_match_on_a_spark_of_its_own_and_a_second_run_needs_no_jvm(shop, real_data):
    shop.use_live_weather(next((real_data / "current_obs").glob("*.zip")), real_data / "adsb" / "los-angeles.json")
    first = shop.command("job", "build", "live")
    assert first.returncode == 0, first.stderr
    assert "warning" not in first.stderr
    assert_live_matches_real_data(shop.data / "out", real_data)

    before = contents(shop.data / "out")
    again = shop.command("job", "build", "live", env=without_java(shop.folder))
    assert again.returncode == 0, again.stderr
    assert contents(shop.data / "out") == before


def test_the_feeds_oddities_are_cleaned_and_what_is_broken_is_kept_aside(shop):
    generate_live(live := shop.data / "live")
    reports = reports_in(feed := live / "all_xml.zip")
    with zipfile.ZipFile(feed, "a") as archive:
        archive.writestr("cut.xml", "<current_observation><station_id>CUT</sta")
        archive.writestr(
            "warm.xml", "<current_observation><station_id>W</station_id><temp_c>warm</temp_c></current_observation>"
        )
    shop.use_live_weather(feed, live / "aircraft.json")
    assert shop.build(job="live") == dict.fromkeys(TARGETS, "built")

    stations = assert_observations_match(shop.data / "out", reports).values()
    assert all(any(row[name] is None for row in stations) for name in ("latitude", "observation_time", "pressure_mb"))
    reasons = parquet.read_table(shop.data / "out" / "observations_rejects").to_pylist()
    (cut, warm) = sorted(reasons, key=lambda row: "warm" in row["reject_reason"])
    assert "cut.xml" in cut["reject_source"]
    assert "temp_c is 'warm'" in warm["reject_reason"]
    aircraft = rows_by("hex", shop.data / "out" / "aircraft_weather").values()
    assert len(aircraft) == 30
    assert {(row["lat"] is None, row["station_id"] is None) for row in aircraft} == {
        (False, False),
        (False, True),
        (True, True),
    }
    assert {row["alt_baro"] for row in aircraft if row["on_ground"]} == {None}


def test_both_files_may_be_at_urls_and_only_what_changed_there_is_built(shop, monkeypatch, caplog):
    monkeypatch.setenv("no_proxy", "*")
    generate_live(live := shop.data / "live")
    with running_server() as server:
        for name in ("all_xml.zip", "aircraft.json"):
            server.on(f"/{name}", lambda _, name=name: Answer((live / name).read_bytes()))
        shop.use_live_weather(f"{server.url}/all_xml.zip", f"{server.url}/aircraft.json")
        assert shop.build(job="live") == dict.fromkeys(TARGETS, "built")
        generate_live(live, aircraft=0)
        assert shop.build(job="live", min_share=0) == {"observations": "skipped", "aircraft_weather": "built"}
    assert_observations_match(shop.data / "out", reports_in(live / "all_xml.zip"))
    assert rows_by("hex", shop.data / "out" / "aircraft_weather") == {}
    assert "no task metrics" not in caplog.text
