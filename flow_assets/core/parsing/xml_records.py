"""Splits XML into the elements that are rows. No entity is expanded, and nothing outside the document is opened."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from flow_assets.core.parsing.limits import BadDocument, DocumentLimits

_Row = tuple[int, Element]
_DEEPEST = 100
_DECLARATION = re.compile(r"\A(<\?xml\s[^>]*>)?")
_ENTITY = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)([^\s#&;<]{1,100});")


def xml_records(
    chunks: Iterator[str], row_tag: str, ignores_namespaces: bool, limits: DocumentLimits
) -> Iterator[_Row]:
    """Yield the outermost elements named `row_tag`, at any depth, with their line numbers."""
    splitter = _Splitter(row_tag, ignores_namespaces, limits)
    # People paste a blank line above the declaration.
    first = (padded := next(chunks, "")).lstrip()
    splitter.lines_above = padded.count("\n", 0, len(padded) - len(first))
    if "<!DOCTYPE" in first:
        # Or else expat leaves an entity of the unread DTD out of an attribute, in silence.
        first = _DECLARATION.sub('<?xml version="1.0" standalone="yes"?>', first)
    yield from splitter.feed(first)
    for chunk in chunks:
        yield from splitter.feed(chunk)
    yield from splitter.feed("", is_last=True)


class _Splitter:
    def __init__(self, row_tag: str, ignores_namespaces: bool, limits: DocumentLimits) -> None:
        self._row_tag, self._ignores_namespaces, self._limits = row_tag, ignores_namespaces, limits
        self._rows: list[_Row] = []
        self._row: TreeBuilder | None = None
        self._depth = self._row_depth = self._fed = self._held_from = self._line = self.lines_above = 0
        self._parser = parser = expat.ParserCreate("utf-8")
        # A default from the DTD would be copied to every element, like an entity.
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.EntityDeclHandler = parser.SkippedEntityHandler = _refuse_entity

    def feed(self, text: str, is_last: bool = False) -> list[_Row]:
        data = text.encode(errors="surrogatepass")
        self._fed += len(data)
        try:
            self._parser.Parse(data, is_last)
        except expat.ExpatError as error:
            if expat.ErrorString(error.code) == expat.errors.XML_ERROR_UNDEFINED_ENTITY:
                at = len(data) - (self._fed - self._parser.ErrorByteIndex)
                if entity := _ENTITY.search(data, max(0, at)):
                    _refuse_entity(entity[1].decode(errors="replace"))
            raise BadDocument(f"it is not well-formed XML: {error}" if self._fed else "it is empty") from None
        finally:
            if is_last:
                # The handlers would keep both alive until the next collection of cycles.
                del self._parser
        self._limits.check_record(self._fed - self._held_from)
        rows, self._rows = self._rows, []
        return rows

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise BadDocument(f"it is nested more than {_DEEPEST} elements deep")
        name = tag
        if self._ignores_namespaces:
            name, attributes = _local(tag), {_local(key): value for key, value in attributes.items()}
        if self._row is None:
            self._held_from = self._parser.CurrentByteIndex
            if self._row_tag not in (tag, name):
                return
            self._row, self._row_depth = TreeBuilder(), self._depth
            self._line = self.lines_above + self._parser.CurrentLineNumber
            self._parser.CharacterDataHandler = self._row.data
        self._row.start(name, attributes)

    def _end(self, tag: str) -> None:
        if self._row is not None:
            element = self._row.end(_local(tag) if self._ignores_namespaces else tag)
            if self._depth == self._row_depth:
                self._limits.check_record(self._parser.CurrentByteIndex - self._held_from)
                self._rows.append((self._line, element))
                self._row = self._parser.CharacterDataHandler = None
                self._held_from = self._parser.CurrentByteIndex
        self._depth -= 1


def _local(name: str) -> str:
    return name.rpartition(":")[2]


def _refuse_entity(name: str, *_: object) -> None:
    raise BadDocument(f"it has the entity '{name}', and entities are not expanded")
