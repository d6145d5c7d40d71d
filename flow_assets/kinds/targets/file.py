from __future__ import annotations

from functools import cached_property
from typing import Annotated, Literal

from flow_assets.build.writing_target import WritingTarget
from flow_assets.connectors.files.kinds.file import FileRelation
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.relations.implied import implied_by
from flow_assets.engines.spark import sql
from loader.entities import Mapping, Read
from loader.models import Mark
from loader.references import Ref


class FileTarget(WritingTarget):
    """Writes a mapping's rows to a folder of files, with no relation to declare.

    ```yaml
    kind: file
    mapping: people
    location: $basedir/export
    format: csv
    options: {header: true, compression: gzip, quote: "'", escape: "'"}
    ```
    """

    kind: Literal["file"]
    mapping: Ref[Mapping]
    location: Annotated[str, Mark.PATH]
    """A folder of its own: a write replaces all that it holds."""
    format: str = "csv"
    """As for a `file` relation."""
    options: dict[str, str] = {}
    """For Spark's writer."""

    @cached_property
    def _files(self) -> FileRelation:
        files = FileRelation(kind="file", location=self.location, format=self.format, options=self.options)
        return implied_by(self, files)

    def output(self) -> Read:
        return Read(self._files, {})

    def rows(self, execution: Execution) -> sql.DataFrame:
        return execution.frame(self.mapping)

    def lineage(self, tracer: Tracer) -> Columns:
        return tracer.columns(self.mapping)
