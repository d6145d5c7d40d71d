"""Compares two sets of rows, and shows how they differ."""

import json
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from loader.errors import counted

Row = Sequence[object]
ROWS_SHOWN = 10
_WIDEST_CELL = 200


class Counts(NamedTuple):
    expected: int
    actual: int
    missing: int
    unexpected: int


def row_diff(actual_rows: Iterable[Row], expected_rows: Iterable[Row], column_names: Sequence[str]) -> str | None:
    """Show how the rows differ, or return None. Order is ignored, repeats count, and NULLs and NaNs are equal."""
    actual, expected = list(actual_rows), list(expected_rows)
    missing, unexpected = _surplus(expected, actual), _surplus(actual, expected)
    return diff_text(
        missing, unexpected, column_names, Counts(len(expected), len(actual), len(missing), len(unexpected))
    )


def diff_text(
    missing: Sequence[Row], unexpected: Sequence[Row], column_names: Sequence[str], counts: Counts
) -> str | None:
    """Show the differences of rows that were compared elsewhere. The first `ROWS_SHOWN` of each side suffice."""
    if not counts.missing and not counts.unexpected:
        return None
    summary = (
        f"expected {counted(counts.expected, 'row')}, found {counts.actual:,}: "
        f"{counts.missing:,} missing (-), {counts.unexpected:,} unexpected (+)"
    )
    marked = [("-", row) for row in missing[:ROWS_SHOWN]] + [("+", row) for row in unexpected[:ROWS_SHOWN]]
    # Sorting puts a wrong row next to the one that it should have been.
    marked.sort(key=lambda entry: [_cell_text(cell) for cell in entry[1][:1]])
    lines = [summary, _table(column_names, marked)]
    if (hidden := counts.missing + counts.unexpected - len(marked)) > 0:
        lines.append(f"  and {hidden:,} more")
    if counts.missing == counts.unexpected == 1:
        cells = zip(column_names, missing[0], unexpected[0], strict=False)
        lines.append("  differs in: " + ", ".join(name for name, a, b in cells if _comparable(a) != _comparable(b)))
    return "\n".join(lines)


def row_table(rows: Iterable[Row], column_names: Sequence[str]) -> str:
    """Format rows as a diff does, without its marks."""
    return _table(column_names, [(" ", row) for row in rows])


def _surplus(rows: Sequence[Row], others: Sequence[Row]) -> list[Row]:
    unmatched = Counter(map(_comparable, others))
    surplus = []
    for row in rows:
        unmatched[key := _comparable(row)] -= 1
        if unmatched[key] < 0:
            surplus.append(row)
    return sorted(surplus, key=lambda row: list(map(_cell_text, row)))


def _comparable(value: object) -> Hashable:
    match value:
        case float() if math.isnan(value):
            return math.nan
        case bytearray():
            return bytes(value)
        case Mapping():
            return frozenset((_comparable(key), _comparable(item)) for key, item in value.items())
        case list() | tuple():
            return tuple(map(_comparable, value))
    return value if isinstance(value, Hashable) else str(value)


def _cell_text(value: object) -> str:
    """Text is quoted, so that 'NULL', '1' and a trailing space show as what they are."""
    match value:
        case None:
            return "NULL"
        case bool() | str():
            return json.dumps(value, ensure_ascii=False)
        case bytes() | bytearray():
            return f"0x{value.hex()}"
        case Mapping():
            return "{" + ", ".join(f"{_cell_text(key)}: {_cell_text(item)}" for key, item in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(_cell_text, value)) + "]"
    return str(value)


def _table(column_names: Sequence[str], marked: Sequence[tuple[str, Row]]) -> str:
    def cut(text: str) -> str:
        return text if len(text) <= _WIDEST_CELL else text[:_WIDEST_CELL] + "..."

    lines = [[" ", *column_names], *([mark, *(cut(_cell_text(cell)) for cell in row)] for mark, row in marked)]
    widths = [max(len(line[i]) for line in lines if i < len(line)) for i in range(max(map(len, lines)))]
    return "\n".join(("  " + "  ".join(map(str.ljust, line, widths))).rstrip() for line in lines)
