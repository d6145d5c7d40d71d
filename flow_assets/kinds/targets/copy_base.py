"""The base classes of `copyFile`, `getFile`, `putFile` and `mergeFiles`."""

from __future__ import annotations

from typing import Annotated

from flow_assets.connectors.transfer.file_set import FileSet
from flow_assets.connectors.transfer.stored import StoreDestination
from flow_assets.core.execution import Execution
from flow_assets.kinds.targets.file_source_base import FileSourceTarget
from flow_assets.kinds.targets.stored_transfer_base import StoredTransferTarget
from flow_assets.storage.store import join
from flow_assets.storage.stores import Stores
from loader.errors import located
from loader.models import Mark
from loader.resources import normalize_uri


class FileToFileTarget(FileSourceTarget, StoredTransferTarget):
    """Both `source` and `target` are in our own storage."""

    def validate_definition(self) -> None:
        super().validate_definition()
        self.check_output("target", self.target)

    @property
    def output_uri(self) -> str:
        return self.scope.uri(self.target)


class CopyingTarget(FileToFileTarget):
    target: Annotated[str, Mark.PATH]
    """The copy. If the source is a file and this is a folder that exists, the file goes into it."""

    def final_uri(self, stores: Stores) -> str:
        place = StoreDestination(stores.of(self.output_uri), self.output_uri)
        # A source that is gone counts as a file, so that destroy leaves the rest of the folder alone.
        if place.is_folder() and not place.belongs_to(self.name) and not self.source_in(stores).is_several():
            return join(place.uri, self.source_uri.rpartition("/")[2])
        return place.uri

    def file_set(self, execution: Execution) -> FileSet:
        return self.source_in(execution.stores).as_it_is()

    def on_local_disk(self, key: str, location: str) -> str:
        """As a URL, which no default file system can claim."""
        with located(self.origin.location, self.label):
            path = normalize_uri(location.strip())
        if not path.startswith("/"):
            raise self.error(f"'{key}' has to be on local disk, and {location} is not", "Use the kind 'copyFile'.")
        return f"file://{path}"
