"""The history's tables in DuckDB, which may read their files and nothing else."""

import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any, TypeVar

import duckdb
import pyarrow.parquet as pq

from flow_assets.common.errors import BuildError
from flow_assets.history.store import HistoryStore
from flow_assets.history.tables import TABLES

T = TypeVar("T")
Row = dict[str, Any]
Cells = Sequence[str | None]

MOST_ROWS = 2**61
"""DuckDB refuses a LIMIT that is much larger."""
_BATCH = 10_000
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # What a sort or a join needs beyond this goes to disk.
    "memory_limit": "2GB",
}
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)")
_NESTED = re.compile(r"(STRUCT|MAP)\(.*|.*\]", re.DOTALL)
_ONLY_READS = "a query of the history can only read: write one SELECT"
_TABLES_HINT = "The tables are runs and run_metrics. To see the columns: history sql 'DESCRIBE runs'"


class QueryError(BuildError):
    """A query is wrong, or a file of the history cannot be read."""


@dataclass(frozen=True)
class TextResult:
    columns: list[str]
    numeric: list[bool]
    batches: Iterator[Sequence[Cells]]
    """The rows, fetched lazily."""


class Tables:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def rows(self, query: str, **parameters: object) -> list[Row]:
        """Runs a trusted query, and returns all its rows."""
        result = self._stoppably(self._connection.execute, query, parameters)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in self._stoppably(result.fetchall)]

    def as_text(self, query: str, limit: int | None = None) -> TextResult:
        """Runs a user's read-only query. DuckDB formats the values, nested ones as JSON."""
        # Nothing that writes is allowed in a subquery, not even the COPY that a WITH clause may hold.
        source = f"FROM (\n{self._one_select(query)}\n)"
        with _lines_of_subquery():
            columns = [(row["column_name"], row["column_type"]) for row in self.rows(f"DESCRIBE SELECT * {source}")]
        cells = [
            f"{'to_json' if _NESTED.fullmatch(kind) else ''}(#{position})::VARCHAR"
            for position, (_, kind) in enumerate(columns, 1)
        ]
        most = "" if limit is None else f"LIMIT {min(limit, MOST_ROWS)}"
        numeric = [bool(_NUMERIC.fullmatch(kind)) for _, kind in columns]
        batches = self._batches(f"SELECT {', '.join(cells)} {source} {most}")
        return TextResult([name for name, _ in columns], numeric, batches)

    def _batches(self, query: str) -> Iterator[Sequence[Cells]]:
        with _lines_of_subquery():
            result = self._stoppably(self._connection.execute, query)
            while batch := self._stoppably(result.fetchmany, _BATCH):
                yield batch

    def _stoppably(self, work: Callable[..., T], *arguments: object) -> T:
        """Runs the call in another thread, since DuckDB does not notice Ctrl-C while it computes."""
        # Not a pool's future: Ctrl-C in the middle of `submit` would leave the work running, and no handle on it.
        future: Future[T] = Future()

        def compute() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(*arguments))
                except BaseException as error:
                    future.set_exception(error)

        try:
            Thread(target=compute).start()
            # With a time-out, since the signal may reach one of DuckDB's threads and not wake this one.
            while not wait([future], 0.1).done:
                pass
        finally:
            while not (future.cancel() or future.done()):
                self._connection.interrupt()
                wait([future], 0.1)
        return future.result()

    def _one_select(self, query: str) -> str:
        """Checks that the query is a single SELECT, and strips its final semicolon."""
        try:
            encoded = query.encode()
        except UnicodeEncodeError:
            raise QueryError("the query is not valid UTF-8") from None
        if not (statements := self._connection.extract_statements(query)):
            raise QueryError("the query is empty", hint=_TABLES_HINT)
        # Tokens are counted in bytes. DuckDB's own count of statements is more than one for a PIVOT.
        starts = (start for start, _ in duckdb.tokenize(query))
        end = next((start for start in starts if encoded[start : start + 1] == b";"), len(encoded))
        if self._connection.extract_statements(encoded[end:].decode()):
            raise QueryError("there is more than one statement", hint="Run one query at a time.")
        if statements[-1].type.name not in ("SELECT", "MULTI"):
            raise QueryError(_ONLY_READS, hint="To keep the result, add --csv and redirect it.")
        return encoded[:end].decode()


@contextmanager
def _lines_of_subquery() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        error.args = (re.sub(r"(?m)^LINE (\d+):", lambda line: f"LINE {max(int(line[1]) - 1, 1)}:", str(error)),)
        raise


@contextmanager
def open_tables(store: HistoryStore) -> Iterator[Tables]:
    """`runs` and `run_metrics` as they are now, each with the column `day`. Times are in UTC."""
    with store.reading() as files, tempfile.TemporaryDirectory(prefix="flow-assets-history-") as name:
        # DuckDB would take a `[` in the state folder's path for a pattern, and a `job=x` for a column.
        (link := Path(name, "history")).symlink_to(store.folder)
        linked = {
            table: [link / file.relative_to(store.folder) for file in files[table]] or [_empty_file(Path(name), table)]
            for table in TABLES
        }
        try:
            with duckdb.connect(config=_SETTINGS | {"temp_directory": f"{name}/spill"}) as connection:
                _prepare(connection, linked)
                yield Tables(connection)
        except duckdb.Error as error:
            raise _explained(error, str(error).replace(str(link), str(store.folder))) from error


def _empty_file(folder: Path, table: str) -> Path:
    file = folder / table / "day=1970-01-01" / "empty.parquet"
    file.parent.mkdir(parents=True)
    pq.ParquetWriter(file, TABLES[table]).close()
    return file


def _listed(paths: Sequence[Path]) -> str:
    return "[" + ", ".join("'" + str(path).replace("'", "''") + "'" for path in paths) + "]"


def _prepare(connection: duckdb.DuckDBPyConnection, files: Mapping[str, Sequence[Path]]) -> None:
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    for table, paths in files.items():
        source = f"read_parquet({_listed(paths)}, hive_partitioning = true, hive_types = {{day: DATE}})"
        connection.execute(f"CREATE VIEW {table} AS FROM {source}")
    connection.execute(f"SET allowed_paths = {_listed([path for paths in files.values() for path in paths])}")
    connection.execute("SET enable_external_access = false; SET lock_configuration = true")


def _explained(error: duckdb.Error, text: str) -> QueryError:
    if isinstance(error, duckdb.PermissionException):
        return QueryError("a query of the history cannot use other files or the network", hint=_TABLES_HINT)
    if isinstance(error, duckdb.CatalogException) and "Table with name" in text:
        # DuckDB's guess is often one of its own system tables.
        return QueryError(re.sub(r"\nDid you mean.*", "", text), hint=_TABLES_HINT)
    if isinstance(error, duckdb.OutOfMemoryException):
        message = f"the query needs more than {_SETTINGS['memory_limit']} of memory"
        return QueryError(message, hint="Narrow it, such as with: WHERE day >= current_date - 30")
    return QueryError(text)
