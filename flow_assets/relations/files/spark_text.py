"""Whether Spark's own reader would turn a file's bytes into the right text."""

from __future__ import annotations

import io
import os
from typing import IO

from flow_assets.documents.archives import HEAD, Unpacker, decompressor
from flow_assets.documents.decoding import encoding_of, is_wide
from flow_assets.documents.limits import Limits
from flow_assets.documents.records import Parser
from flow_assets.relations.files.sources import Source
from loader.quantities import Size

UNBOUNDED = Limits(unpacked_size=Size(2**63))
_MAGIC = {".gz": b"\x1f\x8b", ".bz2": b"BZh"}


def text_as_spark_sees_it(parser: Parser, source: Source, file: IO[bytes], notes: set[str]) -> IO[str] | None:
    """None where that is not the file's text."""
    start, magic = file.read(8), _MAGIC.get(os.path.splitext(source.file.name)[1])
    file.seek(0)
    document = next(Unpacker(source.name, source.place, UNBOUNDED, None).documents(file), None)
    # Spark tells the compression by the name.
    if document is None or document.archive or (not start.startswith(magic) if magic else decompressor(start)):
        return None
    stream, declared = document.open(), parser.encoding or "UTF-8"
    encoding = encoding_of(stream.peek(HEAD), declared, notes)
    is_marked = encoding == "utf-8-sig" and declared.upper() == "UTF-8"
    if (encoding == declared and not is_wide(encoding)) or (
        is_marked and not parser.file_format.flag("multiLine", False)
    ):
        return io.TextIOWrapper(stream, encoding, newline="")
    return None
