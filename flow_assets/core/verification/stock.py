"""Runs stock Pandera on what cannot join the one pass: names, types and check functions."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandera.pyspark as pa
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaErrorReason, SchemaWarning

from flow_assets.core.checks.row_counter import CheckVerdict
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import column
from loader.secrets import redact

_COLUMNS_AT_A_TIME = 100


@dataclass(frozen=True, eq=False)
class Failure:
    """An entry of `pandera.errors`, or a warning."""

    column: str | None
    check: str
    reason: SchemaErrorReason = SchemaErrorReason.DATAFRAME_CHECK
    warns: bool = False
    message: str = ""
    verdict: CheckVerdict = field(default_factory=lambda: CheckVerdict(False))

    def with_verdict(self, verdict: CheckVerdict, message: str = "") -> Self:
        message = message or redact(f"{self.column or 'the data'} fails {self.check}: {verdict.problem}")
        reason = self.reason if verdict.ran else SchemaErrorReason.CHECK_ERROR
        return replace(self, reason=reason, message=message, verdict=verdict)


def full_validation() -> AbstractContextManager[None]:
    """Overrides the environment variables that switch Pandera's validation off."""
    return config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA)


def stock_copy(schema: pa.DataFrameSchema, keep: Callable[[pa.Check], bool]) -> pa.DataFrameSchema:
    """Copies a schema and its columns into Pandera's own class, with only the checks to keep."""
    reduced = pa.DataFrameSchema()
    vars(reduced).update(vars(schema), checks=list(filter(keep, schema.checks)))
    reduced.columns = {name: copy.copy(c) for name, c in schema.columns.items()}
    for c in reduced.columns.values():
        c.checks = list(filter(keep, c.checks))
    return reduced


def stock_failures(schema: pa.DataFrameSchema, frame: sql.DataFrame, *, by_column: bool = False) -> list[Failure]:
    """Validates with Pandera's own backend. `by_column` promises that no check looks beyond its column."""
    with full_validation(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SchemaWarning)
        validated: list[Any] = [part.validate(rows) for part, rows in _narrow_parts(schema, frame, by_column)]
    failures = [
        Failure(error["column"], error["check"], SchemaErrorReason[reason], message=redact(_describe(error)))
        for rows in validated
        for reasons in rows.pandera.errors.values()
        for reason, errors in reasons.items()
        for error in errors
    ]
    warned = (" ".join(str(w.message).split()) for w in caught if issubclass(w.category, SchemaWarning))
    return failures + [Failure(None, "", warns=True, message=redact(message)) for message in warned]


def _narrow_parts(
    schema: pa.DataFrameSchema, frame: sql.DataFrame, by_column: bool
) -> list[tuple[pa.DataFrameSchema, sql.DataFrame]]:
    """Pandera fetches all of a frame's schema several times for each column, so it is shown few at a time."""
    columns = list(schema.columns.items())
    spans_columns = schema.strict or schema.ordered or schema.unique or schema.checks
    if len(columns) <= _COLUMNS_AT_A_TIME or spans_columns or not by_column or any(c.regex for _, c in columns):
        # Pandera keeps its errors on the DataFrame object, so it gets a new one.
        return [(schema, frame.select("*"))]
    parts, present = [], set(frame.columns)
    for start in range(0, len(columns), _COLUMNS_AT_A_TIME):
        part = copy.copy(schema)
        part.columns = dict(columns[start : start + _COLUMNS_AT_A_TIME])
        parts.append((part, frame.select(*(column(name) for name in part.columns if name in present))))
    return parts


def _describe(error: dict[str, Any]) -> str:
    text = " ".join(str(error["error"]).partition("Traceback")[0].split())
    if "failed validation" in text:
        return f"{error['column'] or 'the data'} fails {error['check']}"
    # For a missing column, Pandera prints the first row.
    return text.partition(" Row(")[0][:300]
