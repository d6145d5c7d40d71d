"""The columns that `key=value` folders stand for, where the relation has no such partition column."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from flow_assets.connectors.files.layout import Layout
from flow_assets.connectors.files.reading.input_files import InputFile
from flow_assets.core.conversion.conformer import Conformer, Policies, TextPolicy
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column
from loader.field_types import STRING, Column, FieldType

if TYPE_CHECKING:
    from flow_assets.connectors.files.relation import RelationOfFiles

_INFERS = "spark.sql.sources.partitionColumnTypeInference.enabled"


def folder_names(files: Sequence[InputFile], layout: Layout) -> list[str]:
    names = {name.lower(): name for file in files for name in file.folder_values}
    return [name for lower, name in names.items() if lower not in {key.name.lower() for key in layout.keys}]


def with_folder_types(
    frame: sql.DataFrame, files: Sequence[InputFile], relation: RelationOfFiles, execution: Execution
) -> sql.DataFrame:
    """Convert the folder columns from text to their declared type, or else to one that changes none of the values."""
    infers = execution.project.config.get(_INFERS, "true").lower() == "true"
    for name in folder_names(files, layout := relation.layout):
        if name.lower() not in map(str.lower, frame.columns):
            # Its folders hold no file that is read.
            continue
        declared = relation.columns_in_files(execution) or []
        texts = {
            text for each in files for key, text in each.folder_values.items() if key.lower() == name.lower() and text
        }
        want = next((each for each in declared if each.name.lower() == name.lower()), None)
        want = want or Column(name, _inferred(texts) if infers else STRING)
        place = F.concat(F.lit(f"the folder {name}="), column(name), F.lit(f" of {layout.location}"))
        conformer = Conformer(Policies(text=TextPolicy.IGNORE), may_round=False)
        with converting(frame, relation.origin, execution, conformer, place) as conformer:
            frame = frame.withColumn(want.name, conformer.fitted(column(name), STRING, want.type, want.name))
    return frame


def _inferred(texts: Collection[str]) -> FieldType:
    if texts and all(re.fullmatch(r"0|-?[1-9][0-9]{0,37}", text) for text in texts):
        bits, digits = max(int(text).bit_length() for text in texts), max(map(len, texts))
        return FieldType("int" if bits < 32 else "bigint") if bits < 64 else FieldType("decimal", (min(digits, 38), 0))
    spellings: dict[str, Callable[[str], str]] = {
        "double": lambda text: format(Decimal(repr(float(text))), "f"),
        "date": lambda text: date.fromisoformat(text).isoformat(),
        "timestamp": lambda text: datetime.fromisoformat(text).replace(tzinfo=None, microsecond=0).isoformat(" "),
    }
    for name, spelled in spellings.items():
        with suppress(ValueError):
            if texts and all(spelled(text) == text for text in texts):
                return FieldType(name)
    return STRING
