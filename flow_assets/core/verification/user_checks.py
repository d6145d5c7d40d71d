"""Sorts what a user has written in Pandera into what joins the one pass and what stock Pandera runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

import pandera.pyspark as pa
from pandera.errors import SchemaErrorReason

from flow_assets.core.checks.key_check import repeated_keys
from flow_assets.core.verification.pandera_checks import NestedSchemaCheck, RequiredMembersCheck, RuleCheck, TypeCheck
from flow_assets.core.verification.stock import Failure, stock_copy, stock_failures
from flow_assets.engines.spark import F, T, sql
from flow_assets.engines.spark.types import column


def _in_range(
    value: sql.Column, min_value: Any, max_value: Any, include_min: bool = True, include_max: bool = True
) -> sql.Column:
    above: sql.Column = value >= min_value if include_min else value > min_value
    below: sql.Column = value <= max_value if include_max else value < max_value
    return above & below


def _str_length(value: sql.Column, min_value: Any = None, max_value: Any = None, exact_value: Any = None) -> sql.Column:
    if exact_value is not None:
        min_value = max_value = exact_value
    return F.length(value).between(min_value or 0, F.length(value) if max_value is None else max_value)


def _text(pattern: str | re.Pattern[str]) -> str:
    return pattern if isinstance(pattern, str) else pattern.pattern


_TEXT = {"string"}
_ORDERED = {"byte", "short", "integer", "long", "float", "double", "decimal", "date", "timestamp"}
_LISTED = _ORDERED | {"string", "binary"}
# Pandera's built-in checks return only a verdict. These are the types that each takes, and its condition for a row.
_CONDITIONS: dict[str | None, tuple[set[str], Callable[..., sql.Column]]] = {
    "equal_to": (_LISTED | {"boolean"}, lambda c, value: c == value),
    "not_equal_to": (_LISTED | {"boolean"}, lambda c, value: c != value),
    "greater_than": (_ORDERED, lambda c, min_value: c > min_value),
    "greater_than_or_equal_to": (_ORDERED, lambda c, min_value: c >= min_value),
    "less_than": (_ORDERED, lambda c, max_value: c < max_value),
    "less_than_or_equal_to": (_ORDERED, lambda c, max_value: c <= max_value),
    "in_range": (_ORDERED, _in_range),
    "isin": (_LISTED, lambda c, allowed_values: c.isin(list(allowed_values))),
    "notin": (_LISTED, lambda c, forbidden_values: ~c.isin(list(forbidden_values))),
    "str_matches": (_TEXT, lambda c, pattern: c.rlike("^" + _text(pattern).removeprefix("^"))),
    "str_contains": (_TEXT, lambda c, pattern: c.rlike(pattern)),
    "str_startswith": (_TEXT, lambda c, string: c.startswith(string)),
    "str_endswith": (_TEXT, lambda c, string: c.endswith(string)),
    "str_length": (_TEXT, _str_length),
}


def _flag(check: pa.Check, field: T.StructField) -> sql.Column | None:
    """Returns what is true for a row that fails a built-in check, or None if only Pandera can run the check."""
    # A user's function is `native`, whatever its name. Pandera has used up an iterator of values.
    if check.native or not check.statistics or any(isinstance(value, Iterator) for value in check.statistics.values()):
        return None
    if (known := _CONDITIONS.get(check.registry_name)) is None or field.dataType.typeName() not in known[0]:
        return None
    try:
        return ~known[1](column(field.name), **check.statistics)
    except Exception:
        # Pandera reports the unusable argument.
        return None


class UserChecks:
    """What the relation key `pandera`, or a caller of `pandera_schema`, has added to a schema."""

    def __init__(self, schema: pa.DataFrameSchema, frame: sql.DataFrame) -> None:
        self.flags: dict[Failure, sql.Column] = {}
        """The failure to report if any row is flagged."""
        self._frame, self._fields = frame, {field.name: field for field in frame.schema}
        nested = [check.schema for check in schema.checks if isinstance(check, NestedSchemaCheck)]
        # A subclass may validate in a way of its own, so it is not taken apart.
        self._subclassed = [own for own in nested if type(own) is not pa.DataFrameSchema]
        plain = [stock_copy(own, lambda _: True) for own in nested if type(own) is pa.DataFrameSchema]
        ours = RuleCheck | TypeCheck | RequiredMembersCheck | NestedSchemaCheck
        added = stock_copy(schema, lambda check: not isinstance(check, ours))
        added.strict, added.ordered = False, False
        # The built-in checks `primary_key` and `not_null` cover these.
        added.unique = None if self._has_key(added) else added.unique
        for c in added.columns.values():
            c.nullable = c.nullable or not c.regex
        self._rest = [added, *plain]
        for rest in self._rest:
            for c in rest.columns.values():
                self._take_flags(c, rest.coerce or c.coerce)
        added.columns = {name: c for name, c in added.columns.items() if c.checks or not c.nullable}

    def _has_key(self, schema: pa.DataFrameSchema) -> bool:
        return bool(schema.unique) and set(schema.unique) <= self._fields.keys()

    def _take_flags(self, c: pa.Column, is_coerced: bool) -> None:
        """Moves a column's nullability and built-in checks into `flags`."""
        names = [name for name in self._fields if re.match(c.name, name)] if c.regex else [c.name]
        fields = [self._fields[name] for name in names if name in self._fields]
        # Pandera checks a coerced column after its cast, which the shared pass does not see.
        if not fields or (is_coerced and any(f.dataType != getattr(c.dtype, "type", None) for f in fields)):
            return
        if not c.nullable:
            self.flags |= {null_failure(f.name): column(f.name).isNull() for f in fields}
        checks, c.checks, c.nullable = c.checks, [], True
        for check in checks:
            flags = {f.name: flag for f in fields if (flag := _flag(check, f)) is not None}
            if len(flags) < len(fields):
                c.checks.append(check)
                continue
            label = str(check.error or check.name)
            self.flags |= {Failure(name, label, warns=check.raise_warning): flag for name, flag in flags.items()}

    def run_the_rest(self) -> list[Failure]:
        """Runs what did not join the shared pass."""
        failures = [failure for own in self._subclassed for failure in stock_failures(own, self._frame)]
        for rest in self._rest:
            if self._has_key(rest) and not coerces(rest):
                verdict = repeated_keys(self._frame, None, [(name,) for name in rest.unique])
                failures += [] if verdict.passed else [key_failure(rest).with_verdict(verdict)]
                rest.unique = None
            if rest.columns or rest.checks or rest.unique or rest.strict:
                by_column = not any(c.checks for c in rest.columns.values())
                failures += stock_failures(rest, self._frame, by_column=by_column)
        return failures


def coerces(schema: pa.DataFrameSchema) -> bool:
    return schema.coerce or any(c.coerce for c in schema.columns.values())


def null_failure(name: str) -> Failure:
    return Failure(name, "not_nullable", SchemaErrorReason.SERIES_CONTAINS_NULLS)


def key_failure(schema: pa.DataFrameSchema) -> Failure:
    return Failure(schema.name, "unique", SchemaErrorReason.DUPLICATES)
