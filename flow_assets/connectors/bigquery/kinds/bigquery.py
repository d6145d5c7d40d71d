from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from flow_assets.common.errors import MissingInput
from flow_assets.core.execution import Execution
from flow_assets.core.relations.base import PartitionedRelation, Snapshot, StoredPartition
from flow_assets.core.relations.declared_schema import absent_columns
from flow_assets.core.relations.destination import Destination, Mode
from flow_assets.core.relations.table_resources import partition_resources, table_resource
from flow_assets.engines.spark import sql
from flow_assets.storage.store import join
from flow_assets.storage.stores import Stores
from loader.entities import Selection
from loader.errors import located
from loader.models import Mark
from loader.references import ProjectFile
from loader.resources import Resource
from loader.templating.unknown import is_unknown

if TYPE_CHECKING:
    from flow_assets.connectors.bigquery.table import BigQueryTable
    from flow_assets.core.runtime import Runtime

_NAMES = {"project": r"[a-z0-9][a-z0-9.:-]*", "dataset": r"[A-Za-z0-9_]+", "table": r"[\w -]+"}
_MOST_CLUSTERED = 4


@dataclass(frozen=True)
class _Days(Snapshot):
    selection: Selection = field(default_factory=dict)


class BigQueryRelation(PartitionedRelation):
    """A table in Google BigQuery. It needs the extra `bigquery`.

    Rows are staged as Parquet, verified, and published by one load job. The first write creates the table.
    `partitions` may have one column of type `date`, by whose days the table is then partitioned.

    ```yaml
    kind: bigquery
    project: my-project
    dataset: shop
    table: visits
    clusterBy: city
    ```

    Without a `schema`, the rows or the table decide the columns. `staging` may be local, or on S3 or HDFS.

    ## Types

    | Declared type | BigQuery | Without a schema, read as |
    |---|---|---|
    | Integers | `INT64` | `bigint` |
    | `float`, `double` | `FLOAT64` | `double` |
    | `decimal(p,s)` | `NUMERIC(p,s)` | `decimal` |
    | The same, beyond 9 places or 29 whole digits | `BIGNUMERIC(p,s)` | `decimal`; text beyond 38 digits |
    | Text, `binary`, `boolean`, `date` | `STRING`, `BYTES`, `BOOL`, `DATE` | The same |
    | `timestamp`, `timestamp_ntz` | `TIMESTAMP`, `DATETIME` | The same |
    | `struct`, `array` | `RECORD`, `REPEATED` | The same |
    | `map` | `REPEATED RECORD` of `key` and `value` | An array of structs |
    | Cannot be written | `TIME`, `JSON`, `GEOGRAPHY`, `INTERVAL`, `RANGE` | Text |

    BigQuery stores a NULL array or map as an empty one. An array that holds NULL, or directly holds arrays or maps, is
    refused. Columns are never `REQUIRED`, since `nullable: false` is checked before the load. Writing fails if a
    column's type cannot take the values. Reading fails if the declared type would change a value, or if the table lacks
    a declared column that is not `optional`.

    ## Load jobs and build records

    A whole table is overwritten with `WRITE_TRUNCATE_DATA`, which keeps its constraints and row access policies. With
    an `endpoint`, `WRITE_TRUNCATE` is used. A call that fails for a temporary reason is retried for two minutes, and an
    upload or job three times within 65 s.

    A second load job records the build, with the table's or day's version: its creation time, modification time and row
    count. A target is skipped, and a source counts as unchanged, only while that version stays the same. So a kill
    between the two jobs causes a rebuild.

    The id of an append's job derives from the table and the batch, and BigQuery accepts each id once. An append, or a
    target that uses `previous`, also writes its record beforehand, and that record counts once the job has succeeded.
    After an interruption the next build looks the job up, for which another account needs `bigquery.jobs.get`. Appends
    are remembered until the table or day is emptied, overwritten or dropped.

    ## Limits

    - Only days from 1960-01-01 to 2159-12-31 can be selected, because BigQuery keeps all others in one partition.
    - BigQuery has quotas for a table's daily load jobs, its partitions, and the partitions of one job. A build that
      exceeds one fails, and is not retried. Append in batches, and write a long history day by day.
    - Descriptions are cut to 16,384 characters for a table, and 1,024 for a column.
    - BigQuery checks the names and nesting of columns when the table is created or widened.
    - Reads fetch 20,000 rows at a time. A killed reader can leave files under `_reading/` in your `staging` folder.
    """

    is_containable: ClassVar[bool] = False
    is_created_by_writing: ClassVar[bool] = True

    kind: Literal["bigquery"]
    project: str
    """The Google Cloud project that holds the dataset and runs the jobs."""
    dataset: str
    """The dataset, which is created if it does not exist."""
    table: str
    """The table's name within the dataset."""
    cluster_by: Annotated[list[str], Mark.COSMETIC] = []
    """Up to four columns that a new table is clustered by."""
    location: Annotated[str | None, Mark.COSMETIC] = None
    """The region of a new dataset, such as `EU`."""
    key_file: Annotated[ProjectFile | None, Mark.COSMETIC] = None
    """The JSON key of a service account. Without one, the application default credentials are used."""
    endpoint: str | None = None
    """The URL of an emulator. No credentials are sent to it."""
    staging: Annotated[str | None, Mark.COSMETIC] = None
    """A folder for staged rows, by default in the state folder. A cluster needs one that it can reach."""

    def validate_definition(self) -> None:
        super().validate_definition()
        for key, pattern in _NAMES.items():
            if not is_unknown(name := getattr(self, key)) and not re.fullmatch(pattern, name):
                raise self.error(f"'{name}' cannot be the name of a BigQuery {key}", "Give each under its own key.")
        if [key.type.name for key in self.partitions] not in ([], ["date"]):
            raise self.error("a BigQuery table can have one partition column, of type date", "Use 'clusterBy' too.")
        if len(self.cluster_by) > _MOST_CLUSTERED:
            raise self.error(f"BigQuery clusters by at most {_MOST_CLUSTERED} columns")
        self.require_declared("'clusterBy'", self.cluster_by)
        if self.endpoint and self.key_file:
            raise self.error("an 'endpoint' is reached without credentials", "Leave out 'keyFile' or 'endpoint'.")
        if self.endpoint and not (is_unknown(self.endpoint) or re.match(r"https?://[^/]", self.endpoint)):
            raise self.error(f"the endpoint '{self.endpoint}' has to start with http:// or https://")

    def technologies(self) -> set[str]:
        return {"bigquery"}

    def structure(self) -> list[Resource]:
        return [table_resource("bigquery", self.project, self.dataset, self.table)]

    def resources(self, selection: Selection) -> list[Resource]:
        return partition_resources(self.structure()[0], self.partitions, selection)

    def _require_client(self) -> None:
        try:
            import google.cloud.bigquery  # noqa: F401
        except ImportError as error:
            hint = "Run: pip install 'flow-assets[bigquery]'"
            raise self.error("BigQuery needs the package google-cloud-bigquery", hint) from error

    @cached_property
    def remote(self) -> BigQueryTable:
        """The client for the table. Making it looks for credentials, which may contact Google."""
        self._require_client()
        from flow_assets.connectors.bigquery.table import BigQueryTable, connect

        with located(self.origin.location, self.label):
            client = connect(self.project, self.endpoint, self.key_file.path if self.key_file else None)
        return BigQueryTable(client, self.dataset, self.table)

    def days(self, selection: Selection) -> list[BigQueryTable]:
        return [self.remote.on(day) for days in selection.values() for day in days] if selection else [self.remote]

    def staging_folder(self, stores: Stores) -> str:
        root = stores.staging_folder(self.staging, "bigquery")
        return join(root, f"{self.project}.{self.dataset}.{self.table}".replace(":", "_"))

    def snapshot(self, selection: Selection, stores: Stores) -> Snapshot:
        parts = self.days(selection)
        from flow_assets.connectors.bigquery.structure import fitting
        from flow_assets.connectors.bigquery.table import version_of

        live = fitting(self, self.remote.require())
        if selection and len(parts) == 1 and not self.is_loaded(selection, stores):
            raise MissingInput(f"the BigQuery table {self.remote} has no rows of {parts[0].day}")
        found = {str(part): version_of(part.find() if selection else live) for part in parts}
        versions = {name: version for name, version in found.items() if version}
        is_known = versions == found and not live.streaming_buffer
        return _Days(versions if is_known else None, live.modified.timestamp() if live.modified else 0.0, selection)

    def stored_partitions(
        self, selection: Selection, snapshot: Snapshot, stores: Stores
    ) -> list[StoredPartition] | None:
        from flow_assets.connectors.bigquery.manifests import BigQueryManifests

        if not selection:
            return None
        ((name, days),) = selection.items()
        live = self.remote.require()
        entries = {day: BigQueryManifests(self.remote.on(day)).find(live) for day in days}
        return [
            StoredPartition({name: day}, entry.manifest.build if entry else None)
            for day, entry in entries.items()
            if entry or self.is_loaded({name: [day]}, stores)
        ]

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        from flow_assets.connectors.bigquery.reading import read_rows

        assert isinstance(snapshot, _Days)
        frame = read_rows(self, self.days(snapshot.selection), execution)
        absent = absent_columns(self, frame.columns, f"the table {self.remote}", execution)
        return self.as_input(frame.select("*", *absent), execution)

    def destination(self, selection: Selection, mode: Mode, writer: str, stores: Stores) -> Destination:
        self._require_client()
        from flow_assets.connectors.bigquery.destination import BigQueryDestination

        if mode is Mode.UPDATE or (mode is Mode.OVERWRITE_DYNAMIC and self.partitions and not selection):
            raise self.error(
                f"a BigQuery table cannot be written in the mode '{mode}'",
                "Use 'append', or 'overwrite' for the table or for the target's 'partition'.",
            )
        return BigQueryDestination(self, selection, mode, writer, stores)

    def exists(self, stores: Stores) -> bool:
        return self.remote.find() is not None

    def is_loaded(self, selection: Selection, stores: Stores) -> bool:
        each = [{name: [day]} for name, days in selection.items() for day in days] if selection else [{}]
        return any(self.destination(one, Mode.OVERWRITE, "", stores).published().loaded for one in each)

    def has_remains(self, stores: Stores) -> bool:
        table = self.remote
        from flow_assets.connectors.bigquery.manifests import BigQueryManifests

        return self.exists(stores) or BigQueryManifests(table).exists()

    def is_as_declared(self, stores: Stores) -> bool:
        live = self.remote.find()
        from flow_assets.connectors.bigquery.structure import fields_for

        columns = self.with_partitions(self.declared_columns() or [])
        return live is not None and fields_for(columns, live) == live.schema

    def create(self, runtime: Runtime) -> None:
        """Create the table. Without a schema, the first write does that."""
        self._require_client()
        from flow_assets.connectors.bigquery.structure import ensure

        with runtime.execution() as execution:
            if columns := self.all_columns(execution):
                ensure(self, columns)

    def _refuse_foreign(self, parts: list[BigQueryTable], runtime: Runtime) -> None:
        from flow_assets.connectors.bigquery.manifests import BigQueryManifests

        if not runtime.take_over and (live := self.remote.find()):
            for part in parts:
                BigQueryManifests(part).refuse_foreign({runtime.project.name, self.scope.project.name}, live)

    def truncate(self, selection: Selection, runtime: Runtime) -> None:
        if (live := self.remote.find()) is None:
            return
        from flow_assets.connectors.bigquery.manifests import BigQueryManifests
        from flow_assets.connectors.bigquery.structure import fitting

        fitting(self, live)
        with self.destination({}, Mode.OVERWRITE, "", runtime.stores).lock():
            self._refuse_foreign(self.days(selection), runtime)
            for part in self.days(selection):
                BigQueryManifests(part).forget()
                part.clear()

    def destroy(self, runtime: Runtime) -> None:
        live = self.remote.find()
        from flow_assets.connectors.bigquery.manifests import BigQueryManifests

        if live and live.table_type != "TABLE":
            raise self.error(f"refusing to destroy {self.remote}, which is of type {live.table_type}")
        with self.destination({}, Mode.OVERWRITE, "", runtime.stores).lock():
            self._refuse_foreign([self.remote], runtime)
            BigQueryManifests(self.remote).forget()
            self.remote.drop()

    def why_spark(self) -> str | None:
        return "BigQuery"
