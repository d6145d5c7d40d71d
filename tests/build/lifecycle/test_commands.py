"""The phase commands, each as a process of its own."""

import dagster as dg

from flow_assets.orchestration.body import AssetBody, RunContext
from flow_assets.orchestration.removals import built_partitions
from loader.catalog import Catalog
from tests.support import contents, without_java

YEARS = ["main", "year:start=2020", "year:end=2022"]


def done(result):
    """The closing table, without rows and times."""
    lines = result.stdout.splitlines()
    status, rows = lines[0].index("status"), lines[0].index("rows")
    return [" ".join([*line[:status].split(), *line[status:rows].split()]) for line in lines[1:]]


def instance(shop):
    return dg.DagsterInstance.from_config(str(shop.folder / ".flow-assets" / "dagster"))


def test_verify_runs_every_phase_and_what_has_passed_is_skipped(sales):
    first = sales.command("job", "verify")
    assert (first.returncode, done(first)) == (
        0,
        [
            "priced 2020 verified",
            "sales 2020 built",
            "shops - built",
            "sales 2020 verified",
            "turnover 2020 verified",
            "affordable 2020 verified",
            "shops - verified",
        ],
    ), first.stderr
    with instance(sales) as dagster:
        measured = dagster.fetch_observations(dg.AssetKey(["shop", "turnover"]), 1).records[0].asset_observation
        assert (measured.partition, measured.metadata["measure.total"].value) == ("2020", 30)
        assert [run.job_name for run in dagster.get_runs()] == ["shop_main_verify", "shop_main", "shop_main_validate"]

    again = sales.command("project", "build", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done(again) == ["priced 2020 skipped", "sales 2020 skipped", "shops - skipped"]
    assert not {"dagster", "pyspark"} & {line.rpartition("|")[2].strip() for line in again.stderr.splitlines()}


def test_a_failed_validation_gates_its_own_run_of_a_range_even_with_keep_going(sales):
    sales.put("raw/year=2020/a.csv", "1,-10\n")
    result = sales.command("job", "build", *YEARS, "-k")
    assert (result.returncode, done(result)) == (
        3,
        [
            "priced 2020 failed",
            "sales 2020 not run",
            "shops - not run",
            "priced 2021 verified",
            "sales 2021 built",
            "shops - built",
        ],
    ), result.stderr
    assert sales.stored("sales") == [(3, 30, 2021)]


def test_a_failed_verify_target_rolls_nothing_back_and_fail_never_gives_exit_code_two(sales):
    sales.put("raw/year=2020/a.csv", "1,500\n")
    result = sales.command("job", "verify", "-t", "sales,affordable")
    assert (result.returncode, done(result)[-1]) == (3, "affordable 2020 failed"), result.stderr
    assert sales.stored("sales") == [(1, 500, 2020)]
    sales.edit("kind: verify", "kind: verify\n    mode: failNever")
    assert sales.command("target", "verify", "affordable").returncode == 2


def test_a_dry_run_says_what_would_run_and_changes_nothing(sales, listener):
    sales.edit("  main:\n", f"  main:\n    hooks: {{kind: rest, url: '{listener.url}/called'}}\n")
    sales.build(only=["shops"])
    del sales.config["spark.remote"]
    before = contents(sales.data)

    def rehearsed(*words):
        result = sales.command(*words, "--dry-run", env=without_java(sales.folder))
        return [" ".join(line.split()[:4]) for line in result.stdout.partition("\n\n")[0].splitlines()[1:]]

    assert rehearsed("job", "build") == ["validate priced 2020 run", "build sales 2020 run", "build shops - skip"]
    assert rehearsed("job", "build", "-nl", "-d", "sh.*") == ["build sales 2020 run", "build shops - run"]
    assert rehearsed("job", "destroy") == ["destroy shops - run", "destroy sales 2020 skip"]
    assert rehearsed("relation", "truncate", "raw", "-p", "year=2020", "--take-over") == ["truncate raw year=2020 run"]
    assert (contents(sales.data), listener.paths) == (before, [])


def test_dirty_forces_the_named_targets_only(sales):
    sales.build()
    assert done(sales.command("job", "build", "-nl", "-d", "shops")) == ["sales 2020 skipped", "shops - built"]


def test_truncate_and_destroy_tell_dagster_of_the_removed_partitions(sales):
    graph = AssetBody(Catalog(sales.load()), RunContext()).graph

    def materialized():
        with instance(sales) as dagster:
            return built_partitions(dagster, graph, graph.catalog.assets["sales"])

    assert sales.command("job", "build", *YEARS, "-t", "sales").returncode == 0
    assert materialized() == {"2020", "2021"}
    assert done(sales.command("job", "truncate", "year=2020", "-t", "sales")) == ["sales 2020 truncated"]
    assert (sales.stored("sales"), materialized()) == ([(3, 30, 2021)], {"2021"})
    assert done(sales.command("relation", "destroy", "sales")) == ["sales - destroyed"]
    assert ([path.name for path in sales.data.iterdir()], materialized()) == (["raw"], set())
    with instance(sales) as dagster:
        records = dagster.fetch_observations(graph.key("sales"), 100, ascending=True).records
        assert [r.partition_key for r in records if "removed" in r.asset_observation.metadata] == ["2020", "2021"]
        dagster.report_runless_asset_event(dg.AssetMaterialization(graph.key("sales"), partition="2020"))
    assert materialized() == {"2020"}


def test_relations_are_created_and_verified_without_a_target(sales):
    assert done(sales.command("relation", "create", "shops,raw")) == ["shops - created", "raw - skipped"]
    assert (sales.data / "shops").is_dir()
    sales.edit("price, type: int}]}", "price, type: int}], primaryKey: id}")
    sales.put("raw/year=2021/b.csv", "3,31\n")
    assert sales.command("model", "verify", "raw", "-p", "year=2020").returncode == 0
    failed = sales.command("relation", "verify", "raw")
    assert (failed.returncode, "primary_key" in failed.stderr) == (3, True), failed.stderr
    assert sales.command("relation", "destroy", "raw", "-p", "year=2020").returncode == 4


def test_a_relation_command_shows_its_partition_and_gives_dagster_no_such_key(sales):
    assert done(sales.command("relation", "truncate", "raw", "-p", "year=2020", "--take-over")) == [
        "raw year=2020 truncated"
    ]
    with instance(sales) as dagster:
        observed = dagster.fetch_observations(dg.AssetKey(["shop", "raw"]), 1).records[0].asset_observation
    assert (observed.partition, observed.metadata["partition"].value) == (None, "year=2020")


def test_the_runs_of_a_range_go_side_by_side_and_build_what_they_share_once(sales):
    result = sales.command("job", "build", *YEARS, "-nl", "-j", "2", "--force")
    assert result.returncode == 0, result.stderr
    assert sorted(line for line in done(result) if "built" in line) == [
        "sales 2020 built",
        "sales 2021 built",
        "shops - built",
    ]
    assert sales.stored("sales") == [(1, 10, 2020), (2, 20, 2020), (3, 30, 2021)]


def test_a_trial_run_on_another_tools_output_lists_all_that_would_block_and_changes_no_data(sales, spark):
    sales.put("raw/year=2020/a.csv", "1,10\n1,500\n")
    sales.edit("location: $data/shops}", "location: $data/shops, schema: {fields: {name: shop, type: int}}}")
    sales.edit("SELECT 1 AS shop", "SELECT 'one' AS shop")
    spark.sql("SELECT * FROM VALUES (1, 10), (1, 500) t(id, price)").write.parquet(str(sales.data / "sales/year=2020"))
    spark.sql("SELECT CAST(NULL AS INT) AS shop").write.parquet(str(sales.data / "shops"))
    before = contents(sales.data)
    result = sales.command("job", "verify", "-nl")
    assert (result.returncode, contents(sales.data)) == (3, before)
    assert [name for name in ("primary_key", "cheap", "lossless") if name not in result.stderr] == [], result.stderr
