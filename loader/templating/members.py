"""The Java members that a template may use on a value. Nothing else of Python is in reach."""

import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from dateutil.relativedelta import relativedelta

from loader.errors import ProjectError, suggest
from loader.limits import TEMPLATE_TEXT
from loader.templating import times
from loader.templating.marks import Marked, coming_from, joined, piecewise, sliced, source_of, trimmed
from loader.templating.unknown import derived, is_computed, is_unknown, readable
from loader.text_files import read_text

Table = dict[str, Callable[..., object]]


@dataclass(frozen=True)
class Members:
    """An object such as `$project` or `$System`: how it prints, and its values and functions."""

    text: str
    members: dict[str, object]


def to_text(value: object) -> str:
    """The value as Java prints it."""
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case float():
            return _double_text(value)
        case date() | timedelta() | relativedelta():
            return times.to_text(value)
        case list():
            return f"[{', '.join(map(to_text, value))}]"
        case dict():
            return "{" + ", ".join(f"{to_text(k)}={to_text(v)}" for k, v in value.items()) + "}"
        case Members():
            return value.text
    return "".join([str(value)])


def marked_text(value: object) -> str:
    """Like `to_text`, but it still knows what came from arguments."""
    return Marked.of(value) if isinstance(value, str) else Marked.of(to_text(value), source_of(value))


def _double_text(value: float) -> str:
    number = Decimal(repr(value))
    if not number.is_finite():
        return str(number)
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    mantissa, exponent = f"{number.normalize():E}".split("E")
    return f"{mantissa if '.' in mantissa else mantissa + '.0'}E{int(exponent)}"


def _substring(text: str, start: Any, end: Any = None) -> str:
    first, last = int(start), len(text) if end is None else int(end)
    if not 0 <= first <= last <= len(text):
        raise ValueError(f"the text has {len(text)} characters")
    return sliced(text, first, last)


def _in_case(change: Callable[[str], str], text: str) -> object:
    # A Greek letter's case depends on its neighbours.
    changed = piecewise(change, text)
    return changed if changed == change(text) else coming_from(source_of(text), change(text))


def _spliced(text: str, matches: Iterable[re.Match[str]], new: Callable[[re.Match[str]], str]) -> str:
    """Replaces the matches. Inserted text keeps its own marks, so a project may do its own quoting."""
    parts, end, size = [], 0, 0
    for match in matches:
        parts += [sliced(text, end, match.start()), new(match)]
        TEMPLATE_TEXT.check(size := size + len(parts[-1]))
        end = match.end()
    return joined([*parts, sliced(text, end, len(text))])


def _replace(text: str, old: str, new: str) -> str:
    TEMPLATE_TEXT.check(len(text) + text.count(old) * (len(new) - len(old)))
    if not source_of([text, new]):
        return text.replace(old, new)
    return _spliced(text, re.finditer(re.escape(old), text), lambda _: new)


def _replace_matches(count: int) -> Callable[[str, str, str], str]:
    def replace(text: str, pattern: str, new: str) -> str:
        parts = list(filter(None, re.split(r"(\$\d|\\[1-9\\]|\\g<\w+>)", new)))

        def expand(match: re.Match[str], part: str) -> str:
            if group := re.fullmatch(r"[$\\](\d)|\\g<(\w+)>", part):
                name = group[1] or group[2]
                return sliced(text, *match.span(int(name) if name.isdigit() else name))
            return Marked.of(match.expand(part) if "\\" in part else part, source_of(new))

        matches = islice(re.finditer(pattern, text), count or None)
        return _spliced(text, matches, lambda match: joined(expand(match, part) for part in parts))

    return replace


def _split(text: str, pattern: str) -> list[str]:
    parts = re.split(pattern, text)
    while len(parts) > 1 and parts[-1] == "":
        parts.pop()
    return parts


_TEXT: Table = {
    "length": len,
    "isEmpty": lambda text: len(text) == 0,
    "trim": trimmed,
    "toUpperCase": partial(_in_case, str.upper),
    "toLowerCase": partial(_in_case, str.lower),
    "substring": _substring,
    "charAt": lambda text, index: text[int(index)],
    "indexOf": str.find,
    "lastIndexOf": str.rfind,
    "contains": lambda text, part: part in text,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "concat": lambda text, other: joined([text, marked_text(other)]),
    "replace": _replace,
    "replaceAll": _replace_matches(0),
    "replaceFirst": _replace_matches(1),
    "matches": lambda text, pattern: re.fullmatch(pattern, text) is not None,
    "split": _split,
    "equalsIgnoreCase": lambda text, other: text.lower() == to_text(other).lower(),
}
_COLLECTION: Table = {"size": len, "isEmpty": lambda items: not items}
_LIST: Table = {**_COLLECTION, "get": lambda items, index: items[int(index)], "contains": operator.contains}
_MAP: Table = _COLLECTION | {
    "get": dict.get,
    "containsKey": dict.__contains__,
    "keySet": list,
    "values": lambda entries: list(entries.values()),
}
_NUMBER: Table = {"intValue": int, "longValue": int, "doubleValue": float, "floatValue": float}
_FILE: Table = {
    "getParent": lambda path: path.parent,
    "getAbsPath": Path.absolute,
    "getPath": str,
    "getFilename": lambda path: path.name,
    "read": read_text,
    "withName": lambda path, name: path.with_name(to_text(name)),
    "withSuffix": lambda path, suffix: path.with_name(path.name + suffix),
}
_ANY: Table = {"toString": marked_text, "equals": lambda value, other: to_text(value) == to_text(other)}
_TABLES: list[tuple[Any, Table]] = [
    (str, _TEXT), (list, _LIST), (dict, _MAP), (int | float | Decimal, _NUMBER), (Path, _FILE), *times.TABLES,
]  # fmt: skip
_OF_ANY_TYPE: Table = _ANY | {name: member for _, members in _TABLES for name, member in members.items()}
_OWN_MARKS = {
    "concat", "get", "keySet", "raw", "read", "replace", "replaceAll", "replaceFirst", "substring", "toLowerCase",
    "toString", "toUpperCase", "trim", "values",
}  # fmt: skip
"""The members that mark their own results. Any other's result is marked whole if an operand is marked."""


def access(value: object, name: str, arguments: list[object] | None) -> object:
    """Read the property `name`, or with `arguments` call the method."""
    operands = [value, *(arguments or [])]
    result = derived(name, map(to_text, operands)) if any(map(is_unknown, operands)) else None
    if is_computed(value):
        return result
    if isinstance(value, dict) and arguments is None and name in value:
        return value[name]
    if isinstance(value, Members) and name not in _ANY:
        table: dict[str, Any] = value.members
        names = [name, re.sub("^get(.)", lambda match: match[1].lower(), name)]
        operands = operands[1:]
    else:
        # A placeholder may stand for any type, so only a name that none of them has is a mistake.
        table = _ANY | next((members for kind, members in _TABLES if isinstance(value, kind)), {})
        table = _OF_ANY_TYPE if is_unknown(value) else table
        capital = name[0].upper() + name[1:]
        names = [name] if arguments is not None else [f"get{capital}", f"is{capital}"]
    found = next((candidate for candidate in names if candidate in table), None)
    if found is None:
        is_suffix = arguments is None and isinstance(value, str | int)
        hint = f"To append '.{name}' to a variable, write ${{variable}}.{name}." if is_suffix else None
        raise ProjectError(f"'{readable(to_text(value))}' has no member '{name}'", hint=hint or suggest(name, table))
    if result:
        return result
    if not callable(table[found]):
        return table[found]
    try:
        computed = table[found](*operands)
    except (TypeError, ValueError, LookupError, ArithmeticError, OSError, re.error) as error:
        problem = "wrong number or type of arguments" if isinstance(error, TypeError) else error
        shown = ", ".join(f"'{to_text(argument)}'" for argument in arguments or [])
        raise ProjectError(f"{to_text(value)}.{name}({shown}) failed: {problem}") from error
    return computed if found in _OWN_MARKS else coming_from(source_of(operands), computed)
