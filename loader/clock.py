"""Cron expressions and time zones, as `assets.yml` spells them."""

import re
from datetime import date, timedelta
from itertools import pairwise
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from loader.errors import ProjectError, suggest
from loader.models import Value
from loader.reading import Reader
from loader.yaml_reader import Node

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_FIELDS = {"minute": (0, 59), "hour": (0, 23), "day": (1, 31), "month": (1, 12), "weekday": (0, 7)}
_NAMES = {"month": "jan feb mar apr may jun jul aug sep oct nov dec", "weekday": "sun mon tue wed thu fri sat"}
_LAST = 0
_DAYS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


class Cron(str, Value):
    """Five fields, or a word such as `@daily`."""

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self:
        text = reader.text(node).strip()
        words = _SHORTHANDS.get(text.lower(), text).lower().split()
        try:
            if len(words) != len(_FIELDS):
                raise ValueError("it needs five fields")
            _, _, days, months, _ = map(_values, _FIELDS, words)
            if min(days) > max(_DAYS[month - 1] for month in months):
                raise ValueError("that day never comes")
        except ValueError as error:
            hint = "Give minute, hour, day, month and weekday, like '30 6 * * mon-fri'."
            raise ProjectError(f"'{text}' is not a cron schedule: {error}", hint=hint) from None
        return cls(" ".join(words))

    def shortest_gap(self) -> timedelta:
        """Returns the shortest time between two ticks, ignoring changes of the clock."""
        words = self.split()
        minutes, hours, days, months, weekdays = map(_values, _FIELDS, words)

        def is_due(day: date) -> bool:
            by_day = day.day in days or (_LAST in days and (day + timedelta(1)).day == 1)
            by_weekday = day.isoweekday() % 7 in {weekday % 7 for weekday in weekdays}
            either = "*" not in (words[2], words[4])
            return day.month in months and (by_day or by_weekday if either else by_day and by_weekday)

        due = [number for number in range(3000) if is_due(date(2024, 1, 1) + timedelta(number))]
        times = sorted(hour * 60 + minute for hour in hours for minute in minutes)
        overnight = min(b - a for a, b in pairwise(due)) * 1440 - (times[-1] - times[0])
        return timedelta(minutes=min([overnight, *(b - a for a, b in pairwise(times))]))


def _values(field: str, word: str) -> set[int]:
    low, high = _FIELDS[field]
    numbers = {name: str(number) for number, name in enumerate(_NAMES.get(field, "").split(), low)}
    values: set[int] = set()
    for part in word.split(","):
        spelled = re.sub("[a-z]+", lambda name: numbers.get(name[0], name[0]), part)
        if field == "day" and part == "l":
            values.add(_LAST)
            continue
        wrong = ValueError(f"'{part}' is no {field} from {low} to {high}")
        if not (match := re.fullmatch(r"(?:\*|([0-9]+)(?:-([0-9]+))?)(?:/([1-9][0-9]*))?", spelled)):
            raise wrong
        first, last = int(match[1] or low), int(match[2] or (None if match[3] else match[1]) or high)
        if not low <= first <= last <= high:
            raise wrong
        values.update(range(first, last + 1, int(match[3] or 1)))
    return values


class Zone(str, Value):
    """A name from the IANA database, such as `Europe/Berlin`."""

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self:
        text = reader.text(node).strip()
        try:
            ZoneInfo(text)
        except (KeyError, ValueError, OSError):
            raise ProjectError(f"'{text}' is not a time zone", hint=suggest(text, available_timezones())) from None
        return cls(text)
