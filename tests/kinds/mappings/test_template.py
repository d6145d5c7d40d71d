import pytest

from flow_assets.core.lineage.tracer import Tracer
from tests.loader.mistakes import mistakes

PROJECT = """
    environment: [step=1]
    relations:
      source:
        kind: file
        location: $data/in.csv
        schema: {kind: inline, fields: [{name: n, type: int}]}
    mappings:
      numbers: {kind: relation, relation: source}
      stepped: {kind: sql, sql: SELECT n + $step AS n FROM numbers}
      scaled: {kind: sql, sql: SELECT n * $factor + $step AS n FROM stepped}
      tens: {kind: template, mapping: scaled, environment: [factor=10, 'step="${step}00"']}
      pair:
        kind: unit
        mappings:
          low: {kind: sql, sql: SELECT n - $factor AS n FROM numbers}
          high: {kind: sql, sql: SELECT n + $factor AS n FROM numbers}
      large: {kind: template, mapping: pair, environment: factor=1, filter: n > 1}
    targets:
      out: {kind: relation, mapping: tens, relation: {kind: file, format: parquet, location: $data/out}}
"""


@pytest.fixture
def shop(shop):
    shop.define(PROJECT)
    shop.put("in.csv", '1\n""\n3\n')
    return shop


def test_only_the_copy_sees_the_variables(shop):
    shop.environment["factor"] = "outranked"
    assert shop.rows("tens") == [(120,), (140,), (None,)]
    shop.put("in.csv", "")
    assert shop.rows("tens") == []


def test_the_filter_applies_to_every_output(shop):
    assert (shop.rows("large:low"), shop.rows("large:high")) == ([(2,)], [(2,), (4,)])


def test_a_build_follows_the_copy_and_its_inputs(shop):
    shop.build()
    shop.edit("n * $factor", "n / $factor")
    assert shop.plan()["out"].reason == "mapping 'tens' changed"
    shop.edit("n / $factor", "n * $factor")
    shop.edit("SELECT n + $step AS", "SELECT n - $step AS")
    assert shop.plan()["out"].reason == "mapping 'stepped' changed"


def test_lineage_passes_through(shop):
    [source] = Tracer().columns(shop.load().scope().entity("target", "out").mapping).get("n").sources
    assert (source.read.relation.name, source.column) == ("source", "n")


def test_check_wants_the_variables_only_where_the_mapping_is_copied(shop):
    assert mistakes(shop) == []
    shop.edit("factor=10", "faktor=10")
    assert mistakes(shop) == ["main.yml:11: mapping 'tens': variable '$factor' is not defined"]


def test_a_copy_of_itself_is_refused(shop):
    shop.define("mappings: {a: {kind: template, mapping: b}, b: {kind: template, mapping: a}}")
    [found] = mistakes(shop)
    assert "templates form a cycle" in found
