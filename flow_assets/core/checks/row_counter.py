"""Counts the rows that fail each of many conditions in one pass, and fetches samples in at most two more."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from flow_assets.engines.base import ANY_ORDER
from flow_assets.engines.spark import F, sql
from loader.errors import counted
from loader.secrets import redact

SAMPLES = 5
_LONGEST_SAMPLE = 1000
_MANY_FLAGS = 100
_FIRST_ROWS = 100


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
    """Returns a verdict for each flag, which is true for a failing row. Clean rows are read once."""
    counts = _counts(frame, dict(enumerate(flags)))
    samples = _samples(frame, {index: flags[index] for index in counts}, counts) if counts else {}
    found = {i: CheckVerdict(False, count, sorted(set(map(redact, samples[i])))) for i, count in counts.items()}
    return [found.get(index, CheckVerdict(True, 0)) for index in range(len(flags))]


def as_sample(row: sql.Column) -> sql.Column:
    # Spark ignores `forMessage`. It lets Sail use its own spelling of a rare value, so that no Java is needed.
    return F.substring(F.to_json(row, {"ignoreNullFields": "false", "forMessage": "true"}), 1, _LONGEST_SAMPLE)


def _counts(frame: sql.DataFrame, flags: Mapping[int, sql.Column]) -> dict[int, int]:
    """Counts the rows of each flag that has any."""
    if len(flags) > _MANY_FLAGS:
        # Spark takes long to plan thousands of computed columns.
        return {int(flag): count for flag, count in _failures(frame, flags).groupBy("flag").count().collect()}
    # A flag may hold a window function, which cannot stand inside an aggregate. The row refuses an aggregate as a flag.
    rows = frame.select(F.struct("*").alias("row"), *(flag.alias(f"flag{index}") for index, flag in flags.items()))
    (counts,) = rows.agg(*(F.count_if(f"flag{index}") for index in flags)).collect()
    return {index: count for index, count in zip(flags, counts, strict=True) if count}


def _samples(frame: sql.DataFrame, flags: Mapping[int, sql.Column], counts: dict[int, int]) -> dict[int, list[str]]:
    """The first failing rows serve the flags that fail often, and one more pass serves all the others."""
    sample = as_sample(F.col("row"))
    samples: dict[int, list[str]] = {index: [] for index in flags}
    first = _failing_rows(frame, flags).select("flags", sample)
    for failed, text in first.take(min(sum(counts.values()), _FIRST_ROWS)):
        for index in failed.split(","):
            samples[int(index)].append(text)
    if short := {index: flag for index, flag in flags.items() if len(samples[index]) < min(counts[index], SAMPLES)}:
        samples |= {index: [] for index in short}
        rank = F.row_number().over(sql.Window.partitionBy("flag").orderBy(ANY_ORDER))
        ranked = _failures(frame, short).withColumn(ANY_ORDER, F.col("flag")).withColumn("rank", rank)
        for index, text in ranked.where(F.col("rank") <= SAMPLES).select("flag", sample).collect():
            samples[int(index)].append(text)
    return {index: texts[:SAMPLES] for index, texts in samples.items()}


def _failing_rows(frame: sql.DataFrame, flags: Mapping[int, sql.Column]) -> sql.DataFrame:
    """Each `row` that fails, with the numbers of its `flags` as text, such as `0,7`."""
    failed = F.concat_ws(",", *(F.when(flag, str(index)) for index, flag in flags.items()))
    return frame.select(F.struct("*").alias("row"), failed.alias("flags")).where(F.col("flags") != "")


def _failures(frame: sql.DataFrame, flags: Mapping[int, sql.Column]) -> sql.DataFrame:
    """Each `row` that fails, once for each `flag` that it fails."""
    return _failing_rows(frame, flags).select("row", F.explode(F.split("flags", ",")).alias("flag"))
