"""URLs and bodies as YAML gives them, in which a job's arguments stay text.

While a template is rendered, the punctuation of each argument is swapped for private-use characters. So it can be told
from the template's own afterwards, through however many variables it went.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import Any, Self
from urllib.parse import quote, unquote, urlsplit

from flow_assets.common.http.messages import origin_of, query_of
from flow_assets.common.http.redaction import credentials_among, excerpt
from loader.arguments import text_arguments, with_changed_texts
from loader.errors import ProjectError
from loader.models import Value
from loader.reading import Reader
from loader.scope import Scope
from loader.secrets import remember
from loader.templating import is_template
from loader.templating.unknown import is_unknown
from loader.yaml_reader import Node

_PRIVATE = 0xF0000
_STAND_INS = {code: _PRIVATE + code for code in [*range(32), *b"\"#%&'+/;<=>?@\\"]}
_STAND_IN = re.compile(f"[{chr(_PRIVATE)}-{chr(_PRIVATE + 127)}]")
_LITERAL = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_CONVERTED = re.compile(r"\$\{?(Integer|Float|Boolean)\.\w+\(.*\)\}?")
_percent_encoded = partial(quote, safe="")


def _marking(scope: Scope) -> Scope:
    def marked(value: str) -> str:
        for text in text_arguments(scope).values():
            value = value.replace(text, text.translate(_STAND_INS))
        return value

    return with_changed_texts(scope, marked)


def _restored(marked: str, escaped: Callable[[str], str]) -> str:
    return _STAND_IN.sub(lambda match: escaped(chr(ord(match[0]) - _PRIVATE)), marked)


def _marked_text(node: Node, reader: Reader) -> str:
    return _rendered_marked(node.text(), reader.scope) if reader.scope and not reader.verbatim else node.text()


def _rendered_marked(template: str, scope: Scope) -> str:
    plain, marked = scope.render(template), None
    if is_unknown(plain):
        return plain
    with suppress(ProjectError):
        marked = _marking(scope).render(template)
        # What $URL.encode has escaped is not escaped again.
        for code, stand_in in _STAND_INS.items():
            marked = marked.replace(quote(chr(stand_in)), _percent_encoded(chr(code)))
    if marked is None or _restored(marked, str) != plain:
        raise ProjectError(
            "the template computes with punctuation in a job argument, which then cannot be escaped",
            hint="Put the value under 'params' or 'json'.",
        )
    return marked


def render_url(template: str, scope: Scope) -> str:
    """Renders a URL with the job's arguments percent-encoded, unless one argument is the whole URL."""
    if (plain := scope.render(template).strip()) in text_arguments(scope).values():
        return plain
    return _refuse_dot_segments(_restored(_rendered_marked(template, scope), _percent_encoded).strip())


def _refuse_dot_segments(url: str) -> str:
    if {".", ".."} & {unquote(segment) for segment in urlsplit(url).path.split("/")}:
        raise ProjectError("the URL's path has a segment '.' or '..', which would lead elsewhere")
    return url


class Url(str, Value):
    """An http or https URL. Job arguments in it are percent-encoded."""

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self:
        url = cls(_restored(_marked_text(node, reader), _percent_encoded).strip())
        if reader.keys_only:
            return url
        if origin_of(url) is None and not is_unknown("/".join(url.split("/")[:3])):
            if "@" in "".join(url.split("/")[:3]):
                raise ProjectError("the URL holds a login", hint="Give it under 'auth'.")
            hint = "A job argument is escaped, so set the server's address under 'environment' or with -D."
            start = excerpt(url.partition("?")[0])
            raise ProjectError(f"'{start}' is no http or https URL", hint=hint if "%2F" in start else None)
        for secret in credentials_among(query_of(url)):
            remember(secret)
        return cls(_refuse_dot_segments(url))


@dataclass(frozen=True)
class TextBody(Value):
    """Job arguments in it are escaped for JSON, a form or XML, as the content type says."""

    marked: str

    @classmethod
    def written_as(cls, *type_arguments: Any) -> object:
        return str

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self:
        return cls(_marked_text(node, reader))

    @property
    def likely_type(self) -> str:
        types = {"{": "application/json", "[": "application/json", "<": "application/xml"}
        return types.get(self.marked.lstrip()[:1], "text/plain; charset=utf-8")

    def escaped(self, content_type: str) -> str:
        escapes: dict[str, Callable[[str], str]] = {
            "json": lambda char: json.dumps(char)[1:-1],
            "urlencoded": _percent_encoded,
            "xml": escape,
        }
        return _restored(self.marked, next((e for word, e in escapes.items() if word in content_type.lower()), str))

    def fingerprint(self) -> object:
        return self.escaped("")


@dataclass(frozen=True)
class JsonBody(Value):
    """JSON, written as YAML. What a template gives is text, unless it is a typed parameter or a conversion."""

    data: object

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self:
        return cls(_data(node, reader))

    def fingerprint(self) -> object:
        return self.data


def _data(node: Node, reader: Reader) -> object:
    if isinstance(node.value, dict):
        return {key: _data(item, reader) for key, item in node.value.items()}
    if isinstance(node.value, list):
        return [_data(item, reader) for item in node.value]
    if node.value is None:
        return None
    text: str | None = reader.read(str, node)
    if text is None or node.is_quoted or not _LITERAL.fullmatch(text):
        return text
    if (name := re.fullmatch(r"\$\{?(\w+)\}?", node.value)) and reader.scope:
        return text if isinstance(reader.scope.lookup(name[1]), str) else json.loads(text)
    return json.loads(text) if not is_template(node.value) or _CONVERTED.fullmatch(node.value) else text
