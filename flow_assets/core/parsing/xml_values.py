"""Fits an XML element to a schema, by the conventions of Spark's XML reader, and gives it as JSON.

Spark's own reader is not used, since it reads `1,5` as 15 and keeps one of two repeated elements, both in silence.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, tostring
from xml.sax.saxutils import escape

from flow_assets.core.parsing.json_values import as_literal, quoted
from flow_assets.core.parsing.value_parser import ValueParser, shown
from loader.field_types import STRING, Column, FieldType

_BOOLEANS = {"1": "true", "0": "false"}
_INFERRED = {
    "bigint": re.compile(r"-?(0|[1-9][0-9]{0,17})"),
    "double": re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?"),
    "boolean": re.compile("true|false"),
}

Node = Element | str


@dataclass
class _InferredElement:
    """What all the values at one path have in common."""

    name: str
    types: list[str] | None = None
    is_repeated: bool = False
    members: dict[str, _InferredElement] = field(default_factory=dict)


@dataclass(frozen=True)
class XmlRules:
    value_parser: ValueParser
    attribute_prefix: str = "_"
    value_tag: str = "_VALUE"
    null_value: str | None = None
    takes_attributes: bool = True
    trims: bool = True
    infers_types: bool = True

    def as_json(self, row: Element, columns: Sequence[Column]) -> str:
        return self._struct(row, columns, "")

    def keys_of(self, node: Node) -> dict[str, list[object]]:
        """Return the names of a node's members, each with the names nested in it."""
        found: dict[str, list[object]] = {}
        for name, member in self._members(node):
            found.setdefault(name, []).extend([] if _is_plain(member) else [self.keys_of(member)])
        return found

    def _members(self, node: Node) -> list[tuple[str, Node]]:
        if isinstance(node, str):
            return [(self.value_tag, node)]
        found: list[tuple[str, Node]] = [(child.tag, child) for child in node]
        if self.takes_attributes:
            found += [(self.attribute_prefix + name, value) for name, value in node.items()]
        texts = [node.text, *(child.tail for child in node)]
        return found + [(self.value_tag, text) for text in texts if text and not text.isspace()]

    def _by_name(self, node: Node) -> dict[str, list[tuple[str, Node]]]:
        found: dict[str, list[tuple[str, Node]]] = {}
        for member in self._members(node):
            found.setdefault(member[0].lower(), []).append(member)
        return found

    def _struct(self, node: Node, columns: Sequence[Column], path: str) -> str:
        found = self._by_name(node)
        pairs = []
        for column in columns:
            if members := found.get(column.name.lower()):
                exact = [each for name, each in members if name == column.name and column.type.name != "array"]
                value = self._field(exact or [each for _, each in members], column.type, path + column.name)
                pairs.append(f"{quoted(column.name)}:{value}")
        return "{" + ",".join(pairs) + "}"

    def _field(self, nodes: list[Node], wanted: FieldType, path: str) -> str:
        if wanted.name == "array":
            return "[" + ",".join(self._field([node], wanted.members[0].type, path) for node in nodes) + "]"
        if len(nodes) > 1:
            self.value_parser.problems.append(f"'{path}' occurs {len(nodes)} times, and is no array")
            return "null"
        node = nodes[0]
        if wanted.name not in ("struct", "map"):
            return self._scalar(self._text(node), wanted, path)
        if wanted.name == "map":
            names = dict.fromkeys(name for name, _ in self._members(node))
            return self._struct(node, [Column(name, wanted.members[1].type) for name in names], f"{path}.")
        if _is_plain(node) and all(member.name.lower() != self.value_tag.lower() for member in wanted.members):
            if text := self._text(node):
                self.value_parser.problems.append(f"'{path}' is {shown(text)}, which is no struct")
            return "null"
        return self._struct(node, wanted.members, f"{path}.")

    def _text(self, node: Node) -> str | None:
        """Return a node's text, or the inner XML of an element that has children."""
        if isinstance(node, str):
            text = node
        elif len(node):
            text = escape(node.text or "") + "".join(tostring(child, "unicode") for child in node)
        else:
            text = node.text or ""
        text = text.strip(" \t\r\n") if self.trims else text
        return None if text == self.null_value else text

    def _scalar(self, text: str | None, wanted: FieldType, path: str) -> str:
        if text is not None and wanted.is_text:
            return quoted(text)
        if not (text := (text or "").strip()):
            return "null"
        text = _BOOLEANS.get(text, text) if wanted.name == "boolean" else text
        return as_literal(self.value_parser.read(text, wanted, path), wanted)

    def infer(self, rows: Iterable[Element]) -> list[Column]:
        top = _InferredElement("")
        for row in rows:
            self._widen(top, row, is_row=True)
        return [Column(inferred.name, self._type_of(inferred)) for inferred in _in_order(top)]

    def _widen(self, inferred: _InferredElement, node: Node, is_row: bool = False) -> None:
        has_parts = not isinstance(node, str) and (len(node) or (self.takes_attributes and node.attrib))
        if not (has_parts or is_row):
            if text := self._text(node):
                inferred.types = [
                    name
                    for name in (_INFERRED if inferred.types is None else inferred.types)
                    if _INFERRED[name].fullmatch(text)
                ]
            return
        for key, members in self._by_name(node).items():
            inner = inferred.members.setdefault(key, _InferredElement(members[0][0]))
            inner.is_repeated |= len(members) > 1
            for _, member in members:
                self._widen(inner, member)

    def _type_of(self, inferred: _InferredElement) -> FieldType:
        found = FieldType(inferred.types[0]) if inferred.types and self.infers_types else STRING
        if inferred.members:
            if inferred.types is not None:
                # Elsewhere the same element is bare text.
                value = inferred.members.setdefault(self.value_tag.lower(), _InferredElement(self.value_tag))
                value.types = [name for name in inferred.types if value.types is None or name in value.types]
            found = FieldType("struct", members=tuple(Column(s.name, self._type_of(s)) for s in _in_order(inferred)))
        return FieldType.array(found) if inferred.is_repeated else found


def _in_order(inferred: _InferredElement) -> list[_InferredElement]:
    return sorted(inferred.members.values(), key=lambda member: member.name)


def _is_plain(node: Node) -> bool:
    return isinstance(node, str) or not (len(node) or node.attrib)
