"""Notes: small facts that are kept with the data and describe no rows, such as a writer's unfinished appends."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from flow_assets.storage.build_record import Stored
from flow_assets.storage.manifest import DamagedManifest, Manifest, refuse_newer


class Note(Stored):
    """A stored format; see docs/storage.md."""

    format: Literal["flow-assets-note"] = "flow-assets-note"
    version: Literal[1] = 1
    values: list[str]


def encode_note(values: Sequence[str]) -> bytes:
    return Note(values=list(values)).model_dump_json().encode()


def decode_note(content: bytes, uri: str) -> list[str]:
    """Return a note's values. A damaged note has none."""
    with suppress(ValueError, DamagedManifest):
        if isinstance(data := json.loads(content), dict) and data.get("format") == "flow-assets-note":
            refuse_newer(data.get("version"), 1, uri)
            return Note.model_validate(data).values
        # Earlier releases stored a note as a manifest: open batches in `batches`, and any other value as `commit`.
        if manifest := Manifest.decode(content, uri):
            return manifest.batches if manifest.commit == "open" else [manifest.commit]
    return []
