"""Compares the Parquet files that two programs wrote."""

import math
from pathlib import Path

import duckdb

from benchmarks.processes import CaseError


def require_same_rows(ours: Path, theirs: Path) -> None:
    """Each folder in them is a table. Only the order of rows and the last digits of a double may differ."""
    names, others = _tables(ours), _tables(theirs)
    if not names or names != others:
        raise CaseError(f"{ours} has the tables {names}, and {theirs} has {others}")
    if not any(duckdb.read_parquet(_files(ours / name)).select("1").limit(1).fetchall() for name in names):
        raise CaseError(f"{ours} has no rows")
    for name in names:
        if difference := _difference(ours / name, theirs / name):
            raise CaseError(f"{ours / name} against {theirs / name}: {difference}")


def _files(table: Path) -> list[str]:
    """Leaves out hidden files and folders, as Spark does."""
    found = (file.relative_to(table) for file in table.rglob("*.parquet"))
    return [str(table / file) for file in found if not any(part.startswith(("_", ".")) for part in file.parts)]


def _tables(folder: Path) -> list[str]:
    return sorted(table.name for table in folder.glob("[!._]*") if _files(table))


def _difference(ours: Path, theirs: Path) -> str | None:
    with duckdb.connect() as database:
        database.execute("SET TimeZone = 'UTC'")
        columns, other_columns = _define_view(database, "ours", ours), _define_view(database, "theirs", theirs)
        if columns != other_columns:
            return f"the columns are {columns} against {other_columns}"
        # Doubles sort last, so that rows which differ only in their last digits end up side by side.
        order = ", ".join(f'"{name}"' for name, kind in sorted(columns, key=lambda column: column[1] == "DOUBLE"))
        left, right = (
            database.cursor().execute(f"FROM (FROM {one} EXCEPT ALL FROM {other}) ORDER BY {order}")
            for one, other in (("ours", "theirs"), ("theirs", "ours"))
        )
        while any(pair := (left.fetchone(), right.fetchone())):
            if not all(pair) or not all(map(_is_same, *pair, (kind for _, kind in columns))):
                return f"the row {pair[0]} against {pair[1]}"
    return None


def _define_view(database: duckdb.DuckDBPyConnection, name: str, table: Path) -> list[tuple[str, str]]:
    """Returns the names and types. Writers differ in whether they mark a timestamp as UTC."""
    rows = database.read_parquet(_files(table), hive_partitioning=True)
    kinds = ["TIMESTAMP" if str(kind).startswith("TIMESTAMP") else str(kind) for kind in rows.types]
    columns = list(zip(rows.columns, kinds, strict=True))
    rows.select(", ".join(f'"{column}"::{kind} AS "{column}"' for column, kind in columns)).create_view(name)
    return columns


def _is_same(ours: object, theirs: object, kind: str) -> bool:
    if kind == "DOUBLE" and isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-10, abs_tol=1e-10)
    return ours == theirs
