import json
import shutil

import pytest

from flow_assets.history.forwarding import forward, forwarding_mistakes, has_unsent
from flow_assets.history.pending import PendingRuns
from flow_assets.orchestration.cli_instance import open_instance
from flow_assets.orchestration.exporting import Exporter
from flow_assets.orchestration.history_catch_up import catch_up
from loader.automation import automation_mistakes
from tests.history.recorded import COPYING, definitions_of, materialize, stored


def test_rows_reach_a_table_and_files_once_despite_failures(shop, database, monkeypatch):
    shop.define(COPYING)
    relations = """
        relations:
          runs: {kind: jdbcTable, connection: db, table: runs}
          metrics: {kind: file, format: parquet, location: $data/kept/metrics, partitions: {name: day, type: date}}
    """
    shop.define(relations, "history")
    shop.write("assets.yml", "{history: {runs: runs, runMetrics: metrics}, labels: {team: data}}")
    shop.put("raw/2020/a.csv", "Oslo\n")
    project, definitions = shop.load(), definitions_of(shop)
    pending, obstacle = PendingRuns.of(project), shop.put("kept", "in the way")
    with open_instance(project) as instance:
        first = materialize(definitions, instance, 2020)
        catch_up(project)
        with monkeypatch.context() as patch:
            # As a kill between the commit and the note of it would leave things.
            real = shutil.rmtree
            patch.setattr(shutil, "rmtree", lambda path, **how: 1 / 0 if "outbox" in str(path) else real(path, **how))
            problems = forward(shop.runtime(project), pending)
        assert ["will be later" in problem for problem in problems] == [True, True]
        assert database.run("SELECT run_id FROM runs") == [(first,)]

        obstacle.unlink()
        second = materialize(definitions, instance, 2021)
        catch_up(project)
        assert forward(shop.runtime(project), pending) == []
        Exporter(project, instance).refill()
    assert not has_unsent(project, pending)
    sent = database.run("SELECT run_id, status, labels, targets FROM runs ORDER BY partition_key")
    assert [row[:2] for row in sent] == [(first, "success"), (second, "failed")]
    assert (json.loads(sent[0][2]), json.loads(sent[0][3])[0]["rows"]) == ({"team": "data"}, 1)
    kept = [(r["run_id"], r["metric"], r["value"], r["started_at"].date()) for r in stored(shop, "run_metrics")]
    assert sorted((row[0], row[6], row[7], row[9]) for row in shop.stored("metrics")) == sorted(kept) != []


def test_a_command_sends_its_runs_with_the_declared_columns(shop, connect_url):
    shop.define(COPYING)
    labels = "{name: labels, type: {kind: map, keyType: string, valueType: string}}"
    fields = f"[{{name: status}}, {labels}, {{name: profiles}}]"
    shop.define(
        f"relations: {{runs: {{kind: file, format: json, location: $data/runs, schema: {{fields: {fields}}}}}}}", "h"
    )
    shop.write("assets.yml", "history: {runs: runs}")
    shop.config["spark.remote"] = connect_url
    result = shop.command("--label", "a=b", "job", "build", "main", "year=2020")
    assert (result.returncode, "warning" in result.stderr) == (3, False)
    assert shop.stored("runs") == [("failed", {"a": "b"}, "[]")]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("fixd", "Did you mean 'fixed'"),
        ("out", "partitioned by 'year', which is no column"),
        ("fixed", "cannot be written"),
    ],
)
def test_a_relation_that_cannot_take_the_rows_is_reported_with_its_line(shop, name, message):
    shop.define(COPYING)
    shop.define("relations: {fixed: {kind: values, schema: {fields: {name: a}}, records: [[x]]}}", "more")
    shop.write("assets.yml", f"history:\n  runs: {name}")
    project = shop.load()
    (error,) = {str(error) for error in [*automation_mistakes(project), *forwarding_mistakes(project)]}
    assert message in error
    assert "assets.yml:2" in error
