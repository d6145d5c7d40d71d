import csv
import json
import math
import random
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.support import shared_data

RADIUS = 6371.0088
SCHEMA = "{fields: [{name: id}, {name: latitude, type: double}, {name: longitude, type: double}]}"


def define(shop, left, right, **mappings):
    """The rows of both sides are (id, latitude, longitude)."""
    text = "relations:\n"
    for name, rows in {"left": left, "right": right}.items():
        shop.put(f"{name}.csv", "".join(",".join("" if v is None else str(v) for v in row) + "\n" for row in rows))
        text += f"  {name}: {{kind: file, location: $data/{name}.csv, schema: {SCHEMA}}}\n"
    text += "mappings:\n  l: {kind: relation, relation: left}\n  r: {kind: relation, relation: right}\n"
    for name, keys in mappings.items():
        text += f"  {name}: {{kind: nearest, left: l, right: r, tieBreak: id, columns: id, prefix: to_, {keys}}}\n"
    shop.define(text)


def kilometres(lat, lon, lats, lons):
    north, east = np.radians(lats - lat), np.radians(lons - lon)
    share = np.sin(north / 2) ** 2 + math.cos(math.radians(lat)) * np.cos(np.radians(lats)) * np.sin(east / 2) ** 2
    return 2 * RADIUS * np.arcsin(np.sqrt(np.minimum(share, 1)))


def brute_force(left, right, limit):
    ids, lats, lons = map(np.array, zip(*sorted(right), strict=True))
    for name, lat, lon in sorted(left):
        distances = kilometres(lat, lon, lats, lons)
        best = np.argmax(distances <= distances.min() + 1e-10)
        yield (name, ids[best], distances[best]) if distances[best] <= limit else (name, None, None)


def scattered(seed, count):
    """Over the globe, and in crowds from metres to degrees wide at the poles, the date line and elsewhere."""
    dice, points = random.Random(seed), []
    for lat, lon in [(90, 0), (-90, 0), (0, 180), (65, -180), (0, 0), (34, -118)]:
        for _ in range(count):
            width = 10 ** dice.uniform(-4.5, 0.5)
            north = lat + dice.gauss(0, width)
            east = dice.uniform(-180, 180) if abs(lat) == 90 else lon + dice.gauss(0, width)
            north = north if abs(north) <= 90 else math.copysign(180, north) - north
            points.append((north, east % 360 if dice.random() < 0.5 else (east + 180) % 360 - 180))
    points += [(math.degrees(math.asin(dice.uniform(-1, 1))), dice.uniform(-180, 180)) for _ in range(count)]
    points += [(90, dice.uniform(0, 360)), (-90, 0), (0, 180), (0, -180), (0, 360), (0, 90), *points[::50]]
    dice.shuffle(points)
    return [(f"{number:05}", *point) for number, point in enumerate(points)]


@pytest.mark.parametrize(("limit", "northern"), [(0.003, False), (50, False), (1e9, True)])
def test_agrees_with_brute_force(shop, limit, northern):
    left, right = scattered(1, 400), [row for row in scattered(2, 100) if row[1] > 30 or not northern]
    define(shop, left, right, m=f"maxDistanceKm: {limit}")
    rows, expected = shop.rows("m"), list(brute_force(left, right, limit))
    assert [(row[0], row[3]) for row in rows] == [row[:2] for row in expected]
    assert [row[4] for row in rows] == pytest.approx([row[2] for row in expected], abs=1e-8)
    assert {row[3] is None for row in rows} == ({False} if northern else {False, True})


def test_the_limit_counts_and_what_is_no_position_matches_nothing(shop):
    nowhere = [(None, 0), (0, None), ("NaN", 0), (0, "Inf"), (180, 180), (360, 0), (0, 720), (0, -360), (90.01, 0)]
    left = [("at", 1, 0), ("at", 1, 0), ("beyond", 1.0000001, 0), ("pole", 90, 0), *(("x", *p) for p in nowhere)]
    right = [("s", 0, 0), ("t", 89.9, 0), *(("a", *p) for p in nowhere)]
    degree = math.radians(RADIUS)
    define(shop, left, right, m=f"maxDistanceKm: {degree}", inner=f"maxDistanceKm: {degree}, mode: inner")
    matched = [("at", "s", pytest.approx(degree))] * 2 + [("pole", "t", pytest.approx(degree / 10))]
    unmatched = [("x", None, None)] * len(nowhere)
    assert [(r[0], *r[3:]) for r in shop.rows("m")] == [*matched[:2], ("beyond", None, None), matched[2], *unmatched]
    assert [(r[0], *r[3:]) for r in shop.rows("inner")] == matched


def test_ties_do_not_hang_on_the_order_of_rows_and_any_type_passes(shop):
    stations = ["(NULL, 7.1, 10.3, map('k', 4))", "(2, 7.1, 10.1, map('k', 2))", "(1, 7.1, 10.3, map('k', 3))"]
    stations += ["(3, 7.1, 10.1, map('k', 1))"]
    nearest = "kind: nearest, left: l, leftPosition: {latitude: at.y, longitude: at.x}, maxDistanceKm: 20"
    columns = "t(id, latitude, longitude, tags)"
    shop.define(f"""
        mappings:
          l: {{kind: sql, sql: "SELECT named_struct('y', '7.1', 'x', 10.2) AS at, map(1, 2) AS `a.b`"}}
          up: {{kind: sql, sql: "SELECT * FROM VALUES {", ".join(stations)} {columns}"}}
          down: {{kind: sql, sql: "SELECT /*+ REPARTITION(3) */ * FROM VALUES {", ".join(stations[::-1])} {columns}"}}
          by_id: {{{nearest}, right: up, tieBreak: id, distanceColumn: km, filter: km > 11}}
          one: {{{nearest}, right: up, columns: tags}}
          other: {{{nearest}, right: down, columns: tags}}
    """)
    types, (row,) = shop.table("by_id")
    assert [name for name, _ in types] == ["at", "a.b", "id", "latitude", "longitude", "tags", "km"]
    assert (row[1], row[2], row[5]) == ({1: 2}, 1, {"k": 3})
    assert shop.rows("one")[0][2] == shop.rows("other")[0][2] == {"k": 1}


def test_members_of_a_struct_of_the_left_side_can_be_picked_afterwards(shop):
    shop.define("""
        mappings:
          l: {kind: sql, sql: "SELECT named_struct('y', id, 'x', id + 1, 'z', 7) AS at FROM range(1)", checkpoint: true}
          r: {kind: values, columns: {latitude: int, longitude: int}, records: [[0, 1]]}
          near: {kind: nearest, left: l, right: r, leftPosition: {latitude: at.y, longitude: at.x}, maxDistanceKm: 1}
          m: {kind: sql, sql: "SELECT at.x, at.z, distance_km FROM near"}
    """)
    assert shop.rows("m") == [(1, 7, 0.0)]


def test_an_empty_right_side_matches_nothing(shop):
    define(shop, [("a", 1, 2)], [], m="maxDistanceKm: 0")
    assert shop.rows("m") == [("a", 1, 2, None, None)]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("maxDistanceKm: -1", "'maxDistanceKm' is -1"),
        ("maxDistanceKm: 1", "two columns 'city'\n  Leave it out of 'columns', or set a 'prefix'"),
        ("maxDistanceKm: 1, columns: country, distanceColumn: AGE", "a column 'AGE' already"),
        ("maxDistanceKm: 1, columns: country", "`latitude` cannot be resolved"),
    ],
)
def test_refuses(refusal, keys, words):
    assert words in refusal(f"kind: nearest, left: people, right: cities, {keys}")


def test_finds_the_stations_of_real_aircraft(shop):
    data = shared_data()
    with zipfile.ZipFile(data / "current_obs/all_xml-2013-01-23.zip") as archive:
        documents = [ElementTree.fromstring(archive.read(name)) for name in archive.namelist() if name.endswith(".xml")]
    stations = [[each.findtext(name) for name in ("station_id", "latitude", "longitude")] for each in documents]
    aircraft = json.loads((data / "adsb/los-angeles.json").read_text())["aircraft"]
    define(
        shop, [(each["hex"], each.get("lat"), each.get("lon")) for each in aircraft], stations, m="maxDistanceKm: 50"
    )
    found = [[row[0], row[3] or "", str(round(row[4], 3)) if row[3] else ""] for row in shop.rows("m")]
    assert found == sorted(list(csv.reader((data / "expected/nearest.csv").read_text().splitlines()))[1:])


@pytest.mark.on_spark
def test_spark_plans_a_right_side_with_many_columns(shop):
    values = list(map(str, range(40)))
    fields = "".join(f"{{name: v{value}}}, " for value in values)
    define(shop, [("a", 1, 1)], [(*values, "b", 1, 1)], found="maxDistanceKm: 5")
    shop.edit("right.csv, schema: {fields: [", f"right.csv, schema: {{fields: [{fields}")
    shop.edit("columns: id, ", "")
    assert shop.rows("found") == [("a", 1, 1, *values, "b", 1, 1, 0)]
