"""Finds signs of more pages in a reply that has no link or cursor where the relation looks for one."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from flow_assets.web.page import Page

_LEADS_ON = re.compile(r"next|continuation|^(has|is)?_?more(_?(pages|results|items))?$", re.IGNORECASE)
_LEAST_LIKENESS = 0.8


def field_that_leads_on(page: Page, path: str) -> str | None:
    """The path of a member that tells of another page, for a reply that has nothing at `path`."""
    wanted = re.findall(r"[\w@-]+", path)[-1:]
    return next((place for place, name in _filled(page.document, "$") if _is_like(name, *wanted)), None)


def header_that_leads_on(page: Page, wanted: str) -> str | None:
    headers = page.reply.headers
    # Servers built on Next.js send headers with that name.
    return next((name for name in headers if headers[name] and _is_like(re.sub("(?i)nextjs", "", name), wanted)), None)


def _is_like(name: str, wanted: str = "") -> bool:
    return (
        bool(_LEADS_ON.search(name)) or SequenceMatcher(None, name.lower(), wanted.lower()).ratio() >= _LEAST_LIKENESS
    )


def _filled(value: object, place: str) -> Iterator[tuple[str, str]]:
    """The members that hold a text, a number or true, outside arrays, which is where the records are."""
    for name, member in value.items() if isinstance(value, dict) else ():
        if isinstance(member, dict):
            yield from _filled(member, f"{place}.{name}")
        elif member and not isinstance(member, list):
            yield f"{place}.{name}", name
