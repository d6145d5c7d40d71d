from flow_assets.history.forwarding import forward
from flow_assets.history.pending import PendingRuns
from flow_assets.orchestration.cli_instance import open_instance
from flow_assets.orchestration.history_catch_up import catch_up
from tests.connectors.bigquery.emulator import PROJECT
from tests.history.recorded import COPYING, definitions_of, materialize, stored


def test_the_history_is_appended_to_tables_that_it_creates(shop, client):
    place = f"kind: bigquery, project: {PROJECT}, dataset: $dataset, endpoint: $endpoint"
    relations = f"""
        relations:
          runs: {{{place}, table: runs}}
          metrics: {{{place}, table: metrics, partitions: {{name: day, type: date}}, clusterBy: [target, metric]}}
    """
    shop.define(COPYING)
    shop.define(relations, "history")
    shop.write("assets.yml", "history: {runs: runs, runMetrics: metrics}")
    shop.put("raw/2020/a.csv", "Oslo\n")
    project, definitions, runs = shop.load(), definitions_of(shop), []
    with open_instance(project) as instance:
        for year in (2020, 2021):
            runs.append(materialize(definitions, instance, year))
            catch_up(project)
            assert forward(shop.runtime(project), PendingRuns.of(project)) == []

    def sent(table, *names):
        rows = client.list_rows(f"{shop.environment['dataset']}.{table}")
        return sorted(tuple(row[name] for name in names) for row in rows)

    assert sent("runs", "run_id", "status") == sorted(zip(runs, ("success", "failed"), strict=True))
    kept = [(row["metric"], row["value"], row["started_at"].date()) for row in stored(shop, "run_metrics")]
    assert sent("metrics", "metric", "value", "day") == sorted(kept) != []
