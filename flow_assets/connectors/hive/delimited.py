"""Reads the files of a `textfile` table as text, since Hive's own reader makes NULL of a cell that does not fit."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from flow_assets.connectors.files.formats import Format
from flow_assets.connectors.files.reading.encoding_check import UNBOUNDED
from flow_assets.connectors.files.reading.input_files import InputFile, opener_of, partitions_of
from flow_assets.connectors.files.reading.stored_types import BINARY
from flow_assets.connectors.files.relation import RelationOfFiles
from flow_assets.connectors.hive.ddl import FORMATS
from flow_assets.connectors.hive.tables import HiveTable
from flow_assets.core.conversion.conformer import Conformer, Policies, TextPolicy
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.archives import Unpacker
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column
from loader.field_types import STRING, Column, FieldType

_LINE, _PATH, _NUMBER = "_flow_assets_line", "_flow_assets_file", "_flow_assets_number"
_HEADER_LINES = "skip.header.line.count"
_ONLY_FOR_HIVE = re.compile(
    r"timestamp\.formats|serialization\.(encoding|escape|last)|hive\.(serialization|lazysimple)"
)
# Hive misspelt the second name until version 3.
_SEPARATORS = ("field.delim", "serialization.format"), ("collection.delim", "colelction.delim"), ("mapkey.delim",)


def is_delimited(live: HiveTable) -> bool:
    """Whether the table is text in a syntax that is known here, of which Hive's reader may lose something."""
    text, properties = FORMATS["textfile"], live.properties | live.serde_properties
    is_text = (live.serde, live.facts.get("input_format")) == (text.serde, text.input_format)
    may_lose = _HEADER_LINES in properties or any(each.type != STRING for each in live.columns)
    # Hive splits at bytes, so a separator beyond ASCII is no character of the text.
    separators = (properties.get(name, "") for names in _SEPARATORS for name in names)
    is_ascii = all(each.isascii() and not re.fullmatch(r"-\d+", each) for each in separators)
    return is_text and may_lose and is_ascii and not any(map(_ONLY_FOR_HIVE.match, properties))


def read_delimited(
    live: HiveTable, relation: RelationOfFiles, files: Sequence[InputFile], execution: Execution
) -> sql.DataFrame:
    syntax = _Syntax(live.properties | live.serde_properties)
    lines = Format("text", {}, path_column=_PATH).read(
        partitions_of(files), relation.layout, [Column(_LINE, STRING)], execution
    )
    if count := int(syntax.properties.get(_HEADER_LINES, 0)):
        lines = _without_headers(lines, _first_lines(files, count, execution))
    cells = lines.withColumn(_LINE, syntax.split(column(_LINE), 0))
    reading = Conformer(Policies(text=TextPolicy.PAD), enters_arrays=True, may_round=False)
    with converting(cells, relation.origin, execution, reading, column(_PATH)) as conformer:
        values = [
            conformer.fitted(
                syntax.value(F.get(column(_LINE), at), each.type, 1), _as_text(each.type), each.type, each.name
            ).alias(each.name)
            for at, each in enumerate(live.columns)
        ]
    return cells.select(*values, *(column(key.name) for key in relation.partitions))


def _without_headers(lines: sql.DataFrame, headers: Counter[str]) -> sql.DataFrame:
    """Spark does not number a file's lines, so each is dropped as often as a header has it."""
    line = column(_LINE)
    times = F.coalesce(*(F.when(line == text, count) for text, count in headers.items()), F.lit(0))
    number = F.row_number().over(sql.Window.partitionBy(_PATH, _LINE).orderBy(_LINE))
    repeats = lines.where(times > 0).withColumn(_NUMBER, number).where(column(_NUMBER) > times).drop(_NUMBER)
    return lines.where(times == 0).union(repeats)


def _first_lines(files: Sequence[InputFile], count: int, execution: Execution) -> Counter[str]:
    """Return the files' header lines, which Hive skips and Spark does not."""
    found, opened = Counter[str](), opener_of(files, execution)
    for file in files:
        with opened(file) as handle:
            for document in Unpacker(file.name, file.place, UNBOUNDED, None).documents(handle):
                start = islice(document.open(), count)
                found |= Counter(line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in start)
    return found


def _as_text(field_type: FieldType) -> FieldType:
    return field_type.with_leaves(lambda leaf: leaf if leaf == BINARY else STRING)


@dataclass(frozen=True)
class _Syntax:
    """The syntax of Hive's `LazySimpleSerDe`, which has one separator for each level of nesting."""

    properties: Mapping[str, str]

    def _character(self, *names: str) -> str | None:
        """Return the first of these properties as a regular expression. Hive takes digits for a character code."""
        given = next(filter(None, map(self.properties.get, names)), None)
        return given and rf"\x{{{int(given) if given.isdigit() else ord(given[0]):x}}}"

    def split(self, text: sql.Column, level: int, limit: int = -1) -> sql.Column:
        separator = self._character(*_SEPARATORS[level] if level < len(_SEPARATORS) else ()) or rf"\x{{{level + 1:x}}}"
        if escape := self._character("escape.delim"):
            separator = f"(?<=(?<!{escape})(?:{escape}{escape}){{0,50}}){separator}"
        return F.split(text, separator, limit)

    def value(self, text: sql.Column, wanted: FieldType, level: int) -> sql.Column:
        """Split text into the structure of the wanted type, with text for its leaves."""
        members = [each.type for each in wanted.members]
        parts = F.when(text == "", F.array()).otherwise(self.split(text, level))

        def entry(pair: sql.Column) -> sql.Column:
            sides = self.split(pair, level + 1, 2)
            return F.struct(*(self.value(F.get(sides, at), each, level + 2) for at, each in enumerate(members)))

        if wanted.name == "array":
            value = F.transform(parts, lambda part: self.value(part, members[0], level + 1))
        elif wanted.name == "map":
            value = F.map_from_entries(F.transform(parts, entry))
        elif wanted.name == "struct":
            named = enumerate(wanted.members)
            value = F.struct(*(self.value(F.get(parts, at), m.type, level + 1).alias(m.name) for at, m in named))
        elif wanted == BINARY:
            value = F.coalesce(F.try_to_binary(text, F.lit("base64")), text.cast("binary"))
        else:
            escape = self._character("escape.delim")
            value = F.regexp_replace(text, f"{escape}(.)", "$1") if escape else text
        return F.when(text != self.properties.get("serialization.null.format", r"\N"), value)
