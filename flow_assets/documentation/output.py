"""Replaces the documentation in a folder, and removes nothing else."""

import json
from pathlib import Path

from flow_assets.errors import BuildError
from loader.errors import some

MARKER = ".flow-assets-documentation.json"
VERSION = 1
_FLOWMANS = {name for end in ("html", "css", "txt") for name in (f"project.{end}", f".project.{end}.crc")}
_HARMLESS = {".DS_Store", ".gitignore", ".gitkeep", f"{MARKER}.new"}


def earlier_files(folder: Path) -> set[str]:
    """The names that may be replaced. Raises unless the folder is empty, or holds documentation."""
    try:
        present = {path.name for path in folder.iterdir()} if folder.exists() else set()
        if MARKER in present:
            return present & _listed(folder / MARKER)
    except OSError as error:
        raise BuildError(f"cannot write documentation to {folder}: {error.strerror}") from error
    if foreign := sorted(present - _FLOWMANS - _HARMLESS):
        raise BuildError(
            f"{folder} holds files that are not generated documentation: {some(foreign, 5)}",
            hint="Nothing was changed. Give the generator a 'location' of its own, or empty this one.",
        )
    return present & _FLOWMANS


def replace_files(folder: Path, files: dict[str, str]) -> None:
    earlier = earlier_files(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # First, so that the folder is known as ours however the run ends.
        _mark(folder, earlier | set(files))
        for name in earlier:
            (folder / name).unlink()
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        _mark(folder, set(files))
    except OSError as error:
        raise BuildError(f"cannot write documentation to {folder}: {error.strerror}") from error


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
