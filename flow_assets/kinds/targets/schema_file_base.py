"""The base class of the targets that write columns to a schema file."""

from __future__ import annotations

import uuid
from functools import cached_property
from typing import Annotated

from flow_assets.connectors.transfer.file_set import ITSELF, FileSet
from flow_assets.core.checks.rules import ColumnDocumentation
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import SchemaRelation
from flow_assets.core.schemas.export import FORMATS, export_schema
from flow_assets.kinds.targets.stored_transfer_base import StoredTransferTarget
from loader.entities import Mapping, Read, Relation, Schema, definitions_behind, named_in
from loader.errors import located, suggest
from loader.field_types import Column
from loader.models import Mark, Model, walk
from loader.templating.unknown import is_unknown


class SchemaFileTarget(StoredTransferTarget):
    file: Annotated[str, Mark.PATH]
    """The file that is written."""
    format: str = "avro"
    """`avro` or `spark`. Avro has no short integers and no text lengths."""

    def columns(self, execution: Execution) -> list[Column]:
        raise NotImplementedError

    def validate_definition(self) -> None:
        self.check_output("file", self.file)
        if self.format.strip().lower() not in FORMATS and not is_unknown(self.format):
            raise self.error(f"'{self.format}' is not a schema format", suggest(self.format, FORMATS))

    @property
    def output_uri(self) -> str:
        return self.scope.uri(self.file)

    def own_reads(self) -> list[Read]:
        """What is described directly, not through a mapping or a schema."""
        return []

    @cached_property
    def _behind(self) -> list[Model]:
        return [part for part in walk([self, *definitions_behind(self)]) if isinstance(part, Model)]

    def reads(self) -> list[Read]:
        """A relation is an input only where its data decides the columns."""
        reads = self.own_reads()
        for model in self._behind:
            if isinstance(model, Mapping):
                with located(model.origin.location, model.label):
                    reads += model.own_reads()
            elif isinstance(model, Schema):
                reads += [Read(ref.get(), {}) for ref in named_in(list(model.parts()), "relation")]
        return list({read.identity: read for read in reads if not _declares_columns(read.relation)}.values())

    def text(self, execution: Execution) -> str:
        return export_schema(self.columns(execution), self.format)

    def file_set(self, execution: Execution) -> FileSet:
        data = [execution.inputs.versions(read) for read in self.reads()]
        is_unknowable = None in data or any(isinstance(m, Mapping) and m.reads_catalog for m in self._behind)
        # No fingerprint holds descriptions or nullability, since they change no row.
        declared = [model.declared_columns() for model in self._behind if isinstance(model, Schema)]
        notes = [_notes(list(model.fields_without(Mark.COSMETIC).values())) for model in self._behind]
        keys = [key.description for m in self._behind if isinstance(m, Relation) for key in m.partition_keys()]

        def version(of_data: object) -> str:
            return uuid.uuid4().hex if is_unknowable else digest([self.format, of_data, repr(declared), notes, keys])

        by_time = version([execution.inputs.snapshot(read).former_versions for read in self.reads()])
        return FileSet(version(data), {ITSELF: lambda: [self.text(execution).encode()]}, by_time)


def _declares_columns(relation: Relation) -> bool:
    has_schema = isinstance(relation, SchemaRelation) and relation.schema_ is not None
    return has_schema or relation.declared_columns() is not None


def _notes(fields: list[object]) -> list[object]:
    return [[part.name, part.description] for part in walk(fields) if isinstance(part, ColumnDocumentation)]
