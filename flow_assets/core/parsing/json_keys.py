"""Finds keys of JSON and XML records that are spelled in several ways, or not as the schema has them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from flow_assets.common.errors import BuildError
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.session import temporary_settings
from flow_assets.engines.spark.types import columns_of
from loader.field_types import STRING, Column, FieldType
from loader.similar_names import like_named

RENAMED_HINT = "Name the field as the records do, or give it 'optional: true' if they may all lack it."
_MOST_OTHER_KEYS = 10_000


@dataclass(frozen=True)
class MergedColumn(Column):
    """Stands for keys that differ only in case. No record may have values under two of them."""


class KeysDiffer(BuildError):
    """Spark would read only one of the spellings. The records have to be read again, with these columns."""

    def __init__(self, columns: list[Column]) -> None:
        message = f"the key '{next(_merged_paths(columns))}' is written in more than one case"
        super().__init__(message, hint="Spell it alike in all records, or read them with detection.")
        self.columns = columns


def inferred_columns(spark: sql.SparkSession, read: Callable[[], sql.DataFrame]) -> list[Column]:
    """Infer the columns of JSON. Raises `KeysDiffer` if a key is written in more than one case."""
    with temporary_settings(spark, {"spark.sql.caseSensitive": "true"}):
        columns = _merged(columns_of(read().schema))
    if any(_merged_paths(columns)):
        raise KeysDiffer(columns)
    return columns


def _merged(columns: Sequence[Column]) -> list[Column]:
    found: dict[str, Column] = {}
    for each in columns:
        each = replace(each, type=replace(each.type, members=tuple(_merged(each.type.members))))
        if other := found.get(key := each.name.lower()):
            name, kind = max(each.name, other.name), _common(each.type, other.type)
            each = (
                Column(name, kind)
                if each.name == other.name and type(each) is type(other) is Column
                else MergedColumn(name, kind)
            )
        found[key] = each
    return sorted(found.values(), key=lambda each: each.name)


def _common(one: FieldType, other: FieldType) -> FieldType:
    if one.name == other.name and one.members:
        return replace(one, members=tuple(_merged([*one.members, *other.members])))
    if {one.name, other.name} == {"bigint", "double"}:
        return FieldType("double")
    return one if one == other else STRING


def _merged_paths(columns: Sequence[Column]) -> Iterator[str]:
    for each in columns:
        yield from [each.name] if isinstance(each, MergedColumn) else []
        yield from (f"{each.name}.{path}" for path in _merged_paths(each.type.members))


class RenamedKeyFinder:
    """Finds a declared key that no record has, while some have an undeclared one that resembles it."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._declared = {each.name for each in columns}
        self._unseen = {each.name for each in columns if not each.optional}
        self._others: set[str] = set()
        self._inner = {each.name: RenamedKeyFinder(members) for each in columns if (members := _struct_in(each.type))}

    @property
    def has_seen_all(self) -> bool:
        return not self._unseen and all(inner.has_seen_all for inner in self._inner.values())

    def see(self, record: object, in_any_case: bool = True) -> None:
        if isinstance(record, list):
            for item in record:
                self.see(item, in_any_case)
        elif isinstance(record, Mapping):
            self._see_object(record, in_any_case)

    def _see_object(self, record: Mapping[str, object], in_any_case: bool) -> None:
        self._unseen.difference_update(record)
        if (
            self._unseen
            and len(self._others) < _MOST_OTHER_KEYS
            and (new := record.keys() - self._declared - self._others)
        ):
            self._others |= new
            spellings = {key.strip().lower() for key in new} if in_any_case else set()
            self._unseen = {name for name in self._unseen if name.lower() not in spellings}
        for name, inner in self._inner.items():
            key = name if name in record else next((k for k in record if k.strip().lower() == name.lower()), None)
            if key is not None:
                inner.see(record[key], in_any_case)

    def renamed(self, path: str = "") -> Iterator[str]:
        """Yield a message for each key that seems to be renamed."""
        taken = {name.lower() for name in self._declared - self._unseen}
        others = sorted(key for key in self._others if key.strip().lower() not in taken)
        for name in sorted(self._unseen):
            if similar := like_named(name, others):
                yield f"no record has the key '{path}{name}'. Did you mean '{path}{similar}'?"
        for name, inner in self._inner.items():
            yield from inner.renamed(f"{path}{name}.")


def _struct_in(wanted: FieldType) -> Sequence[Column]:
    while wanted.name == "array":
        wanted = wanted.members[0].type
    return wanted.members if wanted.name == "struct" else ()
