"""Follows columns through mappings. Each kind says what it does to them; this asks each mapping once."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from flow_assets.core.lineage.columns import UNKNOWN, Columns, Rest, SourceColumn, Sources, Traced
from loader.entities import Read, Relation, Schema, upstream_mappings
from loader.field_types import FieldType
from loader.references import Ref
from loader.sql import Sql

if TYPE_CHECKING:
    from flow_assets.core.mapping import Mapping as MappingKind

log = logging.getLogger(__name__)


class Tracer:
    """Traces columns. `found` has the names that a build saw in relations without a schema, by their label."""

    def __init__(self, found: Mapping[str, Sequence[str]] | None = None) -> None:
        self._found = found or {}
        # With the mapping, so that its id stays its own.
        self._traced: dict[int, tuple[object, dict[str, Columns]]] = {}

    def columns(self, ref: Ref[Any]) -> Columns:
        """Return the columns of a mapping's output."""
        if id(wanted := ref.get()) not in self._traced:
            # Inputs first, so that a long chain needs no deep recursion.
            for mapping in upstream_mappings([ref]):
                if id(mapping) not in self._traced:
                    # A schema may lead back to the mapping that reads it.
                    self._traced[id(mapping)] = mapping, {}
                    self._traced[id(mapping)] = mapping, self._outputs(cast("MappingKind", mapping))
        return self._traced[id(wanted)][1].get(ref.output, UNKNOWN)

    def _outputs(self, mapping: MappingKind) -> dict[str, Columns]:
        try:
            return mapping.lineages(self) if mapping.implements("lineage", "lineages") else {}
        except Exception:
            log.debug("no lineage through %s", mapping.label, exc_info=True)
            return {}

    def read(self, read: Read) -> Columns:
        """Return the columns of a relation, as a reader gets them."""
        relation, keys = read.relation, [key.name for key in read.relation.partition_keys()]

        def own(name: str) -> Sources:
            return frozenset([SourceColumn(read, name)])

        if (declared := relation.declared_columns()) is not None:
            return Columns.of(_typed(c.name, c.type, own(c.name)) for c in relation.with_partitions(declared))
        names = self._found.get(relation.label) or self.declared_names(relation)
        known = [*(name for name in names or () if name.lower() not in map(str.lower, keys)), *keys]
        return Columns(tuple(Traced(name, own(name)) for name in known), (Rest(own),) if names is None else ())

    def declared_names(self, owner: Relation | Schema) -> list[str] | None:
        """Return the column names of a schema, or None if they depend on the data or cannot be traced."""
        if (declared := owner.declared_columns()) is not None:
            return [column.name for column in declared]
        columns = self.columns(ref) if (ref := owner.shaped_like()) else UNKNOWN
        return None if columns.rest else [column.name for column in columns.visible]

    def expression(self, name: str, expression: Sql, columns: Columns) -> Traced:
        """Trace the column `name`, which the expression computes from `columns`."""
        from flow_assets.core.lineage import queries

        return queries.of_expression(expression.text, columns).named(name)

    def expressions(self, expressions: Mapping[str, Sql], columns: Columns) -> Columns:
        return Columns.of(self.expression(name, expression, columns) for name, expression in expressions.items())

    def items(self, expressions: Iterable[Sql], columns: Columns) -> Columns:
        """Trace expressions that name their own columns, as in a select list."""
        from flow_assets.core.lineage import queries

        return queries.of_items((expression.text for expression in expressions), columns)

    def query(self, query: Sql) -> Columns:
        from flow_assets.core.lineage import queries

        tables = query.tables
        return queries.of_query(query.text, lambda name: self.columns(tables[name]) if name in tables else UNKNOWN)


def _typed(name: str, field_type: FieldType, sources: Sources) -> Traced:
    """Dagster knows only whole columns, so a struct's fields all lead to the struct."""
    fields = field_type.members if field_type.name == "struct" else ()
    return Traced(name, sources, Columns.of(_typed(f.name, f.type, sources) for f in fields) if fields else None)
