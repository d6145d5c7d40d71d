from __future__ import annotations

from dataclasses import replace
from typing import Literal

from flow_assets.core.assertions.base import Assertion
from flow_assets.core.assertions.row_diff import row_diff
from flow_assets.core.conversion.literals import literal_frame, parse_cell
from flow_assets.core.execution import Execution
from flow_assets.engines import spark
from flow_assets.engines.spark.types import columns_of
from loader.errors import ProjectError, counted
from loader.field_types import Column
from loader.models import Model
from loader.sql import Sql

Rows = list[list[str | None] | str | None]
_MOST_EXTRA_ROWS = 1000


class ExpectedResult(Model):
    query: Sql
    """An SQL query, whose tables are mappings."""
    expected: Rows = []
    """The rows, in any order. By default, none."""


class SqlAssertion(Assertion):
    """Holds if a query gives exactly the expected rows, in any order.

    Each cell is read with the type of its column in the result. Repeats count, NULL equals NULL, and floats have no
    tolerance: round them in the query.

    ```yaml
    kind: sql
    query: SELECT count(*), max(id) FROM people WHERE id < 0
    expected:
      - [0, null]
    ```
    """

    kind: Literal["sql"]
    query: Sql | None = None
    """An SQL query, whose tables are mappings."""
    expected: Rows = []
    """A list of rows, each a list of cells. A single value is a row of one column. Left out, it means no rows."""
    tests: list[ExpectedResult] = []
    """More pairs of `query` and `expected`."""

    def validate_definition(self) -> None:
        if not self.query and (self.expected or not self.tests):
            raise self.error("'query' is missing")

    def failure(self, execution: Execution) -> str | None:
        pairs = [(self.query, self.expected)] if self.query else []
        pairs += [(test.query, test.expected) for test in self.tests]
        failures = []
        for query, expected in pairs:
            if difference := _difference(execution.query(query), expected, execution):
                failures.append(f"for {' '.join(query.text.split())}\n{difference}" if len(pairs) > 1 else difference)
        return "\n".join(failures) or None


def _difference(frame: spark.sql.DataFrame, expected: Rows, execution: Execution) -> str | None:
    columns = columns_of(frame.schema)
    try:
        parsed = [_parsed(number, row, columns) for number, row in enumerate(expected, 1)]
    except ProjectError as error:
        return str(error)
    # The expected rows pass through Spark too, so that floats and times take the same form on both sides.
    numbered = [replace(column.made_nullable(), name=f"_{index}") for index, column in enumerate(columns)]
    wanted = literal_frame(execution.spark, numbered, parsed).collect() if parsed else []
    actual = frame.take(most := len(wanted) + _MOST_EXTRA_ROWS)
    difference = row_diff(actual, wanted, frame.columns)
    if len(actual) == most:
        return f"expected {counted(len(wanted), 'row')}, found {frame.count():,}\nof the first {most:,}: {difference}"
    return difference


def _parsed(number: int, row: list[str | None] | str | None, columns: list[Column]) -> list[object]:
    cells = row if isinstance(row, list) else [row]
    if len(cells) != len(columns):
        raise ProjectError(
            f"expected row {number} has {counted(len(cells), 'value')}, "
            f"and the query gives {counted(len(columns), 'column')}",
            hint=None if isinstance(row, list) else "Write each row as a list, as in [[1, a], [2, b]].",
        )
    values = []
    for cell, column in zip(cells, columns, strict=True):
        try:
            values.append(parse_cell(cell, column.type))
        except ProjectError as error:
            raise ProjectError(f"expected row {number}, column '{column.name}': {error}") from error
    return values
