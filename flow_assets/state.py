"""Where a project keeps what can be lost without losing data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flow_assets.errors import StorageError
from loader.project import Project


def state_folder(project: Project) -> Path:
    return Path(os.environ.get("FLOW_ASSETS_HOME") or project.basedir / ".flow-assets").absolute()


def prepare_state_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (ignore := folder / ".gitignore").exists() and folder.name == ".flow-assets":
        ignore.write_text("*\n")


@contextmanager
def keeping_state(folder: Path) -> Iterator[None]:
    """Explains a failure to write there."""
    try:
        yield
    except OSError as error:
        hint = "Set FLOW_ASSETS_HOME to a folder you can write to."
        raise StorageError(f"cannot keep state in {folder}: {error.strerror}", hint=hint) from error
