"""Remembers which version of each partition Dagster has been told of, so that the CLI need not ask it."""

import hashlib
from contextlib import suppress
from pathlib import Path


class ReportedVersions:
    """The notes lie in the Dagster instance's folder, to be lost with it. A lost note costs one run without Spark."""

    def __init__(self, instance: Path) -> None:
        self._folder = instance / "flow_assets_recorded" / "v1"

    def _path(self, key: tuple[str, ...], partition: str | None) -> Path:
        return self._folder / hashlib.sha256(repr((key, partition)).encode()).hexdigest()[:32]

    def version(self, key: tuple[str, ...], partition: str | None) -> str | None:
        with suppress(OSError):
            return self._path(key, partition).read_text()
        return None

    def note(self, key: tuple[str, ...], partition: str | None, version: str | None) -> None:
        """A version of None removes the note, as after a failure that Dagster now shows."""
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            path = self._path(key, partition)
            path.unlink(missing_ok=True) if version is None else path.write_text(version)
