"""What a `file` relation reads beyond Spark's own readers: documents, archives and URLs."""

from __future__ import annotations

import json
from functools import cached_property

from flow_assets.common.errors import BuildError
from flow_assets.common.http.access import WebAccess
from flow_assets.common.http.messages import Request
from flow_assets.common.http.redaction import shown
from flow_assets.connectors.files.formats import Format
from flow_assets.connectors.files.layout import Layout
from flow_assets.connectors.files.reading.url import PathOrUrl, UrlSnapshot, is_url, snapshot_of_url
from flow_assets.connectors.files.relation import FileSnapshot, RelationOfFiles
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.archives import has_archive_name
from flow_assets.core.relations.base import Snapshot
from flow_assets.engines.spark import F, sql
from flow_assets.storage.stores import Stores
from loader.entities import Selection
from loader.field_types import STRING, Column
from loader.secrets import redact, remember
from loader.templating.unknown import is_unknown

_DOCUMENT_FORMATS = ("json", "xml")
_ARCHIVED_FORMATS = ("csv", "excel", *_DOCUMENT_FORMATS)
_ONLY_THOSE = "Only CSV, Excel, JSON and XML are read from archives."


class ReadableFiles(RelationOfFiles, WebAccess):
    location: PathOrUrl
    """A folder; for reading also a file, an archive, a glob or a URL. Relative to the working directory."""
    members: str | None = None
    """A glob for the members of archives that are read. By default all are."""
    name_column: str | None = None
    """A column for the name of the file or member that a row is from."""

    def validate_definition(self) -> None:
        if self.request:
            for secret in self.request.credentials():
                remember(secret)
            self.validate_access()
            if self.partitions or self.pattern:
                raise self.error("a URL is one file, and has no partitions", "Use a job's parameters in the URL.")
        if self.members is not None and not (self._is_read_from_archives or is_unknown(self.format)):
            raise self.error(f"'members' is given, but {self.format} is not read from archives", _ONLY_THOSE)
        if self.format.lower() == "xml" and not self.file_format.option("rowTag"):
            raise self.error("XML needs the option 'rowTag'", "Name the element that is one row.")
        if (self.name_column or "").lower() in (key.name.lower() for key in self.partitions):
            raise self.error(f"'nameColumn' is '{self.name_column}', which is a partition column")
        super().validate_definition()

    @cached_property
    def request(self) -> Request | None:
        """The request for the file, or None unless the location is a URL."""
        return Request(self.location.strip(), headers=self.headers, auth=self.auth) if is_url(self.location) else None

    @cached_property
    def layout(self) -> Layout:
        return Layout(shown(self.request.url), [], None, self.scope) if self.request else super().layout

    @cached_property
    def file_format(self) -> Format:
        return Format(self.format, self.options, self.name_column)

    @property
    def scheme(self) -> str:
        return "http" if self.request else super().scheme

    @property
    def _has_document_format(self) -> bool:
        return self.format.lower() in _DOCUMENT_FORMATS

    @property
    def _is_read_from_archives(self) -> bool:
        return self.format.lower() in _ARCHIVED_FORMATS

    @property
    def names_archives(self) -> bool:
        return self.members is not None or has_archive_name(self.pattern or self.layout.location)

    @property
    def may_reject(self) -> bool:
        may_be_archives = self.format.lower() == "xml" or self.request is not None or self.names_archives
        return super().may_reject or (self.on_error is None and self._has_document_format and may_be_archives)

    @property
    def members_read(self) -> str | None:
        return self.members

    def fingerprint(self) -> object:
        plain = super().fingerprint()
        # A credential may stand anywhere in a request, and a new one changes no row.
        return redact(json.dumps(plain, ensure_ascii=False)) if self.request else plain

    def declared_columns(self) -> list[Column] | None:
        return self._with_name(super().declared_columns())

    def data_columns(self, execution: Execution) -> list[Column] | None:
        return self._with_name(super().data_columns(execution))

    def columns_in_files(self, execution: Execution) -> list[Column] | None:
        return self._without_name(super().data_columns(execution))

    def _without_name(self, columns: list[Column] | None) -> list[Column] | None:
        return columns and [each for each in columns if each.name.lower() != (self.name_column or "").lower()]

    def _with_name(self, columns: list[Column] | None) -> list[Column] | None:
        if columns is None or not self.name_column:
            return columns
        return [*(self._without_name(columns) or []), Column(self.name_column, STRING)]

    def snapshot(self, selection: Selection, stores: Stores) -> Snapshot:
        return snapshot_of_url(self, self.request, stores) if self.request else super().snapshot(selection, stores)

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        if not isinstance(snapshot, UrlSnapshot):
            assert isinstance(snapshot, FileSnapshot)
            for file in (file for each in snapshot.partitions for file in each.files if has_archive_name(file.name)):
                self._refuse_archive(file.uri)
            return super().read(snapshot, execution)
        if snapshot.is_archive:
            self._refuse_archive(snapshot.place)
        frame = self._read_files([snapshot.as_input_file(execution)], [], execution)
        is_misnamed = self.name_column and not (self._has_document_format or snapshot.is_archive)
        return frame.withColumn(self.name_column or "", F.lit(snapshot.name)) if is_misnamed else frame

    def _refuse_archive(self, place: str) -> None:
        if not (self._is_read_from_archives or self.format.lower() == "binaryfile" or "." in self.format):
            hint = f"Unpack it first. {_ONLY_THOSE}"
            raise BuildError(f"{place} is an archive, which cannot be read as {self.format}", hint=hint)
