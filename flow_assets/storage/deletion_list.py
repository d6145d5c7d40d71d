"""Limits a deletion to the files that were listed for it, so that later arrivals survive."""

import os
import re
from collections.abc import Callable, Iterable

from flow_assets.storage.local import LocalStore
from flow_assets.storage.manifest import MANIFEST, SUCCESS, attempt_of, is_record
from flow_assets.storage.store import Store, join, parent

_LITTER = re.compile(r"(?i)\..+\.crc|\.DS_Store|\._.+|Thumbs\.db|desktop\.ini|Icon\r")
_SLOT = re.compile(r"all|rows|[0-9a-f]{16}")
_NOTES = re.compile(r"\.open-batches\..+\.json|\..+\.draft")


def is_link(store: Store, uri: str) -> bool:
    return isinstance(store, LocalStore) and os.path.islink(uri)


def is_sidecar_file(name: str) -> bool:
    """Whether the file is a checksum or a file manager's leftover."""
    return _LITTER.fullmatch(name) is not None


def is_bookkeeping(name: str) -> bool:
    return name in (MANIFEST, SUCCESS) or is_record(name) or _NOTES.fullmatch(name) is not None


def is_disposable(name: str) -> bool:
    """Whether the name alone shows that the file is no other party's data."""
    return is_bookkeeping(name) or is_sidecar_file(name) or attempt_of(name) is not None


def is_slot(name: str) -> bool:
    """Whether a writer of ours may have given this name to its lock and its attempts."""
    return _SLOT.fullmatch(name) is not None


def is_staged(path: str) -> bool:
    """Whether a path from a location is a lock of ours, or lies in an attempt of ours."""
    return path.startswith("_staging/") and is_slot(re.split(r"[-./]", path)[1])


def among(listed: Iterable[str] | None) -> Callable[[str], bool]:
    """Tests whether a path may be deleted. With no list, every path may."""
    paths = None if listed is None else set(listed)
    return lambda path: paths is None or path in paths or is_staged(path) or is_disposable(path.rpartition("/")[2])


def carry_over(old: str, new: str, goes: Callable[[str], bool], path: str = "") -> None:
    """On local disk, move what must not go from a folder that is about to be deleted to the one in its place."""
    if os.path.islink(old) or not os.path.isdir(old):
        if os.path.lexists(old) and not goes(path) and not os.path.lexists(new):
            os.makedirs(parent(new), exist_ok=True)
            os.rename(old, new)
        return
    for name in os.listdir(old):
        carry_over(join(old, name), join(new, name), goes, f"{path}/{name}" if path else name)
