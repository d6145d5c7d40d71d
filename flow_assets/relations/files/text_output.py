"""The options with which text formats are written, and read back."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flow_assets.relations.files.formats import Format


def for_writing(declared: Format) -> Format:
    return declared


def as_written(declared: Format) -> Format:
    if declared.is_a("csv"):
        # Any null marker but the empty text tells NULL from ''.
        return declared.defaulting(nullValue="\x00null\x00", multiLine="true")
    return replace(declared, options={k: v for k, v in declared.options.items() if k.lower() != "multiline"})
