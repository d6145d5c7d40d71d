"""The base class of the targets that take the bytes of existing files."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated, ClassVar

from flow_assets.connectors.files.kinds.file import FileRelation
from flow_assets.connectors.transfer.source import TransferSource
from flow_assets.core.relations.implied import implied_by
from flow_assets.kinds.targets.transfer_base import TransferTarget
from flow_assets.storage.stores import Stores
from loader.entities import Read
from loader.models import Mark


class FileSourceTarget(TransferTarget):
    finds_missing_inputs: ClassVar[bool] = True

    source: Annotated[str, Mark.PATH]
    """A file, a folder or a glob. Of a folder, neither manifests and staging nor names with a leading dot are taken."""
    target: Annotated[str, Mark.PATH]
    overwrite: bool = True
    """If false, an output that exists is left as it is, and a forced build fails."""

    def validate_definition(self) -> None:
        for key, text in (("source", self.source), ("target", self.target)):
            if not text.strip():
                raise self.error(f"'{key}' is empty")
        _ = self._files

    @property
    def may_replace(self) -> bool:
        return self.overwrite

    @property
    def source_location(self) -> str:
        return self.source

    @cached_property
    def _files(self) -> FileRelation:
        """As a relation, the source is an asset's input like any other, and sensors can watch it."""
        return implied_by(self, FileRelation(kind="file", location=self.source_location, format="binaryFile"))

    @property
    def source_uri(self) -> str:
        return self._files.layout.location

    def reads(self) -> list[Read]:
        return [Read(self._files, {})]

    def source_in(self, stores: Stores) -> TransferSource:
        return TransferSource(stores, self.source_uri)
