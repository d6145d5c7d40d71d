"""Times the `nearest` mapping on more and more positions, against a plain box join that has to give the same rows."""

import math
import shutil
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from flow_assets.core.execution import Execution
from flow_assets.core.runtime import Runtime
from flow_assets.engines.selection import start_spark
from flow_assets.kinds.mappings.sphere import EARTH_RADIUS_KM
from flow_assets.kinds.registry import open_project
from flow_assets.storage.stores import Stores
from loader.project import Overrides

STATIONS, TOWNS, LIMIT_KM, REPEATS, FILES = 30_000, 300, 50, 3, 4
SIZES = FEW, SMALL, LARGE = 1_000, 100_000, 1_000_000
"""The first shows what indexing the stations costs."""
REACH = math.degrees(LIMIT_KM / EARTH_RADIUS_KM) * 1.01
"""Half the box, in degrees of latitude. No position is near a pole or the date line, where a box fails."""
MODEL = f"""
relations:
  stations: {{kind: file, format: parquet, location: "${{project.basedir}}/stations"}}
  positions: {{kind: file, format: parquet, location: "${{project.basedir}}/positions_$size"}}
mappings:
  stations: {{kind: relation, relation: stations}}
  positions: {{kind: relation, relation: positions}}
  nearest:
    kind: nearest
    left: positions
    right: stations
    maxDistanceKm: {LIMIT_KM}
    mode: inner
    tieBreak: id
    columns: id
    prefix: station_
  box:
    kind: sql
    sql: |
      WITH p AS (SELECT *, {REACH}D / cos(radians(latitude)) AS width FROM positions),
      pairs AS (
        SELECT /*+ BROADCAST(s) */ p.id, s.id AS station_id, 2 * {EARTH_RADIUS_KM}D * asin(sqrt(
          pow(sin(radians(s.latitude - p.latitude) / 2), 2) +
          pow(sin(radians(s.longitude - p.longitude) / 2), 2) * cos(radians(p.latitude)) * cos(radians(s.latitude))
        )) AS km
        FROM p JOIN stations s ON abs(s.latitude - p.latitude) <= {REACH}D AND abs(s.longitude - p.longitude) <= width)
      SELECT id, min_by(station_id, struct(km, station_id)) AS station_id, min(km) AS distance_km
      -- In a WHERE, Spark would move the limit into the join, and measure every pair.
      FROM pairs GROUP BY id HAVING distance_km <= {LIMIT_KM}
"""


def generate(folder: Path, count: int, seed: int) -> None:
    """Nine in ten lie around towns, of which a few are far more crowded than the rest. The others lie anywhere."""
    towns = np.random.default_rng(0).uniform((-55, -165), (60, 165), (TOWNS, 2))
    dice, shares = np.random.default_rng(seed), 1 / np.arange(1, TOWNS + 1)
    places = dice.choice(towns, count, p=shares / shares.sum()) + dice.normal(0, 0.7, (count, 2))
    places[::10] = dice.uniform((-55, -165), (60, 165), places[::10].shape)
    table = pa.table({"id": np.arange(count), "latitude": places[:, 0], "longitude": places[:, 1]})
    folder.mkdir()
    for number in range(FILES):
        pq.write_table(table.slice(number * count // FILES, count // FILES), folder / f"{number}.parquet")


def timed(folder: Path, mapping: str, size: int) -> float:
    """From Parquet to Parquet."""
    project = open_project(folder, Overrides({"size": str(size)}))
    start, output = time.perf_counter(), folder / f"{mapping}_{size}"

    def write(execution: Execution) -> None:
        shutil.rmtree(output, ignore_errors=True)
        rows = execution.outputs(project.scope().entity("mapping", mapping))["main"]
        rows.select("id", "station_id", "distance_km").write.parquet(f"file://{output}")

    Runtime(project, Stores(project), partial(start_spark, project)).executed(write)
    seconds = time.perf_counter() - start
    print(f"{mapping}, {size:,}: {seconds:.1f} s", file=sys.stderr)
    return seconds


def compared(folder: Path, size: int) -> int:
    """The count of rows. Exits unless both ways gave the same."""
    ((rows, different),) = duckdb.sql(f"""
        SELECT count(*), count(*) FILTER (
            (a.station_id = b.station_id AND abs(a.distance_km - b.distance_km) < 1e-6) IS NOT TRUE)
        FROM '{folder}/nearest_{size}/*.parquet' a FULL JOIN '{folder}/box_{size}/*.parquet' b USING (id)
    """).fetchall()
    if different or not rows:
        sys.exit(f"{size:,} positions: {different:,} of {rows:,} rows differ")
    return int(rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "project.yml").write_text("name: bench\nmodules: [model.yml]\n")
        (folder / "model.yml").write_text(MODEL)
        generate(folder / "stations", STATIONS, seed=1)
        for size in SIZES:
            generate(folder / f"positions_{size}", size, seed=2)
        # The first queries start the engine.
        timed(folder, "nearest", SMALL)
        timed(folder, "box", FEW)
        seconds: dict[tuple[str, int], list[float]] = {}
        for turn in range(REPEATS):
            # In turns, so that other work on the machine slows all alike.
            for size in SIZES:
                for mapping in ("nearest", "box"):
                    # That one takes minutes.
                    if (mapping, size) != ("box", LARGE) or turn == REPEATS - 1:
                        seconds.setdefault((mapping, size), []).append(timed(folder, mapping, size))
        median = {key: statistics.median(values) for key, values in seconds.items()}
        print(f"{STATIONS:,} stations within {LIMIT_KM} km; the median, and each run")
        for size in SIZES:
            print(f"{size:,} positions, the same {compared(folder, size):,} rows both ways")
            for mapping in ("nearest", "box"):
                runs = ", ".join(f"{each:.1f}" for each in seconds[mapping, size])
                print(f"  {mapping}: {median[mapping, size]:.1f} s ({runs})")
            print(f"  box / nearest: {median['box', size] / median['nearest', size]:.2f}")
        for mapping in ("nearest", "box"):
            print(f"{mapping}, {LARGE:,} / {SMALL:,}: {median[mapping, LARGE] / median[mapping, SMALL]:.1f}")


if __name__ == "__main__":
    main()
