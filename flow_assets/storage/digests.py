"""Versions of files by their content. The state folder remembers them, so that a file at rest is read only once."""

import hashlib
import os
import sqlite3
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from flow_assets.common.state_folder import prepare_state_folder, state_folder
from flow_assets.storage.store import StoredFile, is_at_rest
from flow_assets.storage.stores import Stores, scheme_of

_TABLE = "CREATE TABLE IF NOT EXISTS files (place BLOB PRIMARY KEY, status TEXT, version TEXT) WITHOUT ROWID"


def content_versions(files: Mapping[str, StoredFile], stores: Stores) -> dict[str, str]:
    """Each file's size with the digest of its bytes, which on S3 is its ETag."""
    others = [file for file in files.values() if scheme_of(file.uri) != "s3"]
    cache = _Cache(state_folder(stores.project)) if others and stores.keeps_state else None
    known = cache.find(others) if cache else {}
    if unread := [file for file in others if file not in known]:
        resting = [file for file in unread if is_at_rest(file.arrived or file.modified)]
        with ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="digests") as pool:
            known |= zip(unread, pool.map(lambda file: version_of_head(file, file.size, stores), unread), strict=True)
        if cache and resting:
            cache.keep({file: known[file] for file in resting})
    return {name: known.get(file, file.stamp) for name, file in files.items()}


def version_of_head(file: StoredFile, size: int, stores: Stores) -> str:
    """The version that a file of only the first `size` bytes would have."""
    is_object, left = scheme_of(file.uri) == "s3", size
    digest = hashlib.md5(usedforsecurity=False) if is_object else hashlib.sha256()
    for chunk in stores.of(file.uri).chunks(file):
        digest.update(chunk[:left])
        if (left := left - len(chunk)) <= 0:
            break
    return f'{size}/"{digest.hexdigest()}"' if is_object else f"{size}/{digest.hexdigest()[:20]}"


def status_of(file: StoredFile) -> str:
    """A text that changes whenever the content may have. It uses the inode's time, which cannot be set back."""
    return f"{file.stamp}/{file.arrived}/{file.inode}"


class _Cache:
    """The cache of digests, a stored format (docs/storage.md). Where it is unusable, files are read again."""

    def __init__(self, state: Path) -> None:
        self._state, self._path = state, state / "digests.v1.sqlite"

    def find(self, files: list[StoredFile]) -> dict[StoredFile, str]:
        query = "SELECT version FROM files WHERE place = ? AND status = ?"
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)) as database:
            database.execute("BEGIN")
            rows = ((file, database.execute(query, _key(file)).fetchone()) for file in files)
            return {file: row[0] for file, row in rows if row}
        return {}

    def keep(self, versions: Mapping[StoredFile, str]) -> None:
        with suppress(OSError, sqlite3.Error):
            prepare_state_folder(self._state)
            with closing(sqlite3.connect(self._path)) as database, database:
                database.execute(_TABLE)
                rows = ((*_key(file), version) for file, version in versions.items())
                database.executemany("REPLACE INTO files VALUES (?, ?, ?)", rows)


def _key(file: StoredFile) -> tuple[bytes, str]:
    # A path may hold a secret.
    return hashlib.sha256(os.fsencode(file.uri)).digest()[:16], status_of(file)
