from __future__ import annotations

from typing import Literal

from flow_assets.core.execution import Execution
from flow_assets.core.mapping import Mapping
from flow_assets.engines.spark import sql
from flow_assets.kinds.inline_records import Records
from flow_assets.kinds.mocks import original_of, shape_fingerprint
from loader.entities import Read
from loader.references import Ref


class MockMapping(Mapping):
    """Has the outputs and columns of another mapping, and only the rows that are written here.

    The original is never computed, and its sources need not exist if they declare a schema.

    ```yaml
    kind: mock
    mapping: people
    records:
      - [1, Oslo, 30]
      - {id: 2}
    ```
    """

    kind: Literal["mock"]
    mapping: str | None = None
    """The mapping to imitate, ignoring any override of it. By default, the one that this mapping overrides."""
    records: Records = Records()
    """The rows, as for `values`. They need an original with one output."""

    def outputs(self) -> list[str]:
        with original_of(self, self.mapping) as original:
            outputs: list[str] = original.outputs()
        if self.records and len(outputs) != 1:
            raise self.error(f"'records' need a mapping with one output, and {original.label} has {len(outputs)}")
        return outputs

    def own_reads(self) -> list[Read]:
        # Nothing is read, but this is where `check` learns of a missing original.
        self.outputs()
        return []

    def fingerprint(self) -> object:
        return [super().fingerprint(), shape_fingerprint(self, self.mapping)]

    def frames(self, execution: Execution) -> dict[str, sql.DataFrame]:
        outputs = self.outputs()
        with original_of(self, self.mapping) as original:
            shapes = {name: execution.describe(Ref("mapping", f":{name}", self.origin, original)) for name in outputs}
        # Spark may infer that a column is not nullable. Nobody declared that, so a record may leave it out.
        records = self.records
        return {name: records.frame(execution.spark, records.admitted_by(shape)) for name, shape in shapes.items()}
