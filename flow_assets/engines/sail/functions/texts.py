"""Functions of text."""

from __future__ import annotations

from functools import partial

from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions.table import entry, template
from flow_assets.engines.sail.values import Value, computed, literal, only_if, slots, text

template("length char_length character_length len", "text", t.INT, "CAST(length({0}) AS INT)")
template("contains", "string string", t.BOOLEAN, "contains({0}, {1})")
template("endswith", "string string", t.BOOLEAN, "endswith({0}, {1})")
template("instr", "text text", t.INT, "CAST(instr({0}, {1}) AS INT)")
template("md5", "string", t.STRING, "md5({0})")
template("is_valid_utf8", "string", t.BOOLEAN, "CASE WHEN {0} IS NOT NULL THEN TRUE END", nullable=True)
for _name in ("trim", "ltrim", "rtrim"):
    template(_name, "text", t.STRING, f"{_name}({{0}})")


@entry("startswith", "string string")
def _starts_with(value: Value, start: Value) -> Value:
    if value.constant is not None and start.constant is not None:
        return literal(value.constant.startswith(start.constant), t.BOOLEAN)
    return computed("(instr({0}, {1}) = 1)", t.BOOLEAN, value, start)


def _recased(name: str, value: Value) -> Value:
    # The engines follow different versions of Unicode, and treat a final sigma differently.
    known = text(r"^[\x00-\x{17f}\x{400}-\x{45f}\x{2000}-\x{20cf}\x{3000}-\x{9fff}]*$")
    return computed(f"{name}({{0}})", t.STRING, only_if(f"{{0}} RLIKE {known}", f"`{name}` of this script", value))


entry("upper ucase", "text")(partial(_recased, "upper"))
entry("lower lcase", "text")(partial(_recased, "lower"))


@entry("substr substring", "text int int?")
def substring(value: Value, start: Value, length: Value | None = None) -> Value:
    length = length or literal(2**31 - 1, t.INT)
    if (start.constant or 0) > 0 and (length.constant or 0) > 0:
        return computed("substr({0}, {1}, {2})", t.STRING, value, start, length)
    first = "CASE WHEN {1} > 0 THEN CAST({1} AS BIGINT) WHEN {1} < 0 THEN length({0}) + 1L + {1} ELSE 1L END"
    count = f"greatest({first} + {{2}} - greatest({first}, 1L), 0L)"
    template = (
        f"CASE WHEN {{1}} IS NOT NULL AND {{2}} IS NOT NULL THEN substr({{0}}, greatest({first}, 1L), {count}) END"
    )
    return computed(template, t.STRING, value, start, length)


@entry("left", "text int")
def _left(value: Value, length: Value) -> Value:
    return substring(value, literal(1, t.INT), length)


@entry("right", "text =int")
def _right(value: Value, length: Value) -> Value:
    return computed(f"right({{0}}, {max(length.constant, 0)})", t.STRING, value, nullable=True)


@entry("concat ||", "text text*")
def _concat(*values: Value) -> Value:
    return computed(f"concat({slots(len(values))})", t.STRING, *values)


@entry("concat_ws", "=text text text*")
def _concat_with(separator: Value, *values: Value) -> Value:
    return computed(f"concat_ws({slots(len(values) + 1)})", t.STRING, separator, *values, nullable=False)


@entry("replace", "text text text?")
def _replace(value: Value, old: Value, new: Value | None = None) -> Value:
    template = "replace({0}, {1}, {2})"
    if not old.constant:
        template = f"CASE WHEN {{1}} = '' AND {{2}} IS NOT NULL THEN {{0}} ELSE {template} END"
    return computed(template, t.STRING, value, old, new or literal("", t.STRING))
