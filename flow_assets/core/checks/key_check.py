"""The base class and the queries of the checks for repeated keys."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from flow_assets.core.checks.base import Check, Subject
from flow_assets.core.checks.row_counter import SAMPLES, CheckVerdict, as_sample, count_failures
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.conditions import any_of
from flow_assets.engines.spark.types import column
from loader.secrets import redact

Paths = list[tuple[str, ...]]
REPEATED_KEY = "repeated key"


def repeated_keys(frame: sql.DataFrame, existing: sql.DataFrame | None, key: Paths) -> CheckVerdict:
    """Counts keys, not rows. NULL equals NULL. Repeats among the `existing` rows alone do not count."""
    names = [".".join(path) for path in key]

    def keys_of(rows: sql.DataFrame, new: bool) -> sql.DataFrame:
        return rows.select(*(column(*p).alias(n) for p, n in zip(key, names, strict=True)), F.lit(new).alias("__new"))

    rows = keys_of(frame, True) if existing is None else keys_of(frame, True).union(keys_of(existing, False))
    groups = rows.groupBy(*map(column, names)).agg(F.count("*").alias("__rows"), F.max("__new").alias("__new"))
    repeated = groups.where((F.col("__rows") > 1) & F.col("__new")).drop("__new")
    return replace(count_failures(repeated, [F.lit(True)])[0], unit=REPEATED_KEY)


class KeyCheck(Check):
    """Keys that are NULL throughout are skipped. `reject` sets aside every new row that has a repeated key."""

    shares_pass: ClassVar[bool] = False
    sees_existing: ClassVar[bool] = True

    def key(self, subject: Subject) -> Paths:
        raise NotImplementedError

    def applies(self, subject: Subject) -> sql.Column:
        return super().applies(subject) & any_of(column(*path).isNotNull() for path in self.key(subject))

    def _existing(self, subject: Subject) -> sql.DataFrame | None:
        return None if subject.existing is None else subject.existing.where(self.applies(subject))

    def judge(self, subject: Subject) -> CheckVerdict:
        return repeated_keys(subject.frame.where(self.applies(subject)), self._existing(subject), self.key(subject))

    def failing(self, subject: Subject) -> sql.Column:
        key = [column(*path) for path in self.key(subject)]
        repeated = F.count_if(self.applies(subject)).over(sql.Window.partitionBy(*key)) > 1
        if (existing := self._existing(subject)) is None:
            return repeated
        return repeated | subject.found_in(existing, [(part, part) for part in key], nulls_match=True)


def repeats_by_column(placed: Sequence[tuple[KeyCheck, Subject]]) -> list[CheckVerdict]:
    """Evaluates many `unique` checks of the same rows, with one pass for all columns of a type."""
    by_type: dict[tuple[str, ...], dict[int, sql.Column]] = {}
    for index, (check, subject) in enumerate(placed):
        sides = [subject] if subject.existing is None else [subject, replace(subject, frame=subject.existing)]
        values = by_type.setdefault(tuple(side.data_type.json() for side in sides), {})
        values[index] = F.when(check.applies(subject), subject.column) if check.filter else subject.column
    verdicts = [CheckVerdict(True, 0)] * len(placed)
    for values in by_type.values():
        for place, count, samples in _repeats(placed[0][1], list(values.values())):
            index = list(values)[place]
            name = json.dumps(".".join(placed[index][1].path), ensure_ascii=False)
            named = {redact(sample.replace('"value"', name, 1)) for sample in samples}
            verdicts[index] = CheckVerdict(False, count, sorted(named), REPEATED_KEY)
    return verdicts


def _repeats(subject: Subject, values: list[sql.Column]) -> list[sql.Row]:
    def cells_of(rows: sql.DataFrame, new: bool) -> sql.DataFrame:
        return rows.select(F.posexplode(F.array(*values)).alias("place", "value"), F.lit(new).alias("new"))

    cells = cells_of(subject.frame, True)
    cells = cells if subject.existing is None else cells.union(cells_of(subject.existing, False))
    groups = cells.where("value IS NOT NULL").groupBy("place", "value")
    repeated = groups.agg(F.count("*").alias("__rows"), F.max("new").alias("new")).where("__rows > 1 AND new")
    place = sql.Window.partitionBy("place")
    rank = F.row_number().over(place.orderBy(F.desc("__rows"), "value"))
    ranked = repeated.withColumns({"keys": F.count("*").over(place), "rank": rank}).where(F.col("rank") <= SAMPLES)
    return ranked.groupBy("place").agg(F.max("keys"), F.collect_list(as_sample(F.struct("value", "__rows")))).collect()
