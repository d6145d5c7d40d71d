import pytest

from loader.catalog import Catalog
from loader.errors import ProjectError
from loader.reading import Reader
from loader.yaml_reader import read_yaml
from tests.loader.mistakes import mistakes

PROJECT = """
    environment: [n=0, folder=$data/$name, name=plain]
    templates:
      columns:
        kind: schema
        template: {kind: inline, fields: [{name: n, type: int}, {name: text, type: string}]}
      table:
        kind: relation
        parameters: [{name: name}, {name: format, default: $fallback}]
        template: {kind: file, format: $format, location: $folder, schema: {kind: template/columns}}
      constant:
        kind: mapping
        parameters: [{name: n, type: int}, {name: text, default: none}]
        template: {kind: sql, broadcast: true, sql: "SELECT $n + n AS n, nullif('$text', 'none') AS text FROM seed"}
      export:
        kind: target
        parameters: [{name: year}]
        template:
          kind: relation
          after: first
          mapping: rows
          relation: {kind: template/table, name: y$year}
    mappings:
      seed: {kind: sql, sql: SELECT $n AS n}
      rows: {kind: template/constant, n: 07, cache: MEMORY_ONLY, broadcast: false}
    targets:
      out: {kind: template/export, year: "${year}0", description: Ours, after: second}
    jobs:
      main:
        parameters: [{name: year, type: int, default: 2013}]
        targets: out
"""


@pytest.fixture
def shop(shop):
    shop.define(PROJECT)
    shop.environment["fallback"] = "csv"
    return shop


def test_templates_of_four_categories_build(shop):
    assert mistakes(shop) == []
    assert shop.build() == {"out 2013": "built"}
    assert [file.read_text() for file in shop.data.glob("y20130/*.csv")] == ["7,\n"]
    # A forced run renders the target again, and must not apply the arguments twice.
    assert shop.build(force=True) == {"out 2013": "built"}
    assert shop.build() == {"out 2013": "skipped"}
    shop.edit("n: 07", "n: 8")
    assert shop.plan()["out 2013"].reason == "mapping 'rows' changed"


def test_an_instance_keeps_its_name_and_adds_its_common_keys(shop):
    scope = shop.load().scope(arguments={"year": 1})
    target, mapping = scope.entity("target", "out"), scope.entity("mapping", "rows")
    assert (target.name, target.kind, target.description) == ("out", "relation", "Ours")
    assert target.after == ["first", "second"]
    assert (mapping.cache, mapping.broadcast, mapping.origin.location.line) == ("MEMORY_ONLY", True, 25)


def test_a_job_parameter_reaches_the_graph_through_arguments(shop):
    assert Catalog(shop.load()).assets["out"].template.partitioned_by == {"year"}


def test_arguments_outrank_the_command_line_and_are_rendered_once(shop):
    shop.environment["text"] = "given"
    shop.edit("n: 07", r"n: 1, text: \$n")
    assert "nullif('$n'" in shop.load().scope().entity("mapping", "rows").query.text


def test_an_imported_template_takes_defaults_from_there_and_all_else_from_here(shop):
    shop.write("lib/project.yml", "name: lib\nmodules: main.yml")
    shop.write(
        "lib/main.yml",
        """
        environment: [n=9]
        templates:
          t: {kind: mapping, parameters: {name: d, default: $n}, template: {kind: sql, sql: "SELECT $d, $n FROM seed"}}
        """,
    )
    shop.write("project.yml", "name: shop\nmodules: model\nimports: {project: lib, location: lib}")
    shop.define("mappings: {m: {kind: template/lib/t}}", "more")
    mapping = shop.load().scope().entity("mapping", "m")
    assert (mapping.query.text, mapping.inputs()[0].get().name) == ("SELECT 9, 0 FROM seed", "seed")


@pytest.mark.parametrize(
    ("old", "new", "mistake"),
    [
        ("n: 07", "m: 7", "main.yml:25: mapping 'rows': the template 'constant' has no parameter 'm'"),
        ("n: 07", "n: 7, sql: x", "main.yml:25: mapping 'rows': the template 'constant' has no parameter 'sql'"),
        ("n: 07, ", "", "main.yml:25: mapping 'rows': the template 'constant' needs a value for 'n'"),
        ("n: 07", "n: many", "main.yml:25: mapping 'rows': n: 'many' is not a valid int"),
        ("n: 07", "n: [1]", "main.yml:25: mapping 'rows': expected a single value, found a list"),
        ("template/constant", "template/const", "main.yml:25: mapping 'rows': there is no template 'const'"),
        ("template/constant", "template/table", "the template 'table' makes a relation, not a mapping"),
        ("{kind: inline, fields: [", "{kind: template/columns}\n    #", "templates form a cycle: columns -> columns"),
    ],
)
def test_a_wrong_use_is_one_mistake(shop, old, new, mistake):
    shop.edit(old, new)
    [found] = mistakes(shop)
    assert mistake in found


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{kind: job, template: {}}", "'job' is not allowed here"),
        ("{kind: mapping}", "'template' is missing"),
        ("{kind: mapping, template: {kind: sql, query: $x}}", "unknown key 'query'"),
        ("{kind: relation, template: {kind: kafka}}", "the relation kind 'kafka' is not supported"),
    ],
)
def test_an_unused_template_is_held_to_its_keys(shop, template, message):
    shop.define(f"templates:\n  t: {template}", "more")
    with pytest.raises(ProjectError, match=f"more.yml:2: template 't': {message}"):
        shop.load()


@pytest.mark.parametrize(
    ("category", "body", "field"),
    [
        ("connection", "{kind: sftp, host: $x}", "host"),
        ("dataset", "{kind: file, location: $x}", "location"),
        ("assertion", "{kind: uniqueKey, mapping: rows, key: n, description: $x}", "description"),
        ("measure", "{kind: sql, query: SELECT 1, description: $x}", "description"),
    ],
)
def test_the_other_categories(shop, category, body, field):

    shop.define(f"templates: {{t: {{kind: {category}, parameters: {{name: x}}, template: {body}}}}}", "more")
    project, use = shop.load(), read_yaml(shop.write("use.yml", "{kind: template/t, x: given}"))
    assert getattr(Reader(project.kinds, project.scope()).model(project.kinds.base(category), use), field) == "given"
