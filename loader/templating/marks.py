"""Text that knows which parts of it come from a job's arguments, so that SQL can keep those apart."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from pathlib import Path, PosixPath
from typing import NamedTuple, Self


class ArgumentSource(NamedTuple):
    name: str
    is_default: bool = False
    """Whether the project has written the value itself."""


class Piece(NamedTuple):
    text: str
    source: ArgumentSource | None = None
    """None for the project's own text."""


class Marked(str):
    pieces: tuple[Piece, ...] = ()
    """Empty if all of it is the project's own."""

    @classmethod
    def of(cls, text: str, source: ArgumentSource | None = None) -> Self:
        """Text that is not marked yet is taken to come from `source`."""
        marked = cls(text)
        if isinstance(text, Marked):
            marked.pieces = text.pieces
        elif source:
            marked.pieces = (Piece(text, source),)
        return marked


class _MarkedPath(PosixPath):
    """A path that was computed from an argument."""


def pieces_of(text: str) -> tuple[Piece, ...]:
    return (isinstance(text, Marked) and text.pieces) or (Piece(plain(text)),)


def plain(text: str) -> str:
    return str(text)


def joined(parts: Iterable[str]) -> str:
    parts = list(parts)
    if not any(isinstance(part, Marked) and part.pieces for part in parts):
        return "".join(map(plain, parts))
    return _from_pieces(piece for part in parts for piece in pieces_of(part))


def sliced(text: str, start: int, end: int) -> str:
    kept, at = [], 0
    for piece in pieces_of(text):
        if (part := piece.text[max(start - at, 0) : max(end - at, 0)]) or (not piece.text and start <= at <= end):
            kept.append(Piece(part, piece.source))
        at += len(piece.text)
    return _from_pieces(kept)


def trimmed(text: str) -> str:
    return sliced(text, len(text) - len(text.lstrip()), len(text.rstrip())) or Marked.of("", source_of(text))


def piecewise(change: Callable[[str], str], text: str) -> str:
    return _from_pieces(Piece(change(piece.text), piece.source) for piece in pieces_of(text))


def _from_pieces(pieces: Iterable[Piece]) -> str:
    kept: list[Piece] = []
    for piece in pieces:
        # An empty argument still has its place. One of a row is enough, and no limit on text would count more.
        if piece.text or (piece.source and (not kept or kept[-1].text)):
            kept.append(piece)
    marked = Marked("".join(piece.text for piece in kept))
    marked.pieces = tuple(kept) if any(piece.source for piece in kept) else ()
    return marked


def source_of(value: object) -> ArgumentSource | None:
    """An argument that the value holds at any depth, and rather one that is no default."""
    match value:
        case Marked():
            sources = [piece.source for piece in value.pieces]
        case list() | dict():
            sources = list(map(source_of, [*value, *value.values()] if isinstance(value, dict) else value))
        case _MarkedPath():
            return ArgumentSource("a part of the path")
        case int() | float() | Decimal() if str(value).startswith("-"):
            # After a minus in SQL, its own would start a comment.
            return ArgumentSource("a number", is_default=True)
        case _:
            return None
    return min(filter(None, sources), key=lambda source: source.is_default, default=None)


def coming_from(source: ArgumentSource | None, value: object) -> object:
    """The value, with all text in it marked."""
    match value:
        case str() if source:
            return Marked.of(plain(value), source)
        case list() if source:
            return [coming_from(source, item) for item in value]
        case dict() if source:
            return {coming_from(source, key): coming_from(source, item) for key, item in value.items()}
        case Path() if source:
            return _MarkedPath(value)
    return value
