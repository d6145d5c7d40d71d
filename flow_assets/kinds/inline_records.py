"""Rows that are written in YAML, under `records`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from flow_assets.core.conversion.literals import literal_frame, parse_cell
from flow_assets.engines.spark import sql
from loader.errors import FlowAssetsError, ProjectError, collected, raise_all
from loader.field_types import Column
from loader.models import Origin, Value
from loader.reading import Reader
from loader.templating.unknown import is_unknown
from loader.yaml_reader import Node


@dataclass(frozen=True)
class _Cell:
    text: str | None
    origin: Origin


@dataclass(frozen=True)
class _Record:
    cells: dict[str | int, _Cell]
    """By column name, or by position."""
    origin: Origin

    def cell(self, position: int, column: Column) -> _Cell:
        return self.cells.get(position) or self.cells.get(column.name) or _Cell(column.default, self.origin)

    def value(self, position: int, column: Column) -> object:
        cell = self.cell(position, column)
        if is_unknown(cell.text):
            return cell.text
        try:
            value = parse_cell(cell.text, column.type)
        except ProjectError as error:
            raise cell.origin.error(f"column '{column.name}': {error.message}") from None
        if value is None and not column.nullable:
            raise cell.origin.error(f"column '{column.name}' is not nullable", "Give it a value in this record.")
        return value


@dataclass(frozen=True)
class Records(Value):
    """Each is a single value for the first column, a list by position, or a map by exact column name."""

    records: tuple[_Record, ...] = ()

    @classmethod
    def written_as(cls, *type_arguments: Any) -> object:
        return list[str | list[str | None] | dict[str, str | None] | None]

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Records:
        def cell(item: Node) -> _Cell:
            return _Cell(None if item.value is None else reader.read(str, item), reader.origin(item))

        def record(item: Node) -> _Record:
            if isinstance(item.value, dict):
                return _Record({name: cell(inner) for name, inner in item.value.items()}, reader.origin(item))
            listed = item.value if isinstance(item.value, list) else [item]
            return _Record({position: cell(inner) for position, inner in enumerate(listed)}, reader.origin(item))

        return cls(tuple(map(record, node.items())))

    def __len__(self) -> int:
        return len(self.records)

    def rows(self, columns: Sequence[Column]) -> list[list[object]]:
        """Typed, with defaults for omitted cells. Raises for all bad cells at once, and needs no Spark."""
        errors: list[FlowAssetsError] = []
        rows: list[list[object]] = [[] for _ in self.records]
        for row, record in zip(rows, self.records, strict=True):
            for position, column in enumerate(columns):
                with collected(errors):
                    row.append(record.value(position, column))
        raise_all(errors)
        return rows

    def admitted_by(self, columns: Sequence[Column]) -> list[Column]:
        """The columns, nullable wherever a record has no value."""
        return [
            column if all(record.cell(at, column).text for record in self.records) else replace(column, nullable=True)
            for at, column in enumerate(columns)
        ]

    def frame(self, spark: sql.SparkSession, columns: Sequence[Column]) -> sql.DataFrame:
        return literal_frame(spark, columns, self.rows(columns))

    def fingerprint(self) -> object:
        return [[[key, cell.text] for key, cell in record.cells.items()] for record in self.records]
