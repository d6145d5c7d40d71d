"""Runs the example of docs/guides/http.md against a server that answers as CDAP's documentation shows."""

import re

import pyarrow.parquet

from flow_assets import load_definitions
from tests.connectors.http.server import Answer
from tests.support import ROOT, contents

RUN = "81e3d583-f68b-11e9-aba0-0242b9f29569"
TOKEN = "ya29.cdap-4410-qzv"
VALUES = {
    "user.Read orders.csv.records.out": 1200,
    "user.Read orders.csv.process.time.avg": 35,
    "user.BigQuery.records.in": 1198,
}


def metrics(asked):
    def result(query):
        known = [name for name in query["metrics"] if name in VALUES]
        series = [{"metricName": n, "grouping": {}, "data": [{"time": 0, "value": VALUES[n]}]} for n in known]
        return {"startTime": 0, "endTime": 1700000400, "series": series, "resolution": "2147483647s"}

    return {name: result(query) for name, query in asked.json.items()}


def test_the_example_builds_its_table_and_leaves_the_token_nowhere(shop, api, connect_url, monkeypatch):
    page = (ROOT / "docs" / "guides" / "http.md").read_text()
    shop.define(re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[-1])
    words = re.search(r"^flow-assets (job build .*)", page, re.MULTILINE)[1].split()
    shop.environment["basedir"], shop.config["spark.remote"] = str(shop.data), connect_url
    monkeypatch.setenv("CDAP_ENDPOINT", api.url)
    monkeypatch.setenv("CDAP_TOKEN", TOKEN)
    record = f"/v3/namespaces/default/apps/orders/workflows/DataPipelineWorkflow/runs/{RUN}"
    api.on("/v3/metrics/query", metrics)
    api.on(record, {"runid": RUN, "start": 1700000000, "end": 1700000300, "status": "COMPLETED", "properties": {}})

    assert shop.command("check").returncode == 0
    specs = {spec.key.path[-1]: spec for spec in load_definitions(shop.folder).resolve_all_asset_specs()}
    assert {dep.asset_key.path[-1] for dep in specs["stage_metrics"].deps} == {"cdap_series", "cdap_run"}
    assert TOKEN not in repr(specs)
    assert api.asked == []

    built = shop.command(*words)
    assert built.returncode == 0, built.stderr
    assert sorted((a.method, a.path, a.headers["Authorization"]) for a in api.asked) == [
        ("GET", record, f"Bearer {TOKEN}"),
        ("POST", "/v3/metrics/query", f"Bearer {TOKEN}"),
    ]
    assert api.to("/v3/metrics/query")[0].json == {
        "query": {
            "tags": {"namespace": "default", "app": "orders", "workflow": "DataPipelineWorkflow", "run": RUN},
            "metrics": [*VALUES, "user.BigQuery.records.error"],
            "timeRange": {"aggregate": True},
        }
    }
    table = shop.data / "stage_metrics"
    rows = pyarrow.parquet.read_table(table).to_pylist()
    assert sorted((row["stage"], row["metric"], row["value"]) for row in rows) == [
        ("BigQuery", "records.in", 1198),
        ("Read orders.csv", "process.time.avg", 35),
        ("Read orders.csv", "records.out", 1200),
    ]
    names = ["namespace", "pipeline", "run_id", "status", "started_at", "ended_at"]
    assert {tuple(str(row[name]).removesuffix("+00:00") for name in names) for row in rows} == {
        ("default", "orders", RUN, "COMPLETED", "2023-11-14 22:13:20", "2023-11-14 22:18:20")
    }

    published = contents(table / f"run_id={RUN}")
    api.on(record, Answer(f"{TOKEN} has expired".encode(), 401))
    refused = shop.command("-X", *words)
    assert refused.returncode != 0
    assert "401 Unauthorized: *** has expired" in refused.stderr
    assert contents(table / f"run_id={RUN}") == published
    assert TOKEN not in built.stdout + built.stderr + refused.stdout + refused.stderr
    assert [name for name, content in contents(shop.folder.parent).items() if TOKEN.encode() in content] == []
