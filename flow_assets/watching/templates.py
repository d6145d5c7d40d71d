"""Matches real paths against path templates, to recover the values of their placeholders."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from loader.resources import Resource
from loader.templating.unknown import PLACEHOLDER, placeholder

_MARK = re.compile("⟦[^⟧]*⟧")
"""A placeholder, without groups, which a split would keep."""


def expand_placeholders(template: Resource, examples: Sequence[Resource]) -> Resource:
    """Repeats a placeholder that spans folders, such as `$day.format('yyyy/MM')`, once for each folder."""
    marks = [match[0] for match in PLACEHOLDER.finditer(template.uri)]
    texts = _MARK.split(template.uri)
    holes = ["(.*?)" if "~" in mark else "([^/]*)" for mark in marks]
    regex = "".join(re.escape(text) + hole for text, hole in zip(texts, [*holes, ""], strict=True))
    for example in examples:
        if match := re.fullmatch(regex, example.uri):
            wide = ["/".join([mark] * (text.count("/") + 1)) for mark, text in zip(marks, match.groups(), strict=True)]
            return Resource("".join(text + mark for text, mark in zip(texts, [*wide, ""], strict=True)))
    return template


@lru_cache(maxsize=1000)
def _segment_pattern(segment: str) -> tuple[re.Pattern[str], list[str]]:
    texts = (re.escape(text).replace(r"\*", ".*?").replace(r"\?", ".") for text in _MARK.split(segment))
    return re.compile("(.+)".join(texts), re.DOTALL), [match[0] for match in PLACEHOLDER.finditer(segment)]


def placeholder_values(template: Resource, path: Resource) -> list[tuple[str, str]]:
    """Each placeholder that `path` is long enough to reach, with the text in its place."""
    found: list[tuple[str, str]] = []
    for ours, theirs in zip(template.segments, path.segments, strict=False):
        regex, marks = _segment_pattern(ours)
        if marks and (match := regex.fullmatch(theirs)):
            # A wildcard says nothing about the value.
            texts = zip(marks, match.groups(), strict=True)
            found += [(mark, re.sub(r"\\(.)", r"\1", text)) for mark, text in texts if text != "*"]
    return found


def plain_text(template: Resource, path: Resource, name: str) -> str | None:
    """The parameter's value, where the path spells it as it is."""
    with suppress(KeyError):
        return dict(placeholder_values(template, path))[placeholder(name)]
    return None
