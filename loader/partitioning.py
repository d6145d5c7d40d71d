"""How job parameters become an asset's partitions, and back. Free of Dagster."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import MAXYEAR, UTC, date, datetime, timedelta
from typing import Any
from urllib.parse import unquote

from dateutil.relativedelta import relativedelta

from loader.errors import ProjectError, located
from loader.field_types import INTEGER_BITS
from loader.jobs import Arguments, Parameter
from loader.partition_names import partition_text
from loader.settings import PartitionSettings, Period
from loader.templating import times

_DAY, _HOUR, _MINUTE = timedelta(days=1), timedelta(hours=1), timedelta(minutes=1)
_MINUTE_FORMAT = "%Y-%m-%dT%H:%M"
# Dependencies are found by trying windows up to some centuries after the first.
_LATEST_START = 9000


@dataclass(frozen=True)
class Calendar:
    """Time windows in UTC. Without `last` they run up to the current one."""

    step: relativedelta
    cron: str
    format: str
    first: datetime
    last: datetime | None = None

    def start_of(self, key: str) -> datetime:
        return datetime.strptime(key, self.format).replace(tzinfo=UTC)

    def key_at(self, index: int) -> str:
        """Returns the key of the window `index` steps after the first."""
        return (self.first + self.step * index).strftime(self.format)

    @property
    def has_distinct_keys(self) -> bool:
        """Whether a key gives back its window's start, tried on one that is some way in."""
        moment = self.first + self.step * 111
        try:
            return self.start_of(moment.strftime(self.format)) == moment
        except (ValueError, re.error):
            return False

    def keys(self) -> list[str]:
        last = self.last or datetime.now(UTC)
        keys, moment = [], self.first
        while moment <= last:
            keys.append(moment.strftime(self.format))
            moment += self.step
        return keys

    def holds(self, key: str) -> bool:
        return self.first <= self.start_of(key) <= (self.last or datetime.now(UTC))

    def distance(self, origin: str, key: str) -> int:
        """How many windows `key` lies after `origin`."""
        start, end = self.start_of(origin), self.start_of(key)
        if months := self.step.years * 12 + self.step.months:
            return ((end.year - start.year) * 12 + end.month - start.month) // months
        return (end - start) // (start + self.step - start)

    def holding(self, key: str) -> "Calendar":
        start = self.start_of(key)
        beyond = start > (self.last or datetime.now(UTC))
        return replace(self, first=min(self.first, start), last=start if beyond else self.last)


# The shorter the window, the later the default start: Dagster's UI slows down with each partition.
_CALENDARS = {
    Period.YEAR: Calendar(relativedelta(years=1), "0 0 1 1 *", "%Y", datetime(1901, 1, 1, tzinfo=UTC)),
    Period.MONTH: Calendar(relativedelta(months=1), "0 0 1 * *", "%Y-%m", datetime(2000, 1, 1, tzinfo=UTC)),
    Period.DAY: Calendar(relativedelta(days=1), "0 0 * * *", "%Y-%m-%d", datetime(2000, 1, 1, tzinfo=UTC)),
    Period.HOUR: Calendar(relativedelta(hours=1), "0 * * * *", _MINUTE_FORMAT, datetime(2025, 1, 1, tzinfo=UTC)),
}


def _calendar_of_step(step: timedelta) -> Calendar | None:
    """Windows of this length counted from the epoch, where a cron schedule can express them."""
    if step == _DAY:
        return _CALENDARS[Period.DAY]
    if step == 7 * _DAY:
        return Calendar(relativedelta(days=7), "0 0 * * 4", "%Y-%m-%d", datetime(2000, 1, 6, tzinfo=UTC))
    if not step % _HOUR and not _DAY % step:
        cron = "0 * * * *" if step == _HOUR else f"0 */{step // _HOUR} * * *"
    elif not step % _MINUTE and not _HOUR % step:
        cron = f"*/{step // _MINUTE} * * * *"
    else:
        return None
    return replace(_CALENDARS[Period.HOUR], step=relativedelta(minutes=step // _MINUTE), cron=cron)


def _escape(text: str) -> str:
    """Dagster reserves some characters in partition keys."""
    return re.sub(r"[%|,\[\]/=\x00-\x1f]|\.(?=\.\.)", lambda match: f"%{ord(match[0]):02X}", text)


@dataclass(frozen=True)
class Dimension:
    """One parameter. Without a calendar, its partitions are the values that have been asked for."""

    name: str
    calendar: Calendar | None

    @classmethod
    def of(cls, parameter: Parameter, settings: PartitionSettings | None) -> "Dimension":
        calendar = None
        if settings and settings.every:
            calendar = _CALENDARS[settings.every]
        elif parameter.is_time:
            calendar = _calendar_of_step(parameter.step(parameter.granularity))
        elif parameter.name == "year" and parameter.type.name in INTEGER_BITS:
            calendar = _CALENDARS[Period.YEAR] if parameter.step(parameter.granularity) == 1 else None
        if settings is None:
            return cls(parameter.name, calendar)
        if calendar is None:
            raise settings.error(f"the parameter '{parameter.name}' has no calendar", "Add 'every: day' or the like.")
        if settings.format and parameter.is_time:
            raise settings.error(f"'format' is for text and integers, and '{parameter.name}' is a {parameter.type}")
        if settings.every is Period.HOUR and parameter.type.name == "date":
            raise settings.error(f"'{parameter.name}' is a date, which has no hours")
        dimension = cls(parameter.name, calendar := replace(calendar, format=settings.format or calendar.format))
        if not calendar.has_distinct_keys:
            unit = settings.every or Period.YEAR
            raise settings.error(f"the format '{calendar.format}' does not tell one {unit} from another")
        with located(settings.origin.location):
            first, last = (
                calendar.start_of(dimension.key(parameter.parse(text))) if text else None
                for text in (settings.first, settings.last)
            )
        calendar = replace(calendar, first=first or min(calendar.first, last or calendar.first), last=last)
        if calendar.first.year > _LATEST_START:
            raise settings.error(f"the first partition of '{parameter.name}' lies after the year {_LATEST_START}")
        if last and last < calendar.first:
            raise settings.error(f"the last partition of '{parameter.name}' lies before the first")
        return cls(parameter.name, calendar)

    def key(self, value: Any) -> str:
        if value == "":
            raise ProjectError(f"{self.name}: an empty value is no partition")
        if self.calendar is None:
            return _escape(partition_text(value))
        if isinstance(value, date):
            # A key spells its year in four digits, and its window has to end.
            if not 1000 < value.year < MAXYEAR:
                raise ProjectError(f"{self.name}: {value} is no partition: a calendar holds the years 1001 to 9998")
            moment = times.parse_timestamp(value)
            if not (self.calendar.step.years or self.calendar.step.months):
                moment -= (moment - times.EPOCH) % (moment + self.calendar.step - moment)
            return moment.strftime(self.calendar.format)
        try:
            if self.calendar.start_of(str(value)).strftime(self.calendar.format) == str(value):
                return str(value)
        except ValueError:
            pass
        example = self.calendar.first.strftime(self.calendar.format)
        raise ProjectError(f"{self.name}: '{value}' is no partition of its calendar", hint=f"Write it like {example}.")

    def value(self, key: str, parameter: Parameter) -> Any:
        if self.calendar is None:
            return parameter.parse(unquote(key))
        if not parameter.is_time:
            return parameter.parse_exactly(key)
        start = self.calendar.start_of(key)
        return start.date() if parameter.type.name == "date" else start


@dataclass(frozen=True)
class Partitioning:
    """The parameters that reach where a target writes, by name.

    Keys read `2014` for one, `2014|east` for two and `a=1/b=2/c=3` for more.
    """

    dimensions: tuple[Dimension, ...] = ()

    @classmethod
    def of(cls, parameters: Iterable[Parameter], settings: Mapping[str, PartitionSettings]) -> "Partitioning":
        ordered = sorted(parameters, key=lambda parameter: parameter.name)
        partitioning = cls(tuple(Dimension.of(parameter, settings.get(parameter.name)) for parameter in ordered))
        separator = r"/\w+=" if partitioning.is_composite else r"\|"
        for name in partitioning.names if len(ordered) > 1 else ():
            if name in settings and (sign := re.search(separator, settings[name].format or "")):
                problem = f"the format of '{name}' holds '{sign[0]}', which separates the parts of a partition key"
                raise settings[name].error(problem)
        return partitioning

    @property
    def names(self) -> list[str]:
        return [dimension.name for dimension in self.dimensions]

    @property
    def is_composite(self) -> bool:
        return len(self.dimensions) > 2

    @property
    def calendar(self) -> Calendar | None:
        """The calendar, where it is the only dimension."""
        return self.dimensions[0].calendar if len(self.dimensions) == 1 else None

    def key(self, arguments: Arguments) -> str | None:
        return self.join({d.name: d.key(arguments[d.name]) for d in self.dimensions}) if self.dimensions else None

    def join(self, parts: Mapping[str, str]) -> str:
        if self.is_composite:
            return "/".join(f"{name}={parts[name]}" for name in self.names)
        return "|".join(parts[name] for name in self.names)

    def split(self, key: str) -> dict[str, str]:
        """The key's part for each parameter."""
        if self.is_composite:
            parts = dict(part.partition("=")[::2] for part in re.split(r"/(?=\w+=)", key))
        else:
            parts = dict(zip(self.names, key.split("|") if len(self.names) == 2 else [key], strict=False))
        if sorted(parts) != self.names:
            raise ProjectError(f"'{key}' is not a partition of {', '.join(self.names)}")
        return parts

    def arguments(self, key: str, parameters: Mapping[str, Parameter]) -> Arguments:
        parts = self.split(key)
        return {d.name: d.value(parts[d.name], parameters[d.name]) for d in self.dimensions}

    def holding(self, runs: Iterable[Arguments]) -> "Partitioning":
        """Extends the calendars to include `runs`, since the command line may build any value."""
        dimensions = list(self.dimensions)
        for arguments in runs:
            for index, dimension in enumerate(dimensions):
                if dimension.calendar and dimension.name in arguments:
                    calendar = dimension.calendar.holding(dimension.key(arguments[dimension.name]))
                    dimensions[index] = Dimension(dimension.name, calendar)
        return Partitioning(tuple(dimensions))
