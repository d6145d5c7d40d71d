"""From a document's bytes to its text, with one kind of line end."""

from __future__ import annotations

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import IO

from flow_assets.documents.limits import BadDocument, Limits

_CHUNK = 1 << 20
_DECLARATION = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["']""")
_WESTERN = "Windows-1252"
# Any bytes pass for Windows-1252, but its languages have no word of accents alone, and nothing that looks like UTF-8.
_NOT_WESTERN = re.compile(rb"[\xc0-\xff]{4}|[\x80-\xff]{6}|[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\x82][\x80-\xbf]")


def is_encoding(name: str) -> bool:
    try:
        "x".encode(name)
    except (LookupError, ValueError):
        return False
    return True


def is_wide(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))


def encoding_of(head: bytes, default: str | None, notes: set[str]) -> str:
    """A byte order mark decides, then XML's declaration."""
    # It goes by the mark, or by the zeros around the first character, so it serves any text.
    if (marked := json.detect_encoding(head)) != "utf-8":
        if marked == "utf-8-sig":
            notes.add("a byte-order mark")
        elif not (default and is_wide(default)):
            notes.add(f"the encoding {marked[:6].upper()}")
        return marked
    declared = found[1].decode() if (found := _DECLARATION.match(head)) else default or "UTF-8"
    if not is_encoding(declared):
        raise BadDocument(f"its encoding '{declared}' is unknown")
    if is_wide(declared) and b"\0" not in head and head[:4].isascii():
        notes.add(f"that the encoding is not {declared}")
        return "UTF-8"
    return declared


def text_chunks(stream: IO[bytes], encoding: str, notes: set[str], detects: bool) -> Iterator[str]:
    """Text that is ASCII so far may still turn out to be in another encoding."""
    is_open, is_guessed = detects and not is_wide(encoding) and encoding != "utf-8-sig", False
    decoder, lines = _decoder(encoding), 1
    while True:
        data = stream.read(_CHUNK) + stream.readline(_CHUNK)
        if is_open and not data.isascii():
            is_open = False
            if other := _proved_by(data, encoding):
                notes.add(f"the encoding {other}")
                encoding, decoder, is_guessed = other, _decoder(other), other == _WESTERN
        try:
            if is_guessed and (odd := _NOT_WESTERN.search(data)):
                raise UnicodeDecodeError(encoding, data, odd.start(), odd.end(), "unlikely bytes")
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:
            raise BadDocument(_mismatch(error, encoding, lines)) from error
        lines += text.count("\n")
        if text:
            yield text
        if not data:
            return


def _decoder(encoding: str) -> io.IncrementalNewlineDecoder:
    return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=False)


def _proved_by(data: bytes, encoding: str) -> str | None:
    """The encoding that the bytes are in, if it is not the one that was expected."""
    if _decodes(data, encoding):
        return None
    if _decodes(data, "UTF-8"):
        return "UTF-8"
    return _WESTERN if _decodes(data, _WESTERN) and not _NOT_WESTERN.search(data) else None


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeError:
        return False
    return True


def _mismatch(error: UnicodeError, encoding: str, line: int) -> str:
    detail = str(error)
    if isinstance(error, UnicodeDecodeError):
        line += error.object[: error.start].decode(encoding, "replace").count("\n")
        detail = f"{error.reason} in {error.object[max(0, error.start - 20) : error.end + 20]!r}"
    return f"line {line} is not in the encoding {encoding}: {detail}; set the option 'encoding'"


def with_line_feeds(chunks: Iterator[str]) -> Iterator[str]:
    decoder = io.IncrementalNewlineDecoder(None, translate=True)
    yield from filter(None, map(decoder.decode, chunks))
    yield from filter(None, [decoder.decode("", final=True)])


def lines_of(chunks: Iterator[str], limits: Limits) -> Iterator[str]:
    """Without their ends."""
    rest = ""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split("\n")
        limits.check_record(max(map(len, [*lines, rest])))
        yield from lines
    if rest:
        yield rest
