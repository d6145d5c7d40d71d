import pytest

from flow_assets import load_definitions
from flow_assets.storage.removal import why_protected
from loader.catalog import Catalog, JobRuns
from loader.errors import ProjectError
from tests.loader.mistakes import mistakes

LIBRARY = """
    environment: [greeting=hello]
    profiles: {loud: {environment: greeting=HELLO}}
    relations:
      out: {kind: file, format: parquet, location: $data/lib/$season}
    mappings:
      rows: {kind: sql, sql: "SELECT '$greeting $project' AS text, $season AS n"}
      stored: {kind: relation, relation: out}
    targets:
      out: {kind: relation, mapping: rows, relation: out}
    jobs:
      main:
        parameters: [{name: season, type: int, default: 1999}]
        targets: out
      other: {environment: [greeting=hi, season=1]}
"""
SHOP = """
    environment: [greeting=ours]
    relations:
      out: {kind: file, format: parquet, location: $data/shop/$year}
    mappings:
      rows: {kind: sql, sql: "SELECT upper(text) AS text, n FROM `lib/stored`"}
    targets:
      out: {kind: relation, mapping: rows, relation: out}
    jobs:
      main:
        parameters: [{name: year, type: int, default: 2013}]
        targets: [shop/out, lib/out]
"""


@pytest.fixture
def shop(shop):
    shop.write("lib/project.yml", "name: lib\nmodules: main.yml")
    shop.write("lib/main.yml", LIBRARY)
    shop.define(SHOP)
    importing(shop, "arguments: {season: $year}")
    return shop


def importing(shop, keys=""):
    shop.write("project.yml", f"name: shop\nmodules: model\nimports:\n  - {{project: lib, location: lib, {keys}}}")


def text_of(shop):
    project = shop.load()
    return project.scope(project.job("main"), {"year": 2014}).entity("mapping", "lib/rows").query.text


def test_equal_names_in_two_projects_build_apart(shop):
    assert mistakes(shop) == []
    assert shop.build() == {"lib/out 2013": "built", "out 2013": "built"}
    assert shop.stored("out") == [("HELLO LIB", 2013)]
    assert set(shop.build(force=False).values()) == {"skipped"}
    shop.edit("greeting=hello", "greeting=bye", "lib/main.yml")
    assert shop.plan()["lib/out 2013"].reason == "mapping 'lib/rows' changed"
    assert shop.plan(force=True)["lib/out 2013"].reason


def test_an_imported_target_is_an_asset_partitioned_through_the_arguments(shop):
    assets = Catalog(shop.load()).assets
    assert list(assets["out"].upstream) == ["lib_out"]
    assert assets["lib_out"].template.partitioned_by == {"year"}
    graph = load_definitions(shop.folder, environment=shop.environment).resolve_asset_graph()
    assert {key.to_user_string() for key in graph.get_all_asset_keys()} == {"shop/out", "shop/lib_out"}


def test_what_holds_inside_the_import(shop):
    assert text_of(shop) == "SELECT 'hello lib' AS text, 2014 AS n"
    importing(shop)
    assert text_of(shop) == "SELECT 'hello lib' AS text, 1999 AS n"
    shop.profiles = ["loud"]
    assert "'HELLO lib'" in text_of(shop)
    shop.edit("targets: [shop", "environment: greeting=job$year\n    targets: [shop")
    assert "'job2014 lib'" in text_of(shop)
    importing(shop, "job: other")
    assert text_of(shop) == "SELECT 'hi lib' AS text, 1 AS n"
    shop.environment["greeting"] = "given"
    assert "'given lib'" in text_of(shop)


def test_an_argument_is_needed_only_where_it_is_used(shop):
    assert shop.load().scope().entity("mapping", "lib/stored").label == "mapping 'lib/stored'"


def test_imports_are_transitive_and_may_meet_again(shop):
    shop.write("base/project.yml", "name: base\nmodules: main.yml\nimports: {project: lib, location: ../lib}")
    shop.write("base/main.yml", "jobs: {main: {parameters: {name: n}}}\nmappings: {m: {kind: sql, sql: SELECT $n}}")
    entry = "{project: base, location: 'file://$project.basedir/../base', arguments: {n: 1$season}}"
    shop.write("lib/project.yml", f"name: lib\nmodules: main.yml\nimports: [{entry}]")
    project = shop.load()
    assert list(project.imports) == ["lib", "base"]
    assert project.scope(arguments={"year": 5}).entity("mapping", "base/m").query.text == "SELECT 15"


def test_a_job_may_extend_an_imported_one(shop):
    shop.define("jobs: {more: {extends: lib/main, targets: out}}", "more")
    assert list(shop.load().job("more").targets) == ["lib/out", "out"]


def test_an_imported_job_runs_with_its_own_arguments(shop):
    project = shop.load()
    job = project.job("lib/main")
    assert list(Catalog(project, JobRuns(job, [{"season": 5}])).assets_of(job)) == ["lib/out"]
    assert str(project.scope(job, {"season": 5}).targets()["lib/out"].provides()[0]).endswith("/lib/5")


def test_before_and_after_mean_the_targets_own_project(shop):
    shop.edit("relation: out}\njobs", "relation: out, after: [out2]}\njobs", "lib/main.yml")
    shop.define(
        "targets: {out2: {kind: relation, relation: out, mapping: lib/rows, mode: append, after: lib/out}}", "more"
    )
    shop.edit("lib/out]", "lib/out, out2]")
    assert mistakes(shop) == []
    shop.edit("after: [out2]", "after: [shop/out2]", "lib/main.yml")
    assert "targets form a cycle" in mistakes(shop)[0]


def test_overrides_reach_into_an_import(shop):
    shop.define("mappings: {fake: {kind: sql, sql: SELECT 1}}", "more")
    project = shop.load()
    scope = project.scope(arguments={"year": 1}, force=True)
    scope = scope.with_definitions({"mapping": {"lib/rows": project.definitions["mapping"]["fake"]}})
    target = scope.with_places(lambda uri: f"{uri}/moved").entity("target", "lib/out")
    again = target.scope.unforced().entity("target", target.name)
    assert again.mapping.get().query.text == "SELECT 1"
    assert str(again.provides()[0]).endswith("/lib/1/moved")
    assert "hello" in scope.original("mapping", "lib/rows").query.text


@pytest.mark.parametrize(
    ("old", "new", "mistake"),
    [
        ("location: lib", "location: nowhere", "project.yml:4: import 'lib': there is no project at"),
        ("location: lib", "location: 's3a://b/lib'", "the URL scheme 's3a' is not supported"),
        ("project: lib", "project: library", "is called 'lib'"),
        ("season:", "seson:", "project.yml:4: import 'lib': job 'lib/main' has no parameter 'seson'"),
        ("$year", "soon", "project.yml:4: job 'lib/main': season: 'soon' is not a valid int"),
        ("arguments: {season: $year}", "job: none", "project.yml:4: import 'lib': there is no job 'lib/none'"),
    ],
)
def test_a_wrong_import_is_one_mistake(shop, old, new, mistake):
    shop.edit(old, new, "project.yml")
    [found] = mistakes(shop)
    assert mistake in found


def test_neither_project_may_remove_the_other(shop):
    project = shop.load()
    imported = project.imports["lib"]
    assert why_protected(str(imported.basedir), project) == "which holds the project folder"
    assert why_protected(str(project.basedir / ".flow-assets"), imported) == "which holds the state folder"


def test_a_name_without_its_project_gets_a_hint(shop):
    with pytest.raises(ProjectError, match="Did you mean 'lib/stored'"):
        shop.load().scope().entity("mapping", "stored")
