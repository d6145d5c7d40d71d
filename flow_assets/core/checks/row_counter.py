"""Counts the rows that fail each of many conditions, and keeps a few, in one pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from flow_assets.engines.spark import F, sql
from loader.errors import counted
from loader.secrets import redact

SAMPLES = 5
_LONGEST_SAMPLE = 1000


@dataclass(frozen=True)
class CheckVerdict:
    passed: bool
    failing: int | None = None
    samples: list[str] = field(default_factory=list)
    unit: str = "failing row"
    detail: str = ""
    """The message of a check that has no count."""
    ran: bool = True

    @property
    def problem(self) -> str:
        if not self.ran:
            return f"could not run: {self.detail}"
        return (self.detail or "failed") if self.failing is None else counted(self.failing, self.unit)


def count_failures(frame: sql.DataFrame, flags: Sequence[sql.Column]) -> list[CheckVerdict]:
    # One array, since Spark takes long to plan thousands of computed columns.
    marks = F.array(*(F.when(flag, index) for index, flag in enumerate(flags))).alias("marks")
    # Spark moves no filter past the position, and so works out each flag once.
    position = F.monotonically_increasing_id().alias("position")
    rows = frame.select(F.struct("*").alias("row"), position, marks)
    failures = (
        rows.where(F.array_max("marks").isNotNull())
        .select("row", "position", F.explode("marks").alias("flag"))
        .where("flag IS NOT NULL")
    )
    firsts = F.transform(F.min_by("row", "position", SAMPLES), as_sample)
    found = {
        flag: CheckVerdict(False, count, sorted(set(map(redact, samples))))
        for flag, count, samples in failures.groupBy("flag").agg(F.count("*"), firsts).collect()
    }
    return [found.get(index, CheckVerdict(True, 0)) for index in range(len(flags))]


def as_sample(row: sql.Column) -> sql.Column:
    return F.substring(F.to_json(row, {"ignoreNullFields": "false"}), 1, _LONGEST_SAMPLE)
