"""Hands listed files to Spark's readers, and rows to its writers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.layout import Layout, PartitionFiles
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import note_scan
from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, columns_of, empty_frame, spark_schema, spark_type
from flow_assets.storage.store import StoredFile
from loader.field_types import STRING, Column, FieldType
from loader.partition_names import partition_text
from loader.resources import escape_glob

# The short name is not registered in the pyspark package.
_SPARK_NAMES = {"avro": "org.apache.spark.sql.avro.AvroFileFormat"}
# Hadoop takes the name of the checksum file of `10:00.csv` for a URL.
_WITHOUT_CHECKSUMS = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}
KNOWN_FORMATS = ("avro", "binaryFile", "csv", "excel", "json", "orc", "parquet", "text", "xml")


@dataclass(frozen=True)
class Format(FormatOptions):
    name_column: str | None = None
    """Takes the name of each row's file."""
    path_column: str | None = None
    """Takes the URL by which Spark has read each row's file."""

    @property
    def spark_name(self) -> str:
        return _SPARK_NAMES.get(self.name.lower(), self.name)

    @property
    def holds_types(self) -> bool:
        return self.name.lower() in ("parquet", "orc")

    def read_back(
        self, parts: Sequence[PartitionFiles], layout: Layout, columns: Sequence[Column] | None, execution: Execution
    ) -> sql.DataFrame:
        """Our own output, value for value."""
        stored = self
        if stored.holds_types and any(part.files for part in parts):
            columns = None
        elif stored.is_parsed and not execution.lenient:
            stored = stored.defaulting(mode="FAILFAST")
        return stored.read(parts, layout, columns, execution)

    def write(self, frame: sql.DataFrame, path: str, partition_by: Sequence[str]) -> None:
        # By default, Spark counts old dates in an ORC file by the Julian calendar, which Arrow does not know.
        written = self.defaulting(**({"orc.proleptic.gregorian": "true"} if self.is_a("orc") else {}))
        writer = frame.write.format(self.spark_name).options(**written.options)
        (writer.partitionBy(*partition_by) if partition_by else writer).save(path)

    def read(
        self, parts: Sequence[PartitionFiles], layout: Layout, columns: Sequence[Column] | None, execution: Execution
    ) -> sql.DataFrame:
        """Exactly the parts' files. Without `columns`, the format infers them."""
        keys = [Column(key.name, key.type) for key in layout.keys]
        parts = [part for part in parts if part.files]
        if not parts:
            if columns is None:
                raise BuildError(f"{layout.location} holds no files to take the columns from", hint="Add a 'schema'.")
            named = [Column(self.name_column, STRING)] if self.name_column else []
            return empty_frame(execution.spark, [*without(columns, keys), *named, *keys])
        groups: dict[tuple[tuple[str, ...], object], list[PartitionFiles]] = {}
        # CSV goes by position, so it matters whether a key that is among the columns is in the files too.
        keys_in_doubt = self.is_a("csv") and layout.is_hive and without(columns or [], keys) != (columns or [])
        for part in parts:
            together = layout.is_hive and not (keys_in_doubt and part.holds_every_column)
            for deeper, piece in _by_deeper_keys(part, layout).items():
                place = part.root if together else (part.root, *part.values.items(), deeper and part.folders[0].uri)
                groups.setdefault((deeper, place), []).append(piece)
        has_deeper = any(deeper for deeper, _ in groups)
        if columns is None and (has_deeper or (len(parts) > 1 and keys)):
            columns = columns_of(self.scan(parts, None, execution).schema)
        frames = []
        for (deeper, _), group in groups.items():
            stored = without(columns or [], keys) if keys_in_doubt and not group[0].holds_every_column else columns
            # Spark would take `zip=01067` for a number.
            texts = without([Column(name, STRING) for name in deeper], keys)
            stored = [*without(stored or [], texts), *texts] if texts else stored
            frames.append(self._read_group(group, layout, keys, stored, execution))
        return reduce(lambda left, right: left.unionByName(right, allowMissingColumns=has_deeper), frames)

    def scan(
        self, parts: Sequence[PartitionFiles], columns: Sequence[Column] | None, execution: Execution
    ) -> sql.DataFrame:
        """Only what the files themselves hold."""
        return replace(self, name_column=None, path_column=None)._load(parts, columns, None, execution)

    def _read_group(
        self,
        parts: list[PartitionFiles],
        layout: Layout,
        keys: list[Column],
        columns: Sequence[Column] | None,
        ex: Execution,
    ) -> sql.DataFrame:
        if layout.is_hive and len(parts) > 1:
            assert columns is not None
            frame = self._load(parts, [*columns, *without(keys, columns)], parts[0].root, ex)
            last = [key.name for key in keys] if self.name_column else []
            return frame.select(*map(column, [*frame.drop(*last).columns, *last])) if last else frame
        nested = len(parts) == 1 and len(parts[0].folders) > 1 and not layout.recursive
        frame = self._load(parts, columns, parts[0].folders[0].uri if nested else None, ex)
        for key in keys:
            value = parts[0].values.get(key.name)
            constant = F.lit(None if value is None else partition_text(value)).cast(spark_type(key.type))
            frame = frame.drop(key.name).withColumn(key.name, constant)
        return frame

    def _load(
        self, parts: Sequence[PartitionFiles], columns: Sequence[Column] | None, base: str | None, execution: Execution
    ) -> sql.DataFrame:
        files = [file for part in parts for file in part.files]
        reader = execution.spark.read.format(self.spark_name).options(**self.options)
        if any(":" in file.name for file in files):
            reader = reader.options(**_WITHOUT_CHECKSUMS)
        path_of = execution.files.readable(files)
        stored = columns
        if columns is not None:
            stored = [replace(c, type=_as_avro(c.type)) for c in columns] if self.is_a("avro") else columns
            reader = reader.schema(spark_schema(stored))
        if base is not None:
            reader = reader.option("basePath", path_of(base))
        paths = [path_of(file.uri) for file in files]
        frame = reader.load(list(map(escape_glob, paths)))
        self._note_scan(paths)
        if self.name_column:
            # Spark gives the name as a URL spells it, where a plus is no space.
            spelled = F.replace(frame.metadataColumn("_metadata")["file_name"], F.lit("+"), F.lit("%2B"))
            frame = frame.withColumn(self.name_column, F.url_decode(spelled))
        if self.path_column:
            frame = frame.withColumn(self.path_column, frame.metadataColumn("_metadata")["file_path"])
        for wanted, read in zip(columns or (), stored or (), strict=True):
            if wanted != read:
                frame = frame.withColumn(wanted.name, column(wanted.name).try_cast(spark_type(wanted.type)))
        return frame

    def _note_scan(self, paths: Sequence[str]) -> None:
        """With the format, since Spark infers a schema by a scan of the same files as text."""
        first = paths[0].replace("file://", "file:", 1) + ("]" if len(paths) == 1 else ",")
        note_scan("Scan " + ("" if "." in self.name else self.name), f"({len(paths)} paths)[{first}")


def _by_deeper_keys(part: PartitionFiles, layout: Layout) -> dict[tuple[str, ...], PartitionFiles]:
    """Where files lie at different depths of `key=value` folders, one scan of Spark's leaves some of them out."""
    files: dict[tuple[str, ...], set[StoredFile]] = {}
    for folder in (folder for folder in part.folders if folder.files):
        files.setdefault(tuple(layout.keys_below(part, folder)), set()).update(folder.files)
    if len(files) == 1:
        return dict.fromkeys(files, part)
    return {names: part.with_only(kept.__contains__) for names, kept in files.items()}


def _as_avro(field_type: FieldType) -> FieldType:
    """Avro has no small integers. Spark writes them as `int`, and will not read them back as anything else."""
    if field_type.name in ("tinyint", "smallint"):
        return FieldType("int")
    return replace(field_type, members=tuple(replace(m, type=_as_avro(m.type)) for m in field_type.members))


def without(columns: Sequence[Column], others: Sequence[Column]) -> list[Column]:
    names = {other.name.lower() for other in others}
    return [c for c in columns if c.name.lower() not in names]
