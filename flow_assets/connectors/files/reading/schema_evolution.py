"""Matches by name the columns of files that were written at different times."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.reading.stored_types import DURATIONS, NULL, NUMBERS, TIMES, VOID, plain_type
from loader.errors import suggest
from loader.field_types import INTEGER_BITS, STRING, Column, FieldType

ByFile = Mapping[str, Sequence[Column]]
"""Each distinct list of columns or struct members, by the location of a file that has it."""
_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}


@dataclass(frozen=True)
class ColumnMismatch:
    """A column that would be NULL where its values may lie under another name."""

    message: str
    hint: str
    absent: tuple[str, ...] = ()
    """The path of a declared column that no file has."""
    has_undeclared: bool = True
    """Whether the files have an undeclared column, which may be the missing one renamed."""


def merged(files: ByFile, prefix: str = "") -> list[Column]:
    """Return every column of any file, in a type that holds the values of all."""
    found: dict[str, dict[str, Column]] = {}
    for place, columns in files.items():
        for column in columns:
            if (first_seen := found.setdefault(column.name.lower(), {}).setdefault(place, column)) is not column:
                message = f"{place} has both '{prefix}{first_seen.name}' and '{prefix}{column.name}'"
                raise BuildError(message, hint="Names are matched whatever their case. Rename one of them.")
    result = []
    for each in found.values():
        first = next(iter(each.values()))
        result.append(replace(first, type=_common({at: c.type for at, c in each.items()}, prefix + first.name)))
    return result


def _common(types: Mapping[str, FieldType], path: str) -> FieldType:
    """Return the type that best holds all the types. The conversion reports values that still do not fit."""
    types = {place: each for place, each in types.items() if each not in (NULL, VOID)} or types
    if container := next((each for each in types.values() if each.is_container), None):
        members = {place: each.members for place, each in types.items() if each.name == container.name}
        return replace(container, members=tuple(merged(members, f"{path}.")))
    if len(units := {each: place for place, each in types.items() if each in DURATIONS.values()}) > 1:
        found = " and ".join(f"a {each} in {place}" for each, place in units.items())
        raise BuildError(f"'{path}' is {found}", hint="Read them through a relation each, and convert them in SQL.")
    plain = list(dict.fromkeys(map(plain_type, types.values())))
    if len(plain) == 1:
        return plain[0]
    if any(each.is_text for each in plain):
        return STRING
    if times := [each for each in plain if each.name in TIMES]:
        return max(times, key=lambda each: TIMES.index(each.name))
    # Some writers give a column of only NULLs the type of a number.
    return next((each for each in plain if each.name not in NUMBERS), None) or _common_number(plain)


def _common_number(types: Sequence[FieldType]) -> FieldType:
    names = {each.name for each in types}
    if names & {"float", "double"}:
        return FieldType("double")
    if "decimal" not in names:
        return FieldType(max(names, key=INTEGER_BITS.__getitem__))
    sizes = [each.sizes or (_DIGITS[each.name], 0) for each in types]
    places = max(scale for _, scale in sizes)
    return FieldType("decimal", (min(38, places + max(digits - scale for digits, scale in sizes)), places))


def column_mismatches(
    files: ByFile, wanted: Sequence[Column], is_declared: bool, path: tuple[str, ...] = ()
) -> Iterator[ColumnMismatch]:
    names = {place: {each.name.lower(): each for each in columns} for place, columns in files.items()}
    yield from _against_schema(names, wanted, path) if is_declared else _among_files(names, path)
    for want in (each for each in wanted if each.type.is_container):
        found = ((place, columns.get(want.name.lower())) for place, columns in names.items())
        if members := {place: each.type.members for place, each in found if each and each.type.name == want.type.name}:
            yield from column_mismatches(members, want.type.members, is_declared, (*path, want.name))


_Names = Mapping[str, Mapping[str, Column]]


def _against_schema(files: _Names, wanted: Sequence[Column], path: tuple[str, ...]) -> Iterator[ColumnMismatch]:
    declared = {each.name.lower() for each in wanted}
    for want in (each for each in wanted if not each.optional):
        lacking = [place for place, columns in files.items() if want.name.lower() not in columns]
        if not lacking:
            continue
        beside = {name for columns in files.values() if want.name.lower() in columns for name in columns} | declared
        extra = {each.name: place for place in lacking for name, each in files[place].items() if name not in beside}
        name, remedy = ".".join((*path, want.name)), "If files may lack it, give the field 'optional: true'."
        if len(lacking) == len(files):
            hint = " ".join(filter(None, [suggest(want.name, extra), remedy]))
            message = f"no file has the declared column '{name}', such as {lacking[0]}"
            yield ColumnMismatch(message, hint, (*path, want.name), bool(extra))
        elif extra:
            added, place = next(iter(extra.items()))
            hint = f"If it was renamed, declare both and join them with coalesce. {remedy}"
            yield ColumnMismatch(f"{place} lacks the column '{name}' and adds '{'.'.join((*path, added))}'", hint)


def _among_files(files: _Names, path: tuple[str, ...]) -> Iterator[ColumnMismatch]:
    """Find a likely rename between files. Two columns that some file has side by side are no rename."""
    sets = {frozenset(columns): place for place, columns in reversed(list(files.items()))}
    for (old, first), (new, second) in combinations(reversed(sets.items()), 2):
        pairs = ((gone, come) for gone in sorted(old - new) for come in sorted(new - old))
        if pair := next((pair for pair in pairs if not any(each.issuperset(pair) for each in sets)), None):
            gone, come = (
                ".".join((*path, files[at][name].name)) for at, name in zip((first, second), pair, strict=True)
            )
            yield ColumnMismatch(
                f"{second} lacks the column '{gone}', which {first} has, and adds '{come}'",
                "If it was renamed, declare both in a 'schema' and join them with coalesce.",
            )
            return


def has_path(columns: Sequence[Column], path: Sequence[str]) -> bool:
    return not path or any(c.name.lower() == path[0].lower() and has_path(c.type.members, path[1:]) for c in columns)
