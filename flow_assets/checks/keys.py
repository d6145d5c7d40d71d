"""What the checks for repeated keys share."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

from flow_assets.checks.base import Check, Subject
from flow_assets.spark import F, sql
from flow_assets.spark.logic import any_of
from flow_assets.spark.tally import Verdict, tally
from flow_assets.spark.types import column

Paths = list[tuple[str, ...]]
REPEATED_KEY = "repeated key"


def repeated_keys(frame: sql.DataFrame, existing: sql.DataFrame | None, key: Paths) -> Verdict:
    """Counts keys, not rows. NULL equals NULL. Repeats among the `existing` rows alone do not count."""
    names = [".".join(path) for path in key]

    def keys_of(rows: sql.DataFrame, new: bool) -> sql.DataFrame:
        return rows.select(*(column(*p).alias(n) for p, n in zip(key, names, strict=True)), F.lit(new).alias("__new"))

    rows = keys_of(frame, True) if existing is None else keys_of(frame, True).union(keys_of(existing, False))
    groups = rows.groupBy(*map(column, names)).agg(F.count("*").alias("__rows"), F.max("__new").alias("__new"))
    repeated = groups.where((F.col("__rows") > 1) & F.col("__new")).drop("__new")
    return replace(tally(repeated, [F.lit(True)])[0], unit=REPEATED_KEY)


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

    def judge(self, subject: Subject) -> Verdict:
        return repeated_keys(subject.frame.where(self.applies(subject)), self._existing(subject), self.key(subject))

    def failing(self, subject: Subject) -> sql.Column:
        key = [column(*path) for path in self.key(subject)]
        repeated = F.count_if(self.applies(subject)).over(sql.Window.partitionBy(*key)) > 1
        if (existing := self._existing(subject)) is None:
            return repeated
        return repeated | subject.found_in(existing, [(part, part) for part in key], nulls_match=True)
