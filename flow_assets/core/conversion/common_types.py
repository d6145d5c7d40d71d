"""Merges schemas into one that holds the rows of all."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

from loader.errors import ProjectError
from loader.field_types import INTEGER_BITS, STRING, Column, FieldType

_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 20}


def merge_schemas(schemas: Iterable[Sequence[Column]]) -> list[Column]:
    """Matches names in any case. A column that one schema lacks is nullable."""
    listed = [list(columns) for columns in schemas]
    return reduce(_merge_columns, listed) if listed else []


def common_type(left: FieldType, right: FieldType, path: str) -> FieldType:
    """Return the type that holds the values of both. `path` names the column in an error."""
    names = {left.name, right.name}
    if left == right or right.name == "void":
        return left
    if left.name == "void":
        return right
    if names <= INTEGER_BITS.keys():
        return max(left, right, key=lambda side: INTEGER_BITS[side.name])
    if names <= {*INTEGER_BITS, "decimal"}:
        sizes = [side.sizes or (_DIGITS[side.name], 0) for side in (left, right)]
        scale = max(scale for _, scale in sizes)
        return FieldType("decimal", (min(38, max(digits - places for digits, places in sizes) + scale), scale))
    if names <= {*INTEGER_BITS, "decimal", "float", "double"}:
        return FieldType("double")
    if names == {"date", "timestamp"}:
        return FieldType("timestamp")
    if names <= {"char", "varchar"}:
        return FieldType("varchar", max(left.sizes, right.sizes))
    if left.is_text or right.is_text or not (left.is_container or right.is_container):
        return STRING
    if len(names) > 1:
        raise ProjectError(
            f"the column '{path}' is {left} in one place and {right} in another, and no type holds both",
            hint="Rename, drop or convert one of them.",
        )
    if left.name == "struct":
        return replace(left, members=tuple(_merge_columns(list(left.members), list(right.members), f"{path}.")))
    return replace(left, members=tuple(_merge(a, b, path) for a, b in zip(left.members, right.members, strict=True)))


def _merge(left: Column, right: Column, path: str) -> Column:
    return replace(
        right,
        type=common_type(left.type, right.type, path),
        nullable=left.nullable or right.nullable,
        description=right.description or left.description,
    )


def _merge_columns(left: list[Column], right: list[Column], prefix: str = "") -> list[Column]:
    merged = {column.name.lower(): replace(column, nullable=True) for column in [*left, *right]}
    earlier = {column.name.lower(): column for column in left}
    order, names = list(earlier), [column.name for column in right]
    for index, column in enumerate(right):
        if (key := column.name.lower()) in earlier:
            merged[key] = _merge(earlier[key], column, prefix + column.name)
        elif key not in order:
            # Flowman knows only lower-case names as neighbours, and the columns are to come in its order.
            before = [order.index(name) + 1 for name in reversed(names[:index]) if name in order]
            after = [order.index(name) for name in names[index + 1 :] if name in order]
            order.insert([*before, *after, len(order)][0], key)
    return [merged[key] for key in order]
