import pytest

from flow_assets.core.lineage.tracer import Tracer
from loader.catalog import Catalog
from loader.errors import ProjectError

PROJECT = """
    relations:
      east: {kind: file, location: $data/east.csv, schema: &s {kind: inline, fields: [{name: n, type: int}]}}
      west: {kind: file, location: $data/west.csv, schema: *s}
    mappings:
      east: {kind: relation, relation: east}
      west: {kind: relation, relation: west}
      picked:
        kind: case
        cases:
          - {condition: $unset, input: nowhere}
          - {condition: "${side} == 'east'", input: east}
          - {condition: "$side != 'north'", input: west}
    targets:
      out: {kind: relation, mapping: picked, relation: {kind: file, format: parquet, location: $data/out}}
    jobs:
      main: {parameters: {name: side, default: east}, targets: out}
"""


@pytest.fixture
def shop(shop):
    shop.define(PROJECT)
    return shop


def test_the_first_case_that_holds_is_the_only_input(shop):
    shop.put("east.csv", '1\n""\n')
    assert shop.rows("picked") == [(1,), (None,)]
    assert shop.build() == {"out": "built"}
    shop.put("west.csv", "")
    assert shop.build() == {"out": "skipped"}
    assert "mapping 'picked'" in shop.plan("side=west")["out"].reason
    shop.edit("default: east", "default: west")
    assert shop.rows("picked") == []


def test_the_graph_has_every_input_that_an_argument_may_pick(shop):
    asset = Catalog(shop.load()).assets["out"]
    assert asset.sources == ["east", "west"]
    sources = Tracer().columns(asset.target.mapping).get("n").sources
    assert {source.read.relation.name for source in sources} == {"east", "west"}


def test_no_case_holds(shop):
    with pytest.raises(ProjectError, match=r"main\.yml:8: mapping 'picked': no case holds"):
        shop.plan("side=north")
