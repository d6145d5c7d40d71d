"""Calls the user's function on each record. This runs on Spark's executors, or on Sail in the build's process."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from flow_assets.core.user_code.importing import Code
from flow_assets.core.user_code.values import Codec, Spec, UnfitValue, codec

_ROWS_AT_ONCE = 10_000
_LONGEST_REASON = 2000


@dataclass(frozen=True)
class RecordCaller:
    """Turns Arrow batches with a column of records into batches of `row`, `record`, `reason` and `taken`.

    Each result is one of: a `row`; a rejected `record` with its `reason`; a count of records `taken`; or a `reason`
    alone, for why the function cannot be called at all.
    """

    code: Code
    name: str
    arguments: dict[str, Any]
    given: Spec
    wanted: Spec
    secrets: list[str]

    def results(self, batches: Iterable[Any]) -> Iterator[Any]:
        given, wanted = codec(self.given), codec(self.wanted)
        types = {"row": wanted.arrow, "record": given.arrow, "reason": pa.string(), "taken": pa.int64()}

        def batch_of(**columns: Any) -> Any:
            count = len(next(iter(columns.values())))
            arrays = [columns.get(name, [None] * count) for name in types]
            return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(types))

        # On Sail this runs in threads of the build's process, and only the first may put stdout back.
        with nullcontext() if sys.stdout is sys.stderr else redirect_stdout(sys.stderr):
            try:
                function = getattr(self.code.load(), self.name)
            except (Exception, SystemExit) as error:
                yield batch_of(reason=[self._presentable(self.code.explain(error))])
                return
            for batch in batches:
                records, rows, reasons = batch.column(0), [], {}
                for index, record in enumerate(records):
                    try:
                        rows += self._rows(function, given.plain(record.as_py()), wanted)
                    except MemoryError:
                        raise
                    except (Exception, SystemExit) as error:
                        reasons[index] = self._presentable(self._reason(function, error))
                    if len(rows) >= _ROWS_AT_ONCE:
                        yield batch_of(row=rows)
                        rows = []
                if rows:
                    yield batch_of(row=rows)
                if reasons:
                    yield batch_of(record=records.take(list(reasons)).cast(given.arrow), reason=list(reasons.values()))
                yield batch_of(taken=[len(records)])

    def _rows(self, function: Callable[..., Any], record: dict[str, Any], wanted: Codec) -> list[Any]:
        result = function(record, **self.arguments)
        is_many = isinstance(result, Iterable) and not isinstance(result, Mapping | str | bytes)
        return [wanted.fitted(row) for row in (result if is_many else [result]) if row is not None]

    def _reason(self, function: object, error: BaseException) -> str:
        if isinstance(error, UnfitValue):
            return f"{self.code.definition_of(function)}: the result does not fit: {error}"
        explained = self.code.explain(error)
        return explained if self.code.place_of(error) else f"{self.code.definition_of(function)}: {explained}"

    def _presentable(self, reason: str) -> str:
        for secret in self.secrets:
            reason = reason.replace(secret, "***")
        return reason[:_LONGEST_REASON].encode(errors="backslashreplace").decode()
