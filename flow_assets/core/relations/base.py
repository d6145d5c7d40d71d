"""The base classes of all relation kinds."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from flow_assets.core.checks.base import SchemaCheck
from flow_assets.core.checks.rules import ColumnDocumentation, Documentation, Rule, declared_rules, uniquely_named
from flow_assets.core.conversion.conformer import AS_THEY_ARE, Conformer, Policies
from flow_assets.core.conversion.losses import converting
from flow_assets.core.execution import Execution
from flow_assets.core.relations.destination import Destination, Mode
from flow_assets.core.relations.merge import Merge
from flow_assets.core.schemas.base import Schema
from flow_assets.core.user_code.names import PythonName
from flow_assets.engines.spark import sql
from flow_assets.storage.build_record import BuildRecord, Severity
from flow_assets.storage.digests import status_of
from flow_assets.storage.manifest import Manifest
from flow_assets.storage.store import StoredFile
from flow_assets.storage.stores import Stores
from loader import entities
from loader.entities import Selection
from loader.errors import suggest
from loader.field_types import Column
from loader.models import Mark
from loader.references import Ref
from loader.resources import Resource
from loader.scalars import Key

if TYPE_CHECKING:
    from flow_assets.core.relations.migration import Ddl
    from flow_assets.core.runtime import Runtime
    from flow_assets.core.view_sql import Select


@dataclass(frozen=True)
class Snapshot:
    """What some partitions of a relation held at one moment."""

    versions: dict[str, str] | None
    """For each file or committed partition, a text that changes when it does. None if that cannot be known."""
    newest: float = 0.0
    """When the newest of the data was written, in seconds since the epoch."""
    files: Mapping[str, StoredFile] = field(default_factory=dict, kw_only=True)
    """The entries of `versions` that are plain files. Fingerprints identify these by their content."""

    @property
    def state(self) -> object:
        """If this changes during a build, the rows that were read may be torn, and the build starts over."""
        return self.versions and self.versions | {name: status_of(file) for name, file in self.files.items()}

    @property
    def former_versions(self) -> dict[str, str] | None:
        """The versions as the first release put them into fingerprints, in the same order as `versions`."""
        return self.versions

    @property
    def manifests(self) -> Sequence[Manifest]:
        """The manifests of the folders that builds have published."""
        return ()

    @property
    def size(self) -> int:
        """In bytes, as far as it is known."""
        return 0


@dataclass(frozen=True)
class StoredPartition:
    values: Mapping[str, Any]
    record: BuildRecord | None = None
    """The record of the build that wrote the partition."""


class Removal(Enum):
    """What of a relation truncating and destroying can remove."""

    NOTHING = auto()
    STRUCTURE = auto()
    """Only the definition, as for a view."""
    ROWS = auto()
    """The rows and the definition."""


class Relation(entities.Relation):
    removal: ClassVar[Removal] = Removal.ROWS
    is_created_by_writing: ClassVar[bool] = False
    """Whether a write needs no `create` before it."""
    has_known_state: ClassVar[bool] = True
    """Whether `exists` and `is_loaded` can tell."""

    documentation: Annotated[Documentation | None, Mark.VERIFIES] = None
    """Descriptions and checks. These checks are warnings unless they set `severity`."""
    columns: Annotated[list[ColumnDocumentation], Mark.VERIFIES] = []
    """Checks on single columns. They block a publish unless they set `severity`."""
    checks: Annotated[list[SchemaCheck], Mark.VERIFIES] = []
    """Checks on whole rows. They block a publish unless they set `severity`."""
    pandera: Annotated[PythonName | None, Mark.VERIFIES] = None
    """`file.py:name` or `module:name` of a Pandera model or schema, or of a function that extends ours."""
    rejects: Annotated[Ref[entities.Relation] | None, Mark.VERIFIES] = None
    """Takes the rows that fail a check of severity `reject`, and the records that could not be made rows."""

    def snapshot(self, selection: Selection, stores: Stores) -> Snapshot:
        """Lists the data without Spark. Raises `MissingInput` if what is asked for has to exist, and doesn't."""
        return Snapshot(None)

    def stored_partitions(
        self, selection: Selection, snapshot: Snapshot, stores: Stores
    ) -> Sequence[StoredPartition] | None:
        """The selected partitions that exist. None for a kind that cannot tell."""
        return None

    def without_records(self, snapshot: Snapshot, suspects: Collection[str], execution: Execution) -> list[str]:
        """Finds empty source files: the location if no file has a record, or else the `suspects` that have none."""
        return []

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        """Exactly the rows of the snapshot, with the partition columns last."""
        raise NotImplementedError

    def as_sql(self, selection: Selection) -> Select | None:
        """The same rows as a query that a stored view can hold. None where Spark's catalog does not have them."""
        return None

    @property
    def is_quickly_listed(self) -> bool:
        """Whether `snapshot` costs so little that a plan may call it just to find a missing input."""
        return False

    def own_rows(self, selection: Selection, used: Collection[str] | None, execution: Execution) -> sql.DataFrame:
        """The current rows, for the target that writes them. `used` names the columns that it needs, or is None."""
        return self.read(self.snapshot(selection, execution.stores), execution)

    def destination(self, selection: Selection, mode: Mode, writer: str, stores: Stores) -> Destination:
        """Where the target named `writer` puts its rows. Touches no storage."""
        raise self.error(f"a relation of kind '{self.kind}' cannot be written")

    def plan_write(self, frame: sql.DataFrame, keys: Sequence[str], execution: Execution) -> None:
        """Ask the engine for the write that a build would, in an attempt that only plans. `keys` go into folders."""

    def merge_destination(self, merge: Merge, writer: str, stores: Stores) -> Destination:
        raise self.error(
            f"rows cannot be merged into a relation of kind '{self.kind}'", "An 'upsert' mapping merges rows by key."
        )

    def upsert_key(self) -> list[str]:
        """The columns that rows are matched by."""
        if not (key := self.key_columns()):
            raise self.error("rows cannot be matched without a key", "Give the relation a 'mergeKey' or 'primaryKey'.")
        return self.keyed_by(key)

    def keyed_by(self, key: list[str]) -> list[str]:
        return list({name.lower(): name for name in [*(each.name for each in self.partition_keys()), *key]}.values())

    def exists(self, stores: Stores) -> bool:
        """Whether it has been created. A kind that stores nothing, or cannot tell, always has."""
        return True

    def is_loaded(self, selection: Selection, stores: Stores) -> bool:
        """Whether a writer has finished in any of the selected partitions."""
        return self.exists(stores)

    def is_empty(self, selection: Selection, stores: Stores) -> bool:
        """Whether `truncate` would find nothing to remove, not even what an unfinished writer left."""
        return not (self.removal is Removal.ROWS and self.resources(selection) and self.is_loaded(selection, stores))

    def has_remains(self, stores: Stores) -> bool:
        """Whether `destroy` would find anything to remove."""
        return self.removal is not Removal.NOTHING and bool(self.resources({})) and self.exists(stores)

    def is_as_declared(self, stores: Stores) -> bool:
        """Whether `create` is known to have nothing to do. Starts no Spark."""
        return self.exists(stores)

    def pending_ddl(self, execution: Execution) -> list[Ddl]:
        """What `create` would run. Changes nothing, but may start Spark."""
        return []

    def create(self, runtime: Runtime) -> None:
        """Creates the relation unless it exists. An existing table is migrated."""

    def truncate(self, selection: Selection, runtime: Runtime) -> None:
        """Remove the selected partitions, or with no selection all rows. The relation goes on existing."""

    def destroy(self, runtime: Runtime) -> None:
        """Removes the relation, if it exists."""

    def emptied_by(self, selection: Selection) -> list[Resource]:
        """The places that `truncate` leaves without data; with no selection, also those of `destroy`."""
        return self.resources(selection) if self.removal is Removal.ROWS else []

    def as_input(self, frame: sql.DataFrame, execution: Execution) -> sql.DataFrame:
        """Rows that were read, fitted to the schema as far as `flowman.default.relation.input.*` asks."""
        policies = Policies.for_input(execution.project.config)
        columns = None if policies == AS_THEY_ARE else self.all_columns(execution)
        if columns is None:
            return frame
        with converting(frame, self.origin, execution, Conformer(policies, may_round=False)) as conformer:
            return conformer.conform(frame, columns)

    @property
    def may_reject(self) -> bool:
        """Whether `read` may hand records to `Execution.reject`."""
        return False

    def rejects_relation(self) -> entities.Relation | None:
        return self.rejects.get() if self.rejects else None

    def data_columns(self, execution: Execution) -> list[Column] | None:
        """The columns other than the partition columns. None if the data decides them."""
        return self.declared_columns()

    def written_columns(self, given: list[Column], execution: Execution) -> list[Column] | None:
        """What rows with the `given` columns are cast to in a write. A table answers with its live ones."""
        return self.data_columns(execution)

    def verified_columns(self, execution: Execution) -> list[Column] | None:
        """What stored rows are checked against. A table answers with the declared ones, in their live types."""
        return self.data_columns(execution)

    def key_columns(self) -> list[str]:
        return []

    def all_columns(self, execution: Execution) -> list[Column] | None:
        columns = self.data_columns(execution)
        return None if columns is None else self.with_partitions(columns)

    def column_notes(self) -> list[ColumnDocumentation]:
        """Override in a kind whose key `columns` means something else."""
        return self.columns

    def with_partitions(self, columns: list[Column]) -> list[Column]:
        notes = [*(self.documentation.columns if self.documentation else []), *self.column_notes()]
        described = {note.name.lower(): note.description for note in notes if note.description}
        columns = super().with_partitions(columns)
        return [replace(c, description=described.get(c.name.lower(), c.description)) for c in columns]

    @property
    def summary(self) -> str | None:
        return self.description or (self.documentation.description if self.documentation else None)

    def rules(self) -> list[Rule]:
        documented = self.documentation or Documentation()
        own = declared_rules(self.column_notes(), self.checks, Severity.ERROR)
        return uniquely_named([*own, *declared_rules(documented.columns, documented.checks, Severity.WARN)])

    def validate_definition(self) -> None:
        if (columns := self.declared_columns()) is None:
            return
        names = [column.name for column in self.with_partitions(columns)]
        known = set(map(str.lower, names))
        for rule in self.rules():
            # Flowman lets documentation name anything; there, the check reports that it could not run.
            for name in [*rule.path[:1], *rule.check.column_names()] if rule.severity is not Severity.WARN else ():
                if not {name.lower(), name.lower().partition(".")[0]} & known:
                    raise rule.check.error(f"the check names '{name}', which is no column", suggest(name, names))

    def require_declared(self, what: str, wanted: Iterable[str]) -> None:
        """Raises for a name that is no declared column. If no columns are declared, any name passes."""
        if columns := self.declared_columns():
            names = [column.name for column in self.with_partitions(columns)]
            for name in wanted:
                if name.lower() not in map(str.lower, names):
                    raise self.error(f"{what} names '{name}', which is no column", suggest(name, names))

    def why_spark(self) -> str | None:
        return "a Pandera schema of your own" if self.pandera else None


class SchemaRelation(Relation):
    schema_: entities.Schema | None = None
    """The columns. Rows are cast to it when they are written."""

    @property
    def own_schema(self) -> Schema | None:
        assert self.schema_ is None or isinstance(self.schema_, Schema)
        return self.schema_

    def declared_columns(self) -> list[Column] | None:
        return self.own_schema.declared_columns() if self.own_schema else None

    def shaped_like(self) -> Ref[entities.Mapping] | None:
        return self.own_schema.shaped_like() if self.own_schema else None

    def data_columns(self, execution: Execution) -> list[Column] | None:
        return self.own_schema.columns(execution) if self.own_schema else None

    def key_columns(self) -> list[str]:
        return self.own_schema.key_columns() if self.own_schema else []


class PartitionedRelation(SchemaRelation):
    partitions: list[Key] = []
    """The partition columns, each with `name`, `type`, `granularity` and `description`."""

    def partition_keys(self) -> list[Key]:
        return self.partitions
