"""Has Sail scan exactly the files that it is given, with columns that are constant in each file."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, TypeVar
from urllib.parse import quote

from pyspark.sql.connect import proto
from pyspark.sql.types import StructField, StructType

from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.planning.plan import Column, Plan
from flow_assets.engines.sail.server import temporary_folder
from flow_assets.engines.sail.values import literal, text

T = TypeVar("T")
_PIECE = 200
"""The characters of a value that fit into the name of one folder."""


@dataclass(frozen=True)
class File:
    path: str
    constants: tuple[str | None, ...] = ()
    """The texts that all its rows get, such as its name."""


@dataclass
class Scratch:
    """Temporary files, which last as long as the plans that read them."""

    cleanup: ExitStack
    _copies: dict[Hashable, tuple[str, Any]] = field(default_factory=dict)
    _numbers: count[int] = field(default_factory=count)

    @cached_property
    def _folder(self) -> str:
        return self.cleanup.enter_context(tempfile.TemporaryDirectory(dir=temporary_folder()))

    def new_path(self) -> str:
        return f"{self._folder}/{next(self._numbers)}"

    def copy(self, file: File, purpose: Hashable, write: Callable[[str, str], T]) -> tuple[File, T]:
        """Have `write` make a copy that Sail can read, once for each version of the file. Also returns its result."""
        return self.copy_of_all([file], purpose, lambda sources, path: write(sources[0], path))

    def copy_of_all(
        self, files: Sequence[File], purpose: Hashable, write: Callable[[Sequence[str], str], T]
    ) -> tuple[File, T]:
        """As `copy`, but makes one file of several that have the same constants."""
        sources = [file.path for file in files]
        key = purpose, *sources, *((each.st_ino, each.st_size, each.st_mtime_ns) for each in map(os.stat, sources))
        if key not in self._copies:
            self._copies[key] = (path := self.new_path()), write(sources, path)
        path, result = self._copies[key]
        return File(path, files[0].constants), result


def scan(
    file_format: str, files: Sequence[File], schema: StructType, options: Mapping[str, str], scratch: Scratch
) -> Plan:
    """The plan has the schema's columns, and then one of text for each constant."""
    constants = list(zip(*(file.constants for file in files), strict=True))
    varying = {at: _Spelling(values) for at, values in enumerate(constants) if len(set(values)) > 1}
    levels = [f"_flow_assets_{at}_{piece}" for at, each in varying.items() for piece in range(each.pieces)]
    paths = [file.path for file in files]
    # Sail skips a hidden file even if it is named, and refuses control characters.
    if varying or any(os.path.basename(path)[0] in "._" or not path.isprintable() for path in paths):
        paths = [_linked(files, varying, levels, scratch.new_path())]
    fields = [StructField(each.name, each.dataType) for each in schema] + [StructField(n, t.STRING) for n in levels]
    source = proto.Read.DataSource(
        format=file_format,
        # Sail refuses the nested columns of Arrow's files under a schema, for notes that it adds to that.
        schema=None if file_format == "arrow" else StructType(fields).json(),
        options=options,
        # Percent signs also keep Sail from taking a name for a glob.
        paths=[f"file://{quote(path)}" for path in paths],
    )
    plan = Plan.of_source(proto.Relation(read=proto.Read(data_source=source)), StructType(fields))
    if not constants:
        return plan
    ids, added = iter(column.id for column in plan.columns[len(schema) :]), [Column(None, t.STRING) for _ in constants]
    computed = {
        column.id: varying[at].sql([next(ids) for _ in range(varying[at].pieces)])
        if at in varying
        else literal(constants[at][0], t.STRING).sql
        for at, column in enumerate(added)
    }
    return plan.projected([*plan.columns[: len(schema)], *added], computed)


class _Spelling:
    """Spells the values of a constant as folder names, from which Sail takes columns. It knows no file's name."""

    def __init__(self, values: Sequence[str | None]) -> None:
        known = [value for value in values if value is not None]
        self._prefix = os.path.commonprefix(known)  # noqa: RUF071
        self._is_plain = all(quote(rest := value.removeprefix(self._prefix), safe="") == rest for value in known)
        self.pieces = max(len(self._spelled(value)) for value in known) // _PIECE + 1

    def _spelled(self, value: str) -> str:
        rest = value.removeprefix(self._prefix)
        return rest if self._is_plain else rest.encode().hex()

    def names(self, value: str | None) -> list[str]:
        if value is None:
            return ["n"] * self.pieces
        spelled = self._spelled(value)
        return [f"v{spelled[piece * _PIECE : (piece + 1) * _PIECE]}" for piece in range(self.pieces)]

    def sql(self, ids: Sequence[str]) -> str:
        rest = f"concat({', '.join(f'substr({each}, 2)' for each in ids)})"
        rest = rest if self._is_plain else f"CAST(unhex({rest}) AS STRING)"
        return f"CASE WHEN {ids[0]} <> 'n' THEN concat({text(self._prefix)}, {rest}) END"


def _linked(files: Sequence[File], varying: Mapping[int, _Spelling], levels: Sequence[str], root: str) -> str:
    """Make a folder of links to the files. One scan of it is far cheaper to plan than a union of one for each."""
    for number, file in enumerate(files):
        names = [name for at, each in varying.items() for name in each.names(file.constants[at])]
        folder = "/".join([root, *map("=".join, zip(levels, names, strict=True))])
        with suppress(FileExistsError):
            os.makedirs(folder)
        os.symlink(file.path, f"{folder}/{number:08}{compression_suffix(file.path)}")
    return root + "/"


def compression_suffix(path: str) -> str:
    return suffix if (suffix := os.path.splitext(path)[1]) in (".gz", ".bz2") else ""
