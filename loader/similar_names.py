"""Whether two names may mean one column."""

import difflib
import re
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_LEAST_RATIO = 0.8


def like_named(name: str, others: Iterable[str]) -> str | None:
    """Returns the closest name that differs only in spelling or by one word, as `amount_eur` from `amount`."""
    words, found = _words(name), {}
    for other in others:
        theirs = _words(other)
        matcher = difflib.SequenceMatcher(None, "".join(words), "".join(theirs))
        fewer, more = sorted((set(words), set(theirs)), key=len)
        is_extended = bool(fewer) and fewer <= more and len(more) - len(fewer) <= 1
        if is_extended or (matcher.quick_ratio() >= _LEAST_RATIO and matcher.ratio() >= _LEAST_RATIO):
            found[other] = matcher.ratio()
    return max(found, key=found.__getitem__, default=None)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
