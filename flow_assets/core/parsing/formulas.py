"""The option `escapeFormulas`: an apostrophe before each text that a spreadsheet would run."""

from __future__ import annotations

import re
from functools import reduce

from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.engines.spark import F, sql

_NUMBER = r"[-+](?:[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|Infinity)"
# What only looks escaped gets an apostrophe too, so that taking one away gives every text back.
_FORMULA = r"'*(?:[\t\r\n]| *[-+=@])"
# A signed number is no formula. Sail has no look-ahead to leave it out, so one step undoes the other for it.
_ESCAPING = ((rf"\A({_FORMULA})", "'$1"), (rf"\A'('*{_NUMBER})\z", "$1"))
_UNESCAPING = ((rf"\A('+{_NUMBER})\z", "'$1"), (rf"\A'({_FORMULA})", "$1"))


def escapes_formulas(declared: FormatOptions) -> bool:
    return declared.is_a("csv") and declared.flag("escapeFormulas", False)


def escaped(text: sql.Column) -> sql.Column:
    return reduce(_in_column, _ESCAPING, text)


def unescaped(text: sql.Column) -> sql.Column:
    return reduce(_in_column, _UNESCAPING, text)


def escaped_name(name: str) -> str:
    return reduce(_in_name, _ESCAPING, name)


def unescaped_name(name: str) -> str:
    return reduce(_in_name, _UNESCAPING, name)


def _in_column(text: sql.Column, step: tuple[str, str]) -> sql.Column:
    return F.regexp_replace(text, *step)


def _in_name(name: str, step: tuple[str, str]) -> str:
    pattern, replacement = step
    return re.sub(pattern.replace(r"\z", r"\Z"), replacement.replace("$", "\\"), name)
