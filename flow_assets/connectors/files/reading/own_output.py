"""Reads back the text files that we wrote, whichever release wrote them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING

from flow_assets.connectors.files.csv_dialect import quote_of, tells_null_from_empty
from flow_assets.connectors.files.layout import Layout, Partitions
from flow_assets.connectors.files.reading.input_files import InputFile
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.core.parsing.formulas import escapes_formulas, unescaped
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import column
from flow_assets.storage.build_record import StoredColumn
from flow_assets.storage.manifest import attempt_of
from flow_assets.storage.single_file import SingleFile
from flow_assets.storage.store import StoredFile
from flow_assets.storage.stores import Stores
from loader.field_types import Column

if TYPE_CHECKING:
    from flow_assets.connectors.files.formats import Format

DOUBLED_MARK = ".rfc4180"
"""Marks the name of each CSV file of ours whose quotes are doubled. A folder may hold both kinds."""
_DIGITS_OF_DOUBLE = 15
# Any marker but the empty text makes Spark tell NULL from ''.
_NO_TEXT = "\x00null\x00"


def has_doubled_quotes(file: StoredFile, stores: Stores) -> bool:
    """Whether a file of ours doubles its quotes. If not, it escapes them as the options or Spark's default say."""
    if attempt_of(file.name):
        return DOUBLED_MARK in file.name
    manifest = SingleFile(stores.of(file.uri), file.uri).last_manifest()
    return bool(manifest and manifest.doubles_quotes)


def own_options(
    declared: FormatOptions, width: int | None, is_doubled: bool, line_end: str | None = "\n"
) -> dict[str, str]:
    """Return the options to add to the declared ones, to read a file of ours that has `width` columns."""
    if declared.is_a("xml") and declared.option("ignoreSurroundingSpaces") is None:
        return {"ignoreSurroundingSpaces": "false"}
    if not declared.is_a("csv"):
        return {"multiLine": "false"} if declared.is_a("json") and declared.flag("multiLine", False) else {}
    # Without `lineSep`, Spark takes the first line break for the rows' end, and changes those in cells.
    wanted = {"multiLine": "true", "lineSep": line_end}
    options = {name: value for name, value in wanted.items() if value and declared.option(name) is None}
    options |= null_marker(declared, width)
    return options | ({"escape": quote_of(declared)} if is_doubled and quote_of(declared) else {})


def null_marker(declared: FormatOptions, width: int | None) -> dict[str, str]:
    """Return the option that makes Spark read `""` in our CSV as empty text, if one is needed."""
    is_needed = declared.option("nullValue") is None and tells_null_from_empty(declared, width)
    return {"nullValue": _NO_TEXT} if is_needed else {}


def recorded_columns(files: Sequence[InputFile]) -> list[StoredColumn]:
    """Return the columns that the manifests of the files' folders record."""
    manifests = {id(file.partition): file.partition.folders[0].manifest for file in files}.values()
    return list(dict.fromkeys(c for each in manifests if each and each.build for c in each.build.columns))


def with_recorded(inferred: list[Column], files: Sequence[InputFile]) -> list[Column]:
    """Correct inferred JSON columns from the manifests: Spark misses all-NULL ones, and rounds long decimals."""
    found, recorded = {each.name.lower(): each for each in inferred}, recorded_columns(files)
    for each in recorded:
        known = found.setdefault(each.name.lower(), Column(each.name, each.field_type()))
        digits = re.fullmatch(r"decimal\((\d+),\d+\)", each.type)
        is_alone = all(other.type == each.type for other in recorded if other.name == each.name) if digits else False
        if digits and int(digits[1]) > _DIGITS_OF_DOUBLE and is_alone and known.type.name == "double":
            found[each.name.lower()] = replace(known, type=each.field_type())
    return list(found.values())


def is_own(file: InputFile, declared: Format, columns: Sequence[Column] | None) -> bool:
    """Whether we wrote the file and Spark reads it correctly unchecked. JSON keys must have the declared case."""
    if declared.is_a("json") and file.is_ours:
        names = {each.name for each in columns or ()}
        spellings = set(map(str.lower, names))
        return not any(each.name not in names and each.name.lower() in spellings for each in recorded_columns([file]))
    return file.is_ours or (attempt_of(file.name) is not None and DOUBLED_MARK in file.name)


def without_escapes(frame: sql.DataFrame, declared: Format, others: Collection[str]) -> sql.DataFrame:
    """Undo `escapeFormulas` in all text columns but the `others`, which come from file and folder names."""
    if not escapes_formulas(declared):
        return frame
    texts = {name for name, kind in frame.dtypes if kind == "string" and name not in others}
    return frame.select(*((unescaped(column(n)) if n in texts else column(n)).alias(n) for n in frame.columns))


def read_written(
    declared: Format,
    partitions: Partitions,
    layout: Layout,
    columns: Sequence[Column] | None,
    execution: Execution,
    dialect_of: Callable[[StoredFile], tuple[bool, bool]],
) -> sql.DataFrame:
    """Read our output back exactly. `dialect_of` says whether we wrote all of a file, and with doubled quotes."""
    keys = {key.name.lower() for key in layout.keys}
    groups: dict[tuple[tuple[str, str], ...], set[str]] = defaultdict(set)
    for partition in partitions if declared.is_parsed else ():
        width = columns and sum(partition.holds_every_column or each.name.lower() not in keys for each in columns)
        for file in partition.files:
            is_ours, is_doubled = dialect_of(file)
            options = own_options(declared, width or None, is_doubled, "\n" if is_ours else None)
            groups[tuple(options.items())].add(file.uri)
    frames = []
    for changes, uris in groups.items():
        chosen = [partition.with_only(lambda file, uris=uris: file.uri in uris) for partition in partitions]  # type: ignore[misc]
        frames.append(declared.overriding(**dict(changes)).read_back(chosen, layout, columns, execution))
    if not frames:
        return declared.read_back(partitions, layout, columns, execution)
    return without_escapes(
        reduce(lambda left, right: left.unionByName(right), frames), declared, [k.name for k in layout.keys]
    )
