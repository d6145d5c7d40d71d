"""What the metastore answered before, kept in the state folder so that a build with nothing to do needs no Spark."""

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
    """They are current only for an embedded metastore, whose log shows that nobody has changed it since."""

    def __init__(self, state: Path, derby: Path | None) -> None:
        self._state, self._folder, self._derby = state, state / "hive" / "v1", derby

    def _stamp(self) -> list[str]:
        with suppress(OSError):
            files = sorted((self._derby / "log").glob("*.dat")) if self._derby else []
            return [f"{file}/{file.stat().st_size}/{file.stat().st_mtime_ns}" for file in files]
        return []

    @property
    def are_current(self) -> bool:
        return bool(stamp := self._stamp()) and self.read(_STAMP).get("log") == stamp

    def begin(self) -> None:
        """Before the metastore is asked. Notes that another's change has outdated must not be marked current later."""
        if not self._derby:
            self._remove([self._path(_STAMP)])
        elif not self.are_current:
            self._remove(self._folder.glob("*"))

    def mark_current(self) -> None:
        """For the process that has the metastore open, once the notes hold all that it has changed."""
        if self._derby and not self.are_current:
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
        # Without a note, the metastore is asked.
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
