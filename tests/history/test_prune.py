import os

import dagster as dg
import pytest

from flow_assets.orchestration.cli_instance import open_instance
from flow_assets.orchestration.exporting import Exporter
from flow_assets.orchestration.history_catch_up import catch_up
from tests.history.recorded import COPYING, definitions_of, materialize, stored


@pytest.mark.slow
def test_a_prune_leaves_what_dagster_shows_and_what_is_not_ours(shop):
    @dg.job
    def theirs(): ...

    shop.define(COPYING)
    raw, key = shop.put("raw/2020/a.csv", "Oslo\n"), dg.AssetKey(["shop", "out"])
    project, definitions = shop.load(), definitions_of(shop)
    with open_instance(project) as instance:

        def shown():
            partitions = definitions.resolve_asset_graph().get(key).partitions_def
            return instance.get_status_by_partition(key, ["2020", "2021"], partitions)

        other = theirs.execute_in_process(instance=instance).run_id
        old, built = (materialize(definitions, instance, 2020) for _ in range(2))
        raw.unlink(), raw.parent.rmdir()
        old_failure, failure = (materialize(definitions, instance, 2020) for _ in range(2))
        unended = instance.create_run_for_job(theirs, tags={"flow_assets/project": "shop"}).run_id
        catch_up(project)
        before = shown()
        logs = [shop.write(f".flow-assets/logs/20200101-000000-{pid}.log", "") for pid in (2**30, os.getpid())]

        assert "Say how much to keep" in shop.command("history", "prune").stderr
        assert "'soon' is not a length of time" in shop.command("history", "prune", "--retention", "soon").stderr
        shop.write("assets.yml", "history: {retention: 1d}")
        assert shop.command("history", "prune").stdout.startswith("Removed 0 runs from the history, 0 runs from")
        counts = "4 runs from the history, 2 runs from Dagster and 1 log file"
        assert f"Would remove {counts}" in shop.command("history", "prune", "--retention", "0s", "--dry-run").stdout
        assert f"Removed {counts}" in shop.command("history", "prune", "--retention", "0s").stdout

        assert set(instance.get_run_ids()) == {other, built, failure, unended}
        instance.wipe_asset_cached_status([key])
        assert (shown(), instance.get_materialized_partitions(key)) == (before, {"2020"})
        assert [event for run in (old, old_failure) for event in instance.all_logs(run)] == []
        assert [path for run in (old, old_failure) for path in shop.folder.rglob(f"{run}*")] == []
        assert [log.exists() for log in logs] == [False, True]
        assert (Exporter(project, instance).refill(), stored(shop)) == ((2, []), [])
