"""Decodes a document's bytes, and splits its text into lines."""

from __future__ import annotations

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from flow_assets.core.parsing.archives import HEAD
from flow_assets.core.parsing.limits import BadDocument, DocumentLimits
from loader.decoding import Decoder, NoText, codec_named, declared_in_xml, decoder_for, is_wide

REMEDY = "set the option 'encoding'"
_CHUNK = 1 << 20
# No text holds half of a surrogate pair, so this tells bad bytes from a U+FFFD that the file really has.
_BAD_BYTES, _MARKING = "\udfff", "flow_assets.mark"
codecs.register_error(_MARKING, lambda error: (_BAD_BYTES, error.end))


def is_encoding(name: str) -> bool:
    return codec_named(name) is not None


def decoder_of(head: bytes, option: str | None, notes: set[str], errors: str = "strict") -> Decoder:
    """Choose the decoder from the first bytes. An XML declaration takes precedence over the option."""
    try:
        decoder = decoder_for(head, declared_in_xml(head) or option, errors)
    except NoText as error:
        raise _decoding_error(error, head, 0) from None
    if decoder.is_marked and not is_wide(decoder.encoding):
        notes.add("a byte-order mark")
    elif decoder.is_marked and not (option and is_wide(option)):
        notes.add(f"the encoding {decoder.encoding}")
    return decoder


def text_chunks(
    stream: io.BufferedReader[Any], option: str | None, notes: set[str], bad_lines: list[int] | None = None
) -> Iterator[str]:
    """Decode a stream. With `bad_lines`, bad bytes become U+FFFD, and their line numbers are added to it."""
    head, lines = stream.peek(HEAD), 0
    decoder = decoder_of(head, option, notes, "strict" if bad_lines is None else _MARKING)
    while True:
        data = stream.read(_CHUNK) + stream.readline(_CHUNK)
        try:
            text = decoder.text(data, is_last=not data)
        except NoText as error:
            raise _decoding_error(error, head, lines) from None
        if bad_lines is not None and _BAD_BYTES in text:
            bad_lines += (number for number, line in enumerate(text.split("\n"), lines + 1) if _BAD_BYTES in line)
            text = text.replace(_BAD_BYTES, "\ufffd")
        lines += text.count("\n")
        if text:
            yield text
        if not data:
            return


def _decoding_error(error: NoText, head: bytes, lines_above: int) -> BadDocument:
    remedy = f"correct its XML declaration, or remove that and {REMEDY}" if declared_in_xml(head) else REMEDY
    return BadDocument(f"line {lines_above + error.line} is not in the encoding {error.encoding}: {error}; {remedy}")


def with_line_feeds(chunks: Iterator[str]) -> Iterator[str]:
    decoder = io.IncrementalNewlineDecoder(None, translate=True)
    yield from filter(None, map(decoder.decode, chunks))
    yield from filter(None, [decoder.decode("", final=True)])


def lines_of(chunks: Iterator[str], limits: DocumentLimits, end: str = "\n") -> Iterator[str]:
    """Split text into lines, without their ends."""
    return _lines(chunks, limits, lambda text: text.split(end))


def lines_with_ends(chunks: Iterable[str], limits: DocumentLimits) -> Iterator[str]:
    """Split text into lines that keep their LF, CRLF or CR, since inside quotes that is part of a value."""
    return _lines(chunks, limits, lambda text: io.StringIO(text, newline="").readlines() or [""])


def _lines(chunks: Iterable[str], limits: DocumentLimits, split: Callable[[str], list[str]]) -> Iterator[str]:
    rest = ""
    for chunk in chunks:
        # The last one may go on, even after a CR.
        *lines, rest = split(rest + chunk)
        limits.check_record(max(map(len, [*lines, rest])))
        yield from lines
    if rest:
        yield rest
