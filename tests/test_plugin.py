"""The plug-in of docs/guides/write-a-plugin.md, installed as pip would leave it."""

# ruff: noqa: F811

import json
import re
import subprocess
import sys

import pytest
import yaml
from jsonschema import Draft7Validator

from flow_assets import plugin
from loader.errors import FlowAssetsError
from tests.plugins import CONNECTOR_GUIDE, EXTENDING, connector, installed  # noqa: F401
from tests.support import command

MODULE = """
mappings:
  people: {kind: values, columns: {city: string, age: int}, records: [[Oslo, 30], [Lima, 9], [Bern, null]]}
  masked: {kind: mask, input: people, column: city, unless: age >= 18, shownAs: "-"}
relations:
  masked:
    kind: file
    format: parquet
    location: $data/masked
    columns: [{name: age, checks: [{kind: positive}]}]
targets:
  masked: {kind: relation, mapping: masked, relation: masked}
jobs:
  main: {targets: [masked]}
"""


def test_its_kinds_build_rows_rebuild_on_a_change_and_gate_the_publish(shop, installed):
    assert re.findall(r"^(?:from|import) (\S+)", installed.read_text(), re.MULTILINE) == [
        *("__future__", "typing", "flow_assets.plugin")
    ]
    shop.define(MODULE)
    assert [shop.build()["masked"] for _ in range(2)] == ["built", "skipped"]
    shop.edit("[Lima, 9]", "[Lima, 0]")
    with pytest.raises(FlowAssetsError, match="age is positive"):
        shop.build()
    assert shop.stored("masked") == [("-", 9), ("-", None), ("Oslo", 30)]


@pytest.mark.parametrize("changed", ["acme_kinds.py", "acme-1.0.dist-info/METADATA"])
def test_another_source_or_version_rebuilds(shop, installed, changed):
    shop.define(MODULE)
    shop.build()
    assert "up to date" in shop.command("plan", "-t", "masked").stdout
    file = installed.parent / changed
    file.write_text(file.read_text().replace("Version: 1.0", "Version: 2.0").replace("def ", "def  "))
    assert "the Python package 'acme_kinds' changed" in shop.command("plan").stdout


def test_its_kinds_are_in_the_json_schema_and_the_reference(installed, tmp_path):
    validator = Draft7Validator(json.loads(command("schema").stdout))
    assert validator.is_valid(yaml.safe_load(MODULE))
    assert not validator.is_valid(yaml.safe_load(MODULE.replace("shownAs", "shown")))
    assert command("reference", "--write", tmp_path).returncode == 0
    assert "[`positive`](column-checks/positive.md)" in (tmp_path / "index.md").read_text()
    assert "| `unless` | SQL |  | The rows that keep their value. |" in (tmp_path / "mappings/mask.md").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import Literal", "import", r"cannot import the plug-in 'acme' \(acme_kinds\): SyntaxError"),
        (
            '["mask"]',
            '["filter"]',
            "flow_assets.kinds.mappings.filter and acme_kinds both define the mapping kind 'filter'",
        ),
    ],
)
def test_a_faulty_plug_in_is_named(shop, installed, old, new, message):
    installed.write_text(installed.read_text().replace(old, new))
    with pytest.raises(FlowAssetsError, match=message):
        shop.load()


def test_the_example_connector_imports_only_the_api(connector):
    assert re.findall(r"^.*\b(?:flow_assets|loader)\b.*", connector.read_text(), re.MULTILINE) == [
        "from flow_assets import plugin as fa"
    ]


def test_the_api_is_what_the_guides_promise_and_imports_neither_spark_nor_dagster():
    promised = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", EXTENDING + CONNECTOR_GUIDE, re.MULTILINE)))
    assert sorted(set(promised)) == sorted(plugin.__all__)
    probe = "import sys, flow_assets.plugin; print({'pyspark', 'dagster'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"
