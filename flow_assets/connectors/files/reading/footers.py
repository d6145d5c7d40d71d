"""Reads the schema that a Parquet, ORC or Avro file states, in the file's own types."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import IO, Any

from flow_assets.connectors.files.reading import stored_types as types
from flow_assets.core.conversion.column_metadata import declared_columns_of
from flow_assets.engines.spark import T
from loader.field_types import STRING, Column, FieldType

_SPARK_SCHEMA, _SPARK_TYPE = b"org.apache.spark.sql.parquet.row.metadata", "spark.sql.catalyst.type"
_FROM_ARROW = {
    "bool": "boolean", "int8": "tinyint", "int16": "smallint", "int32": "int", "int64": "bigint", "uint8": "smallint",
    "uint16": "int", "uint32": "bigint", "float": "float", "double": "double", "string": "string",
    "date32[day]": "date",
}  # fmt: skip
_FROM_PARQUET = {
    "String": STRING, "Enum": STRING, "JSON": STRING, "Date": types.DATE, "Null": types.NULL, "UUID": types.UUID,
    "Float16": types.HALF_FLOAT, "Interval": types.INTERVAL,
}  # fmt: skip
_PHYSICAL = {
    "BOOLEAN": "boolean", "INT32": "int", "INT64": "bigint", "INT96": "timestamp", "FLOAT": "float", "DOUBLE": "double",
}  # fmt: skip
_PLACES = {"milliseconds": 3, "microseconds": 6, "nanoseconds": 9}
_FROM_AVRO = {"null": "void", "long": "bigint", "bytes": "binary", "fixed": "binary", "enum": "string"}
_AVRO_LOGICAL = {
    "date": types.DATE, "time-millis": types.TIMES_OF_DAY[3], "time-micros": types.TIMES_OF_DAY[6],
    "timestamp-millis": types.TIMESTAMP, "timestamp-micros": types.TIMESTAMP, "timestamp-nanos": types.NANOS,
    "local-timestamp-millis": types.WALL_TIME, "local-timestamp-micros": types.WALL_TIME,
    "local-timestamp-nanos": types.WALL_NANOS,
}  # fmt: skip


@dataclass(frozen=True)
class Footer:
    """A file's schema. Files with equal footers can be read by one scan."""

    columns: tuple[Column, ...]
    options: tuple[tuple[str, str], ...] = ()
    """The options that Spark's reader needs for such a file."""


@dataclass
class FooterReader:
    """Works out each schema once, however many files have it."""

    format: str
    _known: dict[object, Footer] = field(default_factory=dict)

    def read(self, file: IO[bytes]) -> Footer:
        key, footer = {"parquet": _parquet, "orc": _orc, "avro": _avro}[self.format](file)
        return self._known.get(key) or self._known.setdefault(key, footer())


_Found = tuple[object, Callable[[], Footer]]


def _parquet(file: IO[bytes]) -> _Found:
    from pyarrow import parquet

    metadata = parquet.read_metadata(file)
    # Arrow copies Spark's note into a file that it makes from one of Spark's, whatever it has changed.
    note = (metadata.metadata or {}).get(_SPARK_SCHEMA) if (metadata.created_by or "").startswith("parquet-") else None
    # Parsing a user-defined type would import the module that the file names.
    if note and b'"udt"' not in note:
        return note, lambda: Footer(tuple(declared_columns_of(T.StructType.fromJson(json.loads(note)))))
    fields, spelled = metadata.schema.to_arrow_schema(), str(metadata.schema).partition("\n")[2]

    def footer() -> Footer:
        leaves = (metadata.schema.column(at) for at in range(metadata.num_columns))
        columns = [_column(each, lambda leaf: _parquet_leaf(leaf.type, leaves)) for each in fields]
        return Footer(tuple(map(_with_variants, columns) if "(Variant" in spelled else columns))

    return (spelled, fields.remove_metadata().serialize().to_pybytes()), footer


def _column(arrow: Any, leaf_type: Callable[[Any], FieldType]) -> Column:
    """Convert an Arrow field to a column, visiting the leaves in the file's order."""
    from pyarrow import types as arrow_types

    stored = getattr(arrow.type, "storage_type", arrow.type)
    members = [stored.field(at) for at in range(stored.num_fields)]
    if arrow_types.is_map(stored):
        key, value = (_column(each, leaf_type).type for each in (stored.key_field, stored.item_field))
        return Column(arrow.name, FieldType.map(key, value))
    if arrow_types.is_struct(stored):
        return Column(arrow.name, FieldType.struct(_column(each, leaf_type) for each in members))
    return Column(arrow.name, FieldType.array(_column(members[0], leaf_type).type) if members else leaf_type(arrow))


def _with_variants(column: Column) -> Column:
    """Arrow shows a variant as the struct that it is stored in."""
    names = {member.name for member in column.type.members}
    if "metadata" in names and {"metadata"} < names <= {"metadata", "value", "typed_value"}:
        return replace(column, type=FieldType("variant"))
    return replace(column, type=replace(column.type, members=tuple(map(_with_variants, column.type.members))))


def _parquet_leaf(arrow: Any, leaves: Iterator[Any]) -> FieldType:
    leaf = next(leaves)
    match json.loads(leaf.logical_type.to_json()):
        case {"Type": "Int", "bitWidth": 64, "isSigned": False}:
            return FieldType("decimal", (20, 0))
        case {"Type": "Int", "bitWidth": bits, "isSigned": is_signed} if not str(arrow).startswith("duration"):
            return FieldType(_FROM_ARROW[f"{'' if is_signed else 'u'}int{bits}"])
        case {"Type": "Decimal", "precision": precision, "scale": scale}:
            is_in_bytes = leaf.physical_type == "BYTE_ARRAY" and precision <= 18
            name = types.DECIMAL_IN_BYTES if is_in_bytes else "decimal"
            return FieldType(name, (precision, scale)) if precision <= 38 else FieldType(types.TOO_WIDE)
        case {"Type": "Timestamp", "timeUnit": "nanoseconds", "isAdjustedToUTC": is_instant}:
            return types.NANOS if is_instant else types.WALL_NANOS
        case {"Type": "Timestamp", "isAdjustedToUTC": is_instant}:
            return types.TIMESTAMP if is_instant else types.WALL_TIME
        case {"Type": "Time", "timeUnit": unit}:
            return types.TIMES_OF_DAY[_PLACES[unit]]
        case {"Type": name} if name in _FROM_PARQUET:
            return _FROM_PARQUET[name]
    if str(arrow).startswith("duration"):
        return types.DURATIONS[arrow.unit]
    return FieldType(_PHYSICAL.get(leaf.physical_type, "binary"))


def _orc(file: IO[bytes]) -> _Found:
    from pyarrow import orc

    opened = orc.ORCFile(file)
    fields, is_arrows = opened.schema, opened.writer == "ORC_CPP"
    is_sparks = not is_arrows and b"org.apache.spark.version" in opened.metadata

    def leaf_type(leaf: Any) -> FieldType:
        name = str(leaf.type)
        if is_sparks and (noted := (leaf.metadata or {}).get(_SPARK_TYPE.encode())):
            return _spark_leaf(noted.decode())
        if name.startswith("timestamp"):
            if is_sparks or leaf.type.tz:
                return types.TIMESTAMP if is_sparks else types.ORC_INSTANT
            return types.ARROW_ORC_TIME if is_arrows else types.ORC_TIME
        if name.startswith("decimal"):
            return FieldType("decimal", (leaf.type.precision, leaf.type.scale))
        if name.startswith("fixed_size_binary"):
            # This is how Arrow shows a `char`.
            return STRING
        if is_arrows and name.startswith("date"):
            return types.ARROW_ORC_DATE
        return FieldType(_FROM_ARROW.get(name, "binary"))

    # Arrow does not note its calendar, and Spark would assume the Julian one for old dates.
    options = (("orc.proleptic.gregorian.default", "true"),) if is_arrows else ()
    key = fields.serialize().to_pybytes(), is_arrows, is_sparks
    return key, lambda: Footer(tuple(_column(each, leaf_type) for each in fields), options)


def _spark_leaf(spelled: str) -> FieldType:
    if spelled.startswith(("decimal", "char", "varchar")):
        return FieldType.parse(spelled)
    return FieldType(spelled)


def _avro(file: IO[bytes]) -> _Found:
    import fastavro

    schema = fastavro.reader(file).metadata["avro.schema"]
    return schema, lambda: avro_footer(schema)


def avro_footer(schema: str) -> Footer:
    if (record := _avro_type(json.loads(schema), {})).name != "struct":
        raise ValueError("its values are no records")
    return Footer(record.members)


def _avro_type(schema: Any, named: dict[str, FieldType | None]) -> FieldType:
    if isinstance(schema, list):
        return _avro_union([_avro_type(each, named) for each in schema])
    if isinstance(schema, str):
        if (found := named.get(schema.rpartition(".")[2], FieldType(_FROM_AVRO.get(schema, schema)))) is None:
            raise ValueError(f"its type {schema} contains itself")
        return named.get(schema) or found
    kind, name = schema["type"], schema.get("name", "")
    names = [name.rpartition(".")[2], f"{schema['namespace']}.{name}" if "namespace" in schema else name]
    if kind == "record":
        named |= dict.fromkeys(names)
        found = FieldType.struct([Column(each["name"], _avro_type(each["type"], named)) for each in schema["fields"]])
    elif kind == "array":
        found = FieldType.array(_avro_type(schema["items"], named))
    elif kind == "map":
        found = FieldType.map(STRING, _avro_type(schema["values"], named))
    elif schema.get("logicalType") == "decimal":
        sizes = schema["precision"], schema.get("scale", 0)
        found = FieldType("decimal", sizes) if sizes[0] <= 38 else FieldType(types.TOO_WIDE)
    elif _SPARK_TYPE in schema:
        found = _spark_leaf(schema[_SPARK_TYPE])
    else:
        found = _AVRO_LOGICAL.get(schema.get("logicalType")) or _avro_type(kind, named)
    named |= dict.fromkeys(names if name else (), found)
    return found


def _avro_union(choices: list[FieldType]) -> FieldType:
    """Return the type in which Spark reads a union."""
    choices = [each for each in choices if each != types.VOID] or [types.VOID]
    for narrow, wide in (("int", "bigint"), ("float", "double")):
        if {each.name for each in choices} == {narrow, wide}:
            return FieldType(wide)
    if len(choices) == 1:
        return choices[0]
    return FieldType.struct(Column(f"member{at}", each) for at, each in enumerate(choices))
