"""Checks that Spark's reader would decode a file correctly. Spark itself never reports a wrong encoding."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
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
from flow_assets.core.checks.rules import LOSSLESS
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.archives import HEAD, Unpacker, decompressor, has_archive_name, has_hadoop_codec
from flow_assets.core.parsing.decoding import REMEDY, decoder_of, is_encoding, text_chunks
from flow_assets.core.parsing.limits import BadArchive, BadDocument, DocumentLimits
from flow_assets.core.parsing.records import Parser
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


def text_as_spark_sees_it(parser: Parser, file: InputFile, handle: IO[bytes], notes: set[str]) -> IO[str] | None:
    """Open the text, or return None if Spark would misread it. Bytes that Spark would replace raise `UnicodeError`."""
    start, magic = handle.read(8), _MAGIC.get(os.path.splitext(file.stored.name)[1])
    handle.seek(0)
    document = next(Unpacker(file.name, file.place, UNBOUNDED, None).documents(handle), None)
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


def opener_of_starts(files: Sequence[InputFile], execution: Execution) -> Opener:
    """Return an opener that fetches only the start of each remote file."""
    opened = opener_of(files, execution)

    def start_of(file: InputFile) -> AbstractContextManager[IO[bytes]]:
        if not execution.files.is_remote(file.stored.uri) or has_archive_name(file.name) or file.is_driver_only:
            return opened(file)
        return io.BytesIO(next(execution.stores.of(file.stored.uri).chunks(file.stored), b""))

    return start_of


def replaced_finding(count: int, noun: str, place: str) -> Finding:
    """Return the warning with which a lenient build reports bytes that were replaced."""
    message = f"{counted(count, noun)} of {place} did not fit the encoding, and got U+FFFD; {REMEDY}"
    return Finding(name=LOSSLESS, severity=Severity.WARN, passed=False, failing=count, message=redact(message))


@dataclass
class EncodingCheck:
    """Checks the encoding of those files of a read that no `FastPathPattern` has been run over."""

    parser: Parser
    files: Sequence[InputFile]
    execution: Execution
    _unchecked: set[InputFile] = field(init=False)
    """The files whose bytes only Spark sees."""

    def __post_init__(self) -> None:
        is_text = any(map(self.parser.file_format.is_a, ("csv", "json", "text")))
        self.files = [file for file in self.files if is_text and not file.is_ours]
        self._is_large_and_remote = are_too_large_to_fetch(self.files, self.execution)
        self._unchecked = {file for file in self.files if self._is_large_and_remote or not self._can_decode(file)}

    @property
    def _encoding(self) -> str:
        return self.parser.declared_encoding or "UTF-8"

    def _can_decode(self, file: InputFile) -> bool:
        return is_encoding(self._encoding) and not has_hadoop_codec(file.name)

    def find_misread(
        self, assigned: set[InputFile], can_parse: Callable[[InputFile], bool]
    ) -> tuple[list[InputFile], dict[InputFile, str]]:
        """Of the files not yet `assigned`, find those for Python to read, and the unreadable ones with the reason."""
        rest = [file for file in self.files if file not in assigned]
        packed = {each: _PACKED for each in rest if has_archive_name(each.name) and not self._can_decode(each)}
        if not (files := list(filter(self._can_decode, rest))):
            return [], packed
        opened = opener_of(files, self.execution)
        examined = opener_of_starts(files, self.execution) if self._is_large_and_remote else opened
        with threads_for(files, self.execution) as pool:
            results = list(pool.map(partial(self._is_misread, examined), files))
        misread = [file for file, is_misread in zip(files, results, strict=True) if is_misread]
        if self.parser.file_format.is_a("text"):
            return misread, packed
        reasons = {file: self._why_unreadable(opened, file) for file in misread if not can_parse(file)}
        self._unchecked |= reasons.keys() if self.parser.replaces else set()
        return list(filter(can_parse, misread)), packed | {file: why for file, why in reasons.items() if why}

    def _is_misread(self, opened: Opener, file: InputFile) -> bool:
        if has_archive_name(file.name) or (self._is_large_and_remote and self.parser.members is not None):
            return True
        try:
            with opened(file) as handle:
                text = text_as_spark_sees_it(self.parser, file, handle, set())
                while text and not self._is_large_and_remote and text.read(_BLOCK):
                    pass
                return text is None
        except (BadDocument, UnicodeError):
            return True
        except BadArchive:
            # The start of a sound file is cut short too.
            return not (self._is_large_and_remote or self._ignores_damage)

    @property
    def _ignores_damage(self) -> bool:
        setting = self.execution.project.config.get("spark.sql.files.ignoreCorruptFiles", "")
        return self.parser.file_format.flag("ignoreCorruptFiles", setting.lower() == "true")

    def _why_unreadable(self, opened: Opener, file: InputFile) -> str | None:
        """Say why a file that only Spark can parse is unreadable, or return None if Spark decodes it correctly."""
        try:
            with opened(file) as handle:
                document = next(Unpacker(file.name, file.place, UNBOUNDED, None).documents(handle), None)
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

    def guarded(self, frame: sql.DataFrame, files: Sequence[InputFile]) -> sql.DataFrame:
        """Make the build stop at U+FFFD, Spark's replacement for bad bytes, in files that Python has not checked."""
        if self.execution.only_describes or self._unchecked.isdisjoint(files):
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
