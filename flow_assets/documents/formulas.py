"""The option `escapeFormulas`: an apostrophe before each text that a spreadsheet would run."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from flow_assets.spark import F, sql

if TYPE_CHECKING:
    from flow_assets.relations.files.formats import Format

_NUMBER = r"[-+](?:[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|Infinity)(?![\s\S])"
# What only looks escaped gets an apostrophe too, so that taking one away gives every text back.
_FORMULA = rf"(?='*(?!{_NUMBER})(?:[\t\r\n]| *[-+=@]))"


def escapes_formulas(declared: Format) -> bool:
    return declared.is_a("csv") and declared.flag("escapeFormulas", False)


def escaped(text: sql.Column) -> sql.Column:
    return F.regexp_replace(text, rf"\A{_FORMULA}", "'")


def unescaped(text: sql.Column) -> sql.Column:
    return F.regexp_replace(text, rf"\A'{_FORMULA}", "")


def escaped_name(name: str) -> str:
    return re.sub(rf"\A{_FORMULA}", "'", name)


def unescaped_name(name: str) -> str:
    return re.sub(rf"\A'{_FORMULA}", "", name)
