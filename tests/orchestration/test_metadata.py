"""What an asset's page shows."""

import dagster as dg
import pytest

from flow_assets import load_definitions
from loader.assets import as_text
from tests.core.lineage.cases import define
from tests.support import ROOT


def lineage(metadata):
    found = metadata["dagster/column_lineage"]
    return {
        name: [f"{dep.asset_key.to_user_string()}.{dep.column_name}" for dep in deps]
        for name, deps in getattr(found, "value", found).deps_by_column.items()
    }


def specs(definitions):
    return {spec.key.path[-1]: spec for spec in definitions.resolve_all_asset_specs()}


def test_the_weather_projects_columns_lead_upstream_before_any_run():
    weather = specs(load_definitions(ROOT / "weather_project"))
    assert lineage(weather["measurements"].metadata)["usaf"] == ["weather/measurements_raw.raw_data"]
    assert lineage(weather["aggregates"].metadata)["avg_temperature"] == [
        "weather/measurements.air_temperature",
        "weather/measurements.air_temperature_qual",
    ]


def test_a_materialization_has_the_lineage_that_only_the_data_tells_and_so_has_a_skip(shop, spark):
    shop.put("loose/1.json", '{"id": 1, "p": 2}')
    shop.put("vague/1.json", '{"id": 1, "q": 3}')
    jobs = {"main": {"targets": ["out"], "parameters": [{"name": "year", "type": "int"}]}}
    join = {"out": {"kind": "join", "inputs": ["loose", "vague"], "columns": "id"}}
    define(shop, join, {"partitions": [{"name": "year", "type": "int"}]}, {"year": "$year"}, jobs=jobs)
    definitions = load_definitions(shop.folder, environment=shop.environment, sources={"vague": "theirs"})
    assert lineage(specs(definitions)["out"].metadata) == {"id": ["shop/loose.id"]}
    for reused in (False, True):
        result = definitions.resolve_job_def("shop_main").execute_in_process(partition_key="2014")
        (event,) = result.get_asset_materialization_events()
        metadata = event.materialization.metadata
        assert lineage(metadata) == {"id": ["shop/loose.id"], "p": ["shop/loose.p"], "q": ["theirs.q"]}
        figures = [metadata[name].value for name in ("reused", "dagster/partition_row_count", "dagster/uri")]
        assert figures == [reused, 1, f"{shop.data}/out/year=2014"]
        assert [column.name for column in metadata["dagster/column_schema"].value.columns] == ["id", "p", "q", "year"]


def test_an_asset_has_the_labels_of_its_target_and_relation_and_links_to_both(shop):
    path = shop.define(
        """\
        relations:
          raw: {kind: file, location: $data/raw, metadata: {labels: {from: the shop floor}}}
          out: {kind: file, location: $data/out, metadata: {labels: {team: a, tier: gold}}}
        targets:
          out:
            {kind: relation, relation: out, mapping: {kind: relation, relation: raw}, metadata: {labels: {team: b}}}
        """
    )
    found = specs(load_definitions(shop.folder, environment=shop.environment))
    assert found["out"].metadata["labels"] == {"team": "b", "tier": "gold"}
    assert found["out"].tags.items() >= {"team": "b", "tier": "gold"}.items()
    assert found["raw"].metadata["labels"] == {"from": "the shop floor"}
    links = found["out"].metadata["dagster/code_references"].code_references
    assert [(link.file_path, link.label) for link in links] == [
        (str(path), "target 'out'"),
        (str(path), "relation 'out'"),
    ]


def test_no_description_is_taken_for_markdown(shop):
    text, escaped = "![x](y) a*b*c", r"!\[x\](y) a\*b\*c"
    check = {"kind": "expression", "name": "c", "expression": "x > 0", "description": text}
    sink = {"description": text, "checks": [check], "schema": {"fields": [{"name": "x", "description": text}]}}
    jobs = {"main": {"targets": ["out"], "description": text}}
    define(shop, {"out": {"kind": "relation", "relation": "a"}}, sink, jobs=jobs)
    definitions = load_definitions(shop.folder, environment=shop.environment)
    asset = definitions.resolve_assets_def(dg.AssetKey(["shop", "out"]))
    assert [
        asset.get_asset_spec().description,
        asset.get_asset_spec().metadata["dagster/column_schema"].columns[0].description,
        next(spec.description for spec in asset.check_specs if spec.name == "c"),
        definitions.resolve_job_def("shop_main").description,
    ] == [escaped] * 4


@pytest.mark.parametrize(
    ("text", "markdown"),
    [
        ("wind_speed >= 0, in m/s (1-5).", "wind_speed >= 0, in m/s (1-5)."),
        ("<b> _a_ `c` \\", r"\<b> \_a\_ \`c\` \\"),
        ("# a\n- b\n1. c\n> d", "\\# a\n\\- b\n1\\. c\n\\> d"),
    ],
)
def test_only_what_markdown_would_act_on_is_escaped(text, markdown):
    assert as_text(text) == markdown
