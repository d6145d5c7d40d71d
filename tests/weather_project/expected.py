"""Compares the example's output with answers that were computed without Spark."""

import csv

import pytest
from pyarrow import parquet

FIGURES = [f"{kind}_{what}" for what in ("wind_speed", "temperature") for kind in ("min", "max", "avg")]


def assert_matches_expected(shop, real_data, year):
    with (real_data / "expected" / "aggregates.csv").open() as file:
        expected = {row["country"]: row for row in csv.DictReader(file) if row["year"] == year}
    built = parquet.read_table(shop.data / "out" / "aggregates" / f"year={year}", partitioning=None)
    assert built.column_names == ["country", *FIGURES]
    assert sorted(row["country"] or "" for row in built.to_pylist()) == sorted(expected)
    for row in built.to_pylist():
        wanted = [float(text) if (text := expected[row["country"] or ""][name]) else None for name in FIGURES]
        assert [row[name] for name in FIGURES] == pytest.approx(wanted, abs=0.001), row["country"]
    measurements = parquet.read_table(shop.data / "out" / "measurements" / f"year={year}", partitioning=None)
    assert (measurements.num_rows, measurements.num_columns) == (
        sum(int(r["measurements"]) for r in expected.values()),
        12,
    )
