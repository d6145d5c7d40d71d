"""The signal that an attempt on Sail has to be dropped, and made again on Spark."""

import re
from itertools import takewhile
from pathlib import Path

from loader.errors import Location


class NeedsSpark(BaseException):
    """It is no `Exception`, so that no handler of bad data or failed checks takes it for its own."""

    def __init__(self, cause: str, location: Location | None = None) -> None:
        super().__init__(cause)
        self.cause, self.location = cause, location

    @property
    def reason(self) -> str:
        return f"{self.cause} at {_line_of(self.cause, self.location)}" if self.location else self.cause


class NeedsRows(BaseException):
    """An attempt that only plans has come to where rows are computed."""


def _line_of(cause: str, entry: Location) -> Location:
    """The line of a YAML entry that has the word which the cause quotes. Failing that, the entry's first."""
    try:
        first, *rest = Path(entry.file).read_text("utf-8", "replace").split("\n")[entry.line - 1 :]
    except (OSError, ValueError):
        return entry
    indent = " " * (len(first) - len(first.lstrip()) + 1)
    lines = [first, *takewhile(lambda line: line.startswith(indent) or not line.strip(), rest)]
    for word in re.findall(r"`(\w[\w.]*)`", cause)[:1]:
        for ending in (r"\s*\(", r"\b"):
            # It is not in a comment of YAML or SQL.
            pattern = re.compile(rf"((?!--|(^|\s)#).)*?\b{re.escape(word)}{ending}", re.IGNORECASE)
            for offset, line in enumerate(lines):
                if pattern.match(line):
                    return Location(entry.file, entry.line + offset)
    return entry
