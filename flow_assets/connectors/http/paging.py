"""Paging: builds the request for the next page from a link, a cursor or an offset."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal

from flow_assets.common.http.messages import Request, WebError, may_share_credentials, query_of, with_query
from flow_assets.common.http.redaction import excerpt, is_credential
from flow_assets.connectors.http.next_page import next_page_field, next_page_header, why_full
from flow_assets.connectors.http.page import JsonPath, ReplyPage, as_json
from loader.errors import counted
from loader.models import Model

if TYPE_CHECKING:
    from flow_assets.common.http.client import Client


class Paging(Model):
    """How to ask for the next page."""

    shorthand = "kind"

    kind: Literal["link", "cursor", "offset"]
    next: JsonPath | None = None
    """Where the reply holds the next link or cursor. Without it, a link comes from the header `Link`."""
    header: str | None = None
    """In place of `next`: the header that holds the link or cursor."""
    param: str | None = None
    """The query parameter that takes the cursor or offset."""
    field: str | None = None
    """In place of `param`: the field of the `json` body that takes it, such as `page.after`."""
    max_pages: int = 1000
    """The most requests. Needing more is an error."""

    def validate_definition(self) -> None:
        sources, places = bool(self.next) + bool(self.header), bool(self.param) + bool(self.field)
        is_right, rule = {
            "link": (sources <= 1 and not places, "takes 'next' or 'header' or neither, and no 'param' or 'field'"),
            "cursor": (sources == places == 1, "needs one of 'next' and 'header', and one of 'param' and 'field'"),
            "offset": (places == 1 and not sources, "needs one of 'param' and 'field', and no 'next' or 'header'"),
        }[self.kind]
        if not is_right:
            raise self.error(f"paging by {self.kind} {rule}")
        if self.max_pages < 1:
            raise self.error(f"'maxPages' is {self.max_pages}", "It has to be at least 1.")

    def pages(self, client: Client, first: Request, records: str | None, encoding: str | None) -> Iterator[ReplyPage]:
        request, asked, previous = first, set(), None
        for number in range(1, self.max_pages + 1):
            asked.add(_identity(request))
            page = ReplyPage(*client.fetch(request), encoding)
            if self.kind == "offset":
                if not (found := page.records(records)):
                    return
                if found == previous:
                    hint = f"Does the server know '{self.param or self.field}'?"
                    raise WebError(f"page {number} of {first} repeats the one before", hint=hint)
                following, previous = self._with(request, self._offset(request) + len(found)), found
            elif (marker := self._next_marker(page)) is None:
                if number == 1:
                    self._refuse_if_misplaced(page, first, records)
                yield page
                return
            else:
                following = self._linked(first, page, marker) if self.kind == "link" else self._with(request, marker)
            if _identity(request := following) in asked:
                raise WebError(f"the pages of {first} form a loop: page {number} leads to one that was read")
            yield page
        raise WebError(f"{first} has not ended after {counted(self.max_pages, 'page')}", hint="Raise 'maxPages'.")

    def _next_marker(self, page: ReplyPage) -> object:
        """Returns the next link or cursor, or None on the last page."""
        from requests.utils import parse_header_links

        if self.next:
            markers = page.find(self.next) if page.document else []
        elif self.header and self.header.lower() != "link":
            markers = [page.reply.headers.get(self.header)]
        else:
            links = parse_header_links(page.reply.headers.get("Link", ""))
            markers = [link["url"] for link in links if "next" in link.get("rel", "").lower().split()]
        return None if not markers or markers[-1] is False or markers[-1] == "" else markers[-1]

    def _refuse_if_misplaced(self, page: ReplyPage, request: Request, records: str | None) -> None:
        """A misspelled `next` or `header` would make the first page the last."""
        wanted = str(self.next or self.header or "Link")
        if (not page.document or page.find(wanted)) if self.next else wanted in page.reply.headers:
            return
        may_be_left_out = ".." in wanted
        if self.next:
            found = None if may_be_left_out else next_page_field(page, wanted)
            hint = "Correct 'next'. If it is right, and a last page leaves it out, start it with '$..'."
        else:
            found = next_page_header(page, wanted)
            hint = "Name the header that leads to the next page under 'header'."
        lack = f"the reply to {page.reply.request} has no '{wanted}'"
        if found:
            raise WebError(f"{lack}, but '{excerpt(found)}' tells of more pages", hint=hint)
        if reason := why_full(page, request, records, minds_usual_sizes=not may_be_left_out):
            hint = "Correct 'paging'. If it is right, and these are all the records, ask for a larger page."
            raise WebError(f"{lack}, but its page is full: {reason}", hint=hint)

    def _linked(self, first: Request, page: ReplyPage, link: object) -> Request:
        if not isinstance(link, str):
            raise WebError(f"the reply to {page.reply.request} holds no link at '{self.next}'")
        request = page.reply.request.toward(link)
        if not all(may_share_credentials(first.url, each.url) for each in (page.reply.request, request)):
            return request
        # Servers leave an API key out of their links.
        named = dict(query_of(request.url))
        keys = [(name, value) for name, value in query_of(first.url) if is_credential(name) and name not in named]
        return replace(request, url=with_query(request.url, keys))

    def _offset(self, request: Request) -> int:
        if self.param:
            value = dict(query_of(request.url)).get(self.param, 0)
        else:
            _, holder, key = self._locate_field(request)
            value = holder.get(key, 0)
        if not str(value).isdecimal():
            raise self.error(f"the first offset is '{value}', which is no whole number")
        return int(value)

    def _with(self, request: Request, value: object) -> Request:
        if self.param:
            text = value if isinstance(value, str) else as_json(value).decode()
            return replace(request, url=with_query(request.url, [(self.param, text)]))
        body, holder, key = self._locate_field(request)
        holder[key] = value
        return replace(request, body=as_json(body))

    def _locate_field(self, request: Request) -> tuple[object, dict[str, Any], str]:
        """Returns a copy of the body, the object in it that holds `field`, and the key there."""
        *outer, key = str(self.field).split(".")
        holder = body = json.loads(request.body or "{}", parse_float=Decimal)
        for name in outer:
            holder = holder.setdefault(name, {}) if isinstance(holder, dict) else None
        if not isinstance(holder, dict):
            raise self.error(f"the 'json' body has no object that could hold '{self.field}'")
        return body, holder, key


def _identity(request: Request) -> tuple[str, bytes]:
    return request.url.partition("#")[0], hashlib.sha256(request.body or b"").digest()
