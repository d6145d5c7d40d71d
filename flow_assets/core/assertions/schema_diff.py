"""Compares two lists of columns, nested ones too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loader.field_types import Column, FieldType


def schema_diff(
    actual: Sequence[Column],
    expected: Sequence[Column],
    *,
    ignore_types: bool = False,
    ignore_nullability: bool = False,
    ignore_case: bool = False,
    ignore_order: bool = False,
) -> list[str]:
    """Return a line for each difference. Even with `ignore_types`, structs, arrays and maps have to match."""
    return list(_Comparison(ignore_types, ignore_nullability, ignore_case, ignore_order).fields(actual, expected, ""))


@dataclass(frozen=True)
class _Comparison:
    ignore_types: bool
    ignore_nullability: bool
    ignore_case: bool
    ignore_order: bool

    def _key(self, column: Column) -> str:
        return column.name.lower() if self.ignore_case else column.name

    def fields(self, actual: Sequence[Column], expected: Sequence[Column], prefix: str) -> Iterator[str]:
        unmatched = dict(enumerate(actual))
        positions = []
        for wanted in expected:
            position = next((i for i, found in unmatched.items() if self._key(found) == self._key(wanted)), None)
            if position is None:
                yield f"column '{prefix}{wanted.name}' is missing"
            else:
                positions.append(position)
                yield from self._column(unmatched.pop(position), wanted, prefix + wanted.name)
        yield from (f"column '{prefix}{column.name}' is not expected" for column in unmatched.values())
        if not self.ignore_order and positions != sorted(positions):
            found, wanted_order = (
                ", ".join(prefix + actual[i].name for i in order) for order in (sorted(positions), positions)
            )
            yield f"the columns are in the order {found}, not {wanted_order}"

    def _column(self, found: Column, wanted: Column, path: str) -> Iterator[str]:
        if not self.ignore_nullability and found.nullable != wanted.nullable:
            yield f"column '{path}' is " + ("nullable, and should not be" if found.nullable else "not nullable")
        if not self._alike(found.type, wanted.type):
            yield f"column '{path}' is of type {found.type}, not {wanted.type}"
        elif found.type.is_container:
            yield from self.fields(found.type.members, wanted.type.members, f"{path}.")

    def _alike(self, found: FieldType, wanted: FieldType) -> bool:
        if found.is_container or wanted.is_container:
            return found.name == wanted.name
        return self.ignore_types or found.ddl() == wanted.ddl()
