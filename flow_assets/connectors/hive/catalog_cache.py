"""Caches the metastore's answers in the state folder, so that a build with nothing to do needs no Spark."""

import json
import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from flow_assets.common.state_folder import prepare_state_folder
from loader.partition_names import escape_path_name

_STAMP = "stamp"


class CatalogCache:
    """Is current only for an embedded metastore, whose Derby log shows that nobody has changed it since."""

    def __init__(self, state: Path, derby: Path | None) -> None:
        self._state, self._folder, self._derby = state, state / "hive" / "v1", derby

    def _stamp(self) -> list[str]:
        with suppress(OSError):
            files = sorted((self._derby / "log").glob("*.dat")) if self._derby else []
            return [f"{file}/{file.stat().st_size}/{file.stat().st_mtime_ns}" for file in files]
        return []

    @property
    def is_current(self) -> bool:
        return bool(stamp := self._stamp()) and self.read(_STAMP).get("log") == stamp

    def begin(self) -> None:
        """Drop outdated entries. Call this before asking the metastore, so that they are not marked current later."""
        if not self._derby:
            self._remove([self._path(_STAMP)])
        elif not self.is_current:
            self._remove(self._folder.glob("*"))

    def mark_current(self) -> None:
        """Mark the cache current. Call this with the metastore open, once the cache holds all the changes."""
        if self._derby and not self.is_current:
            self.write(_STAMP, {"log": self._stamp()})

    def _path(self, subject: str) -> Path:
        return self._folder / f"{escape_path_name(subject)}.json"

    def read(self, subject: str) -> dict[str, Any]:
        try:
            answers = json.loads(self._path(subject).read_text())
        except (OSError, ValueError):
            return {}
        return answers if isinstance(answers, dict) else {}

    def write(self, subject: str, answers: dict[str, Any]) -> None:
        # Without an entry, the metastore is asked.
        with suppress(OSError):
            self._path(subject).unlink(missing_ok=True)
            prepare_state_folder(self._state)
            self._folder.mkdir(parents=True, exist_ok=True)
            (draft := self._folder / f"{uuid.uuid4().hex}.draft").write_text(json.dumps(answers))
            os.replace(draft, self._path(subject))

    def _remove(self, files: Iterable[Path]) -> None:
        for file in files:
            with suppress(OSError):
                file.unlink()
