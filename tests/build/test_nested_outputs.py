"""The search for relations inside a target's folder, over the runs of a job."""

import pytest

from flow_assets.storage.stores import Stores
from loader.errors import ProjectError

PROJECT = """
    relations:
      out: {kind: file, location: $data/out}
      far: {kind: file, location: $data/far}
      other: {kind: file, location: "LOCATION"}
    mappings:
      one: {kind: sql, sql: SELECT 1 AS id}
    targets:
      out: {kind: relation, mapping: one, relation: out}
    jobs:
      main: {targets: out, parameters: {name: folder}}
"""


def checked_scope(project, folder):
    scope = project.scope(project.job("main"), {"folder": folder})
    scope.entity("target", "out").destination(Stores(project))
    return scope


@pytest.mark.parametrize("location", ["$data/$folder", "$data/#if($folder == 'raw')raw#{else}out/raw#end"])
def test_a_relation_that_an_argument_moves_inside_is_found_in_that_run_alone(shop, location):
    shop.define(PROJECT.replace("LOCATION", location))
    project = shop.load()
    checked_scope(project, "raw")
    with pytest.raises(ProjectError, match="would delete relation 'other'"):
        checked_scope(project, "out/raw")
    checked_scope(project, "raw")


def test_a_relation_that_no_argument_moves_is_found_in_every_run(shop):
    shop.define(PROJECT.replace("LOCATION", "$data/out/raw"))
    project = shop.load()
    for folder in ("a", "b"):
        with pytest.raises(ProjectError, match="would delete relation 'other'"):
            checked_scope(project, folder)


def test_a_run_renders_only_the_relations_that_its_arguments_move(shop):
    shop.define(PROJECT.replace("LOCATION", "$data/$folder"))
    rendered = checked_scope(shop.load(), "raw").run.entities
    assert {name for category, name, _ in rendered if category == "relation"} == {"out", "other"}
