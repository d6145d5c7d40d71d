"""Functions that match text against a pattern, which has to be a literal."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from pyspark.sql.types import ArrayType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions.regex import LINE_ENDS, Regex, translated
from flow_assets.engines.sail.functions.table import entry
from flow_assets.engines.sail.values import Value, computed, literal, only_if, text

_TYPE_TEST = re.compile(r"\^\([a-z_|]+\)\\b")
"""How the guards ask for the family of a `typeof`."""


def _subject(value: Value, regex: Regex) -> Value:
    ends_a_line = f"{{0}} RLIKE {text(f'[{LINE_ENDS}]$')}"
    return (
        only_if(f"NOT {ends_a_line}", "`$` in text that ends with a line break", value) if regex.has_dollar else value
    )


def _finding(pattern: Value, only_first: bool = False) -> Regex:
    if (regex := translated(pattern.constant)).repeats_group or (regex.may_be_empty and not only_first):
        raise NeedsSpark(f"the regular expression {pattern.constant!r}")
    return regex


@entry("rlike regexp regexp_like", "text =text")
def _matches(value: Value, pattern: Value) -> Value:
    if (value.constant or "é").isascii() and _TYPE_TEST.fullmatch(pattern.constant):
        return literal(bool(re.match(pattern.constant, value.constant)), t.BOOLEAN)
    regex = translated(pattern.constant)
    return computed(f"({{0}} RLIKE {text(regex.rust)})", t.BOOLEAN, _subject(value, regex))


def _like(spelled: Callable[[str], str], value: Value, pattern: Value) -> Value:
    parts = re.findall(r"(?s)\\[%_\\]|.", pattern.constant)
    if "\\" in parts:
        raise NeedsSpark("an escape in a `like` pattern")
    regex = "".join({"%": ".*", "_": "."}.get(part) or spelled(part[-1]) for part in parts)
    return computed(f"({{0}} RLIKE {text(f'(?s)^(?:{regex})$')})", t.BOOLEAN, value)


def _escaped(character: str) -> str:
    return rf"\x{{{ord(character):x}}}"


def _in_any_case(character: str) -> str:
    kelvin_sign = "\u212a" * (character in "kK")
    return f"[{''.join(map(_escaped, character.lower() + character.upper() + kelvin_sign))}]"


entry("like", "text =text")(partial(_like, _escaped))


@entry("ilike", "text =text")
def _like_in_any_case(value: Value, pattern: Value) -> Value:
    if not pattern.constant.isascii():
        raise NeedsSpark("`ilike` with a pattern that is not ASCII")
    # In lower case, a capital I with a dot is two characters.
    return _like(_in_any_case, computed("replace({0}, '\u0130', 'i\u0307')", t.STRING, value), pattern)


def _group(regex: Regex, group: Value | None) -> int:
    if not 0 <= (index := group.constant if group else 1) <= regex.groups:
        raise NeedsSpark("a group that the regular expression lacks")
    return index


@entry("regexp_extract", "text =text =int?")
def _extract(value: Value, pattern: Value, group: Value | None = None) -> Value:
    regex = _finding(pattern, only_first=True)
    found = f"regexp_extract({{0}}, {text(regex.rust)}, {_group(regex, group)})"
    return computed(f"CASE WHEN {{0}} IS NOT NULL THEN {found} END", t.STRING, _subject(value, regex))


@entry("regexp_substr", "text =text")
def _first_match(value: Value, pattern: Value) -> Value:
    return computed("nullif({0}, '')", t.STRING, _extract(value, pattern, literal(0, t.INT)), nullable=True)


@entry("regexp_extract_all", "text =text =int?")
def _extract_all(value: Value, pattern: Value, group: Value | None = None) -> Value:
    regex = _finding(pattern)
    template = f"regexp_extract_all({{0}}, {text(regex.rust)}, {_group(regex, group)})"
    return computed(template, ArrayType(t.STRING), _subject(value, regex))


@entry("regexp_replace", "text =text =text")
def _replace(value: Value, pattern: Value, replacement: Value) -> Value:
    regex, new = _finding(pattern), replacement.constant
    if re.search(r"\\|\$(?!\d(?!\d))", new) or any(int(each) > regex.groups for each in re.findall(r"\$(\d)", new)):
        raise NeedsSpark(f"the replacement {new!r}")
    braced = text(re.sub(r"\$(\d)", r"${\1}", new))
    return computed(f"regexp_replace({{0}}, {text(regex.rust)}, {braced})", t.STRING, _subject(value, regex))


@entry("split", "text =text =int?")
def _split(value: Value, pattern: Value, limit: Value | None = None) -> Value:
    regex, most = _finding(pattern), limit.constant if limit and limit.constant > 0 else -1
    return computed(f"split({{0}}, {text(regex.rust)}, {most})", ArrayType(t.STRING, False), _subject(value, regex))
