"""A stored file of which only the bytes that are read are fetched."""

import io
from typing import Any

from flow_assets.storage.store import Store, StoredFile


class RangedFile(io.RawIOBase):
    def __init__(self, store: Store, file: StoredFile) -> None:
        self._store, self._file, self._position = store, file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), self._file.size - self._position)
        content = self._store.span(self._file, self._position, size) if size > 0 else b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
