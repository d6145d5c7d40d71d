"""What it costs to find a partition among many, and what must still be found."""

import os
import shutil
from collections import Counter
from datetime import date, timedelta

import pytest

from flow_assets.connectors.files import partition_folders
from flow_assets.storage import local_names
from flow_assets.storage.store import is_at_rest
from flow_assets.storage.stores import Stores
from tests.support import wait_for

DAYS = [date(2020, 1, 1) + timedelta(days) for days in range(150)]
LAYOUTS = {
    "hive": ("", "day={}/a.csv"),
    "pattern": ("pattern: '${day}',", "{}/a.csv"),
    "glob": ("pattern: '${day}_*.csv',", "{}_a.csv"),
}


def define(shop, pattern="", location="$data/in", key="{name: day, type: date}"):
    shop.define(f"""
        relations:
          given: {{kind: file, location: {location}, {pattern} partitions: [{key}]}}
          out: {{kind: file, format: parquet, location: $data/out, partitions: [{{name: day, type: date}}]}}
        mappings: {{given: {{kind: relation, relation: given, partitions: {{day: $day}}}}}}
        targets: {{out: {{kind: relation, mapping: given, relation: out, partition: {{day: $day}}}}}}
        jobs: {{main: {{parameters: [{{name: day, type: date}}], targets: [out]}}}}
    """)


def rest(folder):
    wait_for(lambda: is_at_rest(folder.stat().st_ctime), "the clock to move on")


def finder(shop):
    """Gives the stores, and a function that lists a partition's files through them."""
    project = shop.load()
    relation, stores = project.scope().entity("relation", "given"), Stores(project)

    def files(**values):
        selection = relation.select({name: str(value) for name, value in values.items()})
        found = relation.layout.find(stores.of(relation.layout.location), selection)
        return {file.uri.partition("/in/")[2]: file.size for partition in found for file in partition.files}

    return stores, files


@pytest.fixture
def listings(monkeypatch):
    """How often each local folder has been listed."""
    counts = Counter()

    def counting(original):
        return lambda path: counts.update([str(path)]) or original(path)

    for name in ("listdir", "scandir"):
        monkeypatch.setattr(os, name, counting(getattr(os, name)))
    return counts


@pytest.fixture
def months(shop):
    define(shop, key="{name: month, type: int}")
    for month in range(150):
        shop.put(f"in/month={month}/a.csv", "1")
    rest(shop.data / "in")
    return finder(shop)[1]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_finding_many_days_lists_their_siblings_once(shop, listings, layout):
    pattern, path = LAYOUTS[layout]
    define(shop, pattern)
    for day in DAYS:
        shop.put(f"in/{path.format(day)}", "1")
    rest(shop.data / "in")
    _, files = finder(shop)
    listings.clear()
    assert [files(day=day) for day in DAYS[:20]] == [{path.format(day): 1} for day in DAYS[:20]]
    assert listings[str(shop.data / "in")] == 1


def test_each_name_is_parsed_once_though_the_folder_keeps_changing(shop, months, monkeypatch):
    months(month=0)
    parsed, parse = Counter(), partition_folders.folder_value
    monkeypatch.setattr(partition_folders, "folder_value", lambda key, name: parsed.update([name]) or parse(key, name))
    for month in range(900, 910):
        shop.put(f"in/month={month}/a.csv", "1")
        assert months(month=month) == {f"month={month}/a.csv": 1}
    assert parsed == {f"month={month}": 1 for month in range(900, 910)}


def test_another_spelling_is_found_as_soon_as_it_arrives_and_no_longer_once_it_is_gone(shop, months):
    top = shop.data / "in"
    before = top.stat()
    assert months(month=1) == {"month=1/a.csv": 1}
    shop.put("in/MONTH=01/b.csv", "22")
    # As rsync and tar do.
    os.utime(top, ns=(before.st_atime_ns, before.st_mtime_ns))
    rest(top)
    assert months(month=1) == {"MONTH=01/b.csv": 2, "month=1/a.csv": 1}
    shutil.rmtree(top / "MONTH=01")
    assert months(month=1) == {"month=1/a.csv": 1}


def test_a_file_that_is_rewritten_in_an_unchanged_folder_is_seen(shop):
    define(shop, LAYOUTS["glob"][0])
    for day in DAYS:
        shop.put(f"in/{day}_a.csv", "1")
    rest(shop.data / "in")
    _, files = finder(shop)
    assert files(day=DAYS[0]) == {"2020-01-01_a.csv": 1}
    shop.put("in/2020-01-01_a.csv", "333")
    assert files(day=DAYS[0]) == {"2020-01-01_a.csv": 3}


@pytest.mark.parametrize(
    ("name", "value"),
    [("is_at_rest", lambda changed: False), ("_KEEP_FOLDER_TIMES", frozenset())],
    ids=["changed within the clock's tick", "on a file system of another type"],
)
def test_a_folder_whose_time_proves_nothing_is_listed_each_time(shop, months, listings, monkeypatch, name, value):
    monkeypatch.setattr(local_names, name, value)
    for month in range(3):
        months(month=month)
    assert listings[str(shop.data / "in")] == 3


def test_a_plan_lists_a_prefix_of_s3_once_and_a_build_sees_what_came_later(shop, bucket, monkeypatch):
    define(shop, location=f"{bucket.url}/in")
    bucket.put_all({f"in/day={day}/a.csv": "1" for day in DAYS[:5]})
    stores, files = finder(shop)
    store, listed = stores.of(f"{bucket.url}/in"), Counter()
    entries = store.entries
    monkeypatch.setattr(store, "entries", lambda folder: listed.update([folder]) or entries(folder))
    with stores.listing_once():
        assert [files(day=day) for day in DAYS[:5]] == [{f"day={day}/a.csv": 1} for day in DAYS[:5]]
    assert listed[f"{bucket.url}/in"] == 1
    bucket.put(f"in/day={DAYS[5]}/a.csv", "1")
    assert files(day=DAYS[5]) == {f"day={DAYS[5]}/a.csv": 1}
