"""The objects that every template can use: `$System`, `$String`, `$LocalDate` and so on."""

import getpass
import json
import os
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus, unquote_plus

from loader import secrets
from loader.partition_names import escape_path_name
from loader.templating import times, vaults
from loader.templating.marks import joined
from loader.templating.members import Members, marked_text, to_text
from loader.text_files import read_text


def _getenv(name: object, default: object = "") -> str:
    return secrets.remember_if_secret(to_text(name), os.environ.get(to_text(name), to_text(default)))


def _property(name: object, default: object = "") -> str:
    # There is no JVM to ask, so only the properties that describe the process exist.
    known: dict[str, Callable[[], object]] = {
        "user.name": getpass.getuser,
        "user.home": Path.home,
        "user.dir": Path.cwd,
        "java.io.tmpdir": tempfile.gettempdir,
        "file.separator": lambda: os.sep,
        "path.separator": lambda: os.pathsep,
        "line.separator": lambda: os.linesep,
    }
    return to_text(known.get(to_text(name), lambda: default)())


def _url_encode(value: object) -> str:
    return quote_plus(to_text(value), safe="*").replace("~", "%7E")


def _read_file(path: object) -> str:
    try:
        return read_text(Path(to_text(path).removeprefix("file:")))
    except OSError:
        return ""


def _json_path(document: object, path: object) -> object:
    from jsonpath_ng.exceptions import JSONPathError
    from jsonpath_ng.ext.parser import parse

    try:
        matches = parse(to_text(path)).find(json.loads(to_text(document)))
    except JSONPathError as error:
        raise ValueError(error) from error
    if not matches:
        raise ValueError("nothing matches the path")
    found = matches[0].value
    return found[0] if isinstance(found, list) else found


def _parsers(parse: Callable[[Any], object]) -> dict[str, object]:
    return {"parse": parse, "valueOf": parse}


def _clock(parse: Callable[[Any], Any], units: tuple[str, ...]) -> dict[str, object]:
    def adder(unit: str) -> Callable[[object, object], object]:
        return lambda value, count: times.shift(unit)(parse(value), count)

    return {
        **_parsers(parse),
        **{f"add{unit}": adder(unit) for unit in units},
        "now": lambda: parse(datetime.now(UTC)),
        "format": lambda value, pattern: times.format_time(parse(value), pattern),
        "add": lambda value, duration: parse(value) + times.parse_duration(duration),
        "subtract": lambda value, duration: parse(value) - times.parse_duration(duration),
    }


_LOCAL_DATE = _clock(times.parse_date, times.DATE_UNITS) | {"today": lambda: datetime.now(UTC).date()}
_ALL_UNITS = times.DATE_UNITS + times.TIME_UNITS
_OBJECTS: dict[str, dict[str, object]] = {
    "System": {"getenv": _getenv, "getProperty": _property},
    "String": {
        "concat": lambda *parts: joined(map(marked_text, parts)),
        "urlEncode": _url_encode,
        "escapePathName": lambda value: escape_path_name(to_text(value)),
        "partitionEncode": lambda value: escape_path_name(to_text(value)),
    },
    "Integer": _parsers(lambda value: int(value if isinstance(value, float) else to_text(value))),
    "Float": _parsers(lambda value: float(to_text(value))),
    "Boolean": _parsers(lambda value: to_text(value).lower() == "true"),
    "LocalDate": _LOCAL_DATE,
    "Date": _LOCAL_DATE,
    "LocalDateTime": _clock(times.parse_local_datetime, _ALL_UNITS)
    | {"ofEpochSeconds": lambda seconds: datetime(1970, 1, 1) + timedelta(seconds=int(seconds))},
    "Timestamp": _clock(times.parse_timestamp, _ALL_UNITS) | {"toEpochSeconds": times.epoch_seconds},
    "Duration": {
        **_parsers(times.parse_duration),
        "ofDays": lambda count: timedelta(days=int(count)),
        "ofHours": lambda count: timedelta(hours=int(count)),
        "ofMinutes": lambda count: timedelta(minutes=int(count)),
        "ofSeconds": lambda count: timedelta(seconds=int(count)),
        "ofMillis": lambda count: timedelta(milliseconds=int(count)),
        "between": lambda start, end: times.parse_timestamp(end) - times.parse_timestamp(start),
    },
    "Period": _parsers(times.parse_period) | {f"of{unit}": partial(times.period_of, unit) for unit in times.DATE_UNITS},
    "URL": {"encode": _url_encode, "decode": lambda value: unquote_plus(to_text(value))},
    "Sql": {"raw": to_text},
    "File": {"read": _read_file},
    "JSON": {"path": _json_path},
    "AwsSecretsManager": {"getSecret": vaults.aws_secret},
    "AzureKeyVault": {"getSecret": vaults.azure_secret},
}
PREDEFINED = {name: Members(f"${name}", members) for name, members in _OBJECTS.items()}
