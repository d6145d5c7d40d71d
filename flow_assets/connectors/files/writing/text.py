"""Writes the text formats so that values stay as they are, and counts as lost what a format cannot hold."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from flow_assets.connectors.files.csv_dialect import quote_of, tells_null_from_empty
from flow_assets.connectors.files.writing.orc import for_orc
from flow_assets.core.conversion.conformer import Conformer, Loss
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.csv_syntax import Syntax, literal
from flow_assets.core.parsing.formulas import escaped, escaped_name, escapes_formulas
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, columns_of
from loader.field_types import STRING, Column, FieldType
from loader.models import Origin

if TYPE_CHECKING:
    from flow_assets.connectors.files.formats import Format

_TO_THE_MICROSECOND = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"
_LONE_LINE_FEED = r"(?:\A|[^\r])\n"


def write_rows(
    frame: sql.DataFrame, declared: Format, path: str, keys: Sequence[str], origin: Origin, execution: Execution
) -> None:
    cells, written = as_cells(frame, declared, keys, origin, execution)
    written.write(cells, path, keys)


def as_cells(
    frame: sql.DataFrame, declared: Format, keys: Sequence[str], origin: Origin, execution: Execution
) -> tuple[sql.DataFrame, Format]:
    """Return the rows and options for Spark's writer. The `keys` go into folder names, and are left as they are."""
    if declared.is_a("orc"):
        return for_orc(frame, origin, execution), declared
    if not (declared.is_parsed or declared.is_a("text")):
        return frame, declared
    in_files = [each for each in columns_of(frame.schema) if each.name.lower() not in map(str.lower, keys)]
    with converting(frame, origin, execution) as conformer:
        cells = {each.name: _cell(each, declared, len(in_files), conformer) for each in in_files}
    if changed := {name: cell for name, cell in cells.items() if cell is not None}:
        frame = frame.select(*(changed.get(name, column(name)).alias(name) for name in frame.columns))
    if escapes_formulas(declared):
        frame = frame.toDF(*(escaped_name(name) if name in cells else name for name in frame.columns))
    return frame, for_writing(declared, len(in_files))


def for_writing(declared: Format, width: int) -> Format:
    if not declared.is_parsed:
        return declared
    full = declared.defaulting(timestampFormat=f"{_TO_THE_MICROSECOND}XXXXX", timestampNTZFormat=_TO_THE_MICROSECOND)
    if not declared.is_a("csv"):
        return full
    quote = quote_of(declared)
    if width == 1 and not (declared.option("nullValue") or declared.flag("quoteAll", False)):
        full = full.overriding(nullValue=quote * 2)
    full = full.defaulting(escape=quote) if quote else full
    return full.defaulting(ignoreLeadingWhiteSpace="false", ignoreTrailingWhiteSpace="false", emptyValue=quote * 2)


def _cell(field: Column, declared: Format, width: int, conformer: Conformer) -> sql.Column | None:
    """Return the value to write, or None if the column is written as it is."""
    value, is_csv = column(field.name), declared.is_a("csv")
    if is_csv and field.type.name == "binary":
        # Spark would write the bytes' numbers, and read those back as the bytes.
        value = conformer.fitted(value, field.type, STRING, field.name)
    elif not field.type.is_text:
        return None
    cell, text = value, column(field.name).cast("string")
    for happens, target in _limits(text, declared, width):
        cell = conformer.losing(Loss(field.name, FieldType(target), happens, F.coalesce(text, F.lit("NULL"))), cell)
    if is_csv and declared.option("lineSep") == "\r\n":
        # Spark makes a line end of every line feed.
        cell = F.replace(cell, F.lit("\r\n"), F.lit("\n"))
    cell = escaped(cell) if escapes_formulas(declared) else cell
    return None if cell is value and field.type.is_text else cell


def _limits(text: sql.Column, declared: Format, width: int) -> Iterator[tuple[sql.Column, str]]:
    """Yield a condition for each text that would not be read back as written, with a phrase for the message."""
    encoding = declared.option("encoding") or declared.option("charset")
    if encoding and not declared.is_a("text") and (characters := _characters_of(encoding)):
        yield F.translate(text, characters, "") != "", f"the encoding {encoding} (write UTF-8)"
    if (null := declared.option("nullValue")) and not (declared.is_a("json") or declared.is_a("text")):
        yield text == null, "a file in which it stands for NULL (choose another 'nullValue')"
    if declared.is_a("text"):
        end = declared.option("lineSep")
        breaks = text.contains(end) if end else text.contains("\n") | text.contains("\r")
        yield text.isNull() | breaks, "a line of the format 'text' (write CSV or JSON)"
    elif declared.is_a("csv"):
        yield from _limits_of_csv(text, declared, width)


def _limits_of_csv(text: sql.Column, declared: Format, width: int) -> Iterator[tuple[sql.Column, str]]:
    has_marker = declared.option("nullValue") or declared.option("emptyValue") is not None
    if not (has_marker or tells_null_from_empty(declared, width)):
        yield text == "", "CSV in which empty text is written like NULL (set the option 'nullValue')"
    if (end := declared.option("lineSep") or "\n") != "\n":
        changes = text.rlike(_LONE_LINE_FEED) if end == "\r\n" else text.contains("\n")
        yield changes, f"CSV in which a line feed becomes {end!r} (end the rows with '\\n')"
    if not declared.flag("multiLine", True):
        yield text.rlike(r"[\r\n]"), "CSV of one row a line (remove the option 'multiLine')"
    if not (quote := quote_of(declared)):
        separator = literal(Syntax.declared(declared, detects=False).separator)
        yield text.rlike(rf"[\r\n]|{separator}"), "CSV without quotes (remove the option 'quote')"
        if width == 1 and not has_marker:
            yield text.isNull(), "CSV of one column without quotes (set the option 'nullValue')"
    elif not declared.flag("escapeQuotes", True):
        yield text.startswith(quote), "CSV with bare quotes (remove the option 'escapeQuotes')"


@cache
def _characters_of(encoding: str) -> str | None:
    """Return the characters that an encoding holds, or None if it holds all or Python does not know it."""
    try:
        if re.match("utf|gb18030", codecs.lookup(encoding).name):
            return None
    except LookupError:
        return None
    return "".join(each for each in map(chr, range(0x10000)) if each.encode(encoding, "ignore"))
