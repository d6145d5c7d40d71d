"""Finds the documents in a file, by its bytes. Members are streamed, and their names never become paths."""

from __future__ import annotations

import bz2
import io
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Self

from zlib_ng import gzip_ng, zlib_ng

from flow_assets.core.parsing.limits import BadArchive, BadDocument, DocumentLimits
from loader.resources import glob_pattern

HEAD = 1 << 16
"""How much of a document can be peeked at."""
_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_HADOOP_CODECS = (".deflate", ".lz4", ".snappy", ".zst", ".zstd")
_WORKBOOK_PARTS = ({"xl/workbook.xml"}, {"xl/workbook.bin"}, {"mimetype", "content.xml"})
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_ENTRY = b"PK\x01\x02"
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip_ng.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_DAMAGE: tuple[Any, ...] = (
    OSError, EOFError, zlib.error, zlib_ng.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError,
)  # fmt: skip
_ODD_HEADERS: tuple[Any, ...] = (ValueError, NotImplementedError, OverflowError, RecursionError)
_LONGEST_TAR_HEADER = 1 << 20
_ENCRYPTED = 1

_Failure = Callable[[Exception], Exception]
_Count = Callable[[int], None] | None


@dataclass(frozen=True)
class Document:
    name: str
    archive: str | None
    open: Callable[[], io.BufferedReader[Any]]
    """Opens it, until the next document is asked for. Opening and reading may raise `BadDocument`."""


def has_archive_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def has_hadoop_codec(name: str) -> bool:
    """Whether the name has the suffix of a compression that only Spark can read."""
    return name.lower().endswith(_HADOOP_CODECS)


def is_archive(head: bytes) -> bool:
    return head.startswith(_ZIP) or head[257:263] in (b"ustar\x00", b"ustar ")


def decompressor(head: bytes) -> Callable[[IO[bytes]], Any] | None:
    return next((opener for magic, opener in _DECOMPRESSORS.items() if head.startswith(magic)), None)


class _CountingStream(io.RawIOBase):
    """Reports each byte that comes out of a stream, and explains its failures."""

    def __init__(self, stream: IO[bytes], failure: _Failure, count: _Count) -> None:
        self._stream, self._count, self._failure = stream, count, failure

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            chunk = self._stream.read(len(buffer))
        except _DAMAGE as error:
            raise self._failure(error) from error
        if self._count:
            self._count(len(chunk))
        buffer[: len(chunk)] = chunk
        return len(chunk)


class _TarHeader(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        """`tarfile` takes a cut or garbled header for the end of the archive, and reads a long one into memory."""
        budget, read = _LONGEST_TAR_HEADER, archive.fileobj.read

        def read_little(size: int) -> bytes:
            nonlocal budget
            if (budget := budget - size) < 0:
                raise tarfile.ReadError("a member's header is too long")
            return read(size)

        archive.fileobj.read = read_little  # type: ignore[method-assign]
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from error
        finally:
            archive.fileobj.read = read  # type: ignore[method-assign]


@dataclass
class Unpacker:
    """Finds the documents in one file, within the limits."""

    name: str
    place: str
    """The file's location as messages show it."""
    limits: DocumentLimits
    members: str | None
    keeps_workbooks: bool = False
    """Whether a workbook is one document, and not the zip archive that it is made as."""
    _entries: int = 0
    _unpacked: int = 0

    def documents(self, file: IO[bytes]) -> Iterator[Document]:
        """Yield the wanted members of an archive. Any other file is one document."""
        head = file.read(tarfile.BLOCKSIZE)
        file.seek(0)
        if head.startswith(_ZIP):
            yield from self._zip(file)
            return
        decompress = decompressor(head)
        stream = _buffered(decompress(file) if decompress else file, self._damaged, self._count if decompress else None)
        head = stream.peek(HEAD)
        if head.startswith(_ZIP):
            raise BadArchive("it is a zip archive that was compressed again; decompress it first")
        if self.name.lower().endswith(".zip") and not is_archive(head):
            raise BadArchive(f"it is no zip archive: it starts with {head[:16]!r}")
        if is_archive(head) or has_archive_name(self.name):
            yield from self._tar(stream, is_counted=bool(decompress))
        else:
            yield Document(self.name, None, lambda: stream)

    def _zip(self, file: IO[bytes]) -> Iterator[Document]:
        with self._explaining_damage():
            archive = zipfile.ZipFile(file)
            # After a garbled length, `zipfile` takes the next entries for a part of this one.
            if any(_ZIP_ENTRY in m.orig_filename.encode() + m.extra + m.comment for m in archive.infolist()):
                raise zipfile.BadZipFile("its list of members is garbled")
        if self.keeps_workbooks and any(map(set(archive.namelist()).issuperset, _WORKBOOK_PARTS)):
            file.seek(0)
            yield Document(self.name, None, partial(_buffered, file, self._damaged, None))
            return
        self._count_entries(len(archive.infolist()))
        for member in archive.infolist():
            # Some Windows tools write backslashes.
            name = _tidy(member.filename.replace("\\", "/"))
            if not stat.S_ISLNK(member.external_attr >> 16) and self._is_wanted(name):
                yield Document(name, self.place, partial(self._open_in_zip, archive, member))

    def _open_in_zip(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> io.BufferedReader[Any]:
        if member.flag_bits & _ENCRYPTED:
            raise BadDocument("it is encrypted")
        # For the others, `zipfile` does not bound what one read unpacks to.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadDocument(f"it is compressed by method {member.compress_type}, and only deflate is read")
        try:
            return _buffered(archive.open(member), _bad_member, self._count)
        except (*_DAMAGE, *_ODD_HEADERS) as error:
            raise _bad_member(error) from error

    def _tar(self, stream: IO[bytes], is_counted: bool) -> Iterator[Document]:
        with self._explaining_damage():
            archive = tarfile.open(fileobj=stream, mode="r|", tarinfo=_TarHeader, encoding="utf-8")  # noqa: SIM115
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                self._count_entries(1)
                self._count(0 if is_counted else max(0, member.size))
                if member.isfile() and self._is_wanted(name := _tidy(member.name)):
                    yield Document(name, self.place, partial(self._open_in_tar, archive, member))
            # The checksum of a compressed file comes last.
            while rest := archive.fileobj.read(HEAD):
                if rest.strip(b"\0"):
                    raise tarfile.ReadError("more follows the mark of its end")

    def _open_in_tar(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> io.BufferedReader[Any]:
        if member.issparse() or (content := archive.extractfile(member)) is None:
            raise BadDocument("it is a sparse file")
        return _buffered(content, self._damaged, None)

    def _is_wanted(self, name: str) -> bool:
        *folders, last = name.split("/")
        if not last or last.startswith(".") or "__MACOSX" in folders or last.lower() in ("thumbs.db", "desktop.ini"):
            return False
        if self.members is None:
            return last.lower().partition(".")[0] not in ("readme", "license")
        return any(map(glob_pattern(self.members).fullmatch, (name, last)))

    def _count_entries(self, more: int) -> None:
        self._entries += more
        if self._entries > self.limits.members:
            raise BadArchive(f"it has more than {self.limits.members:,} members ('limits.members')")

    def _count(self, more: int) -> None:
        self._unpacked += more
        if self._unpacked > self.limits.unpacked_size:
            raise BadArchive(f"it unpacks to more than {self.limits.unpacked_size:,} bytes ('limits.unpackedSize')")

    def _damaged(self, error: Exception) -> BadArchive:
        return BadArchive(f"it is cut short or corrupt: {error}")

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except (*_DAMAGE, *_ODD_HEADERS) as error:
            raise self._damaged(error) from error


def _buffered(stream: IO[bytes], failure: _Failure, count: _Count) -> io.BufferedReader[Any]:
    return io.BufferedReader(_CountingStream(stream, failure, count), HEAD)


def _bad_member(error: Exception) -> BadDocument:
    return BadDocument(f"it cannot be unpacked: {str(error) or 'it is cut short'}")


def _tidy(name: str) -> str:
    return name.removeprefix("./")
