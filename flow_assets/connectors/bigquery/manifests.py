"""The manifests of a table's builds, in a small table beside it. See docs/storage.md."""

from __future__ import annotations

import tempfile
import uuid
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from google.cloud import bigquery

from flow_assets.common.errors import ForeignData
from flow_assets.connectors.bigquery.table import BigQueryTable, creation_of
from flow_assets.core.relations.manifest_store import ManifestEntry, ManifestStore
from flow_assets.storage.manifest import Manifest

_FIELDS = [
    bigquery.SchemaField("day", "DATE"),
    bigquery.SchemaField("table_version", "STRING"),
    bigquery.SchemaField("manifest", "STRING"),
]
_ANNOUNCED = "announced "
_ARROW = pa.schema([("day", pa.date32()), ("table_version", pa.string()), ("manifest", pa.string())])


@dataclass(frozen=True)
class BigQueryManifest(ManifestEntry):
    table_version: str | None
    """An entry cannot be committed with the rows, so it counts only while they still have this version."""
    location: str | None
    """The table's region, which is not stored."""

    @property
    def created(self) -> str:
        return self.manifest.build.created if self.manifest.build else ""

    def is_about(self, live: bigquery.Table) -> bool:
        """Whether the entry describes this table, and not an earlier one of the same name."""
        last_time = (self.table_version or "").split(" ")[:2][-1]
        with suppress(ValueError):
            return not live.created or datetime.fromisoformat(last_time) >= live.created
        return True


@dataclass(frozen=True)
class BigQueryManifests(ManifestStore[BigQueryManifest, bigquery.Table]):
    """Keeps one entry for the whole table and one per day, each in its own partition, so reading needs no query."""

    of: BigQueryTable

    def _table(self, by_day: bool) -> BigQueryTable:
        return replace(self.of, name=self.of.name + ("_flow_assets_days" if by_day else "_flow_assets"), day=None)

    @property
    def _whole(self) -> BigQueryTable:
        return self._table(self.of.day is not None)

    def _entries(self, day: date | None, live: bigquery.Table) -> dict[date | None, BigQueryManifest]:
        """Read the entry of one day, or without a day all entries."""
        if self._whole.find() is None:
            return {}
        rows = [row for page in self._whole.on(day).pages(_FIELDS) for row in page]
        entries = {}
        for row in sorted(rows, key=lambda row: (row["table_version"] or "").startswith(_ANNOUNCED)):
            if not (manifest := self.decode((row["manifest"] or "").encode(), f"the manifest of the table {self.of}")):
                continue
            if not (version := row["table_version"] or "").startswith(_ANNOUNCED):
                entries[row["day"]] = BigQueryManifest(manifest, version or None, live.location)
            elif version.startswith(f"{_ANNOUNCED}{creation_of(live)} ") and (
                job := self.of.loaded_by(version.split()[-1], live.location)
            ):
                version_after = self.of.on(row["day"]).version_after(job, live)
                entries[row["day"]] = BigQueryManifest(manifest, version_after, live.location)
        return entries

    def find(self, live: bigquery.Table) -> BigQueryManifest | None:
        entry = self._entries(self.of.day, live).get(self.of.day)
        return entry if entry and entry.is_about(live) else None

    def days(self, live: bigquery.Table) -> dict[date, BigQueryManifest]:
        # Any day chooses the table of the days.
        entries = BigQueryManifests(self.of.on(date(2000, 1, 1)))._entries(None, live)
        return {day: entry for day, entry in entries.items() if day and entry.is_about(live)}

    def put(self, entry: BigQueryManifest) -> None:
        self._write([entry], entry.location)

    def announce(self, earlier: BigQueryManifest | None, manifest: Manifest, series: str, live: bigquery.Table) -> None:
        """Before a load: `manifest` takes the place of the earlier entry as soon as a job of `series` has succeeded."""
        announced = BigQueryManifest(manifest, f"{_ANNOUNCED}{creation_of(live)} {series}", live.location)
        self._write([earlier, announced] if earlier else [announced], live.location)

    def _write(self, entries: list[BigQueryManifest], location: str | None) -> None:
        whole, config = self._whole, bigquery.LoadJobConfig(schema=_FIELDS, source_format="PARQUET")
        config.write_disposition, wanted = "WRITE_TRUNCATE", bigquery.Table(whole.reference, _FIELDS)
        wanted.description = f"What flow-assets last built in {self.of.name}. Without it, that is built again."
        if self.of.day:
            wanted.time_partitioning = config.time_partitioning = bigquery.TimePartitioning(field="day")
        if whole.find() is None:
            whole.create(wanted, location)
        rows = [
            {"day": self.of.day, "table_version": entry.table_version, "manifest": entry.manifest.model_dump_json()}
            for entry in entries
        ]
        with tempfile.TemporaryDirectory() as folder:
            pq.write_table(pa.Table.from_pylist(rows, _ARROW), path := Path(folder, "entry.parquet"))
            whole.on(self.of.day).load(path, config, f"flow_assets_{uuid.uuid4().hex}", location)

    def refuse_foreign(self, projects: Container[str], live: bigquery.Table) -> None:
        """Raises if another project built rows of `of`: the table and its days have entries of their own."""
        whole = BigQueryManifests(self.of.on(None)).find(live)
        if self.of.day is None:
            entries = [whole, *self.days(live).values()]
        else:
            own = self.find(live)
            is_in_whole = whole and not (own and own.created > whole.created) and self.of.has_rows(live)
            entries = [own, whole if is_in_whole else None]
        for entry in filter(None, entries):
            if record := entry.foreign_record(projects):
                raise ForeignData(
                    f"the BigQuery table {self.of} holds the output of the project '{record.project}'",
                    hint="Use another table. To replace or remove it, or if this project was renamed, add --take-over.",
                )

    def forget_days(self) -> None:
        self._table(by_day=True).on(self.of.day).drop()

    def forget(self) -> None:
        """Remove the entries whose rows a removal of `of` touches."""
        self.forget_days()
        whole = BigQueryManifests(self.of.on(None))
        if self.of.day and (live := whole.of.find()) and (entry := whole.find(live)):
            # The other days still hold what that project built and appended.
            whole.put(replace(entry, table_version=creation_of(live)))
        else:
            self._table(by_day=False).drop()

    def exists(self) -> bool:
        return any(self._table(by_day).find() is not None for by_day in (False, True))
