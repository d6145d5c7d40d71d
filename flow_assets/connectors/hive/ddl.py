"""Builds the DDL for a table, and finds how an existing table differs from its declaration."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from flow_assets.connectors.hive.tables import HiveTable, HiveTableName, literal
from flow_assets.core.relations.migration import ColumnChange, Ddl, Difference, MigrationPolicy, column_changes, holds
from loader.field_types import STRING, Column, FieldType
from loader.sql import quote

_IO, _SERDE = "org.apache.hadoop.hive.ql.io.", "org.apache.hadoop.hive.serde2."


@dataclass(frozen=True)
class Storage:
    """The Java classes that store a table's rows."""

    serde: str
    input_format: str
    output_format: str
    properties: Mapping[str, str] = field(default_factory=dict)

    @property
    def sql(self) -> str:
        if short := next((name for name, storage in FORMATS.items() if storage == self), None):
            return f"STORED AS {short.upper()}"
        given = f" WITH SERDEPROPERTIES {pairs(self.properties)}" if self.properties else ""
        files = f"INPUTFORMAT {literal(self.input_format)} OUTPUTFORMAT {literal(self.output_format)}"
        return f"ROW FORMAT SERDE {literal(self.serde)}{given} STORED AS {files}"


FORMATS = {
    "parquet": Storage(
        f"{_IO}parquet.serde.ParquetHiveSerDe",
        f"{_IO}parquet.MapredParquetInputFormat",
        f"{_IO}parquet.MapredParquetOutputFormat",
    ),
    "orc": Storage(f"{_IO}orc.OrcSerde", f"{_IO}orc.OrcInputFormat", f"{_IO}orc.OrcOutputFormat"),
    "avro": Storage(
        f"{_SERDE}avro.AvroSerDe", f"{_IO}avro.AvroContainerInputFormat", f"{_IO}avro.AvroContainerOutputFormat"
    ),
    "textfile": Storage(
        f"{_SERDE}lazy.LazySimpleSerDe",
        "org.apache.hadoop.mapred.TextInputFormat",
        f"{_IO}HiveIgnoreKeyTextOutputFormat",
    ),
    "sequencefile": Storage(
        f"{_SERDE}lazy.LazySimpleSerDe",
        "org.apache.hadoop.mapred.SequenceFileInputFormat",
        f"{_IO}HiveSequenceFileOutputFormat",
    ),
    "rcfile": Storage(
        f"{_SERDE}columnar.LazyBinaryColumnarSerDe", f"{_IO}RCFileInputFormat", f"{_IO}RCFileOutputFormat"
    ),
}


@dataclass(frozen=True)
class NewTable:
    name: HiveTableName
    columns: Sequence[Column]
    keys: Sequence[Column]
    storage: Storage
    location: str | None = None
    """The location as Spark spells it. Spark makes any table external that has one."""
    comment: str | None = None
    properties: Mapping[str, str] = field(default_factory=dict)

    @property
    def sql(self) -> str:
        clauses = [
            f"CREATE {'EXTERNAL ' if self.location else ''}TABLE IF NOT EXISTS {self.name.sql} {_listed(self.columns)}",
            self.comment and f"COMMENT {literal(self.comment)}",
            self.keys and f"PARTITIONED BY {_listed(self.keys)}",
            self.storage.sql,
            self.location and f"LOCATION {literal(self.location)}",
            self.properties and f"TBLPROPERTIES {pairs(self.properties)}",
        ]
        return " ".join(str(clause) for clause in clauses if clause)


def pairs(properties: Mapping[str, str]) -> str:
    return f"({', '.join(f'{literal(key)} = {literal(value)}' for key, value in properties.items())})"


def _listed(columns: Sequence[Column]) -> str:
    def spelled(column: Column) -> str:
        comment = f" COMMENT {literal(column.description)}" if column.description else ""
        # Spark cannot read a table back that has lengths inside a struct with odd names.
        return f"{quote(column.name)} {column.type.ddl(lengths=not column.type.members)}{comment}"

    return f"({', '.join(map(spelled, columns))})"


def differences(
    live: HiveTable, columns: Sequence[Column], keys: Sequence[Column], policy: MigrationPolicy
) -> list[Difference]:
    """List how a table differs from its declaration. Hive can only add columns and change their comments."""
    is_avro, alter = live.serde == FORMATS["avro"].serde, f"ALTER TABLE {live.name.sql}"
    declared = {column.name.lower(): column for column in columns}

    def compared(each: Sequence[Column]) -> list[Column]:
        return [Column(c.name, _as_stored(c.type, is_avro), True, c.description or None) for c in each]

    def ddl(change: ColumnChange) -> list[Ddl] | None:
        old, new = change.old, change.new
        if new and not old:
            return [Ddl(f"{alter} ADD COLUMNS {_listed([declared[new.name.lower()]])}")]
        if new and old and new.type == old.type:
            return [Ddl(f"{alter} ALTER COLUMN {quote(old.name)} COMMENT {literal(new.description or '')}")]
        return None

    changes = column_changes(compared(live.columns), compared(columns), policy)
    found = [Difference(str(change), ddl(change)) for change in changes]
    fit = len(keys) == len(live.key_columns) and all(
        old.name.lower() == new.name.lower()
        and (old.type == new.type or (policy is MigrationPolicy.RELAXED and holds(old.type, new.type)))
        for old, new in zip(live.key_columns, keys, strict=True)
    )
    if not fit:
        found.append(Difference(f"it is partitioned by {described(live.key_columns)}, not {described(keys)}", None))
    return found


def described(keys: Sequence[Column]) -> str:
    return ", ".join(f"{key.name} {key.type}" for key in keys) or "nothing"


def _as_stored(field_type: FieldType, is_avro: bool, is_member: bool = False) -> FieldType:
    """Return a type as Hive stores it, without the detail that it does not keep."""
    if is_avro and field_type.name in ("tinyint", "smallint"):
        return FieldType("int")
    if is_member and field_type.is_text:
        return STRING
    members = (Column(member.name.lower(), _as_stored(member.type, is_avro, True)) for member in field_type.members)
    return replace(field_type, members=tuple(members))
