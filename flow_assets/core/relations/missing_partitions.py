"""Finds the partitions that a read selects and that do not exist."""

import calendar
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from flow_assets.common.errors import MissingInput
from loader.entities import IfMissing, Read
from loader.errors import some
from loader.partition_names import partition_text

_CALENDAR_UNITS = ("year", "month", "day", "hour", "minute")
_Values = tuple[Any, ...]


def may_have_gaps(read: Read) -> bool:
    """Whether `refuse_gaps` could raise, so that the partitions have to be looked up."""
    if read.if_missing is None:
        return sum(len(values) - 1 for values in read.selection.values()) > 1
    return read.if_missing is IfMissing.FAIL and bool(read.selection)


def refuse_gaps(read: Read, stored: Iterable[Mapping[str, Any]]) -> None:
    """`stored` has the values of each partition that exists."""
    names = list(read.selection)
    wanted = [each for each in itertools.product(*read.selection.values()) if _is_a_date(names, each)]
    # As text, since a database may give a value in another type.
    present = {_spelled(values.get(name) for name in names) for values in stored}
    absent = {each for each in wanted if _spelled(each) not in present}
    if absent and read.if_missing is None:
        absent = {each for axis in _axes(read) for each in _between_present(wanted, absent, axis)}
    if absent:
        shown = ["/".join(map("=".join, zip(names, _spelled(each), strict=True))) for each in sorted(absent)]
        where = ", between partitions that exist" if read.if_missing is None else ""
        raise MissingInput(
            f"there is no data for {some(shown)}{where}",
            hint="Supply or build what is missing. To read what there is, give the mapping 'ifMissing: skip'.",
        )


def _spelled(values: Iterable[Any]) -> tuple[str, ...]:
    return tuple("" if value is None else partition_text(value) for value in values)


def _is_a_date(names: Sequence[str], values: _Values) -> bool:
    """Ranges of months and of days also multiply to the 30th of February."""
    units = {name.lower(): int(str(value)) for name, value in zip(names, values, strict=True) if str(value).isdecimal()}
    if not (1 <= units.get("month", 0) <= 12 and "day" in units):
        return True
    # Without a year, the 29th of February may rightly be absent.
    return units["day"] <= calendar.monthrange(units.get("year", 1), units["month"])[1]


def _axes(read: Read) -> list[list[int]]:
    """The positions of the columns that have an order. Units of the calendar run on from one to the next."""
    ordered = {
        name.lower(): index
        for index, (name, values) in enumerate(read.selection.items())
        if all(not isinstance(value, str) or value[:1].isdigit() for value in values)
    }
    units = [ordered.pop(unit) for unit in _CALENDAR_UNITS if unit in ordered]
    return [axis for axis in (units, *([index] for index in ordered.values())) if axis]


def _between_present(wanted: Sequence[_Values], absent: set[_Values], axis: Sequence[int]) -> Iterator[_Values]:
    series: dict[_Values, list[_Values]] = {}
    for each in sorted(wanted, key=lambda values: [_rank(values[index]) for index in axis]):
        series.setdefault(tuple(value for index, value in enumerate(each) if index not in axis), []).append(each)
    for members in series.values():
        if present := [index for index, each in enumerate(members) if each not in absent]:
            yield from (each for each in members[present[0] : present[-1]] if each in absent)


def _rank(value: Any) -> Any:
    """The text `10` comes after `9`."""
    return (len(value), value) if isinstance(value, str) else value
