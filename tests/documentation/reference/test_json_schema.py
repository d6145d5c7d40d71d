import json
import re
from functools import cache

import pytest
import yaml
from jsonschema import Draft7Validator

from flow_assets.documentation.reference.json_schema import FILES, json_schema
from tests.documentation.reference.examples import EXAMPLES
from tests.support import ROOT, command


@cache
def validator(file):
    return Draft7Validator(json_schema(file))


def mistakes(text, file="module"):
    # To an editor, a date is text.
    content = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [inner.message for error in validator(file).iter_errors(content) for inner in error.context]


@pytest.mark.parametrize("file", FILES)
def test_is_a_valid_schema_that_takes_an_empty_file_and_no_unknown_key(file):
    Draft7Validator.check_schema(json_schema(file))
    assert (mistakes("", file), bool(mistakes("colour: red", file))) == ([], True)


def test_takes_the_weather_project():
    files = [path for path in (ROOT / "weather_project").glob("*/*.yml") if not path.parent.name.startswith(".")]
    assert len(files) > 10
    for path in files:
        assert mistakes(path.read_text()) == [], path
    for file in ("project", "assets"):
        assert mistakes((ROOT / f"weather_project/{file}.yml").read_text(), file) == []


def test_init_wires_each_file_of_its_project_to_a_schema_that_takes_it(tmp_path):
    assert command("init", tmp_path).returncode == 0
    wiring = json.loads((tmp_path / ".vscode/settings.json").read_text())["yaml.schemas"]
    wired = {path: name for name, globs in wiring.items() for glob in globs for path in tmp_path.glob(glob[1:])}
    assert set(wired) == set(tmp_path.rglob("*.yml"))
    for path, name in wired.items():
        Draft7Validator(json.loads((tmp_path / name).read_text())).validate(yaml.safe_load(path.read_text()))


def test_writing_into_a_project_keeps_the_editors_other_settings(shop):
    settings = shop.write(".vscode/settings.json", '{"editor.tabSize": 2, "yaml.schemas": {"mine.json": "/mine.yml"}}')
    shop.define("mappings: {a: {kind: misspelt}}")
    assert shop.command("schema", "--write").returncode == 0
    written = json.loads(settings.read_text())
    assert (written["editor.tabSize"], written["yaml.schemas"]["mine.json"]) == (2, "/mine.yml")
    assert written["yaml.schemas"]["./.schemas/module.json"] == ["/model/*.yml", "/model/*.yaml"]


def test_takes_every_kinds_example_but_not_with_a_wrong_key_or_kind():
    for example in EXAMPLES:
        assert [
            mistakes(text, example.file)
            for text in [example.text, *example.more_modules]
            if mistakes(text, example.file)
        ] == []
        assert any("'colour'" in text for text in mistakes(f"{example.text}        colour: red", example.file)), example
        misspelt = re.sub(r"(?m)^( {8}kind: \w+)", r"\1x", example.text)
        assert mistakes(misspelt, example.file), example


@pytest.mark.parametrize(
    "text",
    [
        "mappings: {a: {kind: read, relation: r, cache: memory_and_disk, broadcast: $small}}",
        "mappings: {a: {kind: template/mine, anything: 1}}",
        "mappings: {a: {kind: sql, sql: x, documentation: {tests: {kind: primaryKey, columns: id}}}}",
        "relations: {a: {kind: null, schema: {fields: {name: a, type: {kind: array, elementType: int}}}}}",
        "templates: {t: {kind: mapping, parameters: [{name: n}], template: {kind: filter, input: a, condition: $n}}}",
        "jobs: {a: {extends: b, targets: [c], hooks: [{kind: web}], metrics: {metrics: [{selector: {name: x}}]}}}",
    ],
)
def test_takes_old_spellings_variables_templates_and_lone_values(text):
    assert mistakes(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "mappings: {a: {kind: filter, input: b}}",
        "mappings: {a: {input: b}}",
        "mappings: {a: {kind: stream}}",
        "mappings: {a: {kind: distinct, input: b, broadcast: perhaps}}",
        "mappings: {a: {kind: join, inputs: [b, c], mode: sideways}}",
        "mappings: {a: {kind: assemble, input: b, columns: [{kind: nest, name: n, kep: c}]}}",
        "targets: {a: {kind: relation, relation: {kind: file, locaton: x}}}",
        "templates: {t: {kind: relation, template: {kind: filter, input: a, condition: b}}}",
        "jobs: {a: {hooks: [{kind: mail}]}}",
        "jobs: {a: {metrics: {label: {}}}}",
        "jobs: {a: {targets: {b: c}}}",
        "jobs: {a: {extends: [[b]]}}",
        "tests: {a: {assertions: {b: {kind: uniqueKey, mapping: m, keys: k}}}}",
    ],
)
def test_refuses(text):
    assert mistakes(text)
