from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from flow_assets.checks.base import ColumnCheck, Subject
from flow_assets.checks.keys import REPEATED_KEY, KeyCheck, Paths
from flow_assets.spark import F, sql
from flow_assets.spark.tally import SAMPLES, Verdict, as_sample
from loader.secrets import redact


class UniqueCheck(KeyCheck, ColumnCheck):
    """No value is repeated. NULLs are skipped.

    ```yaml
    kind: unique
    ```
    """

    kind: Literal["unique"]

    def expectation(self) -> str:
        return "is unique"

    def key(self, subject: Subject) -> Paths:
        return [subject.path]


def judge_together(placed: Sequence[tuple[UniqueCheck, Subject]]) -> list[Verdict]:
    """What each check would say of the same rows, in one pass for all columns of a type."""
    by_type: dict[tuple[str, ...], dict[int, sql.Column]] = {}
    for index, (check, subject) in enumerate(placed):
        sides = [subject] if subject.existing is None else [subject, replace(subject, frame=subject.existing)]
        values = by_type.setdefault(tuple(side.data_type.json() for side in sides), {})
        values[index] = F.when(check.applies(subject), subject.column) if check.filter else subject.column
    verdicts = [Verdict(True, 0)] * len(placed)
    for values in by_type.values():
        for place, count, samples in _repeats(placed[0][1], list(values.values())):
            index = list(values)[place]
            name = json.dumps(".".join(placed[index][1].path), ensure_ascii=False)
            named = {redact(sample.replace('"value"', name, 1)) for sample in samples}
            verdicts[index] = Verdict(False, count, sorted(named), REPEATED_KEY)
    return verdicts


def _repeats(subject: Subject, values: list[sql.Column]) -> list[sql.Row]:
    def cells_of(rows: sql.DataFrame, new: bool) -> sql.DataFrame:
        return rows.select(F.posexplode(F.array(*values)).alias("place", "value"), F.lit(new).alias("new"))

    cells = cells_of(subject.frame, True)
    cells = cells if subject.existing is None else cells.union(cells_of(subject.existing, False))
    groups = cells.where("value IS NOT NULL").groupBy("place", "value")
    repeated = groups.agg(F.count("*").alias("__rows"), F.max("new").alias("new")).where("__rows > 1 AND new")
    samples = F.transform(F.max_by(F.struct("value", "__rows"), "__rows", SAMPLES), as_sample)
    return repeated.groupBy("place").agg(F.count("*"), samples).collect()
