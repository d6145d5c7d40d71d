from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.kinds.file import rejects_beside
from flow_assets.connectors.files.layout import Layout
from flow_assets.connectors.hive.catalog import catalog_of
from flow_assets.connectors.hive.ddl import FORMATS, NewTable, Storage, differences, pairs
from flow_assets.connectors.hive.destination import HiveDestination
from flow_assets.connectors.hive.relation import HiveSnapshot, combined
from flow_assets.connectors.hive.structure import OWNS_FILES, HiveStructure
from flow_assets.connectors.hive.table_files import TableFiles, files_of
from flow_assets.connectors.hive.tables import HiveTable, HiveTableName
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import note_scan
from flow_assets.core.relations.base import PartitionedRelation, Snapshot
from flow_assets.core.relations.destination import Destination, Mode
from flow_assets.core.relations.migration import Ddl, Difference, MigrationStrategy, planned
from flow_assets.core.spark_files import spark_path
from flow_assets.engines.spark import sql
from flow_assets.storage.removal import refuse_protected
from flow_assets.storage.store import join
from flow_assets.storage.stores import Stores, scheme_of
from loader import entities
from loader.entities import Selection
from loader.errors import suggest
from loader.field_types import Column
from loader.models import Choice, Mark
from loader.resources import Resource, normalize_uri
from loader.secrets import is_secret_name
from loader.sql import quote
from loader.templating.unknown import is_unknown

if TYPE_CHECKING:
    from flow_assets.core.runtime import Runtime


class HiveWriter(Choice):
    HIVE = "hive"
    SPARK = "spark"


class HiveTableRelation(HiveStructure, PartitionedRelation):
    """A table of the Hive metastore.

    Rows are matched by name to the columns of the table as it is, and replace only their partition. The create phase
    makes the table, adds columns and changes comments. Destroying keeps the files of an `external` table.

    ```yaml
    kind: hiveTable
    table: residents
    format: parquet
    location: $basedir/residents
    schema:
      fields: [{name: id, type: int}, {name: city, description: Where they live.}]
    partitions:
      - {name: year, type: int}
    ```

    ## Reading

    Files are read in their own types and then converted, so a value that does not fit the table's type stops the build.
    That holds for Parquet, ORC, Avro, `textfile`, and Spark's CSV and JSON tables, also through a query or a view of
    the project. A column that the files lack is NULL. In a `textfile`, the header lines of
    `skip.header.line.count` are left out. The encoding of the files is not checked.

    Spark alone reads a table with another SerDe, and a `textfile` with a rare property such as `timestamp.formats` or
    `serialization.encoding`.

    ## Writing

    - All modes but `update` work. A column that the rows lack is NULL. Writing no rows leaves the partition registered
      and empty.
    - A static write goes to wherever the metastore has the partition. A dynamic write refuses to replace a partition
      outside the table's location.
    - Parquet timestamps are written as microseconds. Hive 2 needs `spark.sql.parquet.outputTimestampType=INT96`.
    - Formats other than Parquet and ORC go through a temporary external table, `flow_assets_staging_*`.
    - `textfile` cannot hold a line break or its own separators, and `avro` keeps only milliseconds. Rows that do not
      read back as they were written stop the build, unless it is `--lenient`.
    - Rejected rows go to `rejects`, or else beside a declared `location`.
    - Bucketed and transactional tables, and those with a storage handler, can only be read.
    - The metastore's statistics are not updated.

    ## Migrations

    | Difference | Policy `relaxed` | Policy `strict` |
    |---|---|---|
    | A declared column is missing | Added | Added |
    | A column is not declared | Kept | Cannot be altered |
    | A column has another type | Kept if it holds the declared type; else cannot be altered | Cannot be altered |
    | A column has another comment | Kept | Changed |
    | The partition columns differ | Cannot be altered | Cannot be altered |

    What cannot be altered fails under the strategy `alter`, and drops the table with its rows under `alter_replace`.
    The description and `properties` are set under every strategy but `never` and `fail`. The location and format never
    change. Hive has no NOT NULL, so each build checks `nullable: false` instead. A relation without a `schema` is
    neither created nor migrated.

    ## Removing

    | | Managed | `external: true` |
    |---|---|---|
    | Truncate | Drops the partitions and removes their files | The same |
    | Destroy | Drops the table and removes its files | Drops the table, and keeps the files |
    | Replace, in a migration | As destroy | Removes only the folders that builds wrote |

    Spark registers every table with a `location` as external. One that was created without `external: true` has the
    property `flow_assets.owns_files`, and counts as managed. A root, home, project or state folder is never emptied,
    nor is a table that holds [foreign files](../../storage.md#foreign-files).
    """

    kind: Literal["hiveTable"]
    table: str
    external: Annotated[bool, Mark.COSMETIC] = False
    """Whether its files stay when it is destroyed."""
    location: Annotated[str | None, Mark.PATH] = None
    """The table's folder. By default, it has the table's name and lies in the database's folder."""
    format: str | None = None
    """`textfile` (the default), `parquet`, `orc`, `avro`, `sequencefile` or `rcfile`."""
    options: dict[str, str] = {}
    """Options such as `compression`, which are stored with the table like `serdeProperties`."""
    row_format: str | None = None
    """The class of a SerDe, in place of the format's."""
    input_format: str | None = None
    """The class of an input format, in place of the format's."""
    output_format: str | None = None
    """The class of an output format, in place of the format's."""
    properties: Annotated[dict[str, str], Mark.COSMETIC] = {}
    """Table properties."""
    serde_properties: dict[str, str] = {}
    """Properties of the SerDe, such as `field.delim`."""
    writer: Annotated[HiveWriter, Mark.COSMETIC] = HiveWriter.HIVE
    """Changes nothing: Spark writes Parquet and ORC itself, and any other format through the table's SerDe."""

    @property
    def table_name(self) -> HiveTableName:
        return HiveTableName.parse(self.table, self.database).qualified

    @property
    def declared_location(self) -> str | None:
        return self.scope.uri(self.location) if self.location and self.location.strip() else None

    @property
    def partition_columns(self) -> list[Column]:
        return self.with_partitions([])

    @property
    def _format_name(self) -> str:
        return (self.format or "").strip().lower() or "textfile"

    def validate_definition(self) -> None:
        super().validate_definition()
        if self._format_name not in FORMATS and not is_unknown(self._format_name):
            raise self.error(f"Hive has no format '{self.format}'", suggest(self._format_name, FORMATS))
        if location := self.declared_location:
            scheme_of(location)

    def technologies(self) -> set[str]:
        return {"hive"} | ({self._format_name} & {"parquet", "orc", "avro"})

    def resources(self, selection: Selection) -> list[Resource]:
        """The table, and the folders of a declared location, which a file relation may share."""
        places = self.own_resources(self.table_name, selection)
        if location := self.declared_location:
            globs = Layout(location, self.partitions, None, self.scope).globs(selection) if selection else [({}, "")]
            places += [Resource(join(location, glob)) for _, glob in globs]
        return places

    def snapshot(self, selection: Selection, stores: Stores) -> HiveSnapshot:
        return combined([self.contents(self.table_name, selection, stores)], selection)

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        name = self.table_name.qualified
        note_scan("Scan ", f" spark_catalog.{name.database}.{name.table} ")
        return super().read(snapshot, execution)

    def destination(self, selection: Selection, mode: Mode, writer: str, stores: Stores) -> Destination:
        if mode is Mode.UPDATE:
            raise self.error("a Hive table cannot be written in the mode 'update'", "Use overwrite or append.")
        return HiveDestination(self, selection, mode, writer, stores)

    def written_columns(self, given: list[Column], execution: Execution) -> list[Column] | None:
        live = self.live(execution.stores)
        return live.columns if live else self.data_columns(execution)

    def verified_columns(self, execution: Execution) -> list[Column] | None:
        declared, live = self.data_columns(execution), self.live(execution.stores)
        if declared is None or live is None or live.is_view:
            return declared
        types = {column.name.lower(): column.type for column in live.columns}
        return [
            # The declared type also tells which members may be NULL.
            c if (found := types[c.name.lower()]).ddl().lower() == c.type.ddl().lower() else replace(c, type=found)
            for c in declared
            if c.name.lower() in types
        ]

    def is_loaded(self, selection: Selection, stores: Stores) -> bool:
        table = files_of(self, self.table_name, stores)
        return table.is_loaded(selection) if table else self.exists(stores)

    def is_empty(self, selection: Selection, stores: Stores) -> bool:
        table = files_of(self, self.table_name, stores)
        return table.is_empty(selection) if table else not self.exists(stores)

    def _stored_columns(self, execution: Execution) -> list[Column] | None:
        columns = self.all_columns(execution)
        return None if columns is None else columns[: len(columns) - len(self.partitions)]

    def _differences(self, live: HiveTable, execution: Execution) -> list[Difference]:
        if (columns := self._stored_columns(execution)) is None:
            return []
        if live.is_view:
            return [Difference("it is a view", [*self.dropping(live, False), self._creating(execution)])]
        return differences(live, columns, self.partition_columns, self.policy)

    def _relabelling(self, live: HiveTable) -> list[Ddl]:
        """The DDL that updates the comment and properties. These never fail a migration or replace the table."""
        wanted = {key: value for key, value in self.properties.items() if not is_secret_name(key)}
        wanted |= {"comment": self.summary} if self.summary else {}
        found = live.properties | {"comment": live.comment or ""}
        changed = {key: value for key, value in wanted.items() if found.get(key) != value}
        is_due = changed and self.schema_ and self.strategy not in (MigrationStrategy.NEVER, MigrationStrategy.FAIL)
        return [Ddl(f"ALTER TABLE {live.name.sql} SET TBLPROPERTIES {pairs(changed)}")] if is_due else []

    def fits(self, live: HiveTable, execution: Execution) -> bool:
        return not (self._differences(live, execution) or self._relabelling(live))

    def statements(self, execution: Execution) -> list[Ddl]:
        if (live := self.live(execution.stores)) is None:
            return [self._creating(execution)]

        def replacing() -> list[Ddl]:
            return [*self.dropping(live, loses_data=True), self._creating(execution)]

        ddl = planned(f"the table {live.name}", self._differences(live, execution), self.strategy, replacing)
        return ddl if any(each.statement.startswith("DROP") for each in ddl) else ddl + self._relabelling(live)

    def _creating(self, execution: Execution) -> Ddl:
        if not (columns := self._stored_columns(execution)):
            raise self.error(
                f"there is no table {self.table_name}, and no columns to create it with", "Add a 'schema'."
            )
        usual, location = FORMATS[self._format_name], self.declared_location
        if location:
            refuse_protected(location, self.scope.project, "keep a table in")
        elif self.external:
            location = self._usual_location(execution.stores)
        storage = Storage(
            self.row_format or usual.serde,
            self.input_format or usual.input_format,
            self.output_format or usual.output_format,
            self.options | self.serde_properties,
        )
        properties = self.properties | ({OWNS_FILES: "true"} if location and not self.external else {})
        table = NewTable(self.table_name, columns, self.partition_columns, storage, comment=self.summary)
        return Ddl(replace(table, location=location and spark_path(location), properties=properties).sql)

    def _usual_location(self, stores: Stores) -> str:
        database, catalog = str(self.table_name.database), catalog_of(stores)
        with catalog.session() as spark:
            if spark.catalog.databaseExists(database):
                folder = catalog.folder_of(quote(database))
            else:
                # The database does not exist yet, so this path is only shown in a plan.
                folder = normalize_uri(f"{spark.conf.get('spark.sql.warehouse.dir')}/{database.lower()}.db")
        return join(folder, self.table_name.table.lower())

    def truncate(self, selection: Selection, runtime: Runtime) -> None:
        if live := self.live(runtime.stores):
            if reason := live.why_not_plain_files:
                raise BuildError(f"cannot truncate {live.name}: {reason}")
            TableFiles(self, live, runtime.stores).truncate(selection)

    def refuse_removal(self, selection: Selection | None, stores: Stores) -> None:
        table = files_of(self, self.table_name, stores)
        if table and (selection is not None or self.owns_files(table.live)):
            table.guarded_places("destroy" if selection is None else "truncate", selection or {})

    def partitions_outside(self, selections: Sequence[Selection], stores: Stores) -> list[str]:
        if (table := files_of(self, self.table_name, stores)) is None:
            return [str(self.table_name.resource)]
        named = {partition for selection in selections for partition in table.registered(selection)}
        return [f"{self.table_name.resource}/{each.path}" for each in table.registered({}) if each not in named]

    def owns_files(self, live: HiveTable) -> bool:
        return super().owns_files(live) and not self.external

    def destroy(self, runtime: Runtime) -> None:
        if (live := self.live(runtime.stores)) is None:
            return
        if self.external and live.is_managed:
            raise BuildError(
                f"refusing to destroy {live.name}: it is declared external, but is managed, so its files would go too",
                hint="Remove 'external: true' if they may go.",
            )
        self.before_dropping(live, self.owns_files(live), runtime.stores)
        catalog_of(runtime.stores).run(live.name, [ddl.statement for ddl in self.dropping(live, False)])

    def rejects_relation(self) -> entities.Relation | None:
        if self.rejects or not (location := self.declared_location):
            return super().rejects_relation()
        return rejects_beside(self, location)
