"""Spreads a stream of rows over the files of one folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass

import pyarrow as pa

from flow_assets.engines.sail.writing.file_format import Append

GROUP_ROWS, _GROUP_BYTES = 1 << 18, 64 << 20


@dataclass
class _File:
    append: Append
    pending: Future[object] | None = None


def write_files(
    batches: Iterable[pa.Table], new_file: Callable[[], AbstractContextManager[Append]], most: int, evenly: bool
) -> int:
    """Fill at most `most` files in turn, each on a thread. Returns the number of rows."""
    files, rows, turn = list[_File](), 0, 0
    # The threads end before the files are closed.
    with ExitStack() as opened, ThreadPoolExecutor(min(most, pa.cpu_count())) as threads:
        for group in _groups(batches):
            for share in _dealt(group, most) if evenly and most > 1 else [group]:
                if len(files) < most:
                    files.append(_File(opened.enter_context(new_file())))
                file = files[turn % most]
                if file.pending:
                    file.pending.result()
                file.pending, turn = threads.submit(file.append, share), turn + 1
            rows += len(group)
        for file in files:
            if file.pending:
                file.pending.result()
    return rows


def _groups(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held, rows, size = list[pa.Table](), 0, 0
    for batch in filter(len, batches):
        held.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= GROUP_ROWS or size >= _GROUP_BYTES:
            yield pa.concat_tables(held)
            held, rows, size = [], 0, 0
    if held:
        yield pa.concat_tables(held)


def _dealt(group: pa.Table, files: int) -> Iterator[pa.Table]:
    size, longer = divmod(len(group), files)
    for at in range(min(files, len(group))):
        yield group.slice(at * size + min(at, longer), size + (at < longer))
