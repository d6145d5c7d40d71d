"""The names in a large local folder, which are listed again only if the folder has changed."""

import os
from contextlib import suppress
from functools import cached_property

from flow_assets.storage.store import is_at_rest

_FEWEST_KEPT = 100
# Network and FUSE file systems may leave a folder's times as they are when it gains an entry.
_KEEP_FOLDER_TIMES = frozenset(("apfs", "btrfs", "ext3", "ext4", "overlay", "tmpfs", "xfs", "zfs"))


class FolderNames:
    def __init__(self) -> None:
        self._kept: dict[str, tuple[tuple[int, int, int], frozenset[str]]] = {}

    def of(self, folder: str) -> frozenset[str]:
        # Before the listing, so that a change during it shows next time. The inode's time cannot be set back.
        found = os.stat(folder)
        status, may_keep = (found.st_dev, found.st_ino, found.st_ctime_ns), is_at_rest(found.st_ctime)
        if (kept := self._kept.get(folder)) and kept[0] == status:
            return kept[1]
        names = frozenset(os.listdir(folder))
        if may_keep and len(names) >= _FEWEST_KEPT and found.st_dev in self._trusted_devices:
            self._kept[folder] = status, names
        return names

    @cached_property
    def _trusted_devices(self) -> set[int]:
        import psutil

        # Of two mounts in one place, the later hides the earlier.
        types = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
        devices = set()
        for place in (place for place, name in types.items() if name in _KEEP_FOLDER_TIMES):
            with suppress(OSError):
                devices.add(os.stat(place).st_dev)
        return devices
