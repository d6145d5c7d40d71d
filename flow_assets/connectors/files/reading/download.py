"""The file at a URL. The last copy is kept in the state folder, so that a request can be conditional."""

from __future__ import annotations

import hashlib
import json
import tempfile
import time
import weakref
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import IO, Literal, cast

from flow_assets.common.http.access import WebAccess
from flow_assets.common.http.messages import Reply, Request
from flow_assets.storage.build_record import Stored
from flow_assets.storage.local import LocalStore, explained
from flow_assets.storage.store import CHUNK_SIZE


class _CacheEntry(Stored):
    version: Literal[1] = 1
    digest: str
    modified: float
    conditions: dict[str, str]
    answered_by: str
    """A digest of the URL that the redirects led to. The conditions mean nothing at another."""


class Download:
    """Holds its file open, so that a build reads what it fingerprinted, whatever comes later."""

    def __init__(self, body: IO[bytes]) -> None:
        self._body, self.digest, self.modified = body, "", 0.0
        weakref.finalize(self, body.close)

    @property
    def size(self) -> int:
        return self._body.seek(0, 2)

    def rewound(self) -> IO[bytes]:
        self._body.seek(0)
        return self._body

    def compute_digest(self) -> str:
        self.digest = hashlib.file_digest(cast(BufferedReader, self.rewound()), "sha256").hexdigest()
        return self.digest


def download(access: WebAccess, request: Request, folder: Path | None) -> Download:
    """Without a `folder`, no copy is kept."""
    key = _digest([request.url, sorted(request.headers.items())])
    kept, note = _load_cached(folder / key) if folder else (None, None)
    conditions = note.conditions if note else {}
    with explained("write to", tempfile.gettempdir()), access.client() as client:
        fresh = Download(tempfile.TemporaryFile())  # noqa: SIM115
        reply = client.download(replace(request, headers={**request.headers, **conditions}), fresh.rewound())
        if kept and note and reply.status == 304:
            if note.answered_by == _answered_by(reply):
                return kept
            reply = client.download(request, fresh.rewound())
        fresh.compute_digest()
    same = kept if kept and kept.digest == fresh.digest else None
    modified = reply.header_time("Last-Modified")
    fresh.modified = modified.timestamp() if modified else same.modified if same else time.time()
    if folder:
        _store_cached(folder / key, fresh, reply, has_body=same is not None)
    return fresh


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _answered_by(reply: Reply) -> str:
    # Without the query, where a signature changes each time.
    return _digest(reply.request.url.partition("?")[0])


def _conditions(reply: Reply) -> dict[str, str]:
    if tag := reply.headers.get("ETag"):
        return {"If-None-Match": tag}
    modified, now = reply.header_time("Last-Modified"), reply.header_time("Date")
    # The file may change again within the second that the date names.
    return {"If-Modified-Since": reply.headers["Last-Modified"]} if modified and modified != now else {}


def _load_cached(place: Path) -> tuple[Download, _CacheEntry] | tuple[None, None]:
    """Returns the cached copy and its entry, if the copy has the digest that the entry names."""
    with suppress(OSError, ValueError):
        note = _CacheEntry.model_validate_json((place / "note.json").read_bytes())
        kept = Download((place / "body").open("rb"))
        if kept.compute_digest() == note.digest:
            kept.modified = note.modified
            return kept, note
    return None, None


def _store_cached(place: Path, fresh: Download, reply: Reply, has_body: bool) -> None:
    store = LocalStore()
    note = _CacheEntry(
        digest=fresh.digest, modified=fresh.modified, conditions=_conditions(reply), answered_by=_answered_by(reply)
    )
    with store.locked(f"{place}.lock"):
        store.remove_drafts(str(place))
        if not has_body:
            store.write_chunks(str(place / "body"), iter(partial(fresh.rewound().read, CHUNK_SIZE), b""))
        store.write(str(place / "note.json"), note.model_dump_json().encode())
