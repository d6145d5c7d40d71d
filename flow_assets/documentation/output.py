"""Replaces the documentation in a folder, and removes nothing else."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flow_assets.common.errors import BuildError
from flow_assets.common.file_locks import wait_for_flock
from flow_assets.common.lock_waits import DEFAULT_TIMEOUT
from loader.errors import some

MARKER = ".flow-assets-documentation.json"
VERSION = 1
_FLOWMANS = {name for end in ("html", "css", "txt") for name in (f"project.{end}", f".project.{end}.crc")}
_HARMLESS = {".DS_Store", ".gitignore", ".gitkeep", f"{MARKER}.new"}


def require_own(folder: Path) -> None:
    """Raises unless the folder is missing, is empty, or holds documentation."""
    if folder.exists():
        with _locked(folder):
            _earlier_files(folder, ())


def replace_files(folder: Path, files: dict[str, str]) -> None:
    with _locked(folder):
        earlier = _earlier_files(folder, files)
        # First, so that the folder is known as ours however the run ends.
        _mark(folder, earlier | set(files))
        for name in earlier:
            (folder / name).unlink()
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        _mark(folder, set(files))


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Locks the folder, since the runs of a range may write to it at the same time."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            # Some network file systems cannot lock a folder.
            with suppress(OSError):
                wait_for_flock(descriptor, folder, DEFAULT_TIMEOUT)
            yield
        finally:
            os.close(descriptor)
    except OSError as error:
        raise BuildError(f"cannot write documentation to {folder}: {error.strerror}") from error


def _earlier_files(folder: Path, wanted: Collection[str]) -> set[str]:
    """The names that may be replaced. Files that were put beside a site stay, so none may have a `wanted` name."""
    present = {path.name for path in folder.iterdir()}
    earlier = present & (_listed(folder / MARKER) if MARKER in present else _FLOWMANS)
    in_the_way = present.intersection(wanted) if MARKER in present else present - _HARMLESS
    if foreign := sorted(in_the_way - earlier):
        raise BuildError(
            f"{folder} holds files that are not generated documentation: {some(foreign, 5)}",
            hint="Nothing there was changed. Move them, or give the generator a 'location' of its own.",
        )
    return earlier


def _listed(marker: Path) -> set[str]:
    try:
        content = json.loads(marker.read_bytes())
        if content["version"] == VERSION:
            return set(content["files"])
    except (ValueError, KeyError, TypeError):
        pass
    raise BuildError(f"{marker} is damaged, or from a later release", hint="Empty its folder, and generate again.")


def _mark(folder: Path, names: set[str]) -> None:
    new = folder / f"{MARKER}.new"
    new.write_text(json.dumps({"version": VERSION, "files": sorted(names)}, indent=1) + "\n")
    new.replace(folder / MARKER)
