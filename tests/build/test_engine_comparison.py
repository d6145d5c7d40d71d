"""The comparison is given rows that differ, which the engines themselves never give."""

import math

import pyarrow as pa
import pytest
from pyarrow import parquet

from flow_assets.build.engine_comparison import Agreement, Computed, compare_rows

COLUMNS = [("name", "string"), ("total", "double")]


@pytest.fixture
def compared(tmp_path):
    def computed(engine, rows, columns):
        (folder := tmp_path / engine).mkdir()
        if rows:
            names, totals = zip(*rows, strict=True)
            parquet.write_table(pa.table({"c0": names, "c1": pa.array(totals, pa.float64())}), folder / "a.parquet")
        return Computed(columns, folder)

    return lambda spark, sail, columns=COLUMNS: compare_rows(
        computed("spark", spark, COLUMNS), computed("sail", sail, columns), tmp_path / "spill"
    )


def test_the_order_of_rows_and_the_last_bits_do_not_count(compared):
    rest = [("b", math.nan), (None, None), ("c", math.inf), ("a", 9.0)]
    found = compared([("a", 0.1 + 0.2), ("a", 10.0), *rest], [*rest, ("a", math.nextafter(10, 0)), ("a", 0.3)])
    assert found.agreement is Agreement.SAME
    assert found.summary == "6 rows; the last bits of a floating-point number differ in 2"


@pytest.mark.parametrize(
    ("spark", "sail", "summary"),
    [
        ([("a", 1.0)], [("a", 1.000001)], "1 of 1 row"),
        ([("a", 0.0)], [("a", -0.0)], "1 of 1 row"),
        ([("a", math.nan)], [("a", None)], "1 of 1 row"),
        ([("", 1.0), ("x", 1.0)], [(None, 1.0), ("x", 1.0)], "1 of 2 rows"),
        ([("a", 1.0), ("a", 1.0), ("b", 1.0)], [("a", 1.0), ("b", 1.0), ("b", 1.0)], "1 of 3 rows"),
        ([("a", 1.0)], [], "1 row on Spark, 0 on Sail"),
    ],
)
def test_any_other_difference_counts(compared, spark, sail, summary):
    found = compared(spark, sail)
    assert (found.agreement, found.summary) == (Agreement.DIFFERENT, summary)


def test_it_shows_the_rows_that_differ(compared):
    assert compared([("a", 1.5), ("b", 2.0)], [("a", 1.5), ("b", 3.0)]).examples == [
        'only Spark: {"name": "b", "total": 2.0}',
        'only Sail: {"name": "b", "total": 3.0}',
    ]


def test_it_shows_the_types_that_differ(compared):
    found = compared([], [], [("name", "string"), ("total", "float")])
    assert (found.agreement, found.examples) == (Agreement.DIFFERENT, ["Spark: total double; Sail: total float"])
