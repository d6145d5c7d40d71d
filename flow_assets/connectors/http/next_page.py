"""Finds signs of more pages in a reply that has no link or cursor where the relation looks for one."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher

from flow_assets.common.http.messages import Request, WebError, query_of
from flow_assets.connectors.http.page import ReplyPage
from loader.errors import counted

_MORE = r"(has|is)?_?more(_?(pages|results|items))?"
_NEXT_PAGE_NAME = re.compile(rf"next|continuation|^{_MORE}$", re.IGNORECASE)
# These are for names in lower case, without punctuation.
_STATED_SIZE = re.compile(r"x?(page)?limit|.*(pagesize|perpage|pagelen)|max(results|items|records|rows)")
_ASKED_SIZE = re.compile(rf"{_STATED_SIZE.pattern}|.*(size|limit)|count|max|top|take|first|rows|length|per|n|num")
_TOTAL = re.compile(r"x?total(count|results|items|records|elements|entries)?")
_LEAST_LIKENESS = 0.8


def next_page_field(page: ReplyPage, path: str) -> str | None:
    """Finds the path of a member that tells of another page, for a reply that has nothing at `path`."""
    wanted = re.findall(r"[\w@-]+", path)[-1:]
    return next((place for place, name, value in _members(page.document) if value and _is_like(name, *wanted)), None)


def next_page_header(page: ReplyPage, wanted: str) -> str | None:
    headers = page.reply.headers
    # Servers built on Next.js send headers with that name.
    return next((name for name in headers if headers[name] and _is_like(re.sub("(?i)nextjs", "", name), wanted)), None)


def _is_like(name: str, wanted: str = "") -> bool:
    return (
        bool(_NEXT_PAGE_NAME.search(name))
        or SequenceMatcher(None, name.lower(), wanted.lower()).ratio() >= _LEAST_LIKENESS
    )


def why_full(page: ReplyPage, request: Request, path: str | None, minds_usual_sizes: bool) -> str | None:
    """Says why a first page seems full. Returns None if it does not, or if it says that it is the last."""
    try:
        count = len(page.records(path))
    except WebError:
        # The reply is plain text, or else the reader of the records says what is wrong.
        return None
    said = [*((name, value) for _, name, value in _members(page.document)), *page.reply.headers.items()]
    totals = _numbers(said, _TOTAL)
    if (
        not count
        or count in totals
        or any(v is False and re.fullmatch(f"{_MORE}|hasnext(page)?", _bare(n)) for n, v in said)
    ):
        return None
    holds = f"it holds {counted(count, 'record')}"
    if totals and min(totals) > count:
        return f"{holds} of {min(totals):,}"
    asked: list[tuple[str, object]] = list(query_of(request.url))
    with suppress(ValueError):
        asked += [(name, value) for _, name, value in _members(json.loads(request.body or ""))]
    if sizes := _numbers(asked, _ASKED_SIZE) | _numbers(said, _STATED_SIZE):
        return f"{holds}, which is the size of a page" if count in sizes else None
    is_usual = minds_usual_sizes and (count % 10 == 0 or count % 25 == 0)
    return f"{holds}, which is a usual size of a page" if is_usual else None


def _numbers(pairs: list[tuple[str, object]], names: re.Pattern[str]) -> set[int]:
    texts = (str(value) for name, value in pairs if names.fullmatch(_bare(name)))
    return {int(text) for text in texts if re.fullmatch("[0-9]{1,18}", text)}


def _bare(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


def _members(value: object, place: str = "$") -> Iterator[tuple[str, str, object]]:
    """Yields the path, name and value of each scalar member. Arrays are skipped, since they hold the records."""
    for name, member in value.items() if isinstance(value, dict) else ():
        if isinstance(member, dict):
            yield from _members(member, f"{place}.{name}")
        elif not isinstance(member, list):
            yield f"{place}.{name}", name, member
