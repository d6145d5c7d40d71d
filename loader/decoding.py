"""From bytes to text: by a byte-order mark, else as declared, else as UTF-8. Nothing is guessed."""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import webencodings

_XML_DECLARATION = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["']""")
_UTF_32_MARKS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)
# Unicode and Java read these as big-endian where there is no mark.
_UNMARKED = {"utf-16": "utf-16-be", "utf-32": "utf-32-be"}
# UTF-16 and UTF-32 can be valid in another encoding, and then give zeros in turns, or a line feed back to front.
_MISREAD = re.compile("\\A.?\0.?\0|\0\n\0|\u0a00", re.DOTALL)
_START = 4096


class NoText(Exception):
    """The bytes are not in the encoding. The text says how that shows."""

    def __init__(self, encoding: str, problem: str, line: int = 1) -> None:
        super().__init__(problem)
        self.encoding, self.line = encoding, line


class Decoder(NamedTuple):
    encoding: str
    is_marked: bool
    decode: Callable[[bytes, bool], str]
    """Takes each piece in turn, and whether it is the last."""

    def text(self, data: bytes, is_last: bool = True) -> str:
        try:
            return self.decode(data, is_last)
        except UnicodeDecodeError as error:
            lines = re.split("\r\n|\r|\n", error.object[: error.start].decode(error.encoding, "replace"))
            raise NoText(self.encoding, f"it has the byte 0x{error.object[error.start]:02X}", len(lines)) from None
        except UnicodeError as error:
            raise NoText(self.encoding, str(error)) from None


def codec_named(name: str) -> codecs.CodecInfo | None:
    """Finds a codec. Python's names go first: like Java's, they tell ISO 8859 from Windows' code pages."""
    with suppress(LookupError, ValueError):
        # This fails for a codec that is not for text, such as zlib.
        "x".encode(name)
        return codecs.lookup(_UNMARKED.get(codecs.lookup(name).name, name))
    known = webencodings.lookup(name)
    return known.codec_info if known and known.name != "replacement" else None


def is_wide(name: str) -> bool:
    return (codec := codec_named(name)) is not None and codec.name.startswith(("utf-16", "utf-32"))


def declared_in_xml(head: bytes) -> str | None:
    """Returns the encoding that XML declares, ignoring UTF-16 or UTF-32 in a declaration readable as ASCII."""
    name = found[1].decode() if (found := _XML_DECLARATION.match(head)) else None
    return None if name and is_wide(name) else name


def decoder_for(head: bytes, declared: str | None = None, errors: str = "strict") -> Decoder:
    """Chooses the decoder for a file that starts with `head`."""
    # webencodings would take the mark of UTF-32 for that of UTF-16.
    if head.startswith(_UTF_32_MARKS):
        return Decoder("UTF-32", True, codecs.getincrementaldecoder("utf-32")(errors).decode)
    name = declared or "UTF-8"
    codec = codec_named(name)
    unmarked = webencodings.Encoding(name, codec or codecs.lookup("utf-8"))
    start, encoding = webencodings.decode(head[:_START], unmarked, "replace")
    is_marked = encoding is not unmarked
    if not (codec or is_marked):
        raise NoText(name, "no encoding of that name is known")
    if not is_marked and (_MISREAD.search(start) or (head and is_wide(name) and b"\0" not in head)):
        raise NoText(name, "its zero bytes do not fit that, and it has no byte-order mark")
    name = encoding.name.upper().removesuffix("LE").removesuffix("BE") if is_marked else name
    return Decoder(name, is_marked, webencodings.IncrementalDecoder(unmarked, errors).decode)
