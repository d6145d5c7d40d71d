"""What the first release stored is up to date, and from the next build on it goes by content.

`first_release.json` holds a project with the output that commit c318c4b wrote for it, and each file's time.
"""

import json
import os
from pathlib import Path

import pytest

from flow_assets.common.errors import AlreadyAppended
from tests.build import commands
from tests.support import contents

YEARS = ("years", "year:start=2013", "year:end=2015")
FILES = json.loads(Path(__file__).with_name("first_release.json").read_text())


@pytest.fixture
def shop(shop, monkeypatch):
    for name, file in FILES.items():
        os.utime(shop.write(name, file["text"]), ns=(file["mtime_ns"], file["mtime_ns"]))
    monkeypatch.chdir(shop.folder)
    return shop


def actions(shop):
    return {label: decision.action.name for words in (YEARS, ()) for label, decision in commands.plan(shop, *words)}


def rows_and_commits(shop):
    files = contents(shop.folder / "out")
    commits = {name: json.loads(text).get("commit") for name, text in files.items() if "/_manifest" in name}
    return {name: text for name, text in files.items() if "/part-" in name or name.endswith(".csv")}, commits


def test_nothing_is_out_of_date_and_after_one_build_no_touch_counts(shop):
    before = rows_and_commits(shop)
    assert actions(shop) == dict.fromkeys(
        ["visits 2013", "visits 2014", "by_city", "log", "total", "export", "copy"], "SKIP"
    )
    assert {report.status for words in (YEARS, ()) for report in commands.run(shop, *words)} == {"skipped"}
    assert rows_and_commits(shop) == before
    for name in ("raw/2013/a.csv", "news/a.csv", "cities/all.csv"):
        os.utime(shop.folder / name, (1, 1))
    assert set(actions(shop).values()) == {"SKIP"}
    assert not any(decision.needs_sweep for _, decision in commands.plan(shop))


def test_a_late_file_is_seen_through_its_partitions(shop):
    shop.write("raw/2013/b.csv", "Bern,5\n")
    planned = commands.plan(shop, "years", "year=2014")
    assert commands.due(planned) == ["visits 2013", "by_city"]
    assert dict(planned)["visits 2013"].reason == "the data of relation 'raw' year=2013 changed: b.csv new"


def test_its_last_append_is_not_repeated_with_a_new_file(shop):
    shop.write("news/b.csv", "Bern,5\n")
    assert isinstance(dict(commands.plan(shop))["log"].refusal, AlreadyAppended)
