"""Parses columns of JSON or CSV for the DataFrame API. Sail calls back the parsers that also read files."""

from __future__ import annotations

import os
import pickle
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cache, partial
from itertools import accumulate
from typing import Any

import pyarrow as pa
from pyarrow import compute as pc
from pyspark.sql.connect import proto
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type, pyspark_types_to_proto_types
from pyspark.sql.types import ArrayType, DataType, StructType

from flow_assets.engines.choice import require_rows
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.formats import csv, json
from flow_assets.engines.sail.formats.arrow_types import arrow_type
from flow_assets.engines.sail.formats.json_types import finished
from flow_assets.engines.sail.formats.json_values import RESPELLS, fitting, loaded
from flow_assets.engines.sail.formats.records import data_fields, only_columns
from flow_assets.engines.sail.parsing.queries import parse_type
from flow_assets.engines.sail.planning.dataframes import schema_of
from flow_assets.engines.sail.planning.generators import generated
from flow_assets.engines.sail.planning.plan import Column, Plan
from flow_assets.engines.sail.reading import OF_TEXTS, proved_options
from flow_assets.engines.sail.server import running_server
from flow_assets.engines.sail.values import UNPROVED_END, UNPROVED_START, Value, computed

RECORDS = "records"
"""Stands for the reader of JSON, which makes any number of rows of a text."""
_ARROW_FUNCTION = 250
"""Spark Connect's code for a Python function from Arrow arrays to an Arrow array."""


def parsed(call: s.Call, resolve: Callable[[s.Node], Value]) -> Value:
    name, (text, spelled, *rest) = call.name.removeprefix("from_"), call.arguments
    if rest and not (isinstance(rest[0], s.Call) and rest[0].name == "map"):
        raise NeedsSpark(f"these options of `{call.name}`")
    schema, *pairs = _constants([spelled, *(rest[0].arguments if rest else ())], resolve)  # type: ignore[attr-defined]
    options = proved_options(name, dict(zip(pairs[::2], pairs[1::2], strict=True)), OF_TEXTS[name])
    if (value := resolve(text)).type != t.STRING:
        raise NeedsSpark(f"`{call.name}` of {value.type.simpleString()}")
    kind = _type_of(schema)
    t.spelled(kind)
    if isinstance(kind, StructType):
        data_fields(kind, options)
    elif name == "csv" or not t.is_nested(kind):
        raise NeedsSpark(f"`{call.name}` to {kind.simpleString()}")
    function = _registered(os.getpid(), name, kind, tuple(options.items()))
    return computed(f"{function}({{0}})", kind, value, nullable=True)


def rows_of_texts(source: Plan, parse: proto.Parse) -> Plan:
    """Plan what Spark's reader of JSON makes of a column of texts."""
    if parse.format != parse.PARSE_FORMAT_JSON or [each.type for each in source.visible] != [t.STRING]:
        raise NeedsSpark("a reader's parser on these texts")
    options = proved_options("json", parse.options, OF_TEXTS["json"])
    if not parse.HasField("schema"):
        require_rows()
        known = StructType()
        with closing(running_server().tables(source.output(["text"]))) as tables:
            for table in tables:
                known = json.with_fields_of([*filter(_has_text, table["text"].to_pylist())], known)
        return only_columns(finished(known))
    schema = proto_schema_to_pyspark_data_type(parse.schema)
    assert isinstance(schema, StructType)
    data_fields(schema := schema.toNullable(), options)
    function = _registered(os.getpid(), RECORDS, kind := ArrayType(schema), tuple(options.items()))
    plan, (row,) = generated(source, "explode", computed(f"{function}({{0}})", kind, source.visible[0].value), ())
    columns = [Column(each.name, each.dataType, True, each.metadata) for each in schema]
    return plan.projected(columns, {each.id: f"{row.id}.{t.quoted(each.name or '')}" for each in columns})


def _has_text(text: str | None) -> bool:
    if text is None:
        raise NeedsSpark("NULL among texts of JSON")
    return bool(text.strip(" \t\r\n"))


def _constants(nodes: Sequence[s.Node], resolve: Callable[[s.Node], Value]) -> list[str]:
    found = [resolve(node).constant for node in nodes]
    if not all(isinstance(each, str) for each in found):
        raise NeedsSpark("a schema or an option that is no constant")
    return found


def _type_of(spelled: str) -> DataType:
    """Anything in it may be NULL."""
    if spelled.startswith("{"):
        field = f'{{"name":"a","nullable":true,"metadata":{{}},"type":{spelled}}}'
        return schema_of(f'{{"type":"struct","fields":[{field}]}}').toNullable()[0].dataType
    return StructType().add("a", parse_type(spelled)).toNullable()[0].dataType


@cache
def _registered(process: int, name: str, kind: DataType, options: tuple[tuple[str, str], ...]) -> str:
    function = proto.PythonUDF(
        output_type=pyspark_types_to_proto_types(kind),
        eval_type=_ARROW_FUNCTION,
        command=pickle.dumps((partial(parse_column, name, kind, dict(options)), kind)),
        python_ver="{}.{}".format(*sys.version_info),
    )
    named = proto.CommonInlineUserDefinedFunction(
        function_name=f"parse_{uuid.uuid4().hex}", deterministic=True, python_udf=function
    )
    list(running_server().execute(proto.Plan(command=proto.Command(register_function=named))))
    return named.function_name


def parse_column(name: str, kind: DataType, options: Mapping[str, str], texts: Any) -> Any:
    try:
        present = texts.drop_null().cast(pa.string())
        if not len(present):
            return pa.nulls(len(texts), arrow_type(kind))
        values = _values(name, kind, {**options, RESPELLS: "true"}, present)
    except NeedsSpark as needs:
        raise ValueError(UNPROVED_START + needs.cause + UNPROVED_END) from None
    if not texts.null_count:
        return values
    places = pc.subtract(pc.cumulative_sum(texts.is_valid().cast(pa.int64())), 1)
    return values.take(pc.if_else(texts.is_valid(), places, None))


def _values(name: str, kind: DataType, options: Mapping[str, str], texts: Any) -> Any:
    if name == RECORDS and isinstance(kind, ArrayType):
        return _records(kind.elementType, options, texts)
    if not isinstance(kind, StructType):
        return fitting(loaded(texts.to_pylist()), kind, options)
    records = (csv.parse_texts if name == "csv" else json.parse_texts)(texts, data_fields(kind, options), options)
    if records.misfits and options.get("mode", "PERMISSIVE").upper() != "PERMISSIVE":
        raise NeedsSpark("a malformed record")
    return pa.StructArray.from_arrays(records.with_bad_texts(kind, options), kind.names)


def _records(schema: DataType, options: Mapping[str, str], texts: Any) -> Any:
    assert isinstance(schema, StructType)
    fields = data_fields(schema, options)
    # Only an array gives several rows, and only a blank text none.
    if pc.match_substring_regex(texts, r"\A[\x00-\x20]*(?:\[|\z)").true_count:
        lists = [json.objects_in(loaded([text])) if _has_text(text) else [] for text in texts.to_pylist()]
        records, counts = json.records_of(json.objects_in(lists), fields, options, lambda: None), map(len, lists)
        if records.misfits:
            raise NeedsSpark("a malformed record")
        rows = pa.StructArray.from_arrays(records.with_bad_texts(schema, options), schema.names)
        return pa.ListArray.from_arrays(pa.array(accumulate(counts, initial=0), pa.int32()), rows)
    rows = _values("json", schema, options, texts)
    return pa.ListArray.from_arrays(pa.array(range(len(texts) + 1), pa.int32()), rows)
