"""Hands listed files to Spark's readers, and rows to its writers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.layout import Layout, PartitionFiles, Partitions
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import note_scan
from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, columns_of, empty_frame, spark_schema, spark_type
from flow_assets.storage.s3_cache import origin_of
from flow_assets.storage.store import StoredFile
from loader.field_types import STRING, Column, FieldType
from loader.partition_names import partition_text
from loader.resources import escape_glob, normalize_uri

# The short name is not registered in the pyspark package.
_SPARK_NAMES = {"avro": "org.apache.spark.sql.avro.AvroFileFormat"}
# Hadoop takes the name of the checksum file of `10:00.csv` for a URL.
_WITHOUT_CHECKSUMS = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}
URL_COLUMN = "_flow_assets_file"
KNOWN_FORMATS = ("avro", "binaryFile", "csv", "excel", "json", "orc", "parquet", "text", "xml")


@dataclass(frozen=True)
class Format(FormatOptions):
    name_column: str | None = None
    """The column that gets the name of each row's file."""
    path_column: str | None = None
    """The column that gets the URL by which each row's file was read, without escapes."""

    @property
    def spark_name(self) -> str:
        return _SPARK_NAMES.get(self.name.lower(), self.name)

    @property
    def holds_types(self) -> bool:
        return self.name.lower() in ("parquet", "orc")

    def read_back(
        self, partitions: Partitions, layout: Layout, columns: Sequence[Column] | None, execution: Execution
    ) -> sql.DataFrame:
        """Read files that we wrote, failing on any row that cannot be parsed unless the build is lenient."""
        stored = self
        if stored.holds_types and any(partition.files for partition in partitions):
            columns = None
        elif stored.is_parsed and not execution.lenient:
            stored = stored.defaulting(mode="FAILFAST")
        return stored.read(partitions, layout, columns, execution)

    def write(self, frame: sql.DataFrame, path: str, partition_by: Sequence[str]) -> None:
        # By default, Spark counts old dates in an ORC file by the Julian calendar, which Arrow does not know.
        written = self.defaulting(**({"orc.proleptic.gregorian": "true"} if self.is_a("orc") else {}))
        writer = frame.write.format(self.spark_name).options(**written.options)
        (writer.partitionBy(*partition_by) if partition_by else writer).save(path)

    def read(
        self, partitions: Partitions, layout: Layout, columns: Sequence[Column] | None, execution: Execution
    ) -> sql.DataFrame:
        """Read exactly these partitions' files. Without `columns`, Spark infers them."""
        keys = [Column(key.name, key.type) for key in layout.keys]
        partitions = [partition for partition in partitions if partition.files]
        if not partitions:
            if columns is None:
                raise BuildError(f"{layout.location} holds no files to take the columns from", hint="Add a 'schema'.")
            named = [Column(name, STRING) for name in (self.name_column, self.path_column) if name]
            return empty_frame(execution.spark, [*without(columns, keys), *named, *keys])
        groups: dict[tuple[tuple[str, ...], object], list[PartitionFiles]] = {}
        # CSV goes by position, so it matters whether a key that is among the columns is in the files too.
        keys_may_be_stored = self.is_a("csv") and layout.is_hive and without(columns or [], keys) != (columns or [])
        for partition in partitions:
            together = layout.is_hive and not (keys_may_be_stored and partition.holds_every_column)
            for deeper, piece in _by_deeper_keys(partition, layout).items():
                apart = (*partition.values.items(), deeper and partition.folders[0].uri)
                place = partition.root if together else (partition.root, *apart)
                groups.setdefault((deeper, place), []).append(piece)
        has_deeper = any(deeper for deeper, _ in groups)
        if columns is None and (has_deeper or (len(partitions) > 1 and keys)):
            columns = columns_of(self.scan(partitions, None, execution).schema)
        frames = []
        for (deeper, _), group in groups.items():
            stored = without(columns or [], keys) if keys_may_be_stored and not group[0].holds_every_column else columns
            # Spark would take `zip=01067` for a number.
            texts = without([Column(name, STRING) for name in deeper], keys)
            stored = [*without(stored or [], texts), *texts] if texts else stored
            frames.append(self._read_group(group, layout, keys, stored, execution))
        return reduce(lambda left, right: left.unionByName(right, allowMissingColumns=has_deeper), frames)

    def scan(
        self, partitions: Partitions, columns: Sequence[Column] | None, execution: Execution, with_url: bool = False
    ) -> sql.DataFrame:
        """Read the files' own columns, without those for partitions and file names. `with_url` adds `URL_COLUMN`."""
        plain = replace(self, name_column=None, path_column=URL_COLUMN if with_url else None)
        return plain._load(partitions, columns, None, execution)

    def _read_group(
        self,
        partitions: list[PartitionFiles],
        layout: Layout,
        keys: list[Column],
        columns: Sequence[Column] | None,
        ex: Execution,
    ) -> sql.DataFrame:
        if layout.is_hive and len(partitions) > 1:
            assert columns is not None
            frame = self._load(partitions, [*columns, *without(keys, columns)], partitions[0].root, ex)
            last = [key.name for key in keys] if self.name_column else []
            return frame.select(*map(column, [*frame.drop(*last).columns, *last])) if last else frame
        nested = len(partitions) == 1 and len(partitions[0].folders) > 1 and not layout.recursive
        frame = self._load(partitions, columns, partitions[0].folders[0].uri if nested else None, ex)
        for key in keys:
            value = partitions[0].values.get(key.name)
            constant = F.lit(None if value is None else partition_text(value)).cast(spark_type(key.type))
            frame = frame.drop(key.name).withColumn(key.name, constant)
        return frame

    def _load(
        self, partitions: Partitions, columns: Sequence[Column] | None, base: str | None, execution: Execution
    ) -> sql.DataFrame:
        files = [file for partition in partitions for file in partition.files]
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
        frame = execution.engine.load_files(reader, list(map(escape_glob, paths)), self.name_column, self.path_column)
        self._note_scan(paths)
        for wanted, read in zip(columns or (), stored or (), strict=True):
            if wanted != read:
                frame = frame.withColumn(wanted.name, column(wanted.name).try_cast(spark_type(wanted.type)))
        return frame

    def _note_scan(self, paths: Sequence[str]) -> None:
        """Tell the metrics which scan this is. The format is included, as Spark infers a schema by a text scan."""
        first = paths[0].replace("file://", "file:", 1) + ("]" if len(paths) == 1 else ",")
        note_scan("Scan " + ("" if "." in self.name else self.name), f"({len(paths)} paths)[{first}")


def _by_deeper_keys(partition: PartitionFiles, layout: Layout) -> dict[tuple[str, ...], PartitionFiles]:
    """Split a partition by the `key=value` folders below it. One Spark scan misses files at unequal depths."""
    files: dict[tuple[str, ...], set[StoredFile]] = {}
    for folder in (folder for folder in partition.folders if folder.files):
        files.setdefault(tuple(layout.keys_below(partition, folder)), set()).update(folder.files)
    if len(files) == 1:
        return dict.fromkeys(files, partition)
    return {names: partition.with_only(kept.__contains__) for names, kept in files.items()}


def _as_avro(field_type: FieldType) -> FieldType:
    """Avro has no small integers. Spark writes them as `int`, and will not read them back as anything else."""
    return field_type.with_leaves(lambda leaf: FieldType("int") if leaf.name in ("tinyint", "smallint") else leaf)


def uri_of(url: str) -> str:
    """Return our URI for a value of a `path_column`."""
    return origin_of(normalize_uri(url))


def without(columns: Sequence[Column], others: Sequence[Column]) -> list[Column]:
    names = {other.name.lower() for other in others}
    return [c for c in columns if c.name.lower() not in names]
