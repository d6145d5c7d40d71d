"""A file or folder on local disk, S3 or HDFS. Its receipt lies hidden beside it."""

import os
from collections.abc import Collection

from flow_assets.common.errors import BuildError
from flow_assets.connectors.transfer.destination import TransferDestination
from flow_assets.connectors.transfer.file_set import ITSELF, FileSet, Receipt
from flow_assets.storage.commit_protocols import exchange
from flow_assets.storage.deletion_list import carry_over, is_link, is_sidecar_file
from flow_assets.storage.local import LocalStore, explained, sync
from flow_assets.storage.manifest import SUCCESS
from flow_assets.storage.ownership import Contents, Owner, OwnershipScan
from flow_assets.storage.store import Lock, Store, StoredFile, hidden_beside, join, parent


class StoreDestination(TransferDestination):
    def __init__(self, store: Store, uri: str, project: str = "", takes_over: bool = False) -> None:
        """Only the named project's files are replaced or removed, unless it takes the place over."""
        super().__init__(store, hidden_beside(uri, ""))
        self.store, self.uri, self._project, self._owner = store, uri, project, Owner({project}, takes_over)

    def note(self, receipt: Receipt | None) -> None:
        super().note(receipt and receipt.model_copy(update={"project": receipt.project or self._project}))

    def files(self) -> dict[str, StoredFile] | None:
        if file := self.store.stat(self.uri):
            return {ITSELF: file}
        if self.store.entries(self.uri) is None:
            return None
        return {file.uri.removeprefix(f"{self.uri}/"): file for file in self.store.walk(self.uri)}

    def exists(self) -> bool:
        return self.store.stat(self.uri) is not None or self.is_folder()

    def is_folder(self) -> bool:
        return self.store.entries(self.uri) is not None

    def belongs_to(self, target: str) -> bool:
        """Whether that target has claimed the place for a folder."""
        return (receipt := self.receipt()) is not None and receipt.target == target and ITSELF not in receipt.files

    @property
    def other_project(self) -> str | None:
        """The project that made the last transfer, unless that is this one."""
        receipt = self.receipt()
        return receipt.project if receipt and self._owner.is_other(receipt.project) else None

    def contents(self) -> Contents:
        """Only what the receipt lists is ours."""
        receipt, found = self.receipt(), Contents(self.uri, self._owner)
        seen = OwnershipScan(self.store, self.uri, self._owner).of([ITSELF])
        paths = [ITSELF] if is_link(self.store, self.uri) and not self.is_folder() else [*seen.own, *seen.foreign]
        # The first release claimed a folder without naming its files.
        listed = () if receipt is None else receipt.files if receipt.files or receipt.commit else paths
        for path in paths:
            (found.own if path in listed or _is_expendable(path) else found.foreign).append(path)
        if paths and (project := self.other_project):
            found.projects[ITSELF] = project
        return found

    def _removable(self) -> list[str]:
        contents = self.contents()
        contents.refuse_foreign()
        return contents.removable

    def remove(self) -> None:
        paths = self._removable()
        if is_link(self.store, self.uri):
            self.store.delete([self.uri])
        else:
            self.store.delete([join(self.uri, path) for path in sorted(paths, key=_is_marker, reverse=True)])
            self._drop_folders(self.uri)
        self.note(None)

    def _drop_folders(self, uri: str) -> None:
        if not is_link(self.store, uri) and (entries := self.store.entries(uri)):
            for name in entries.folders:
                self._drop_folders(join(uri, name))
            self.store.drop_folder(uri)

    def put(self, file_set: FileSet, target: str, lock: Lock) -> None:
        present, receipt = self.files(), self.receipt()
        if present is not None and (ITSELF in present) == file_set.is_folder:
            found, wanted = ("file", "folder") if file_set.is_folder else ("folder", "file")
            raise BuildError(f"{self.uri} is a {found}, and a {wanted} belongs there", hint="Remove it first.")
        old = self._removable()
        names = {*old, *file_set.files, *(receipt.files if receipt and file_set.is_folder else ())}
        names -= {ITSELF} if file_set.is_folder else set()
        if not (receipt and receipt.target == target and receipt.files.keys() >= names) or self.other_project:
            # From here on these files are the target's own, even if this delivery dies.
            self.note(Receipt(target=target, files=dict.fromkeys(sorted(names), "")))
        try:
            self._write(file_set, old, names, lock)
        except Exception:
            if lock.is_held() and self.files() == present:
                self.note(receipt)
            raise

    def _write(self, file_set: FileSet, old: Collection[str], claimed: Collection[str], lock: Lock) -> None:
        if not file_set.is_folder:
            return self.store.write_chunks(self.uri, file_set.files[ITSELF]())
        if isinstance(self.store, LocalStore):
            return self._swap_in(file_set, claimed)
        self.store.delete([join(self.uri, name) for name in old if _is_marker(name)])
        for name in [name for name in file_set.files if not _is_marker(name)]:
            self.store.write_chunks(join(self.uri, name), file_set.files[name]())
        lock.confirm()
        self.store.delete([join(self.uri, name) for name in old if name not in file_set.files])
        for name in filter(_is_marker, file_set.files):
            self.store.write_chunks(join(self.uri, name), file_set.files[name]())
        return None

    def _swap_in(self, file_set: FileSet, claimed: Collection[str]) -> None:
        folder = os.path.realpath(self.uri)
        aside = hidden_beside(folder, ".assembly")
        new, old = join(aside, "new"), join(aside, "old")

        def discard() -> None:
            """What another tool has put into the old folder since the last look goes on to the new one."""
            with explained("write", folder):
                for each in (new, old):
                    carry_over(each, folder, lambda path: path in claimed or _is_expendable(path))
            self.store.delete_tree(aside)

        discard()
        try:
            self.store.make_folder(new)
            for name, content in file_set.files.items():
                self.store.write_chunks(join(new, name), content())
            with explained("write", folder):
                try:
                    exchange(new, folder)
                except OSError:
                    # There is nothing to exchange with, or the file system cannot do it.
                    if os.path.exists(folder):
                        os.rename(folder, old)
                    os.rename(new, folder)
                sync(parent(folder))
        finally:
            discard()


def _is_marker(name: str) -> bool:
    return name.rpartition("/")[2] == SUCCESS


def _is_expendable(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name == SUCCESS or is_sidecar_file(name) or (name.startswith(".") and name.endswith(".draft"))
