"""The option `escapeFormulas`: an apostrophe before each text that a spreadsheet would run."""

from __future__ import annotations

import re

from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.engines.spark import F, sql

_NUMBER = r"[-+](?:[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|Infinity)(?![\s\S])"
# What only looks escaped gets an apostrophe too, so that taking one away gives every text back.
_FORMULA = rf"(?='*(?!{_NUMBER})(?:[\t\r\n]| *[-+=@]))"


def escapes_formulas(declared: FormatOptions) -> bool:
    return declared.is_a("csv") and declared.flag("escapeFormulas", False)


def escaped(text: sql.Column) -> sql.Column:
    return F.regexp_replace(text, rf"\A{_FORMULA}", "'")


def unescaped(text: sql.Column) -> sql.Column:
    return F.regexp_replace(text, rf"\A'{_FORMULA}", "")


def escaped_name(name: str) -> str:
    return re.sub(rf"\A{_FORMULA}", "'", name)


def unescaped_name(name: str) -> str:
    return re.sub(rf"\A'{_FORMULA}", "", name)
