"""Writes Arrow tables as Parquet, ORC and Avro, without Spark."""

import io

import fastavro
import pyarrow as pa
from pyarrow import orc, parquet

FORMATS = ("parquet", "orc", "avro")
_AVRO = {
    "null": "null", "bool": "boolean", "int8": "int", "int16": "int", "int32": "int", "int64": "long", "float": "float",
    "double": "double", "string": "string", "binary": "bytes", "date32[day]": {"type": "int", "logicalType": "date"},
    "timestamp[us, tz=UTC]": {"type": "long", "logicalType": "timestamp-micros"},
    "timestamp[us]": {"type": "long", "logicalType": "local-timestamp-micros"},
}  # fmt: skip


def _avro_type(arrow, name):
    if pa.types.is_struct(arrow):
        fields = [{"name": each.name, "type": _nullable(each.type, f"{name}_{each.name}")} for each in arrow]
        return {"type": "record", "name": name, "fields": fields}
    if pa.types.is_list(arrow):
        return {"type": "array", "items": _nullable(arrow.value_type, name)}
    if pa.types.is_decimal(arrow):
        return {"type": "bytes", "logicalType": "decimal", "precision": arrow.precision, "scale": arrow.scale}
    return _AVRO[str(arrow)]


def _nullable(arrow, name):
    return "null" if arrow == pa.null() else ["null", _avro_type(arrow, name)]


def encoded(file_format, columns):
    table, file = pa.table(columns), io.BytesIO()
    if file_format == "avro":
        fastavro.writer(file, _avro_type(pa.struct(table.schema), "row"), table.to_pylist())
    else:
        {"parquet": parquet, "orc": orc}[file_format].write_table(table, file)
    return file.getvalue()
