"""Reads the value in the name of a `key=value` folder, and finds the folders that spell a given value."""

from collections.abc import Iterable, Set
from contextlib import suppress
from datetime import datetime
from fractions import Fraction
from typing import Any

from loader.errors import ProjectError
from loader.partition_names import NULL_PARTITION, unescape_path_name
from loader.scalars import Key


def is_folder_of(key: Key, name: str) -> bool:
    return unescape_path_name(name.partition("=")[0]).lower() == key.name.lower()


def folder_value(key: Key, name: str) -> Any:
    """Parse a folder's value exactly. Unlike a job argument, it may not be rounded or lose a fraction of a second."""
    if (text := unescape_path_name(name.partition("=")[2])) == NULL_PARTITION:
        return None
    value = key.parse_exactly(text)
    if key.type.name == "timestamp":
        with suppress(ValueError):
            return value.replace(microsecond=datetime.fromisoformat(text).microsecond)
    if key.type.name == "decimal":
        digits, places = key.type.sizes
        units = value.is_finite() and abs(value.adjusted()) < 100 and Fraction(value) * 10**places
        if "," in text or units is False or units.denominator > 1 or abs(units) >= 10**digits:
            raise ProjectError(f"{key.name}: '{text}' does not fit {key.type}")
    return value


class _Spellings:
    """The folder names that have been parsed for one column, by value. It says nothing about which of them exist."""

    def __init__(self) -> None:
        self._by_value: dict[Any, set[str]] = {}
        self._parsed: set[str] = set()
        self._last: Set[str] = frozenset()

    def among(self, names: Set[str], key: Key, values: Iterable[Any]) -> list[str]:
        for name in () if names is self._last else names - self._parsed:
            with suppress(ProjectError):
                if is_folder_of(key, name):
                    self._by_value.setdefault(folder_value(key, name), set()).add(name)
            self._parsed.add(name)
        # A listing that a store has kept comes again as the same object.
        self._last = names if isinstance(names, frozenset) else self._last
        return [name for value in values for name in names & self._by_value.get(value, set())]


_spellings: dict[tuple[str, str], _Spellings] = {}


def folders_with(key: Key, values: Iterable[Any], names: Set[str]) -> list[str]:
    """Return the names that spell one of the values in any way, as `month=01` spells 1. Each name is parsed once."""
    return _spellings.setdefault((key.name.lower(), str(key.type)), _Spellings()).among(names, key, values)
