"""Computes a target's rows on both engines, into a temporary folder, and compares them."""

from __future__ import annotations

import json
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import duckdb

from flow_assets.build.staging import as_staged
from flow_assets.build.writing_target import WritingTarget
from flow_assets.common.errors import MissingInput, MissingJava
from flow_assets.core.runtime import Runtime
from flow_assets.engines.choice import on_sail, on_spark
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.spark.errors import explain
from loader.errors import FlowAssetsError, counted

_EXAMPLES, _BATCH, _TOLERANCE = 3, 10_000, 1e-11
Columns = list[tuple[str, str]]
"""The name and type of each."""


class Agreement(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    NOT_COMPARED = "not compared"


@dataclass(frozen=True)
class Comparison:
    agreement: Agreement
    summary: str
    examples: Sequence[str] = ()


@dataclass(frozen=True)
class Computed:
    """An engine's rows, as Parquet files whose columns are called `c0`, `c1` and so on."""

    columns: Columns
    folder: Path


def compare_engines(target: WritingTarget, runtime: Runtime) -> Comparison:
    """Both engines read the inputs as they are published."""
    if reason := runtime.why_never_sail(target):
        return _only_on_spark(reason)
    # A web API might answer differently the second time.
    fetched: dict[int, Any] = {}
    with tempfile.TemporaryDirectory(prefix="flow-assets-compare-") as folder:
        try:
            sail = on_sail(partial(_computed, target, runtime, Path(folder, "sail")), fetched)
        except NeedsSpark as needs:
            return _only_on_spark(needs.reason)
        if isinstance(sail, MissingInput):
            return Comparison(Agreement.NOT_COMPARED, f"build its input first: {sail.message}")
        spark = on_spark(partial(_computed, target, runtime, Path(folder, "spark")), fetched)
        if isinstance(sail, Computed) and isinstance(spark, Computed):
            return compare_rows(spark, sail, Path(folder, "spill"))
    errors = {name: each for name, each in (("Spark", spark), ("Sail", sail)) if isinstance(each, FlowAssetsError)}
    lines = [f"{name}: {error}" for name, error in errors.items()]
    if len(errors) == 1:
        return Comparison(Agreement.DIFFERENT, f"it fails only on {next(iter(errors))}", lines)
    return Comparison(Agreement.NOT_COMPARED, "it fails on both engines", lines)


def _only_on_spark(reason: str) -> Comparison:
    return Comparison(Agreement.NOT_COMPARED, f"it runs only on Spark, because of {reason}")


def _computed(target: WritingTarget, runtime: Runtime, folder: Path) -> Computed | FlowAssetsError:
    try:
        with runtime.execution() as execution:
            rows = as_staged(target.rows(execution), target.output(), execution)
            rows.toDF(*(f"c{at}" for at in range(len(rows.columns)))).write.parquet(f"file://{folder}")
            return Computed(rows.dtypes, folder)
    except MissingJava:
        raise
    except Exception as error:
        return explain(error)


def compare_rows(spark: Computed, sail: Computed, spill: Path) -> Comparison:
    """The order of rows does not count, nor do the last bits of floating-point numbers."""
    if spark.columns != sail.columns:
        pairs = zip_longest(spark.columns, sail.columns, fillvalue=("no", "column"))
        lines = [f"Spark: {' '.join(one)}; Sail: {' '.join(other)}" for one, other in pairs if one != other]
        return Comparison(Agreement.DIFFERENT, "the columns differ", lines)
    with duckdb.connect(config={"temp_directory": str(spill), "autoinstall_known_extensions": False}) as database:
        counts = [_add_view(database, name, each) for name, each in (("spark", spark), ("sail", sail))]
        unmatched = [_unmatched(database, *sides, spark.columns) for sides in (("spark", "sail"), ("sail", "spark"))]
        close, different, examples = 0, 0, list[str]()
        for one, other in zip_longest(*unmatched):
            if one and other and all(map(_is_close, one, other)):
                close += 1
                continue
            if (different := different + 1) <= _EXAMPLES:
                examples += [f"only {n}: {_shown(r, spark.columns)}" for n, r in (("Spark", one), ("Sail", other)) if r]
    if counts[0] != counts[1]:
        return Comparison(Agreement.DIFFERENT, f"{counted(counts[0], 'row')} on Spark, {counts[1]:,} on Sail", examples)
    if different:
        return Comparison(Agreement.DIFFERENT, f"{different:,} of {counted(counts[0], 'row')}", examples)
    rounding = f"; the last bits of a floating-point number differ in {close:,}" if close else ""
    return Comparison(Agreement.SAME, counted(counts[0], "row") + rounding)


def _has_floats(kind: str) -> bool:
    return "double" in kind or "float" in kind


def _add_view(database: duckdb.DuckDBPyConnection, name: str, computed: Computed) -> int:
    """Each cell is JSON text, which tells -0.0 from 0.0. Returns the number of rows."""
    kinds = [kind for _, kind in computed.columns]
    cells = [
        f"to_json(c{at}{'' if _has_floats(kind) else '::VARCHAR'})::VARCHAR AS c{at}" for at, kind in enumerate(kinds)
    ]
    files = [str(file) for file in computed.folder.glob("*.parquet")]
    if files and (stored := database.read_parquet(files)).limit(1).count("*").fetchall()[0][0]:
        rows = stored.select(", ".join(cells))
    else:
        rows = database.sql(f"SELECT {', '.join(f'NULL::VARCHAR AS c{at}' for at in range(len(kinds)))} LIMIT 0")
    rows.create_view(name)
    return int(rows.count("*").fetchall()[0][0])


def _unmatched(database: duckdb.DuckDBPyConnection, side: str, other: str, columns: Columns) -> Iterator[list[Any]]:
    """The rows that the other side lacks, in an order in which nearly equal rows have the same place."""
    exact = [f"c{at}" for at, (_, kind) in enumerate(columns) if not _has_floats(kind)]
    floats = [f"c{at}" for at, (_, kind) in enumerate(columns) if _has_floats(kind)]
    by_number = [f"try_cast({name} AS {kind})" for kind in ("FLOAT", "DOUBLE") for name in floats]
    order = ", ".join([*exact, *by_number, *floats])
    cursor = database.cursor().execute(f"FROM (FROM {side} EXCEPT ALL FROM {other}) ORDER BY {order}")
    while rows := cursor.fetchmany(_BATCH):
        yield from ([cell and json.loads(cell) for cell in row] for row in rows)


def _is_close(one: Any, other: Any) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return repr(one) == repr(other) or (one != other and math.isclose(one, other, rel_tol=_TOLERANCE))
    if isinstance(one, dict) and isinstance(other, dict):
        return _is_close(list(map(list, one.items())), list(map(list, other.items())))
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_close, one, other))
    return bool(one == other)


def _shown(row: list[Any], columns: Columns) -> str:
    return json.dumps({name: cell for (name, _), cell in zip(columns, row, strict=True)}, ensure_ascii=False)[:300]
