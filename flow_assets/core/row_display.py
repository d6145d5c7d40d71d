"""Formats rows as a table for people, or as CSV for programs."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from flow_assets.engines.spark import F, T, sql
from loader.errors import counted

Cells = Sequence[str | None]


def text_rows(frame: sql.DataFrame, limit: int) -> list[Cells]:
    """Collect the first rows as text. Spark formats them, so that timestamps are in its zone and not Python's."""
    # By position, since names may repeat.
    plain = frame.toDF(*(f"c{index}" for index in range(len(frame.columns))))
    return [tuple(row) for row in plain.select(*map(_as_text, plain.schema.fields)).take(limit)]


def _as_text(field: T.StructField) -> sql.Column:
    if isinstance(field.dataType, T.StructType | T.ArrayType | T.MapType):
        return F.to_json(field.name, {"ignoreNullFields": "false"})
    return F.hex(field.name) if isinstance(field.dataType, T.BinaryType) else F.col(field.name).cast("string")


def as_table(frame: sql.DataFrame, limit: int, header: bool = True) -> str:
    """Format rows as aligned columns, with a last line if there are more. There is no newline at the end."""
    rows = text_rows(frame, limit + 1)
    numeric = [isinstance(field.dataType, T.NumericType) for field in frame.schema.fields]
    text = aligned(frame.columns if header else None, rows[:limit], numeric)
    return "\n".join(text + ([f"(only the first {counted(limit, 'row')})"] if header and len(rows) > limit else []))


def aligned(header: Cells | None, rows: Sequence[Cells], numeric: Sequence[bool]) -> list[str]:
    lines = [[_on_one_line(cell) for cell in row] for row in [*([header] if header else []), *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    if header:
        lines.insert(1, ["-" * width for width in widths])
    return ["  ".join(map(_padded, line, widths, numeric)).rstrip() for line in lines]


def _on_one_line(cell: str | None) -> str:
    return "NULL" if cell is None else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in cell)


def _padded(cell: str, width: int, to_the_right: bool) -> str:
    space = " " * (width - cell_len(cell))
    return space + cell if to_the_right else cell + space


def as_csv(frame: sql.DataFrame, limit: int, header: bool = True) -> str:
    """Format rows as RFC 4180 with plain newlines, and none at the end. NULL is nothing, and empty text is `""`."""
    rows: Iterable[Cells] = [*([frame.columns] if header else []), *text_rows(frame, limit)]
    return "\n".join(map(csv_line, rows))


def csv_line(row: Cells) -> str:
    return ",".join(map(_quoted, row))


def _quoted(cell: str | None) -> str:
    # The csv module tells NULL from empty text only from Python 3.12 on.
    if cell is None:
        return ""
    return cell if cell and set(cell).isdisjoint(',"\r\n') else '"' + cell.replace('"', '""') + '"'
