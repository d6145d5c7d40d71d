"""The data and the projects that the speed benchmark works on."""

import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import duckdb
import yaml

from benchmarks.analytics import generate as shop
from benchmarks.rivals import pandera_script as rival
from weather_project.generate import generate
from weather_project.generate_live import generate_live

YEAR, LAST_DAY = 2013, date(2024, 12, 31)


@dataclass(frozen=True)
class Inputs:
    """Generates each input at its first use, and keeps it."""

    folder: Path
    scale: float
    real: Path
    """Where NOAA's real files may be."""

    def scaled(self, count: int) -> int:
        return max(round(count * self.scale), 2)

    def weather(self) -> Path:
        files = self.scaled(2000)
        return self._kept(f"weather-{files}", lambda place: generate(place, [YEAR], files, 1500))

    def tenfold_weather(self) -> Path:
        """Each file ten times over. Generating as many rows would take longer than the benchmark."""

        def repeat(place: Path) -> None:
            for file in shutil.copytree(once, place).glob("*/*.gz"):
                file.write_bytes(file.read_bytes() * 10)

        return self._kept(f"tenfold-{(once := self.weather()).name}", repeat)

    def demo(self) -> Path:
        """Three years of 20,000 rows."""
        return self._kept("demo", generate)

    def feed(self) -> tuple[str, dict[str, Path]]:
        """Returns the kind of feed and the variables of the job `live`. A generated one is as large as the real one."""
        archive, aircraft = self.real / "current_obs/all_xml-2013-01-23.zip", self.real / "adsb/los-angeles.json"
        if archive.exists() and aircraft.exists():
            return "real", {"feed": archive, "aircraft": aircraft}
        made = self._kept("feed", lambda place: generate_live(place, stations=4113, aircraft=170))
        return "generated", {"feed": made / "all_xml.zip", "aircraft": made / "aircraft.json"}

    def shop(self, rows: int) -> Path:
        rows = self.scaled(rows)
        return self._kept(f"shop-{rows}", lambda place: shop.generate(place, rows))

    def days(self, count: int) -> Path:
        """A folder for each day up to `LAST_DAY`. A day has the same sales whatever the count."""

        def write(place: Path) -> None:
            for day in (LAST_DAY - timedelta(back) for back in range(count)):
                chance, lines = random.Random(str(day)), ["sale_id,store,product,quantity,price"]
                for sale in range(200):
                    store, product = chance.choice(["north", "south", "east", "west"]), chance.randrange(30)
                    lines.append(f"{sale},{store},{product},{chance.randrange(6)},{chance.uniform(1, 90):.2f}")
                (place / f"day={day}").mkdir(parents=True)
                (place / f"day={day}" / "sales.csv").write_text("\n".join(lines) + "\n")

        return self._kept(f"days-{count}", write)

    def _kept(self, name: str, write: Callable[[Path], None]) -> Path:
        if not (place := self.folder / name).exists():
            shutil.rmtree(draft := self.folder / "draft", ignore_errors=True)
            write(draft)
            draft.rename(place)
        # Otherwise the first program would pay for reading it from the disk.
        for file in filter(Path.is_file, place.rglob("*")):
            file.read_bytes()
        return place


def _write_project(folder: Path, model: dict[str, object]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "project.yml").write_text("name: bench\nmodules: [model.yml]\n")
    dumper = type("Plain", (yaml.SafeDumper,), {"ignore_aliases": lambda *_: True})
    (folder / "model.yml").write_text(yaml.dump(model, Dumper=dumper, sort_keys=False))
    return folder


def project_with_twenty_checks(folder: Path, rows: Path) -> Path:
    """Those of the Pandera script, on the Parquet files in `rows`."""
    checks = {name: {"kind": "range", "lower": low, "upper": high} for name, (low, high) in rival.RANGES.items()}
    checks |= {name: {"kind": "values", "values": values} for name, values in rival.VALUES.items()}
    checks |= {name: {"kind": "expression", "expression": f"{name} RLIKE '{p}'"} for name, p in rival.PATTERNS.items()}
    types = {"date": "date", "wind_direction": "int", "wind_speed": "float", "air_temperature": "float"}
    names = duckdb.sql(f"FROM read_parquet('{rows}/*.parquet', hive_partitioning = false)").columns
    fields = [
        {"name": name, "type": types.get(name, "string"), "nullable": name not in rival.REQUIRED} for name in names
    ]
    columns = [{"name": name, "checks": [{**check, "severity": "warn"}]} for name, check in checks.items()]
    relation = {"kind": "file", "format": "parquet", "location": str(rows), "schema": {"fields": fields}}
    return _write_project(folder, {"relations": {"rows": relation | {"columns": columns}}})


def project_with_targets(folder: Path, count: int) -> Path:
    """One job of yearly targets in a tree. Each joins its parent's output to the source, and has a check."""
    fields = [{"name": "id", "type": "int"}, *({"name": f"value_{number}", "type": "double"} for number in range(5))]
    stored = {"kind": "file", "format": "parquet", "partitions": [{"name": "year", "type": "int"}]}
    relations, mappings, targets = {}, {}, {}
    for number in range(count + 1):
        name, checks = f"t{number}", [{"kind": "expression", "expression": "id > 0"}]
        location = f"$basedir/{name}" if number else str(folder / name)
        relations[name] = stored | {"location": location, "schema": {"fields": fields}, "checks": checks}
        mappings[name] = {"kind": "relation", "relation": name, "partitions": {"year": "$year"}}
        if number:
            mappings[f"{name}_new"] = {"kind": "sql", "sql": f"SELECT a.* FROM t{number // 2} a JOIN t0 b USING (id)"}
            written = {"relation": name, "partition": {"year": "$year"}}
            targets[name] = {"kind": "relation", "mapping": f"{name}_new", **written}
    (source := folder / "t0" / f"year={YEAR}").mkdir(parents=True)
    values = ", ".join(f"id / {number + 1} AS value_{number}" for number in range(5))
    duckdb.sql(f"SELECT range::INT AS id, {values} FROM range(1, 1001)").write_parquet(str(source / "rows.parquet"))
    job = {"parameters": [{"name": "year", "type": "int"}], "targets": list(targets)}
    model = {"relations": relations, "mappings": mappings, "targets": targets, "jobs": {"main": job}}
    return _write_project(folder, {"environment": [f"basedir={folder}"], **model})
