import json

import jsonschema
import yaml

from tests.cli.scripts import answers
from tests.support import command, contents


def test_the_new_project_builds_passes_its_test_and_fits_its_editor_schemas(tmp_path, connect_url):
    folder = tmp_path / "my new-project"
    assert command("init", folder).returncode == 0
    script = "check\njob build\nrelation show revenue -c -nh\ntest run"
    said = answers(["-f", folder, "--spark-master", connect_url], script)
    assert said["check"].startswith("my_new_project: no errors")
    assert sorted(said["relation show revenue -c -nh"].split()) == ["Lisbon,19.75", "Oslo,40.00", "Quito,19.90"]
    assert said["test run"].endswith("Tests: 1 passed\n")
    wired = json.loads((folder / ".vscode/settings.json").read_text())["yaml.schemas"]
    schemas = {file: name for name, globs in wired.items() for glob in globs for file in folder.glob(glob.lstrip("/"))}
    assert set(schemas) == {folder / name for name in ("project.yml", "model/revenue.yml", "test/revenue.yml")}
    for file, name in schemas.items():
        jsonschema.validate(yaml.safe_load(file.read_text()), json.loads((folder / name).read_text()))


def test_no_file_is_overwritten(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    first = command("init", ".", cwd=tmp_path)
    assert (first.returncode, ".gitignore is left as it is" in first.stderr) == (0, True)
    (tmp_path / "project.yml").write_text("edited")
    before = contents(tmp_path)
    again = command("init", tmp_path)
    assert (again.returncode, "already has" in again.stderr) == (3, True)
    assert (contents(tmp_path), before[".gitignore"]) == (before, b"mine")
