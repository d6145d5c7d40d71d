"""A relation's input files, and how Python opens them in any store."""

from __future__ import annotations

import io
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO

from flow_assets.connectors.files.layout import Layout, PartitionFiles, Partitions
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
    """A file to read, which may be an archive."""

    stored: StoredFile
    partition: PartitionFiles
    name: str
    place: str
    """The file's location as messages show it."""
    path: str
    """The path relative to the relation's location."""
    folder_values: Mapping[str, str | None]
    """The column values that its folders' names give."""
    is_ours: bool = False
    is_driver_only: bool = False
    """Whether only this process can open it, and Spark cannot."""


Opener = Callable[[InputFile], AbstractContextManager[IO[bytes]]]


def input_files_of(
    partitions: Partitions, layout: Layout, is_ours: Callable[[PartitionFiles], bool]
) -> list[InputFile]:
    files = []
    for partition in partitions:
        values = {key.name: partition.values.get(key.name) for key in layout.keys}
        declared = {name: None if value is None else partition_text(value) for name, value in values.items()}
        ours = is_ours(partition)
        for folder in partition.folders:
            folder_values = layout.keys_below(partition, folder) | declared
            for stored in folder.files:
                path = stored.name if stored.uri == partition.root else stored.uri.removeprefix(partition.root + "/")
                files.append(InputFile(stored, partition, stored.name, stored.uri, path, folder_values, ours))
    return sorted(files, key=lambda file: file.place)


def partitions_of(files: Sequence[InputFile]) -> list[PartitionFiles]:
    """Return the files' partitions, narrowed to just these files."""
    kept = {file.stored.uri for file in files}
    partitions = {id(file.partition): file.partition for file in files}
    return [partition.with_only(lambda stored: stored.uri in kept) for partition in partitions.values()]


def _are_remote(files: Sequence[InputFile], execution: Execution) -> bool:
    return bool(files) and execution.files.is_remote(files[0].stored.uri)


def are_too_large_to_fetch(files: Sequence[InputFile], execution: Execution) -> bool:
    """Whether the files are remote, and so large that Spark should check their contents in place of Python."""
    return sum(file.stored.size for file in files) > MOST_BYTES_FETCHED and _are_remote(files, execution)


def threads_for(files: Sequence[InputFile], execution: Execution) -> ThreadPoolExecutor:
    """Return a pool to open the files in parallel. Remote files get more threads, as they mostly wait."""
    return ThreadPoolExecutor(8 if _are_remote(files, execution) else os.cpu_count(), thread_name_prefix="files")


def opener_of(files: Sequence[InputFile], execution: Execution) -> Opener:
    """Return an opener of seekable streams, which zip needs. A remote file leaves no local copy."""
    stored, is_local = [file.stored for file in files], not _are_remote(files, execution)
    is_cached = is_local and any(scheme_of(each.uri) == "s3" for each in stored)
    copy_of = execution.files.copied(stored) if is_cached else str

    @contextmanager
    def opened(file: InputFile) -> Iterator[IO[bytes]]:
        with (
            explained("read", file.place),
            open(copy_of(file.stored.uri), "rb") if is_local else tempfile.TemporaryFile() as handle,
        ):
            if not is_local:
                handle.writelines(execution.stores.of(file.stored.uri).chunks(file.stored))
                handle.seek(0)
            yield handle

    return opened


def footer_opener_of(files: Sequence[InputFile], execution: Execution, in_place: bool) -> Opener:
    """Return an opener for reading footers. Unless `in_place`, it uses a local copy that Spark needs anyway."""
    if not (in_place or _are_remote(files, execution)):
        return opener_of(files, execution)
    return lambda file: io.BufferedReader(RangedFile(execution.stores.of(file.stored.uri), file.stored), _BYTES_PEEKED)
