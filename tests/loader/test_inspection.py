import pytest

from loader.catalog import Catalog
from loader.errors import ProjectError
from tests.loader.mistakes import mistakes

PICKING = """
    mappings:
      a: {kind: sql, sql: SELECT 1 AS n}
    targets:
      out: {kind: relation, mapping: $source, relation: {kind: file, location: $data/out}}
    jobs:
      main: {parameters: {name: source}, targets: out}
"""


def test_check_agrees_with_dagster_on_a_parameter_that_picks_a_name(shop):
    shop.define(PICKING)
    assert mistakes(shop) == ["main.yml:5: target 'out': the name of the mapping '{source}' depends on a job parameter"]
    with pytest.raises(ProjectError, match="depends on a job parameter"):
        Catalog(shop.load())
    shop.edit("name: source", "name: source, default: a")
    assert mistakes(shop) == []
    assert list(Catalog(shop.load()).assets) == ["out"]


def test_in_another_job_it_is_a_warning(shop, caplog):
    shop.define(PICKING.replace("main:", "main: {extends: base, environment: source=a}\n      base:"))
    assert mistakes(shop) == []
    assert "job 'base' runs only from the command line" in caplog.text
    assert list(Catalog(shop.load()).assets) == ["out"]
