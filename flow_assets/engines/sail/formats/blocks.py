"""Cuts files of text into blocks of UTF-8, which Arrow checks and parses whole."""

from __future__ import annotations

import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

import pyarrow as pa
from pyarrow import compute as pc

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.formats.text import opened

A = TypeVar("A")
B = TypeVar("B")
BLOCK = 1 << 22
_MOST_LINES_IN_A_CELL = 10_000


def is_set(options: Mapping[str, str], flag: str) -> bool:
    return options.get(flag, "").lower() == "true"


def blocks_of(path: str, options: Mapping[str, str], quote: bytes | None = None) -> Iterator[bytes]:
    """Yield whole lines. With `quote`, a block ends only after an even number of those."""
    encoding = options.get("encoding") or options.get("charset") or "utf-8"
    with opened(path) as file:
        block = file.read(BLOCK)
        # Only Spark's reader of lines drops a byte order mark.
        if block.startswith(BOM_UTF8) and is_set(options, "multiLine"):
            raise NeedsSpark("a byte order mark under the option `multiLine`")
        block = block.removeprefix(BOM_UTF8)
        while block:
            pieces = [block, file.readline()]
            quotes = sum(piece.count(quote) for piece in pieces) if quote else 0
            while quote and quotes % 2 and len(pieces) < _MOST_LINES_IN_A_CELL and (line := file.readline()):
                pieces.append(line)
                quotes += line.count(quote)
            block = b"".join(pieces)
            yield block if encoding.lower() in ("utf-8", "utf8") else block.decode(encoding).encode()
            block = file.read(BLOCK)


def batches(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Gather the blocks of small files, since each call of Arrow has a fixed cost."""
    batch, size = list[bytes](), 0
    for block in blocks:
        batch.append(block)
        if (size := size + len(block)) >= BLOCK:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def side_by_side(work: Callable[[A], B], items: Iterator[A]) -> Iterator[B]:
    """Map in threads, with no more items in memory than there are threads."""
    with ThreadPoolExecutor(threads := min(os.cpu_count() or 1, 8), thread_name_prefix="parsing") as pool:
        while some := list(islice(items, threads)):
            yield from pool.map(work, some) if some[1:] else map(work, some)


def as_cell(block: bytes) -> Any:
    """Return the block as an array of one value, for regular expressions on bytes. Raises if it is not UTF-8."""
    buffers = [None, pa.array([0, len(block)], pa.int64()).buffers()[1], pa.py_buffer(block)]
    pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)
    return pa.Array.from_buffers(pa.large_binary(), 1, buffers)


def matches(cell: Any, pattern: str) -> bool:
    return bool(pc.match_substring_regex(cell, pattern).true_count)
