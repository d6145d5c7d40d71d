from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from flow_assets.common.errors import BuildError
from flow_assets.common.standard_output import output_to_stderr
from flow_assets.connectors.files.kinds.file import FileRelation
from flow_assets.core.conversion.column_metadata import declared_columns_of, declared_frame, declaring
from flow_assets.core.digests import digest
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import UNKNOWN, Columns, Traced
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.core.relations.implied import implied_by
from flow_assets.core.relations.subscription import is_topic
from flow_assets.core.user_code.names import PythonName
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.session import temporary_settings
from flow_assets.engines.spark.types import column, columns_of
from flow_assets.kinds.mappings.declaring import DeclaringMapping
from flow_assets.storage.build_record import REJECT_REASON, REJECT_RECORD, REJECT_SOURCE
from loader.entities import Read, reads_of
from loader.errors import counted
from loader.models import AlsoSpelled, Choice, Mark

if TYPE_CHECKING:
    from flow_assets.core.user_code.function import UserFunction

_WHOLE_JSON = {
    "ignoreNullFields": "false",
    "timeZone": "UTC",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


class PythonMode(Choice):
    FRAMES = "frames"
    RECORDS = "records"


class PythonMapping(DeclaringMapping, FilteredMapping):
    """Calls a Python function of yours, on whole DataFrames or on each record.

    On records, it is given a dict and returns None, a dict or several. They have to fit `schema` or `columns`, by
    default the input's. A record for which it raises, or returns what does not fit, is rejected.

    ```yaml
    kind: python
    input: people
    function: people.py:at_least
    mode: records
    arguments: {age: 18}
    ```

    With `people.py` in the project's folder:

    ```python
    def at_least(person, age: int):
        return person if (person["age"] or 0) >= age else None
    ```

    `file.py:name` starts at the project's folder. `package.module:name` may be in the project or installed. A
    parameter's type is that of its annotation or default.

    ## On DataFrames

    The function takes a Spark DataFrame for each input, and returns one. It runs in the process of the build, and also
    on empty inputs whenever the mapping's columns are needed. Use only the DataFrame API, since the session may be
    Spark Connect. The target is built on Spark, never on Sail.

    ## On records

    The function returns `None` for no row, a dict for one row, or a list or generator of dicts. It runs on Spark's
    executors, or on Sail in the process of the build, in no set order. A build computes the results once, but Spark may
    repeat a task or take a target over from Sail, and each target calls the function again.

    | Column type | Python value |
    |---|---|
    | Text, integers, `float` and `double`, `boolean`, `binary` | `str`, `int`, `float`, `bool`, `bytes` |
    | `decimal`, `date` | `Decimal`, `date` |
    | `timestamp` | A `datetime` in UTC. One that you return without a zone is taken as UTC. |
    | `struct`, `map`, `array` | `dict`, `dict`, `list` |
    | NULL | `None`, or a key that you leave out |

    A record is rejected, with all of its rows, if a result has an unknown key, `"5"` or `5.0` for an integer, a number
    out of range, or `None` where the schema forbids it.

    ## Changes and imports

    - The fingerprint covers the text of the function's file, and of every project file that it imports, directly or
      not. List files that are loaded with `importlib` under `reads`.
    - If `function` names an installed module, the source of its whole package counts. Other libraries do not.
    - A function that reads the clock (`F.current_date()`, `datetime.now()`, `time.time()`), itself or through code in
      those files, is built every time.
    - The project's files are sent to the executors. Other packages, including pyarrow, have to be installed there.
    - `check` and `plan` do not run the code. `check` finds a missing file or function, and a syntax error.
    - What you `print` goes to Spark's log. `-X` shows it, unless the function is on records and Spark runs elsewhere.
    - Column lineage ends at the function.
    """

    kind: Literal["python"]
    inputs_: Annotated[list[MappingRef], AlsoSpelled("input")]
    """The function's first arguments, in order. On records, there is one."""
    function: PythonName
    """`file.py:name`, or `package.module:name`."""
    mode: PythonMode = PythonMode.FRAMES
    """What the function takes and returns."""
    arguments: dict[str, str] = {}
    """Passed by name. Text, unless the parameter is an `int`, `float`, `bool`, `Decimal` or `date`."""
    max_rejected_percent: Annotated[float | None, Field(ge=0, le=100), Mark.VERIFIES] = None
    """The build fails if more of the records are rejected. By default it fails if all are, unless a topic is read."""
    reads: Annotated[list[str], Mark.PATH] = []
    """The files, folders or globs that the code opens, from the project's folder. A change to one rebuilds the rows."""

    def validate_definition(self) -> None:
        if not self.inputs_ or (self.may_reject and len(self.inputs_) > 1):
            raise self.error(f"the function needs inputs, and exactly one on records; it has {len(self.inputs_)}")
        if not self.may_reject and (self.states_columns or self.max_rejected_percent is not None):
            hint = "Set 'mode: records' if the function takes one record at a time."
            raise self.error("a function on DataFrames has no 'schema', 'columns' or 'maxRejectedPercent'", hint)
        self.function.require()
        _ = self._opened

    @cached_property
    def _opened(self) -> list[Read]:
        """The files under `reads` as relations, so that they order the targets and sensors watch them."""
        files = (
            FileRelation(kind="file", name=path, location=self._place(path), format="binaryFile") for path in self.reads
        )
        return [Read(implied_by(self, relation), {}) for relation in files]

    def _place(self, path: str) -> str:
        return path if "://" in path else f"file://{self.scope.project.basedir / path}"

    def own_reads(self) -> list[Read]:
        return self._opened

    @property
    def may_reject(self) -> bool:
        return self.mode is PythonMode.RECORDS

    def transform(self, execution: Execution) -> sql.DataFrame:
        from flow_assets.core.user_code.function import UserFunction

        frames = [execution.frame(ref) for ref in self.inputs_]
        # A module may read the files as it is imported, so it is imported again when they change.
        opened = [execution.inputs.versions(read) for read in self._opened]
        name = replace(self.function, data_version=digest(opened)) if opened else self.function
        function = UserFunction(name, len(frames), self.arguments)
        if self.mode is PythonMode.FRAMES:
            return function.on_frames(frames)
        return self._on_records(function, frames[0], execution)

    def _on_records(self, function: UserFunction, frame: sql.DataFrame, execution: Execution) -> sql.DataFrame:
        # That a column of the input holds no NULL says nothing of the function's results.
        inherited = [each.made_nullable() for each in declared_columns_of(frame.schema)]
        wanted = self.wanted_columns(execution) if self.states_columns else inherited
        if execution.only_describes:
            return declared_frame(execution.spark, wanted)
        results = _kept(function.on_records(frame, columns_of(frame.schema), wanted), execution)
        self._judge(results)
        rejects = results.where(F.col("record").isNotNull()).select(
            F.lit(self.label).alias(REJECT_SOURCE),
            F.to_json("record", _WHOLE_JSON).alias(REJECT_RECORD),
            F.col("reason").alias(REJECT_REASON),
        )
        execution.reject(self, rejects)
        return results.where(F.col("row").isNotNull()).select(*(declaring(column("row", c.name), c) for c in wanted))

    def _judge(self, results: sql.DataFrame) -> None:
        no_call = F.min(F.when(F.col("record").isNull(), F.col("reason")))
        taken, rejected, reason, obstacle = results.agg(
            F.sum("taken"), F.count("record"), F.min("reason"), no_call
        ).collect()[0]
        if obstacle:
            hint = "Install the packages that it needs on every executor."
            raise BuildError(f"an executor cannot import {self.function.module}: {obstacle}", hint=hint)
        limit = self.max_rejected_percent
        if limit is None and any(map(is_topic, reads_of(self.inputs_))):
            # A batch from a topic may consist of one bad message.
            limit = 100
        if rejected and (rejected == taken if limit is None else rejected * 100 > limit * taken):
            raise BuildError(
                f"{rejected:,} of {counted(taken, 'record')} would be rejected, such as at {reason}",
                hint="Mend the function, or allow more with 'maxRejectedPercent'.",
            )

    def lineage(self, tracer: Tracer) -> Columns:
        """Trace only the column names, since the function's sources for a value are unknown."""
        if self.states_columns:
            return self.constant_columns()
        given = tracer.columns(self.inputs_[0])
        return Columns.of(Traced(c.name) for c in given.visible) if self.may_reject and not given.rest else UNKNOWN

    def why_spark(self) -> str | None:
        return "Python on DataFrames" if self.mode is PythonMode.FRAMES else None


def _kept(frame: sql.DataFrame, execution: Execution) -> sql.DataFrame:
    """Cache the rows, so that the function runs once however often they are used."""
    if not execution.engine.caches:
        # The function runs in this process.
        with output_to_stderr():
            return frame.localCheckpoint()
    # A view fixes the plan. Spark Connect would analyse it anew, and miss the cache for a new seed of `rand()`.
    fixed = execution.spark.table(execution.view(frame))
    # Without this, each of a shuffle's 200 partitions becomes a Python task and a file.
    with temporary_settings(execution.spark, {"spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true"}):
        execution.at_end(fixed.persist().unpersist)
    return fixed
