"""The body of a reply, as text and as JSON, and the paths that lead into it."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property
from typing import Any, Self

from flow_assets.common.http.messages import Reply, WebError
from flow_assets.common.http.redaction import excerpt
from loader.decoding import NoText, declared_in_xml, decoder_for
from loader.errors import ProjectError, suggest
from loader.models import Value
from loader.reading import Reader
from loader.yaml_reader import Node

_SEARCH = re.compile(r"\[\s*[*?]|\.?\*|\.\.")


@cache
def _parsed(path: str) -> Any:
    from jsonpath_ng.ext.parser import parse

    return parse(path)


class JsonPath(str, Value):
    """A JSONPath, such as `$.data.items`. It is no template."""

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self:
        from jsonpath_ng.exceptions import JSONPathError

        try:
            _parsed(node.text())
        except JSONPathError:
            hint = "Write it like $.data.items, or $['@odata.nextLink'] for a name with punctuation."
            raise ProjectError(f"'{node.text()}' is no JSONPath", hint=hint) from None
        return cls(node.text())


@dataclass(frozen=True, repr=False)
class ReplyPage:
    reply: Reply
    body: bytes
    encoding: str | None = None
    """The encoding of a reply that declares none."""

    @cached_property
    def text(self) -> str:
        declared = self.reply.charset or declared_in_xml(self.body) or self.encoding
        try:
            return decoder_for(self.body, declared).text(self.body)
        except NoText as error:
            message = f"the reply to {self.reply.request} is no text in {excerpt(error.encoding)}: {error}"
            hint = "Have the server name the right charset. Where it names none, set the option 'encoding'."
            raise WebError(message, hint=hint) from None

    @cached_property
    def document(self) -> object:
        """The parsed JSON, or None for an empty reply."""
        try:
            return json.loads(self.text, parse_float=_number) if self.text.strip() else None
        except (ValueError, RecursionError) as error:
            message = f"the reply to {self.reply.request} is no JSON ({error}): {excerpt(self.text)}"
            raise WebError(message, hint="Check the URL, or read the reply with 'format: text'.") from None

    def find(self, path: str) -> list[Any]:
        document = self.document
        try:
            return [match.value for match in _parsed(path).find(document)]
        except (TypeError, LookupError):
            raise WebError(f"the reply to {self.reply.request} has another shape than '{path}' expects") from None

    def records(self, path: str | None) -> list[object]:
        """An array gives its elements. A path that is not there is an error, lest a refusal pass for no rows."""
        if self.document in (None, {}, []):
            return []
        found = self.find(path) if path else [self.document]
        if path and not found and not self.find(start := _SEARCH.split(path)[0] or "$"):
            keys = list(map(excerpt, self.document)) if isinstance(self.document, dict) else []
            message = f"the reply to {self.reply.request} has nothing at '{path}': {excerpt(self.text)}"
            raise WebError(message, hint=suggest(start.removeprefix("$."), keys))
        items = (item for value in found for item in (value if isinstance(value, list) else [value]))
        return [item for item in items if item is not None]


def _number(text: str) -> float | Decimal:
    """Returns a float if that loses no digit, and else a Decimal."""
    return number if repr(number := float(text)) == text else Decimal(text)


def as_json(value: object) -> bytes:
    # Half of a surrogate pair has no UTF-8, and becomes the escape that it came as.
    return _written(value).encode(errors="backslashreplace")


def _written(value: object) -> str:
    if isinstance(value, Decimal):
        return str(value)
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except TypeError:
        # It holds a Decimal, which the standard library cannot write as a number.
        if isinstance(value, dict):
            return "{" + ",".join(f"{_written(key)}:{_written(item)}" for key, item in value.items()) + "}"
        assert isinstance(value, list)
        return "[" + ",".join(map(_written, value)) + "]"
