"""Each kind of parameter becomes a partition that both the command line and Dagster can build."""

import dagster as dg
import pytest

from flow_assets import load_definitions

CASES = {
    "daily": ("[{name: a, type: date}]", ["a=2024-02-29"], "2024-02-29", "2024-03-01", "a=2024-03-01"),
    "hourly": (
        "[{name: a, type: timestamp, granularity: PT1H}]",
        ["a=2025-03-01T10:45"],
        "2025-03-01T10:00",
        "2025-03-01T11:00",
        "a=2025-03-01 11%3A00%3A00",
    ),
    "text": ("[{name: a}]", ["a=north|east"], "north%7Ceast", "south", "a=south"),
    "two": (
        "[{name: a}, {name: year, type: int}]",
        ["a=east", "year=2014"],
        "east|2014",
        "east|2015",
        "a=east/year=2015",
    ),
}


@pytest.mark.parametrize(("parameters", "words", "key", "next_key", "next_folder"), CASES.values(), ids=CASES)
def test_from_the_command_line_and_then_from_dagster(shop, connect_url, parameters, words, key, next_key, next_folder):
    partition = "{a: $a, year: $year}" if "year" in parameters else "{a: $a}"
    shop.define(f"""
        relations:
          out: {{kind: file, location: $data/out, partitions: {parameters}}}
        mappings:
          rows: {{kind: sql, sql: "SELECT '$note' AS note"}}
        targets:
          out: {{kind: relation, mapping: rows, relation: out, partition: {partition}}}
        jobs:
          main: {{targets: out, parameters: {parameters[:-1]}, {{name: note, default: plain}}]}}
    """)
    result = shop.command("job", "build", "main", *words, env={"SPARK_REMOTE": connect_url})
    assert result.stdout.split()[6:9] == ["out", key, "built"], result.stderr

    with dg.DagsterInstance.from_config(str(shop.folder / ".flow-assets" / "dagster")) as instance:
        job = load_definitions(shop.folder, environment=shop.environment).resolve_job_def("shop_main")
        with dg.partition_loading_context(dynamic_partitions_store=instance):
            assert job.partitions_def.has_partition_key(key)
        instance.add_dynamic_partitions("shop_a", [next_key.partition("|")[0]])
        again = job.execute_in_process(instance=instance, partition_key=key)
        assert again.get_asset_materialization_events()[0].materialization.metadata["reused"].value
        config = {"resources": {"shop_run": {"config": {"parameters": {"note": "from the Launchpad"}}}}}
        job.execute_in_process(config, instance, partition_key=next_key)
        assert instance.get_materialized_partitions(dg.AssetKey(["shop", "out"])) == {key, next_key}
    assert next((shop.data / "out" / next_folder).glob("part-*")).read_text() == "from the Launchpad\n"
