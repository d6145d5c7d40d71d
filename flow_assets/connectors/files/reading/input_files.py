"""A relation's input files, and how this process gets at their bytes, whichever store they are in."""

from __future__ import annotations

import io
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO

from flow_assets.connectors.files.layout import Layout, PartitionFiles
from flow_assets.core.execution import Execution
from flow_assets.storage.local import explained
from flow_assets.storage.ranged_file import RangedFile
from flow_assets.storage.store import StoredFile
from flow_assets.storage.stores import scheme_of
from loader.partition_names import partition_text

MOST_BYTES_FETCHED = 256 * 1024**2
_BYTES_PEEKED = 64 * 1024


@dataclass(frozen=True, eq=False)
class InputFile:
    """A file, which may be an archive of them."""

    file: StoredFile
    part: PartitionFiles
    name: str
    place: str
    """Where it is, fit for a message."""
    path: str
    """From the location."""
    constants: Mapping[str, str | None]
    """The columns that its folders stand for."""
    is_ours: bool = False
    is_out_of_reach: bool = False
    """Whether only this process may open it."""


Opener = Callable[[InputFile], AbstractContextManager[IO[bytes]]]


def sources_of(
    parts: Sequence[PartitionFiles], layout: Layout, is_ours: Callable[[PartitionFiles], bool]
) -> list[InputFile]:
    sources = []
    for part in parts:
        values = {key.name: part.values.get(key.name) for key in layout.keys}
        declared = {name: None if value is None else partition_text(value) for name, value in values.items()}
        ours = is_ours(part)
        for folder in part.folders:
            constants = layout.keys_below(part, folder) | declared
            for file in folder.files:
                path = file.name if file.uri == part.root else file.uri.removeprefix(part.root + "/")
                sources.append(InputFile(file, part, file.name, file.uri, path, constants, ours))
    return sorted(sources, key=lambda source: source.place)


def parts_of(sources: Sequence[InputFile]) -> list[PartitionFiles]:
    """With no other files."""
    kept = {source.file.uri for source in sources}
    parts = {id(source.part): source.part for source in sources}
    return [part.with_only(lambda file: file.uri in kept) for part in parts.values()]


def _are_far(sources: Sequence[InputFile], execution: Execution) -> bool:
    return bool(sources) and execution.files.is_far(sources[0].file.uri)


def are_too_large_to_fetch(sources: Sequence[InputFile], execution: Execution) -> bool:
    """Whether they lie in a store that Spark reads by itself, and a look at all their bytes is better left to it."""
    return sum(source.file.size for source in sources) > MOST_BYTES_FETCHED and _are_far(sources, execution)


def threads_for(sources: Sequence[InputFile], execution: Execution) -> ThreadPoolExecutor:
    """To open them side by side. For far files, most of the time goes on waiting."""
    return ThreadPoolExecutor(8 if _are_far(sources, execution) else os.cpu_count(), thread_name_prefix="sources")


def opener_of(sources: Sequence[InputFile], execution: Execution) -> Opener:
    """Each file can be sought in, as a zip archive has to be. One that Spark reads from afar leaves no copy here."""
    files, is_here = [source.file for source in sources], not _are_far(sources, execution)
    is_cached = is_here and any(scheme_of(file.uri) == "s3" for file in files)
    copy_of = execution.files.copied(files) if is_cached else str

    @contextmanager
    def opened(source: InputFile) -> Iterator[IO[bytes]]:
        with (
            explained("read", source.place),
            open(copy_of(source.file.uri), "rb") if is_here else tempfile.TemporaryFile() as file,
        ):
            if not is_here:
                file.writelines(execution.stores.of(source.file.uri).chunks(source.file))
                file.seek(0)
            yield file

    return opened


def peeker_of(sources: Sequence[InputFile], execution: Execution, in_place: bool) -> Opener:
    """For a look at one end of each file. Unless `in_place`, a local copy that Spark needs anyway is used."""
    if not (in_place or _are_far(sources, execution)):
        return opener_of(sources, execution)
    return lambda source: io.BufferedReader(
        RangedFile(execution.stores.of(source.file.uri), source.file), _BYTES_PEEKED
    )
