"""Reads the expressions of the DataFrame API from Spark Connect's messages."""

from __future__ import annotations

import json
import re
from decimal import Decimal
from typing import Any

from pyspark.sql.connect import proto
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type
from pyspark.sql.types import DecimalType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.parsing.queries import parse_expression, parse_type
from flow_assets.engines.sail.parsing.tokens import number_of

_LITERALS = {
    "binary": t.BINARY, "boolean": t.BOOLEAN, "byte": t.BYTE, "short": t.SHORT, "integer": t.INT, "long": t.LONG,
    "float": t.FLOAT, "double": t.DOUBLE, "string": t.STRING, "date": t.DATE, "timestamp": t.TIMESTAMP,
}  # fmt: skip
_PART = r"`(?:[^`]|``)*`|[^.`]+"


def name_parts(spelled: str) -> list[str]:
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", spelled):
        raise NeedsSpark(f"the name {spelled!r}")
    return [part[1:-1].replace("``", "`") if part[0] == "`" else part for part in re.findall(_PART, spelled)]


def node_of(message: proto.Expression) -> s.Node:
    sort = message.WhichOneof("expr_type") or ""
    part = getattr(message, sort)
    match sort:
        case "literal":
            return _literal(part)
        case "unresolved_attribute" if not part.is_metadata_column:
            return s.Name(name_parts(part.unparsed_identifier), _plan_id(part))
        case "unresolved_named_lambda_variable":
            return s.Name(list(part.name_parts))
        case "unresolved_star":
            target = part.unparsed_target.removesuffix(".*")
            return s.Star(name_parts(target) if target else (), _plan_id(part))
        case "unresolved_function" | "call_function":
            is_distinct = getattr(part, "is_distinct", False)
            return s.Call(part.function_name.lower(), list(map(node_of, part.arguments)), is_distinct, is_sql=False)
        case "expression_string":
            return parse_expression(part.expression)
        case "alias":
            return alias_of(part)
        case "cast":
            kind = parse_type(part.type_str) if part.type_str else proto_schema_to_pyspark_data_type(part.type)
            return s.Cast(node_of(part.expr), kind, part.eval_mode == part.EVAL_MODE_TRY)
        case "unresolved_extract_value":
            return s.Member(node_of(part.child), node_of(part.extraction))
        case "lambda_function":
            return s.Lambda([each.name_parts[0] for each in part.arguments], node_of(part.function))
        case "subquery_expression" if part.subquery_type == part.SUBQUERY_TYPE_EXISTS:
            return s.FrameExists(part.plan_id)
        case "window":
            partition, order = list(map(node_of, part.partition_spec)), list(map(order_of, part.order_spec))
            frame = _frame(part.frame_spec) if part.HasField("frame_spec") else None
            return s.Over(node_of(part.window_function), partition, order, frame)
    raise NeedsSpark(f"an expression of the sort {sort.removeprefix('unresolved_').replace('_', ' ')}")


def alias_of(alias: proto.Expression.Alias) -> s.Alias:
    return s.Alias(node_of(alias.expr), list(alias.name), json.loads(alias.metadata) if alias.metadata else None)


def order_of(order: proto.Expression.SortOrder) -> s.Order:
    ascends = order.direction == order.SORT_DIRECTION_ASCENDING
    return s.Order(node_of(order.child), ascends, order.null_ordering == order.SORT_NULLS_FIRST)


def _plan_id(part: Any) -> int | None:
    return part.plan_id if part.HasField("plan_id") else None


def _literal(literal: proto.Expression.Literal) -> s.Literal:
    sort = literal.WhichOneof("literal_type") or ""
    if sort == "null":
        return s.Literal(None, proto_schema_to_pyspark_data_type(literal.null))
    if sort == "decimal":
        found = number_of(f"{Decimal(literal.decimal.value):f}bd")
        have = t.as_decimal(found.type)
        scale = max(have.scale, literal.decimal.scale)
        return s.Literal(found.value, DecimalType(max(have.precision, literal.decimal.precision, scale), scale))
    if sort not in _LITERALS:
        raise NeedsSpark(f"a literal of the type {sort}")
    return s.Literal(getattr(literal, sort), _LITERALS[sort])


def _frame(frame: proto.Expression.Window.WindowFrame) -> s.Frame:
    start, end = (
        None if each.unbounded else 0 if each.current_row else _literal(each.value.literal).value
        for each in (frame.lower, frame.upper)
    )
    return s.Frame(frame.frame_type == frame.FRAME_TYPE_ROW, start, end)
