"""What the command line's runs leave in Dagster, and how much work they take."""

import shutil

import dagster as dg
import pytest

from flow_assets import load_definitions
from flow_assets.orchestration.body import AssetBody, RunContext
from flow_assets.orchestration.instance import prepare_instance
from loader.catalog import Catalog
from tests.history.recorded import stored

COPIES = """
    targets:
      a: {kind: copyFile, source: $data/raw/$year, target: $data/a/$year}
      b: {kind: copyFile, source: $data/a/$year, target: $data/b/$year}
      c: {kind: copyFile, source: $data/b/$year, target: $data/c/$year}
      d: {kind: copyFile, source: $data/c/$year, target: $data/d/$year}
    jobs:
      main: {targets: [a, b, c, d], parameters: {name: year, type: int}}
"""
YEARS = ["2020", "2021", "2022"]
RANGE = ("job", "build", "main", "year:start=2020", "year:end=2023")


@pytest.fixture
def copies(shop):
    shop.define(COPIES)
    for year in YEARS:
        shop.put(f"raw/{year}", year)
    return shop


def home_of(shop):
    return shop.folder / ".flow-assets" / "dagster"


def key(name):
    return dg.AssetKey(["shop", name])


def test_each_partition_of_a_range_has_its_own_run_and_status_but_no_files_of_its_own(copies):
    (copies.data / "raw" / "2021").unlink()
    assert copies.command(*RANGE, "-k").returncode == 3
    runs = stored(copies)
    assert [(run["partition_key"], run["status"]) for run in runs] == [
        ("2020", "success"),
        ("2021", "failed"),
        ("2022", "success"),
    ]
    assert [path for run in runs for path in home_of(copies).rglob(f"*{run['run_id']}*")] == []
    graph = load_definitions(copies.folder, environment=copies.environment).resolve_asset_graph()
    with dg.DagsterInstance.from_config(str(home_of(copies))) as instance:
        statuses = instance.get_status_by_partition(key("a"), YEARS, graph.get(key("a")).partitions_def)
        assert [statuses[year].value for year in YEARS] == ["MATERIALIZED", "FAILED", "MATERIALIZED"]
        assert {run.job_name for run in instance.get_runs()} == {"shop_main"}


def test_a_target_that_is_built_alone_records_the_version_of_its_input_as_the_whole_job_does(copies):
    assert copies.command("job", "build", "main", "year=2020").returncode == 0
    assert copies.command("target", "build", "c", "year=2020", "--force").returncode == 0
    with dg.DagsterInstance.from_config(str(home_of(copies))) as instance:
        alone, whole = (
            record.asset_materialization.tags for record in instance.fetch_materializations(key("c"), 9).records
        )
    provenance = [name for name in whole if name.startswith(("dagster/input_", "dagster/code_version"))]
    assert "dagster/input_data_version/shop/b" in provenance
    assert [alone[name] for name in provenance] == [whole[name] for name in provenance]


def test_a_run_defines_only_its_assets_and_their_direct_inputs(copies):
    catalog = Catalog(copies.load())
    defined = AssetBody(catalog, RunContext()).graph.with_inputs([catalog.assets["c"]])
    assert {asset.key: set(asset.dependency_keys) for asset in defined} == {key("b"): set(), key("c"): {key("b")}}


@pytest.mark.parametrize("has_settings", [True, False])
def test_an_instance_with_a_database_for_each_run_keeps_its_runs(copies, has_settings):
    (home := home_of(copies)).mkdir(parents=True)
    if has_settings:
        (home / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    job = load_definitions(copies.folder, environment=copies.environment).resolve_job_def("shop_main")
    with dg.DagsterInstance.from_config(str(home)) as instance:
        old = job.execute_in_process(instance=instance, partition_key="2020").run_id
        log = instance.all_logs(old)
    assert copies.command(*RANGE).returncode == 0
    with dg.DagsterInstance.from_config(str(home)) as instance:
        assert (instance.all_logs(old), instance.get_materialized_partitions(key("d"))) == (log, set(YEARS))
    assert [run["partition_key"] for run in stored(copies)] == YEARS


def test_a_copied_state_folder_uses_its_own_event_log(copies, tmp_path, monkeypatch):
    with dg.DagsterInstance.from_config(str(prepare_instance(copies.load()))) as instance:
        instance.report_runless_asset_event(dg.AssetMaterialization("before"))
    shutil.copytree(home_of(copies).parent, tmp_path / "copy")
    monkeypatch.setenv("FLOW_ASSETS_HOME", str(tmp_path / "copy"))
    with dg.DagsterInstance.from_config(str(prepare_instance(copies.load()))) as instance:
        instance.report_runless_asset_event(dg.AssetMaterialization("after"))
        assert set(instance.all_asset_keys()) == {dg.AssetKey("before"), dg.AssetKey("after")}
    with dg.DagsterInstance.from_config(str(home_of(copies))) as instance:
        assert instance.all_asset_keys() == [dg.AssetKey("before")]
