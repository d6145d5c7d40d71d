"""The base class of the formats that are written on Sail."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import ClassVar

import pyarrow as pa

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.planning.plan import Column
from flow_assets.engines.sail.values import Value

Append = Callable[[pa.Table], object]


class FileFormat(ABC):
    name: ClassVar[str]
    allowed: ClassVar[Mapping[str, str]]
    """For each option, in lower case, a pattern of the values with which the files are known to be Spark's."""

    def __init__(self, columns: Sequence[Column], options: Mapping[str, str]) -> None:
        self.columns, self.options = columns, {key.lower(): value for key, value in options.items()}
        for key, value in options.items():
            if key.lower() not in self.allowed or not re.fullmatch(self.allowed[key.lower()], value):
                raise NeedsSpark(f"writing {self.name} with the option `{key}`")

    @property
    @abstractmethod
    def suffix(self) -> str: ...

    def cell(self, column: Column) -> Value:
        """What Sail is to compute for a column."""
        return Value(column.id, column.type)

    @abstractmethod
    def open(self, path: Path) -> AbstractContextManager[Append]:
        """Create a file, which takes tables of cells."""

    def refuse(self, column: Column) -> NeedsSpark:
        return NeedsSpark(f"writing {column.type.simpleString()} as {self.name}")
