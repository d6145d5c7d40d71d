"""A write whose rows become one plain file."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.csv_dialect import doubles_quotes, quote_of
from flow_assets.connectors.files.formats import Format
from flow_assets.connectors.files.layout import PartitionFiles
from flow_assets.connectors.files.reading.own_output import has_doubled_quotes, read_written
from flow_assets.connectors.files.relation import RelationOfFiles
from flow_assets.connectors.files.writing.destination import summary
from flow_assets.connectors.files.writing.text import write_rows
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Destination, Mode, Published, Staged
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import columns_of
from flow_assets.storage.build_record import BuildRecord
from flow_assets.storage.folders import open_folder, plain_file
from flow_assets.storage.manifest import Manifest, new_commit
from flow_assets.storage.ownership import Owner
from flow_assets.storage.single_file import SingleFile
from flow_assets.storage.store import StoredFile, join
from flow_assets.storage.stores import Stores
from loader.field_types import Column


class SingleFileDestination(Destination):
    def __init__(self, relation: RelationOfFiles, values: Mapping[str, Any], mode: Mode, stores: Stores) -> None:
        self.relation, self.values, self.mode = relation, values, mode
        self.uri = join(relation.layout.location, relation.layout.folder(values))
        self.store = stores.of(self.uri)
        self.file = SingleFile(self.store, self.uri)

    def published(self) -> Published:
        if (file := self.store.stat(self.uri)) is None:
            return Published()
        manifest = self.file.manifest_of(file)
        damage = "it changed since it was written" if manifest is None and self.file.last_manifest() else None
        if manifest and manifest.doubles_quotes and not (self.continued() or doubles_quotes(self.relation.file_format)):
            damage = "its quotes are doubled, and 'escape' asks for something else"
        # The rows of earlier appends count as still there in a file that was edited.
        manifest = manifest or (self.file.last_manifest() if self.continued() else None)
        return summary([file], manifest, loaded=True, damage=damage)

    def refuse_foreign(self, project: str, published: Published) -> None:
        contents = self.file.contents(Owner({project}))
        if self.mode is Mode.APPEND and not os.path.islink(self.uri):
            contents.refuse_other_projects()
        else:
            contents.refuse_foreign()

    def needs_sweep(self) -> bool:
        return self.file.has_leftovers()

    def lock(self) -> AbstractContextManager[object]:
        return self.file.locked()

    def continued(self) -> StoredFile | None:
        """Return the existing file if this write appends to it."""
        file = self.store.stat(self.uri)
        return file if self.mode is Mode.APPEND and file and file.size else None

    @contextmanager
    def stage(self, frame: sql.DataFrame, execution: Execution) -> Iterator[Staged]:
        if os.path.isdir(self.uri):
            raise BuildError(f"{self.uri} is a folder, and a file belongs there", hint="Name a file, or remove it.")
        commit, file_format = new_commit(), self.relation.file_format
        if self.continued():
            options = {name: value for name, value in file_format.options.items() if name.lower() != "header"}
            file_format = replace(file_format, options=options)
            if (last := self.file.last_manifest()) and file_format.is_a("csv"):
                # One file has one way of escaping quotes.
                doubled = file_format.overriding(escape=quote_of(file_format))
                file_format = doubled if last.doubles_quotes else file_format.defaulting(escape="\\")
        scratch = join(self.file.staging, commit)
        try:
            write_rows(
                frame.coalesce(1), file_format, execution.files.path(scratch), [], self.relation.origin, execution
            )
        except BaseException:
            execution.interrupt()
            raise
        written = open_folder(self.store, scratch).files
        # With the suffix of the published file, by which a reader tells the compression.
        path = join(scratch, f"rows{os.path.splitext(self.uri)[1]}")
        if written:
            os.rename(written[0].uri, path)
        else:
            self.store.write(path, b"")
        staged = self.store.stat(path)
        assert staged is not None
        yield _StagedFile(self, commit, staged, file_format, columns_of(frame.schema), execution)

    def read(self, execution: Execution) -> sql.DataFrame | None:
        if (file := self.store.stat(self.uri)) is None:
            return None
        columns = self.relation.stored_columns(self.published().record, execution)
        dialect = self.file.is_ours, has_doubled_quotes(file, execution.stores)
        return self.read_file(file, self.relation.file_format, columns, execution, dialect)

    def read_file(
        self,
        file: StoredFile,
        file_format: Format,
        columns: list[Column] | None,
        execution: Execution,
        dialect: tuple[bool, bool],
    ) -> sql.DataFrame:
        partition = PartitionFiles(self.relation.layout.location, self.values, [plain_file(file)], is_staged_whole=True)
        return read_written(file_format, [partition], self.relation.layout, columns, execution, lambda _: dialect)

    def amend(self, record: BuildRecord) -> None:
        file = self.store.stat(self.uri)
        assert file is not None
        manifest = self.file.manifest_of(file) or Manifest(commit=new_commit(), files={file.name: file.size})
        self.file.describe(file, manifest.model_copy(update={"build": record}))


@dataclass
class _StagedFile(Staged):
    destination: SingleFileDestination
    commit: str
    file: StoredFile
    file_format: Format
    columns: list[Column]
    execution: Execution

    def __post_init__(self) -> None:
        self.files, self.bytes = 1, self.file.size

    def read(self) -> sql.DataFrame:
        dialect = True, doubles_quotes(self.file_format)
        return self.destination.read_file(self.file, self.file_format, self.columns, self.execution, dialect)

    def publish(self, record: BuildRecord, batch: str | None) -> None:
        destination, whole = self.destination, self.file
        earlier, name = destination.published().batches if batch else [], os.path.basename(destination.uri)
        absorbed = []
        if old := destination.continued():
            absorbed = [] if destination.file.is_ours else [name]
            destination.store.write_chunks(joined := f"{self.file.uri}.whole", self._after(old))
            whole = destination.store.stat(joined) or whole
        manifest = Manifest.of_build(self.commit, record, batch).following(earlier)
        facts = {"files": {name: whole.size}, "absorbed": absorbed, "doubles_quotes": doubles_quotes(self.file_format)}
        destination.file.publish(whole, manifest.model_copy(update=facts))

    def _after(self, old: StoredFile) -> Iterator[bytes]:
        chunk, line_end = b"", (self.file_format.option("lineSep") or "\n").encode()
        for chunk in self.destination.store.chunks(old):
            yield chunk
        is_plain = (self.file_format.option("compression") or "none").lower() in ("none", "uncompressed")
        if is_plain and not chunk.endswith(line_end):
            yield line_end
        yield from self.destination.store.chunks(self.file)
