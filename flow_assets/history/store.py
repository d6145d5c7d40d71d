"""The history's Parquet files: `history/v1/TABLE/day=YYYY-MM-DD/NUMBER.parquet` in the state folder.

The two tables have files of the same names. That of `runs` comes last and goes first, and so is the commit of both.
A file `NUMBER-all.parquet` takes the place of all its day's files with a lower number.
"""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from flow_assets.common.errors import StorageError
from flow_assets.common.file_locks import locked, shared
from flow_assets.common.lock_waits import DEFAULT_TIMEOUT, lock_timeout
from flow_assets.common.state_folder import state_folder
from flow_assets.history.tables import RUN_METRICS, RUNS, TABLES
from flow_assets.storage.local import sync
from loader.project import Project

log = logging.getLogger(__name__)
_FILE = re.compile(r"\d{8}(-all)?\.parquet")
_DAY = re.compile(r"day=\d{4}-\d\d-\d\d")
_PARTIAL = ".partial"
_MOST_FILES = 16
# How many days before the latest are looked at for files to compact, which a reader may have held up.
_RECENT_DAYS = 3

RunRows = tuple[Mapping[str, Any], Sequence[Mapping[str, Any]]]
"""A run's row for `runs`, and its rows for `run_metrics`."""


class HistoryStore:
    def __init__(self, folder: Path, timeout: timedelta = DEFAULT_TIMEOUT) -> None:
        self.folder, self._timeout = folder, timeout
        self._writers, self._readers = folder / "writers.lock", folder / "readers.lock"

    @classmethod
    def of(cls, project: Project) -> Self:
        """Opens the store in the project's state folder, which other projects may share."""
        return cls(state_folder(project) / "history" / "v1", lock_timeout(project))

    def add(self, *runs: RunRows) -> None:
        """Adds each run's rows to both tables, unless they are there. A column that is left out is NULL."""
        with locked(self._writers, self._timeout):
            self._readers.touch()
            for day in sorted({_day_of(run["started_at"]) for run, _ in runs}):
                self._add(day, [each for each in runs if _day_of(each[0]["started_at"]) == day])
                try:
                    self._compact(day)
                except StorageError as error:
                    log.warning("the history was not compacted: %s", error)

    def _add(self, day: str, runs: Sequence[RunRows]) -> None:
        # A run of a merged deployment can belong to two projects.
        known = {(row["run_id"], row["project"]) for row in self._read("runs", day, ["run_id", "project"]).to_pylist()}
        if new := [(run, metrics) for run, metrics in runs if (run["run_id"], run.get("project")) not in known]:
            tables = {
                "runs": pa.Table.from_pylist([dict(run) for run, _ in new], RUNS),
                "run_metrics": pa.Table.from_pylist([dict(row) for _, metrics in new for row in metrics], RUN_METRICS),
            }
            self._commit(day, tables, "")

    @contextmanager
    def reading(self) -> Iterator[dict[str, list[Path]]]:
        """Each table's files, which stay while this is open."""
        with shared(self._readers, self._timeout):
            live = [(day, name) for day in self._days("runs") for name in self._live(day)]
            yield {table: [self.folder / table / day / name for day, name in live] for table in TABLES}

    def prune(self, project: str, before: datetime, dry_run: bool = False) -> int:
        """Removes the project's runs that ended before then, and counts them. Waits for readers."""

        def old_runs(day: str) -> set[str]:
            runs = self._read("runs", day, ["run_id", "project", "started_at", "ended_at"]).to_pylist()
            return {
                r["run_id"] for r in runs if r["project"] == project and (r["ended_at"] or r["started_at"]) < before
            }

        def without(table: pa.Table, runs: set[str]) -> pa.Table:
            pairs = zip(table["project"].to_pylist(), table["run_id"].to_pylist(), strict=True)
            return table.filter(pa.array([name != project or run not in runs for name, run in pairs], pa.bool_()))

        def days() -> list[str]:
            return sorted({day for table in TABLES for day in self._days(table) if day <= _day_of(before)})

        if dry_run or not days():
            with shared(self._readers, self._timeout):
                return sum(len(old_runs(day)) for day in days())
        removed = 0
        # In this order, so that runs are still added while a reader is waited for.
        with locked(self._readers, self._timeout), locked(self._writers, self._timeout):
            for day in days():
                if runs := old_runs(day):
                    self._commit(day, {table: without(self._read(table, day), runs) for table in TABLES}, "-all")
                    removed += len(runs)
                self._sweep(day)
                if not self._read("runs", day, ["run_id"]).num_rows:
                    self._remove(day)
        return removed

    def _days(self, table: str) -> list[str]:
        return [name for name in _names_in(self.folder / table) if _DAY.fullmatch(name)]

    def _live(self, day: str) -> list[str]:
        names = [name for name in _names_in(self.folder / "runs" / day) if _FILE.fullmatch(name)]
        return names[max((index for index, name in enumerate(names) if "-all" in name), default=0) :]

    def _read(self, table: str, day: str, columns: list[str] | None = None) -> pa.Table:
        parts = []
        for file in (self.folder / table / day / name for name in self._live(day)):
            try:
                parts.append(pq.ParquetFile(file).read(columns, use_threads=False))
            except (OSError, pa.ArrowException) as error:
                hint = f"If it is damaged, remove the folder {self.folder / 'runs' / day} and run: history refill"
                raise StorageError(f"cannot read {file}: {error}", hint=hint) from error
        return pa.concat_tables(parts) if parts else TABLES[table].empty_table()

    def _commit(self, day: str, tables: Mapping[str, pa.Table], suffix: str) -> None:
        live = self._live(day)
        name = f"{int(live[-1][:8]) + 1 if live else 1:08d}{suffix}.parquet"
        for table in ("run_metrics", "runs"):
            (folder := self.folder / table / day).mkdir(parents=True, exist_ok=True)
            pq.write_table(tables[table], folder / _PARTIAL, compression="zstd")
            sync(folder / _PARTIAL)
            (folder / _PARTIAL).replace(folder / name)
            sync(folder)

    def _compact(self, written: str) -> None:
        """Merges a day's files into one. If a reader is active, that is left to the next run."""
        days = self._days("runs")
        with locked(self._readers, wait=False) as is_alone:
            for day in {written, *days[-_RECENT_DAYS - 1 :]} if is_alone else ():
                if len(self._live(day)) > (_MOST_FILES if day == days[-1] else 1):
                    self._commit(day, {table: self._read(table, day) for table in TABLES}, "-all")
                self._sweep(day)

    def _sweep(self, day: str) -> None:
        """Removes what has been replaced, and what a killed writer left."""
        live = self._live(day)
        for table in ("runs", "run_metrics"):
            for name in _names_in(folder := self.folder / table / day):
                if name not in live and (name == _PARTIAL or _FILE.fullmatch(name)):
                    (folder / name).unlink()

    def _remove(self, day: str) -> None:
        live = self._live(day)
        for table in ("runs", "run_metrics"):
            for name in live:
                (self.folder / table / day / name).unlink()
            with suppress(OSError):
                (self.folder / table / day).rmdir()


def _day_of(moment: datetime) -> str:
    return f"day={moment.astimezone(UTC).date()}"


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(entry.name for entry in folder.iterdir())
    except FileNotFoundError:
        return []
