"""Dagster's real daemon, with the weather project on a real S3 server."""

import json
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from threading import Thread
from types import SimpleNamespace

import dagster as dg
import psutil
import pytest
from pyarrow import parquet

from flow_assets import load_definitions
from flow_assets.orchestration.instance import prepare_instance
from flow_assets.storage.commit_protocols import WHOLE
from flow_assets.storage.local import LocalStore
from flow_assets.storage.locking import Locks
from tests.history.recorded import stored
from tests.support import processes_below, wait_for
from weather_project.generate import generate


def ticks(server):
    """What the ticks of each sensor said, latest first."""
    found = server.ask(
        "{repositoriesOrError {... on RepositoryConnection {nodes {sensors {name sensorState {ticks(dayRange: 1)"
        " {status skipReason error {message}}}}}}}}"
    )
    said = {}
    for sensor in found["repositoriesOrError"]["nodes"][0]["sensors"]:
        assert [tick["error"] for tick in sensor["sensorState"]["ticks"] if tick["error"]] == []
        said[sensor["name"]] = [t["skipReason"] for t in sensor["sensorState"]["ticks"] if t["status"] != "STARTED"]
    return said


def wait_until_idle(server):
    before = len(ticks(server)["weather__main__sensor"])

    def is_idle():
        time.sleep(0.5)
        said = ticks(server)["weather__main__sensor"]
        return len(said) > before and said[0] == "Nothing new"

    wait_for(is_idle, "the sensor to have nothing to do")


def built(runs):
    return [
        (run["status"], run["tags"].get("dagster/partition"), sorted(key["path"][1] for key in run["assetSelection"]))
        for run in runs
    ]


def test_an_uploaded_file_becomes_new_aggregates(shop, bucket, serve, tmp_path):
    def aggregates(year):
        (key,) = (key for key in bucket.list(f"out/aggregates/year={year}/") if key.endswith(".parquet"))
        return parquet.read_table(BytesIO(bucket.get(key))).to_pylist()

    generate(source := tmp_path / "isd", years=[2013, 2014], stations=6, rows=30)
    late = sorted((source / "2013").iterdir())[1:]
    held_back = {f"isd/2013/{path.name}": path.read_bytes() for path in late}
    for path in late:
        path.unlink()
    bucket.upload(source, "isd")
    shop.use_weather_project(f"{bucket.url}/isd")
    shop.environment["basedir"] = f"{bucket.url}/out"
    shop.edit("interval: 15s", "interval: 2s", "assets.yml")
    shop.edit("quiet: 30s", "quiet: 1s", "assets.yml")
    shop.build("year=2013")
    before = aggregates(2013)

    server = serve()
    wait_until_idle(server)
    assert server.runs() == []

    bucket.put_all(held_back)
    assert built(server.wait_for_runs(1)) == [("SUCCESS", "2013", ["aggregates", "measurements"])]
    assert len(aggregates(2013)) > len(before)

    # The station list changes while no daemon runs.
    server.stop()
    (key,) = bucket.list("isd/isd-history/")
    country = next(row["country"] for row in aggregates(2013) if row["country"])
    bucket.put(key, bucket.get(key).replace(f'"{country}"'.encode(), b'"ZZ"'))
    server = serve()
    assert built(server.wait_for_runs(3))[1:] == [("SUCCESS", None, ["stations"]), ("SUCCESS", "2013", ["aggregates"])]
    assert "ZZ" in [row["country"] for row in aggregates(2013)]
    wait_until_idle(server)
    assert (len(server.runs()), bucket.list("out/aggregates/year=2014")) == (3, [])
    wait_for(lambda: len(stored(shop)) >= 3, "the sensors to fill the history")
    expected = [(run["id"], "sensor", "success", run["tags"].get("dagster/partition")) for run in server.runs()]
    assert [(r["run_id"], r["trigger"], r["status"], r["partition_key"]) for r in stored(shop)] == expected


@pytest.fixture
def webhook():
    """The URL of a server on loopback, and the messages that it has been sent."""
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(503 if self.path.endswith("/flaky") and len(messages) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", messages
        server.shutdown()


def worker_of(server, run_id):
    """The process that holds the run's sign of life."""
    for process in processes_below(server.process.pid):
        with suppress(psutil.Error):
            if any(file.path.endswith(f"/runs/{run_id}") for file in process.open_files()):
                return process
    return None


def test_an_overdue_asset_is_reported_and_a_killed_run_reaches_the_history(shop, serve, webhook):
    url, messages = webhook
    shop.define("""
        relations:
          raw: {kind: file, location: $data/raw, schema: {fields: {name: city}}}
          out: {kind: file, location: $data/out, partitions: {name: day, type: date}}
          runs: {kind: file, format: parquet, location: $data/runs}
        mappings:
          raw: {kind: relation, relation: raw}
        targets:
          out: {kind: relation, mapping: raw, relation: out, partition: {day: $day}}
        jobs:
          main: {targets: out, parameters: {name: day, type: date}}
    """)
    shop.put("raw/a.csv", "Oslo\n")
    shop.write(
        "assets.yml",
        f"""
        freshness: {{out: {{failAfter: 1h, webhook: "{url}"}}}}
        history: {{runs: runs}}
        """,
    )
    with (
        dg.DagsterInstance.from_config(str(prepare_instance(shop.load()))) as instance,
        pytest.MonkeyPatch.context() as patch,
    ):
        now = time.time()
        patch.setattr(time, "time", lambda: now - 7200)
        instance.report_runless_asset_event(dg.AssetMaterialization(["shop", "out"], partition="2024-01-01"))

    server = serve(env={"FRESHNESS_DAEMON_INTERVAL_SECONDS": "2"})
    wait_for(lambda: messages, "an alert")
    health = """{assetNodeOrError(assetKey: {path: ["shop", "out"]})
        {... on AssetNode {freshnessStatusInfo {freshnessStatus}}}}"""
    assert server.ask(health)["assetNodeOrError"]["freshnessStatusInfo"] == {"freshnessStatus": "DEGRADED"}
    assert messages == [{"text": "shop/out is overdue", "asset": "shop/out", "state": "overdue"}]

    launch = """mutation {launchRun(executionParams: {
        selector: {repositoryLocationName: "shop", repositoryName: "__repository__", jobName: "shop_main"},
        executionMetadata: {tags: [{key: "dagster/partition", value: "2024-01-02"}, {key: "ticket", value: "7"}]}
    }) {... on LaunchRunSuccess {run {id}}}}"""
    # The run waits for this lock, and so is there to be killed.
    with Locks(LocalStore(), str(shop.data / "out")).hold(WHOLE):
        run_id = server.ask(launch)["launchRun"]["run"]["id"]
        wait_for(lambda: worker_of(server, run_id), "the run to start").kill()
    assert [run["status"] for run in server.wait_for_runs(2)] == ["FAILURE", "SUCCESS"]
    (run,) = stored(shop)
    assert (run["run_id"], run["status"], run["trigger"], run["labels"]) == (run_id, "killed", "ui", [("ticket", "7")])
    (file,) = shop.data.glob("runs/*.parquet")
    assert parquet.read_table(file)["run_id"].to_pylist() == [run_id]
    assert "shop__history__failure" in ticks(server)

    home = prepare_instance(shop.load())
    wait_for(lambda: list(home.glob("storage/*/shop__history__failure/*.err")), "a tick's log")
    server.stop()
    with dg.DagsterInstance.from_config(str(home)) as instance:

        def left_after(retention):
            assert shop.command("history", "prune", "--retention", retention).returncode == 0
            states = instance.all_instigator_state()
            ticking = {s.instigator_name for s in states if instance.get_ticks(s.instigator_origin_id, s.selector_id)}
            return ticking, {log.parent.name for log in home.glob("storage/*/shop__history__*/*.err")}

        assert all("shop__history__failure" in names for names in left_after("1d"))
        assert left_after("0s") == ({"shop__freshness__alerts"}, set())


def test_each_change_of_freshness_is_posted_until_the_webhook_takes_it(shop, webhook, monkeypatch):
    url, messages = webhook
    shop.use_weather_project(shop.data / "isd")
    shop.write("assets.yml", f"freshness: {{stations: {{warnAfter: 1h, failAfter: 2h, webhook: '{url}/flaky'}}}}")
    sensor = load_definitions(shop.folder).resolve_sensor_def("weather__freshness__alerts")
    instance, cursor, said = dg.DagsterInstance.ephemeral(), None, []
    for state in ["UNKNOWN", "PASS", "WARN", "WARN", "WARN", "FAIL", "PASS", "PASS"]:
        # Only Dagster's daemon can write these.
        record = SimpleNamespace(freshness_state=SimpleNamespace(value=state))
        monkeypatch.setattr(instance, "get_freshness_state_records", lambda keys, r=record: dict.fromkeys(keys, r))
        with dg.build_sensor_context(instance, cursor) as context:
            result = sensor.evaluate_tick(context)
        cursor, said = result.cursor, [*said, result.skip_message]
    assert [message["state"] for message in messages] == ["late", "late", "overdue", "fresh"]
    assert ("503" in said[2], "flaky" in said[2], said[4]) == (True, False, "weather/stations is still late")
