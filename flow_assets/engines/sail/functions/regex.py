"""Translates the regular expressions that mean the same in Java and in Rust, once their classes are spelled out."""

from __future__ import annotations

import re
from dataclasses import dataclass

from flow_assets.engines.fallback import NeedsSpark

LINE_ENDS = r"\n\r\x{85}\x{2028}\x{2029}"
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\x{20}\t\n\x{b}\f\r"}
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_CHARACTER = r"\\[tnrf]|\\x[0-9a-fA-F]{2}|\\u[0-9a-cA-CeEfF][0-9a-fA-F]{3}|\\[^0-9A-Za-z]"
_IN_CLASS = rf"(?:{_CHARACTER}|[^\\\[\]&-]|&(?!&))"
_MEMBER = re.compile(rf"(?s)\\(?P<named>[dDwWsS])(?!-.)|(?P<low>{_IN_CLASS})(?:-(?P<high>{_IN_CLASS}))?|^-(?!-)|-$")
_TOKEN = re.compile(
    rf"(?s)(?P<character>{_CHARACTER}|[^\\\[(){{*+?.^$|])|\\(?P<named>[dDwWsS])"
    r"|\[(?P<negated>\^?+)(?P<members>(?:\\.|[^\\\[\]])+)\]"
    r"|(?P<repeat>(?:[*+?]|\{\d{1,3}(?:,\d{0,3})?\})\??)(?![*+?{])|(?P<sign>\(\?:|\((?!\?)|[).^$|]|\\[Az])"
)


@dataclass(frozen=True)
class Regex:
    rust: str
    groups: int
    has_dollar: bool
    """Java's `$` also matches before a last line break."""
    may_be_empty: bool
    """After an empty match, the engines go on differently."""
    repeats_group: bool
    """The engines may then agree that it matches, but not on what."""


def translated(java: str) -> Regex:
    flags = re.match(r"(?:\(\?([is]+)\))?", java)
    assert flags
    ignores_case, spans_lines = (flag in (flags[1] or "") for flag in "is")
    pieces, at, repeats_group = [""], flags.end(), False
    while at < len(java):
        if not (token := _TOKEN.match(java, at)) or (token["repeat"] and pieces[-1] in ("", "(", "(?:", "|", "^", "$")):
            raise NeedsSpark(f"the regular expression {java!r}")
        repeats_group |= bool(token["repeat"]) and pieces[-1] == ")" and token["repeat"] != "?"
        pieces.append(_piece(token, ignores_case, spans_lines))
        at = token.end()
    try:
        may_be_empty = bool(re.search(java.replace(r"\z", r"\Z"), ""))
    except re.error:
        raise NeedsSpark(f"the regular expression {java!r}") from None
    return Regex("".join(pieces), pieces.count("("), "$" in pieces, may_be_empty, repeats_group)


def _piece(token: re.Match[str], ignores_case: bool, spans_lines: bool) -> str:
    if token["character"]:
        return f"[{_span(token['character'], token['character'], ignores_case)}]"
    if token["named"]:
        return _named(token["named"])
    if members := token["members"]:
        found = list(_MEMBER.finditer(members))
        if "".join(each[0] for each in found) != members:
            raise NeedsSpark(f"the regular expression {token.string!r}")
        spans = (
            _named(m["named"]) if m["named"] else _span(m["low"] or "-", m["high"] or m["low"] or "-", ignores_case)
            for m in found
        )
        return f"[{token['negated']}{''.join(spans)}]"
    return ("(?s:.)" if spans_lines else f"[^{LINE_ENDS}]") if token[0] == "." else token[0]


def _named(letter: str) -> str:
    return f"[{'^' * letter.isupper()}{_CLASSES[letter.lower()]}]"


def _span(first: str, last: str, ignores_case: bool) -> str:
    low, high = _code(first), _code(last)
    # Java ignores the case of ASCII letters alone.
    letters = [chr(code).swapcase() for code in range(low, min(high, 127) + 1) if ignores_case and chr(code).isalpha()]
    return rf"\x{{{low:x}}}-\x{{{high:x}}}" + "".join(letters)


def _code(spelled: str) -> int:
    if len(spelled) > 2:
        return int(spelled[2:], 16)
    return ord(_CONTROLS.get(spelled[1], spelled[1]) if len(spelled) == 2 else spelled)
