"""Where a project keeps what can be lost without losing data."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from flow_assets.common.disk_space import lack_of_room
from flow_assets.common.errors import StorageError
from loader.project import Project, find_project_file

log = logging.getLogger(__name__)
_REMOVED = "it was removed during the build"


def state_folder(project: Project) -> Path:
    return _chosen() or _default(project.basedir.absolute())


def instance_folder(project: Project) -> Path:
    """Returns the folder of the project's Dagster instance."""
    return Path(os.environ.get("DAGSTER_HOME") or state_folder(project) / "dagster").expanduser()


def state_folder_at(path: str) -> Path:
    """Finds the state folder without reading the project, which may be broken."""
    return _chosen() or _default(find_project_file(Path(os.path.abspath(path))).parent)


def _chosen() -> Path | None:
    return Path(home).absolute() if (home := os.environ.get("FLOW_ASSETS_HOME")) else None


@cache
def _default(basedir: Path) -> Path:
    """Beside the project, or among the user's own state if nothing can be written there."""
    beside = basedir / ".flow-assets"
    if os.access(beside if os.path.isdir(beside) else basedir, os.W_OK) or not os.path.isdir(basedir):
        return beside
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    identity = hashlib.sha256(os.fsencode(basedir.resolve())).hexdigest()[:12]
    folder = Path(home, "flow-assets", f"{basedir.resolve().name}-{identity}").absolute()
    if not os.path.isdir(folder):
        log.warning("%s is read-only, so state is kept in %s. FLOW_ASSETS_HOME sets another place.", basedir, folder)
    return folder


def prepare_state_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (ignore := folder / ".gitignore").exists() and folder.name == ".flow-assets":
        ignore.write_text("*\n")


@contextmanager
def keeping_state(folder: Path) -> Iterator[None]:
    """Turns a failure to write to the state folder into a `StorageError`."""
    try:
        yield
    except OSError as error:
        raise _cannot_keep(folder, error.strerror) from error
    except Exception as error:
        # Dagster's databases, behind SQLAlchemy or not.
        if isinstance(refusal := getattr(error, "orig", error), sqlite3.OperationalError):
            raise _cannot_keep(folder, _plain_cause(folder) or str(refusal)) from error
        raise


def state_was_removed(folder: Path) -> StorageError:
    return StorageError(f"cannot keep state in {folder}: {_REMOVED}", hint="Build again.")


def _cannot_keep(folder: Path, cause: str | None) -> StorageError:
    hint = "Set FLOW_ASSETS_HOME to a folder you can write to."
    return StorageError(f"cannot keep state in {folder}: {cause}", hint=hint)


def _plain_cause(folder: Path) -> str | None:
    """Finds the real cause, since SQLite says only 'disk I/O error' and the like."""
    return lack_of_room(folder) if folder.is_dir() else _REMOVED
