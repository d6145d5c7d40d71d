"""Truncates and destroys a location, and knows the folders that must never go."""

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from flow_assets.common.errors import StorageError
from flow_assets.common.state_folder import state_folder
from flow_assets.storage.attempt import Attempt
from flow_assets.storage.commit_protocols import STAGING, WHOLE
from flow_assets.storage.deletion_list import is_link
from flow_assets.storage.folder_deletion import refuse_escape
from flow_assets.storage.locking import Locks
from flow_assets.storage.ownership import Owner, OwnershipScan
from flow_assets.storage.store import Store, join
from loader.project import Project
from loader.templating.unknown import readable

log = logging.getLogger(__name__)
Finder = Callable[[], Sequence[str]]
"""Gives the files and folders to remove, by path from the location. The empty path is all that it holds."""


def why_protected(uri: str, project: Project) -> str | None:
    """Why a place must never be emptied, as a phrase to follow its name. None if it may be."""
    if uri and not uri.startswith("/"):
        path = uri.split("/")[3:]
        if {".", ".."} & set(path):
            return "which has '.' or '..' in its path"
        if uri.startswith("hdfs:") and path[:1] == ["user"] and len(path) < 3:
            return "which holds a home folder"
        return None if any(path) else "which is a root"
    real = os.path.realpath(readable(uri) or "/")
    projects = [("project", each.basedir) for each in (project.top, *project.top.imports.values())]
    folders = [("home", Path.home()), *projects, ("working", Path.cwd()), ("state", state_folder(project.top))]
    held = next((name for name, folder in folders if folder.resolve().is_relative_to(real)), None)
    if held is None and os.path.dirname(real) in ("/home", "/Users"):
        return "which is a home folder"
    return held and f"which holds the {held} folder"


def refuse_protected(uri: str, project: Project, verb: str = "remove") -> None:
    """Raises for a root, and for a folder that is or holds the home, project, working or state folder."""
    if reason := why_protected(uri, project):
        raise StorageError(f"refusing to {verb} {uri or '/'}, {reason}", hint="Give the data a folder of its own.")


def truncate(store: Store, location: str, find: Finder, owner: Owner) -> None:
    """Remove the data, but keep the location unless it is a plain file. Others' files raise `ForeignData`."""
    if _clear(store, location, find, owner):
        store.keep_folder(location)


def destroy(store: Store, location: str, find: Finder, owner: Owner | None) -> None:
    """Remove the data, and the location if that empties it. With no `owner`, anyone's files are removed."""
    if is_link(store, location) and find() == [""]:
        _removable(store, location, [""], owner)
        # Waits for the writers that are at work behind the link.
        _clear(store, location, list, owner)
        log.warning("%s is a link; what it points to is left as it is", location)
        store.delete([location])
    elif _clear(store, location, find, owner):
        store.drop_folder(location)


def _removable(store: Store, location: str, paths: Sequence[str], owner: Owner | None) -> list[str] | None:
    if owner is None:
        return None
    contents = OwnershipScan(store, location, owner).of(paths)
    contents.refuse_foreign()
    return contents.removable


def _clear(store: Store, location: str, find: Finder, owner: Owner | None) -> bool:
    """Remove the found files. Return False if the location is not a folder."""
    if store.entries(location) is None:
        if store.stat(location) and find() == [""]:
            _removable(store, location, [""], owner)
            store.delete([location])
        return False
    with Locks(store, location).hold(WHOLE) as lock:
        # Only now, since a writer may have added a partition while this one waited.
        if paths := find():
            for path in paths:
                refuse_escape(store, location, path)
            Attempt.start(store, location, WHOLE).clear(paths, _removable(store, location, paths, owner), lock)
    store.drop_folder(join(location, STAGING))
    return True


def refuse_foreign(store: Store, location: str, find: Finder, owner: Owner) -> None:
    """Raises where a removal would, and takes no lock. What an unfinished one has left is judged under the lock."""
    paths = find()
    if not (owner.takes_over or Locks(store, location).slots_in_use()):
        OwnershipScan(store, location, owner).of(paths).refuse_foreign()
