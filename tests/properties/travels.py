"""A small project, what can be done to it, and what a build from nothing gives, worked out without Spark.

raw ──> visits (a static write for each year) ──range──> lands (dynamic) ──> total (no partitions)
                                              cities ──┘
"""

import json
import os
import shutil
from dataclasses import dataclass

import pyarrow.parquet as pq

from tests.support import in_order

YEARS = ("2013", "2014")
ALL_YEARS = ("year:start=2013", "year:end=2015")
VISITS = tuple(f"visits {year}" for year in YEARS)
OUTPUTS = (*VISITS, "lands", "total")
LIMIT = 7

PROJECT = """
# {note}
relations:
  raw:
    kind: file
    location: $data/raw
    pattern: $year
    options: {{{options}}}
    partitions: {{name: year, type: int}}
    schema: {{fields: [{{name: city}}, {{name: {columns[0]}, type: int}}, {{name: {columns[1]}, type: int}}]}}
  cities: {{kind: file, location: $data/cities, schema: {{fields: [{{name: city}}, {{name: land}}]}}}}
  visits:
    kind: file
    description: {note}
    format: {format}
    location: $data/{location}
    partitions: {{name: year, type: int}}
    schema: {{fields: [{{name: city, description: {note}}}, {{name: n, type: int}}]}}
    checks: [{check}]
  lands:
    kind: file
    format: json
    location: $data/lands
    partitions: {{name: land}}
    schema: {{fields: {{name: n, type: long}}}}
  total: {{kind: file, format: json, location: $data/total, schema: {{kind: spark, file: total.json}}}}
mappings:
  raw: {{kind: relation, relation: raw, partitions: {{year: $year}}}}
  counted: {{kind: sql, description: {note}, sql: "SELECT city, a {operator} $factor AS n /* {note} */ FROM raw"}}
  visits: {{kind: relation, relation: visits, partitions: {{year: {{start: 2013, end: 2015}}}}}}
  cities: {{kind: relation, relation: cities}}
  by_land: {{kind: sql, file: lands.sql}}
  lands: {{kind: relation, relation: lands}}
  total: {{kind: sql, sql: "SELECT coalesce(sum(n), 0) AS n, current_timezone() AS zone FROM lands"}}
targets:
  total: {{kind: relation, mapping: total, relation: total, description: {note}}}
  lands: {{kind: relation, mapping: by_land, relation: lands}}
  visits: {{kind: relation, mapping: counted, relation: visits, partition: {{year: $year}}}}
jobs:
  main: {{parameters: {{name: year, type: int}}, targets: [total, lands, visits]}}
"""
LANDS_SQL = "-- {note}\nSELECT land, {aggregate}(n) AS n FROM visits JOIN cities USING (city) GROUP BY land"

SETTINGS = {
    # Each with its values, of which the first is the start, and the outputs that a change may make due.
    "note": (["first", "second", "third"], ()),
    "operator": (["*", "+"], VISITS),
    "factor": ([1, 2], VISITS),
    "columns": (["ab", "ba"], VISITS),
    "options": (["", "comment: B"], VISITS),
    "severity": (["reject", "error", "warn", None], VISITS),
    "limit": ([LIMIT, LIMIT - 3], VISITS),
    "format": (["parquet", "json"], VISITS),
    "location": (["visits", "moved"], VISITS),
    "aggregate": (["sum", "max"], ["lands"]),
    "total_type": (["long", "string"], ["total"]),
    "zone": (["UTC", "Europe/Oslo"], OUTPUTS),
}
FOLDERS = {"raw/2013": VISITS[0], "raw/2014": VISITS[1], "cities": "lands"}
FIRST_FILES = {
    "raw/2013/a.csv": [("Oslo", 1, 2), ("Bern", 3, 1)],
    "raw/2013/b.csv": [("Rome", 5, 3)],
    "raw/2014/a.csv": [("Oslo", 2, 4), ("Bern", 9, 2)],
    "raw/2014/b.csv": [("Bern", 4, 6)],
    "cities/a.csv": [("Oslo", "NO"), ("Bern", "CH")],
    "cities/b.csv": [("Rome", "IT")],
}


def with_readers(outputs):
    outputs = set(outputs)
    return outputs | ({"lands", "total"} if outputs - {"total"} else set())


@dataclass(frozen=True)
class Expected:
    rows: object
    """None if the output cannot be built."""
    passes: bool = True


class Travels:
    """Each change returns the outputs whose own definition, input or files it has touched."""

    def __init__(self, shop):
        self.shop, self.files, self.edits = shop, {}, []
        self.settings = {name: values[0] for name, (values, _) in SETTINGS.items()}

    def start(self):
        """The same files each time, down to their times."""
        self._write_project()
        for name, rows in FIRST_FILES.items():
            self.put(name, rows)
        return self

    def _write_project(self):
        shop, now = self.shop, self.settings
        check = "{{kind: expression, expression: n <= {limit}, severity: {severity}}}".format(**now)
        shop.define(PROJECT.format(**now, check=check if now["severity"] else ""))
        shop.write("lands.sql", LANDS_SQL.format(**now))
        types = {"n": now["total_type"], "zone": "string"}
        fields = [
            {"name": k, "type": v, "nullable": True, "metadata": {"comment": now["note"]}} for k, v in types.items()
        ]
        shop.write("total.json", json.dumps({"type": "struct", "fields": fields}))
        shop.environment["factor"], shop.config["spark.sql.session.timeZone"] = str(now["factor"]), now["zone"]

    def edit(self, name, turns=1):
        values, touched = SETTINGS[name]
        self.edits.append((name, old := self.settings[name]))
        self.settings[name] = values[(values.index(old) + 1 + (turns - 1) % (len(values) - 1)) % len(values)]
        self._write_project()
        return touched

    def revert(self):
        if not self.edits:
            return ()
        name, self.settings[name] = self.edits.pop()
        self._write_project()
        return SETTINGS[name][1]

    def put(self, name, rows):
        self.files[name] = rows
        self.shop.put(name, "".join(",".join(map(str, row)) + "\n" for row in rows))
        # Always the same time, so that only the content tells.
        os.utime(self.shop.data / name, (1_700_000_000, 1_700_000_000))
        return [FOLDERS[os.path.dirname(name)]]

    def touch(self, name):
        if name in self.files:
            os.utime(self.shop.data / name)
        return ()

    def remove(self, name):
        if self.files.pop(name, None):
            (self.shop.data / name).unlink()
        return [FOLDERS[os.path.dirname(name)]]

    def rename(self, old, new):
        if old in self.files:
            self.files[new] = self.files.pop(old)
            (self.shop.data / old).replace(self.shop.data / new)
        return [FOLDERS[os.path.dirname(name)] for name in (old, new)]

    def empty(self, folder):
        for name in self._names_in(folder):
            self.remove(name)
        return [FOLDERS[folder]]

    def delete(self, output, what, of_rejects=False):
        folder = self._folder(output, of_rejects and output in VISITS)
        # In a dynamic write, the same for each partition.
        patterns = {"a file": "**/part-*", "the manifests": "**/_manifest*", "a partition": "*=*", "the folder": None}
        paths = sorted(folder.glob(patterns[what])) if patterns[what] else [folder]
        for path in paths if what == "the manifests" else paths[:1]:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        return [output]

    def lose_state(self):
        shutil.rmtree(self.shop.folder / ".flow-assets", ignore_errors=True)
        return ()

    def mend(self):
        """Takes away whatever fails a build from nothing."""
        touched = [output for name in FOLDERS if not self._names_in(name) for output in self._refill(name)]
        return [*touched, *self.edit("severity")] if self.settings["severity"] == "error" else touched

    def _refill(self, folder):
        return self.put(name := f"{folder}/a.csv", FIRST_FILES[name])

    def _names_in(self, folder):
        return [name for name in self.files if os.path.dirname(name) == folder]

    def _folder(self, output, of_rejects=False):
        name, _, year = output.partition(" ")
        if not year:
            return self.shop.data / name
        return self.shop.data / (self.settings["location"] + "_rejects" * of_rejects) / f"year={year}"

    def stored(self, output):
        """As another tool would read it: every file, whatever the manifest says."""
        rows = _rows_in(self._folder(output), self.settings["format"] if output in VISITS else "json")
        if output in VISITS and self.settings["severity"] == "reject":
            return rows, [row[:2] for row in _rows_in(self._folder(output, of_rejects=True), "parquet")]
        return rows, []

    def from_nothing(self):
        """For each output, its rows with its rejects."""
        expected = {output: self._visits(year) for year, output in zip(YEARS, VISITS, strict=True)}
        cities = [row for name in self._names_in("cities") for row in self.files[name]]
        if not cities or any(each.rows is None for each in expected.values()):
            return expected | {"lands": Expected(None, False), "total": Expected(None, False)}
        by_land = {}
        for city, n in (row for each in expected.values() for row in each.rows[0]):
            for land in (land for known, land in cities if known == city):
                by_land.setdefault(land, []).append(n)
        aggregate = {"sum": sum, "max": max}[self.settings["aggregate"]]
        lands = in_order((aggregate(numbers), land) for land, numbers in by_land.items())
        total = {"long": int, "string": str}[self.settings["total_type"]](sum(n for n, _ in lands))
        return expected | {"lands": Expected((lands, [])), "total": Expected(([(total, self.settings["zone"])], []))}

    def _visits(self, year):
        now, rows = self.settings, []
        if not (names := self._names_in(f"raw/{year}")):
            return Expected(None, False)
        for city, *numbers in (row for name in names for row in self.files[name]):
            a = numbers[now["columns"].index("a")]
            if not (now["options"] and city.startswith("B")):
                rows.append((city, a * now["factor"] if now["operator"] == "*" else a + now["factor"]))
        bad = [row for row in rows if row[1] > now["limit"]]
        if now["severity"] == "reject":
            return Expected((in_order(row for row in rows if row not in bad), in_order(bad)))
        return Expected((in_order(rows), []), passes=not (bad and now["severity"] == "error"))


def _rows_in(folder, file_format):
    assert folder.is_dir(), f"{folder} is missing"
    rows = []
    for file in (path for path in folder.rglob("[!_.]*") if path.is_file()):
        if file_format == "parquet":
            records = pq.ParquetFile(file).read().to_pylist()
        else:
            records = map(json.loads, file.read_text().splitlines())
        partition = [name.partition("=")[2] for name in file.relative_to(folder).parent.parts]
        rows += [(*record.values(), *partition) for record in records]
    return in_order(rows)
