"""Functions of text."""

from __future__ import annotations

import re
from functools import partial

from pyspark.sql.types import ArrayType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions.table import entry, template
from flow_assets.engines.sail.values import Value, computed, literal, only_if, slots, text

CASED_ALIKE = "\x00-\u017f\u01a0-\u01b0\u0218-\u021b\u0386-\u03a1\u03a4-\u03ce\u0400-\u04ff\u1e00-\u1eff"
_FIELD = re.compile(r"%(s|d|0[1-9][0-9]?d)")
_LONGEST_PADDING = 10_000

template("length char_length character_length len", "text", t.INT, "CAST(length({0}) AS INT)")
template("contains", "string string", t.BOOLEAN, "contains({0}, {1})")
template("endswith", "string string", t.BOOLEAN, "endswith({0}, {1})")
template("instr", "text text", t.INT, "CAST(instr({0}, {1}) AS INT)")
template("length char_length character_length len octet_length", "binary", t.INT, "CAST(octet_length({0}) AS INT)")
template("octet_length", "text", t.INT, "CAST(octet_length({0}) AS INT)")
template("ascii", "text", t.INT, "ascii({0})")
template("reverse", "text", t.STRING, "reverse({0})")
template("btrim", "string", t.STRING, "trim({0})")
template("btrim", "string string", t.STRING, "btrim({0}, {1})")
template("trim", "text text", t.STRING, "btrim({1}, {0})")
template("is_valid_utf8", "string", t.BOOLEAN, "CASE WHEN {0} IS NOT NULL THEN TRUE END", nullable=True)
for _name in ("trim", "ltrim", "rtrim"):
    template(_name, "text", t.STRING, f"{_name}({{0}})")
for _name in ("ltrim", "rtrim"):
    template(_name, "text text", t.STRING, f"{_name}({{0}}, {{1}})")


@entry("startswith", "string string")
def _starts_with(value: Value, start: Value) -> Value:
    if value.constant is not None and start.constant is not None:
        return literal(value.constant.startswith(start.constant), t.BOOLEAN)
    return computed("(instr({0}, {1}) = 1)", t.BOOLEAN, value, start)


def _recased(name: str, value: Value) -> Value:
    # The engines follow different versions of Unicode, and treat a final sigma differently.
    known = text(rf"^[{CASED_ALIKE}[^\p{{Cased}}\p{{Cn}}]]*$")
    return computed(f"{name}({{0}})", t.STRING, only_if(f"{{0}} RLIKE {known}", f"`{name}` of this script", value))


entry("upper ucase", "text")(partial(_recased, "upper"))
entry("lower lcase", "text")(partial(_recased, "lower"))


@entry("initcap", "text")
def _capitalized(value: Value) -> Value:
    """Only a blank starts a word."""
    known = text(r"^[\x00-\x7f\xc0-\xde\xe0-\xfe\x{400}-\x{45f}]*$")
    words = "transform(split(lower({0}), ' '), w -> concat(upper(substr(w, 1, 1)), substr(w, 2)))"
    return computed(
        f"array_join({words}, ' ')", t.STRING, only_if(f"{{0}} RLIKE {known}", "`initcap` of this script", value)
    )


@entry("substr substring", "text int int?")
def substring(value: Value, start: Value, length: Value | None = None) -> Value:
    length = length or literal(2**31 - 1, t.INT)
    if (start.constant or 0) > 0 and (length.constant or 0) > 0:
        return computed("substr({0}, {1}, {2})", t.STRING, value, start, length)
    if (start.constant or 0) < 0 and length.constant == 2**31 - 1 and start.constant > -(2**30):
        return computed(f"right({{0}}, {-start.constant})", t.STRING, value)
    first = "CASE WHEN {1} > 0 THEN CAST({1} AS BIGINT) WHEN {1} < 0 THEN length({0}) + 1L + {1} ELSE 1L END"
    count = f"greatest({first} + {{2}} - greatest({first}, 1L), 0L)"
    template = (
        f"CASE WHEN {{1}} IS NOT NULL AND {{2}} IS NOT NULL THEN substr({{0}}, greatest({first}, 1L), {count}) END"
    )
    return computed(template, t.STRING, value, start, length)


@entry("left", "text int")
def _left(value: Value, length: Value) -> Value:
    return substring(value, literal(1, t.INT), length)


@entry("right", "text int")
def _right(value: Value, length: Value) -> Value:
    if length.constant is not None:
        return computed(f"right({{0}}, {max(length.constant, 0)})", t.STRING, value, nullable=True)
    length = only_if(f"{{0}} < {2**30}", "`right` of so many characters", length)
    return computed("right({0}, CASE WHEN {1} < 0 THEN 0 ELSE {1} END)", t.STRING, value, length, nullable=True)


@entry("concat ||", "text text*")
def _concat(*values: Value) -> Value:
    return computed(f"concat({slots(len(values))})", t.STRING, *values)


@entry("concat_ws", "=text any any*")
def _concat_with(separator: Value, *values: Value) -> Value:
    if not all(t.same(each.type, ArrayType(t.STRING)) or not t.is_nested(each.type) for each in values):
        raise NeedsSpark("`concat_ws` of a nested value that is no array of text")
    parts = [each if t.is_nested(each.type) else cast(each, t.STRING) for each in values]
    return computed(f"concat_ws({slots(len(parts) + 1)})", t.STRING, separator, *parts, nullable=False)


@entry("replace", "text text text?")
def _replace(value: Value, old: Value, new: Value | None = None) -> Value:
    template = "replace({0}, {1}, {2})"
    if not old.constant:
        template = f"CASE WHEN {{1}} = '' AND {{2}} IS NOT NULL THEN {{0}} ELSE {template} END"
    return computed(template, t.STRING, value, old, new or literal("", t.STRING))


@entry("translate", "text =text =text")
def _translate(value: Value, old: Value, new: Value) -> Value:
    if "\0" in old.constant + new.constant or len(set(old.constant)) < len(old.constant):
        raise NeedsSpark("`translate` with these characters")
    return computed("translate({0}, {1}, {2})", t.STRING, value, old, new)


def _count(value: Value) -> Value:
    if value.constant > _LONGEST_PADDING:
        raise NeedsSpark(f"a text of {value.constant} parts")
    return literal(max(value.constant, 0), t.INT)


def _padded(name: str, value: Value, length: Value, padding: Value | None = None) -> Value:
    return computed(f"{name}({slots(3)})", t.STRING, value, _count(length), padding or literal(" ", t.STRING))


for _name in ("lpad", "rpad"):
    entry(_name, "text =int text?")(partial(_padded, _name))


@entry("repeat", "text =int")
def _repeat(value: Value, times: Value) -> Value:
    return computed("repeat({0}, {1})", t.STRING, value, _count(times))


@entry("locate position", "text text =int?")
def _locate(part: Value, value: Value, start: Value | None = None) -> Value:
    if not start or start.constant == 1:
        return computed("CAST(instr({1}, {0}) AS INT)", t.INT, part, value)
    if start.constant < 1:
        raise NeedsSpark("`locate` from before the start")
    found = "CAST(instr(substr({1}, {2}), {0}) AS INT)"
    template = f"CASE WHEN {found} > 0 AND {{0}} <> '' THEN {found} + {{2}} - 1 ELSE {found} END"
    return computed(template, t.INT, part, value, start)


def _by_separator(name: str, value: Value, separator: Value, count: Value) -> Value:
    # Where a separator can overlap itself, as in `aaa`, the engines find different ones.
    overlaps = any(separator.constant.endswith(separator.constant[:at]) for at in range(1, len(separator.constant)))
    if not (separator.constant and count.constant) or (overlaps and not (name == "split_part" and count.constant > 0)):
        raise NeedsSpark(f"`{name}` with this separator or count")
    return computed(f"{name}({slots(3)})", t.STRING, value, separator, count, nullable=True)


entry("substring_index", "text =text =int")(partial(_by_separator, "substring_index"))
entry("split_part", "string =text =int")(partial(_by_separator, "split_part"))


@entry("format_string printf", "=text plain*")
def _formatted(pattern: Value, *values: Value) -> Value:
    """It knows `%s`, and `%d` of integers with or without leading zeros. Java spells NULL out."""
    plain, fields = _FIELD.split(pattern.constant)[::2], _FIELD.findall(pattern.constant)
    fits = len(fields) == len(values) and all(
        each.type in t.INTEGERS or (field == "s" and each.type in (t.STRING, t.BOOLEAN))
        for field, each in zip(fields, values, strict=True)
    )
    if not fits or "%" in "".join(plain):
        raise NeedsSpark(f"the format '{pattern.constant}' for these values")
    parts = [literal(plain[0], t.STRING)]
    for field, value, after in zip(fields, values, plain[1:], strict=True):
        parts += [_with_zeros(cast(value, t.STRING), int(field[:-1] or 0)), literal(after, t.STRING)]
    return _concat(*parts)


def _with_zeros(value: Value, width: int) -> Value:
    padded = (
        f"CASE WHEN length({{0}}) >= {width} THEN {{0}} WHEN {{0}} < '0' "
        f"THEN concat('-', lpad(substr({{0}}, 2), {width - 1}, '0')) ELSE lpad({{0}}, {width}, '0') END"
    )
    return computed(f"coalesce({padded if width else '{0}'}, '{'null':>{width}}')", t.STRING, value, nullable=False)
