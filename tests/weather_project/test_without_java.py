"""The demo, the tutorial and the example's jobs, on a machine on which Spark cannot start."""

import re
import shlex

import pytest

from tests.support import ROOT, command, without_java
from tests.weather_project.expected import assert_live_matches_real_data, assert_matches_expected


@pytest.fixture(autouse=True)
def _no_java(tmp_path, monkeypatch):
    monkeypatch.delenv("FLOW_ASSETS_ENGINE", raising=False)
    monkeypatch.setenv("JAVA_HOME", without_java(tmp_path)["JAVA_HOME"])


def succeeded(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_demo(tmp_path):
    succeeded(command("demo", cwd=tmp_path))
    assert (tmp_path / "flow-assets-demo/data/output/aggregates/year=2013/_SUCCESS").exists()


def test_the_tutorial(tmp_path):
    page, folder, shown, failed = (ROOT / "docs" / "tutorial.md").read_text(), tmp_path, [], []
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.partition("## Open Dagster's UI")[0]):
        if language == "yaml":
            model = folder / "model" / "revenue.yml"
            model.write_text(re.sub(r"(?m)^ +location: .*/revenue\n", rf"\g<0>{block}", model.read_text()))
        elif language == "console":
            for line, printed in re.findall(r"(?m)^\$ flow-assets (.*)\n((?:[^$].*\n)*)", block):
                assert succeeded(command(line, cwd=folder)) == printed
        for words in (shlex.split(line, comments=True) for line in block.splitlines() if language == "sh"):
            if words[0] == "cd":
                folder /= words[1]
            elif words[0] == "echo":
                (folder / words[3]).write_text(f"{(folder / words[3]).read_text()}{words[1]}\n")
            elif (result := command(*words[1:], cwd=folder)).returncode:
                failed.append((result.returncode, "revenue.range" in result.stderr))
            elif "show" in words:
                shown.append(result.stdout)
    assert failed == [(3, True)]
    assert [("50.00" in table, "19.90" in table) for table in shown] == [(False, True), (True, True)]


@pytest.mark.parametrize("is_loosely_typed", [False, True])
def test_the_weather_job(shop, real_data, is_loosely_typed):
    shop.use_weather_project(real_data / "isd")
    for name, old, new in is_loosely_typed * [
        ("measurements", r"(wind_speed|air_temperature): .*(substr\(.*?\)).*", r"\1: CAST(\2 AS FLOAT) / 10"),
        ("aggregates", r"array_contains\(accepted, (\w+)\)", r"\1 = 1"),
    ]:
        path = shop.folder / "mapping" / f"{name}.yml"
        text, count = re.subn(old, new, path.read_text())
        assert count > 1
        path.write_text(text)
    for year in ("2013", "2022"):
        succeeded(shop.command("job", "build", "main", f"year={year}"))
        assert_matches_expected(shop, real_data, year)
    succeeded(shop.command("test", "run"))


def test_the_live_job(shop, real_data):
    shop.use_live_weather(next((real_data / "current_obs").glob("*.zip")), real_data / "adsb" / "los-angeles.json")
    succeeded(shop.command("job", "build", "live"))
    assert_live_matches_real_data(shop.data / "out", real_data)
