"""The plug-in of docs/guides/write-a-plugin.md, installed as pip would leave it."""

import json
import re
import subprocess
import sys

import pytest
import yaml
from jsonschema import Draft7Validator

from flow_assets import plugin
from flow_assets.core.user_code.installed import plugin_entries
from flow_assets.kinds.registry import known_kinds
from loader.errors import FlowAssetsError
from tests.support import ROOT, command

GUIDE = (ROOT / "docs/guides/write-a-plugin.md").read_text()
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


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The plug-in's one module."""
    packages = tmp_path / "site-packages"
    (about := packages / "acme-1.0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[flow_assets.kinds]\nacme = acme_kinds\n")
    (module := packages / "acme_kinds.py").write_text(re.search(r"````python\n(.*?)````", GUIDE, re.DOTALL)[1])
    monkeypatch.syspath_prepend(packages)
    monkeypatch.setenv("PYTHONPATH", str(packages), prepend=":")
    plugin_entries.cache_clear()
    known_kinds.cache_clear()
    yield module
    plugin_entries.cache_clear()
    known_kinds.cache_clear()
    sys.modules.pop("acme_kinds", None)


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


def test_the_api_is_what_the_guide_promises_and_imports_neither_spark_nor_dagster():
    promised = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", GUIDE, re.MULTILINE)))
    assert sorted(promised) == sorted(plugin.__all__)
    probe = "import sys, flow_assets.plugin; print({'pyspark', 'dagster'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"
