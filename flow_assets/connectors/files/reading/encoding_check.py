"""Whether Spark's own reader would turn a file's bytes into the right text. It never says so itself."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from flow_assets.connectors.files.reading.input_files import (
    InputFile,
    Opener,
    are_too_large_to_fetch,
    opener_of,
    threads_for,
)
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.archives import HEAD, Unpacker, decompressor, has_archive_name, has_hadoop_codec
from flow_assets.core.parsing.decoding import REMEDY, decoder_of, is_encoding, text_chunks
from flow_assets.core.parsing.limits import BadArchive, BadDocument, DocumentLimits
from flow_assets.core.parsing.records import Parser
from flow_assets.core.verification.rules import LOSSLESS
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.errors import file_uri, stop_marks
from flow_assets.engines.spark.types import column, columns_of
from flow_assets.storage.build_record import Finding, Severity
from loader.decoding import codec_named, is_wide
from loader.errors import counted
from loader.quantities import Size
from loader.secrets import redact

UNBOUNDED = DocumentLimits(unpacked_size=Size(2**63))
_MAGIC = {".gz": b"\x1f\x8b", ".bz2": b"BZh"}
_PACKED = "it is an archive, which is not read under options that only Spark knows; unpack it"
_BLOCK = 1 << 20


def text_as_spark_sees_it(parser: Parser, source: InputFile, file: IO[bytes], notes: set[str]) -> IO[str] | None:
    """None where that is not the file's text. Reading it raises `UnicodeError` where Spark would put U+FFFD."""
    start, magic = file.read(8), _MAGIC.get(os.path.splitext(source.file.name)[1])
    file.seek(0)
    document = next(Unpacker(source.name, source.place, UNBOUNDED, None).documents(file), None)
    # Spark tells the compression by the name.
    if document is None or document.archive or (not start.startswith(magic) if magic else decompressor(start)):
        return None
    stream, options = document.open(), parser.file_format
    decoder = decoder_of(stream.peek(HEAD), parser.encoding, notes)
    # Spark's reader of plain text knows only UTF-8.
    codec = codec_named((not options.is_a("text") and parser.encoding) or "UTF-8")
    if codec is None or codec_named(decoder.encoding) != codec or is_wide(decoder.encoding):
        return None
    # Only its reader of lines drops a mark.
    if decoder.is_marked and (options.flag("multiLine", False) or options.flag("wholetext", False)):
        return None
    return io.TextIOWrapper(stream, "utf-8-sig" if decoder.is_marked else codec.name, newline="")


def opener_of_starts(sources: Sequence[InputFile], execution: Execution) -> Opener:
    """Of a file that Spark reads from afar, only the start is fetched."""
    opened = opener_of(sources, execution)

    def start_of(source: InputFile) -> AbstractContextManager[IO[bytes]]:
        if not execution.files.is_far(source.file.uri) or has_archive_name(source.name) or source.is_out_of_reach:
            return opened(source)
        return io.BytesIO(next(execution.stores.of(source.file.uri).chunks(source.file), b""))

    return start_of


def replaced_finding(count: int, noun: str, place: str) -> Finding:
    """For a lenient build."""
    message = f"{counted(count, noun)} of {place} did not fit the encoding, and got U+FFFD; {REMEDY}"
    return Finding(name=LOSSLESS, severity=Severity.WARN, passed=False, failing=count, message=redact(message))


@dataclass
class EncodingCheck:
    """For the files of one read that no screen has seen in full."""

    parser: Parser
    sources: Sequence[InputFile]
    execution: Execution
    _unseen: set[InputFile] = field(init=False)
    """Those whose bytes only Spark gets to see."""

    def __post_init__(self) -> None:
        is_text = any(map(self.parser.file_format.is_a, ("csv", "json", "text")))
        self.sources = [source for source in self.sources if is_text and not source.is_ours]
        self._is_far = are_too_large_to_fetch(self.sources, self.execution)
        self._unseen = {source for source in self.sources if self._is_far or not self._can_decode(source)}

    @property
    def _encoding(self) -> str:
        return self.parser.declared_encoding or "UTF-8"

    def _can_decode(self, source: InputFile) -> bool:
        return is_encoding(self._encoding) and not has_hadoop_codec(source.name)

    def sort(
        self, placed: set[InputFile], can_parse: Callable[[InputFile], bool]
    ) -> tuple[list[InputFile], dict[InputFile, str]]:
        """Of the files not yet `placed`: those that this process has to read, and those that nobody can, with why."""
        rest = [source for source in self.sources if source not in placed]
        packed = {each: _PACKED for each in rest if has_archive_name(each.name) and not self._can_decode(each)}
        if not (sources := list(filter(self._can_decode, rest))):
            return [], packed
        opened = opener_of(sources, self.execution)
        examined = opener_of_starts(sources, self.execution) if self._is_far else opened
        with threads_for(sources, self.execution) as pool:
            verdicts = list(pool.map(partial(self._is_misread, examined), sources))
        misread = [source for source, is_misread in zip(sources, verdicts, strict=True) if is_misread]
        if self.parser.file_format.is_a("text"):
            return misread, packed
        refusals = {source: self._refusal(opened, source) for source in misread if not can_parse(source)}
        self._unseen |= refusals.keys() if self.parser.replaces else set()
        return list(filter(can_parse, misread)), packed | {source: why for source, why in refusals.items() if why}

    def _is_misread(self, opened: Opener, source: InputFile) -> bool:
        if has_archive_name(source.name) or (self._is_far and self.parser.members is not None):
            return True
        # Spark reports a damaged file itself.
        with suppress(BadArchive):
            try:
                with opened(source) as file:
                    text = text_as_spark_sees_it(self.parser, source, file, set())
                    while text and not self._is_far and text.read(_BLOCK):
                        pass
                    return text is None
            except (BadDocument, UnicodeError):
                return True
        return False

    def _refusal(self, opened: Opener, source: InputFile) -> str | None:
        """For a file under options whose syntax only Spark knows. None if Spark decodes it as we would."""
        try:
            with opened(source) as file:
                document = next(Unpacker(source.name, source.place, UNBOUNDED, None).documents(file), None)
                if document is None or document.archive:
                    return _PACKED
                stream = document.open()
                found = decoder_of(stream.peek(HEAD), self._encoding, set()).encoding
                if codec_named(found) != codec_named(self._encoding) and found not in self._encoding.upper():
                    return f"it is in the encoding {found}; {REMEDY}"
                for _ in text_chunks(stream, self._encoding, set(), [] if self.parser.replaces else None):
                    pass
        except (BadDocument, BadArchive) as error:
            return str(error)
        return None

    def guarded(self, frame: sql.DataFrame, sources: Sequence[InputFile]) -> sql.DataFrame:
        """Where this process has not seen the bytes, a row with Spark's replacement for bad ones stops the build."""
        if self.execution.only_describes or self._unseen.isdisjoint(sources):
            return frame
        kinds = ("struct", "array", "map")
        texts = [
            column(c.name).cast("string") for c in columns_of(frame.schema) if c.type.is_text or c.type.name in kinds
        ]
        # The reader of plain text hands on the bytes as they are.
        is_raw = self.parser.file_format.is_a("text")
        row = F.concat_ws(", ", *texts)
        is_bad = ~F.is_valid_utf8(row) if is_raw else row.contains("\ufffd")
        encoding = "UTF-8" if is_raw else self._encoding
        if self.execution.lenient:
            for path, rows in frame.where(is_bad).select(F.input_file_name().alias("f")).groupBy("f").count().collect():
                self.execution.parse_losses.append(replaced_finding(rows, "row", file_uri(path)))
            return frame
        start, end = stop_marks("Set the option 'encoding', or save the file as UTF-8.")
        example = F.make_valid_utf8(F.substring(row, 1, 100))
        words = (F.lit(start), F.input_file_name(), F.lit(f" is not in the encoding {encoding}: '"), example)
        return frame.where(F.when(is_bad, F.raise_error(F.concat(*words, F.lit(f"'{end}")))).otherwise(True))
