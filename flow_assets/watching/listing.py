"""Lists a source, over as many ticks as it takes, and compares each partition's files with the last listing."""

import os
from collections.abc import Callable
from contextlib import suppress

from flow_assets.common.errors import StorageError
from flow_assets.storage.manifest import MANIFEST, DamagedManifest, Manifest, attempt_of
from flow_assets.storage.store import StoredFile, Unreadable, is_hidden, is_temporary_file, parent
from flow_assets.storage.stores import Stores
from flow_assets.watching.cursor import FileSummary, Listing, OpenFolder, SourceState, short_hash, tiny_hash
from flow_assets.watching.sources import WatchedSource
from loader.resources import Resource, escape_glob
from loader.settings import SensorSettings

_PLACEHOLDER, _COMMIT = "placeholder", "commit"
_SECONDS_OF_A_SINGLE_UPLOAD = 3600


def advance(
    source: WatchedSource, listing: Listing, known: dict[str, str], stores: Stores, stop: Callable[[], bool]
) -> bool:
    """Lists at least one more file, and returns whether the listing is complete. `known` holds earlier commits."""
    return _Scan(source, listing, known, stores).run(stop)


class _Scan:
    def __init__(self, source: WatchedSource, listing: Listing, known: dict[str, str], stores: Stores) -> None:
        if not source.root.startswith("/") and source.root.count("/") < 2:
            raise StorageError(f"cannot watch {source.shape}: the bucket or host is not fixed")
        self.source, self.listing, self.known, self.store = source, listing, known, stores.of(source.root)

    def run(self, stop: Callable[[], bool]) -> bool:
        source, listing = self.source, self.listing
        for found in self.store.scan(source.root, listing.after, source.enters):
            if isinstance(found, Unreadable):
                listing.unreadable[found.uri] = found.error.message
                continue
            self._add_file(found)
            listing.after = found.uri
            if stop():
                return False
        self._close_all_but("")
        # The location may be a single file. A bucket is none.
        may_be_file = source.is_named(source.root) and (source.root.startswith("/") or source.root.count("/") > 2)
        if not listing.after and may_be_file and (file := self.store.stat(source.root)):
            self._count("", self._summary("", file))
        return True

    def _add_file(self, file: StoredFile) -> None:
        folders, uri, name = self.listing.open, parent(file.uri), file.name
        if uri not in folders:
            self._close_all_but(uri)
            slot = self.source.slot_of(uri)
            if slot is None or any(above.manifest == _COMMIT for above in folders.values()):
                if name and self.source.is_named(file.uri) and (own := self.source.slot_of(file.uri)) is not None:
                    self._count(own, self._summary(own, file))
                return
            folders[uri] = OpenFolder(slot, FileSummary())
            if file.inode is not None:
                # A local folder that is moved here leaves the times of its files as they are.
                with suppress(OSError):
                    self._note_undated(slot, f"{uri} {os.stat(uri).st_ino}")
        slot, summary, manifest = folders[uri]
        if name == MANIFEST and (commit := self._commit(file)):
            by_commit = OpenFolder(slot, FileSummary.of(f"{uri} {commit}", file.arrived or file.modified), _COMMIT)
            folders[uri] = OpenFolder(slot, summary, _PLACEHOLDER) if commit == _PLACEHOLDER else by_commit
        elif (
            name
            and not (is_hidden(name) or is_temporary_file(name))
            and manifest != _COMMIT
            and not (manifest and attempt_of(name))
        ):
            folders[uri] = OpenFolder(slot, summary.plus(self._summary(slot, file)), manifest)

    def _commit(self, file: StoredFile) -> str:
        """Returns the commit that a manifest records, or an empty string if another tool wrote the file."""
        name = f"{short_hash(f'{file.uri} {file.size} {file.version}'):x}"
        commit = self.known.get(name, "")
        if name not in self.known:
            try:
                if manifest := Manifest.decode(self.store.read(file.uri) or b"", file.uri):
                    commit = _PLACEHOLDER if manifest.placeholder else manifest.commit
            except StorageError as error:
                hint = ", so its folder is left as it was" if isinstance(error, DamagedManifest) else ""
                self.listing.unreadable[parent(file.uri)] = error.message + hint
                return ""
        self.listing.commits[name] = commit
        return commit

    def _close_all_but(self, inner: str) -> None:
        for uri in [uri for uri in self.listing.open if not inner.startswith(f"{uri}/")]:
            slot, summary, _ = self.listing.open.pop(uri)
            self._count(slot, summary)

    def _count(self, slot: str, summary: FileSummary) -> None:
        if summary.files:
            self.listing.found[slot] = self.listing.found.get(slot, FileSummary()).plus(summary)

    def _summary(self, slot: str, file: StoredFile) -> FileSummary:
        identity = f"{file.uri} {file.size} {file.version}"
        if self._may_arrive_late(file):
            self._note_undated(slot, identity)
        return FileSummary.of(identity, file.arrived or file.modified, file.inode)

    def _may_arrive_late(self, file: StoredFile) -> bool:
        """Whether a file like this one can appear with a time before that of files that are already there."""
        if file.inode is not None:
            return os.path.islink(file.uri)
        # HDFS keeps the time through a rename. S3 dates an upload by its start, and marks one in parts with a dash.
        is_recent = file.modified > self.listing.started - _SECONDS_OF_A_SINGLE_UPLOAD
        return file.uri.startswith("hdfs:") or "-" in file.version or is_recent

    def _note_undated(self, slot: str, identity: str) -> None:
        self.listing.undated.setdefault(slot, []).append(tiny_hash(identity))


def compare(source: WatchedSource, state: SourceState, listing: Listing, settings: SensorSettings, now: float) -> None:
    """Take in a complete listing: note the slots that changed, and settle those that have been quiet."""
    before = state.seen if state.seen is not None else {} if settings.catch_up else listing.found
    found, undated, changing = dict(listing.found), dict(listing.undated), set()
    unreadable = [Resource(escape_glob(uri)) for uri in listing.unreadable]

    def is_unreadable(slot: str) -> bool:
        return bool(unreadable) and any(map(source.place(slot).overlaps, unreadable))

    def has_undated_arrival(slot: str) -> bool:
        return state.undated is not None and not set(undated.get(slot, ())) <= set(state.undated.get(slot, ()))

    for slot in sorted(before.keys() | found.keys()):
        old, new = before.get(slot, FileSummary()), found.get(slot, FileSummary())
        if not new.differs(old):
            continue
        changing.add(slot)
        if is_unreadable(slot):
            found[slot], undated[slot] = old, (state.undated or {}).get(slot, [])
        elif not new.files and not settings.deletions:
            state.unsettled.pop(slot, None)
        elif slot in state.unsettled or settings.deletions or not new.has_only_lost(old) or has_undated_arrival(slot):
            state.unsettled[slot] = [state.unsettled.get(slot, [now])[0], now]
    quiet = settings.quiet.total_seconds()
    for slot, (first, last) in list(state.unsettled.items()):
        # Only a listing that began after the quiet time shows that nothing came during it.
        is_quiet = not quiet or (slot not in changing and listing.started - last >= quiet)
        if is_quiet or (settings.max_wait is not None and now - first >= settings.max_wait.total_seconds()):
            del state.unsettled[slot]
            state.settled.append(slot)
    state.seen = {slot: summary for slot, summary in found.items() if summary.files}
    # A slot of one file cannot lose a file and keep one.
    state.undated = {slot: hashes for slot, hashes in undated.items() if found.get(slot, FileSummary()).files > 1}
    state.commits, state.listing = listing.commits, None
