"""Rows that wait to be sent to the relations that `assets.yml` names."""

import json
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from flow_assets.history.pending import PendingRuns
from flow_assets.storage.local import sync

Row = Mapping[str, Any]
_BYTES_PER_BATCH = 4 * 1024**2


class Outbox:
    """Keeps a JSON file per run. Files move into a batch folder before sending, so that retries share an id."""

    def __init__(self, pending: PendingRuns, table: str) -> None:
        self._pending, self._folder = pending, pending.folder / "outbox" / table
        self.lock = pending.folder / "outbox" / f"{table}.lock"

    def put(self, run_id: str, rows: Sequence[Row]) -> None:
        """Stores a run's rows. The caller holds the export lock."""
        if rows:
            self._folder.mkdir(parents=True, exist_ok=True)
            (draft := self._folder / ".draft").write_text(json.dumps(rows, default=datetime.isoformat))
            sync(draft)
            draft.replace(self._folder / f"{run_id}.json")

    def _waiting(self) -> list[Path]:
        # An export that is not complete may put its rows again.
        return [path for path in sorted(self._folder.glob("*.json")) if path.stem not in self._pending]

    def _open_batches(self) -> list[Path]:
        return sorted(self._folder.glob("history-*"))

    @property
    def is_empty(self) -> bool:
        return not (self._open_batches() or self._waiting())

    def batches(self) -> Iterator[tuple[str, list[Row]]]:
        """Yields batches, and deletes each when the next is requested. The caller holds `lock`."""
        while batch := next(iter(self._open_batches()), None) or self._new_batch():
            if rows := [row for path in sorted(batch.iterdir()) for row in json.loads(path.read_text())]:
                yield batch.name, rows
            shutil.rmtree(batch)

    def _new_batch(self) -> Path | None:
        if not (waiting := self._waiting()):
            return None
        (batch := self._folder / f"history-{uuid.uuid4().hex}").mkdir()
        size = 0
        while waiting and size < _BYTES_PER_BATCH:
            path = waiting.pop()
            size += path.rename(batch / path.name).stat().st_size
        sync(batch)
        sync(self._folder)
        return batch
