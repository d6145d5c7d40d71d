"""Fails on, tolerates or rejects the records and files that cannot be read."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from flow_assets.common.errors import BuildError, UnreadableInput
from flow_assets.core.checks.rules import LOSSLESS
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.csv_header import OF_HEADER
from flow_assets.engines.spark import F, sql
from flow_assets.storage.build_record import REJECT_REASON, REJECT_RECORD, REJECT_SOURCE, Finding, Severity
from loader.errors import ProjectError, counted
from loader.models import Choice, Value
from loader.reading import Reader
from loader.secrets import redact
from loader.yaml_reader import Node

if TYPE_CHECKING:
    from flow_assets.connectors.files.relation import RelationOfFiles

_LONGEST_REASON, _DIGITS_OF_LINE = 600, 20


class OnError(Choice):
    FAIL = "fail"
    REJECT = "reject"


class Threshold(str, Value):
    """A count, or a share such as `0.5%`."""

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self:
        text = reader.text(node).replace(" ", "")
        if not re.fullmatch(r"[0-9]{1,18}|([0-9]{1,2}(\.[0-9]+)?|100)%", text):
            raise ProjectError(f"'{text}' is neither a count nor a share", hint="Write it like 10 or 0.5%.")
        return cls(text)

    def allows(self, bad: int, of: int) -> bool:
        return bad * 100 <= float(self[:-1]) * of if self.endswith("%") else bad <= int(self)


@dataclass(frozen=True)
class Totals:
    """How much was read, good or bad. A broken file that gives no rows counts as one record."""

    records: int
    files: int


@dataclass(frozen=True)
class BadRecordPolicy:
    """Handles a frame of bad records: `place`, `source`, `archive`, `line`, `text`, `original` and `reason`."""

    relation: RelationOfFiles
    execution: Execution

    @property
    def mode(self) -> str:
        """Spark's option `mode`, which decides about bad rows where it is set."""
        return (self.relation.file_format.option("mode") or "").upper()

    @property
    def on_error(self) -> OnError | None:
        return self.relation.on_error or (OnError.FAIL if self.mode == "FAILFAST" else None)

    @property
    def tolerates_bad_rows(self) -> bool:
        is_lenient = self.mode != "FAILFAST" and (self.execution.lenient or bool(self.mode))
        return is_lenient and self.on_error is not OnError.REJECT

    @property
    def _is_rejected(self) -> sql.Column:
        if self.on_error is None and self.relation.may_reject:
            return F.col("archive").isNotNull()
        return F.lit(self.on_error is OnError.REJECT)

    @property
    def _is_tolerated(self) -> sql.Column:
        return ~self._is_rejected & F.col("text").isNotNull() & F.lit(self.tolerates_bad_rows)

    @property
    def is_kept(self) -> sql.Column:
        """Whether a bad record is a row all the same, with NULL for what did not fit."""
        return self._is_tolerated & F.lit(self.mode != "DROPMALFORMED")

    def apply(self, bad: sql.DataFrame, totals: Totals) -> int:
        """Fail on, count or reject the bad records. Returns how many are left out of the rows."""
        at_line = F.concat(F.lit("line "), "line", F.lit(": "))
        bad = bad.withColumn("reason", F.concat_ws("", at_line, "reason")).localCheckpoint()
        action = F.when(self._is_rejected, "rejected").when(self._is_tolerated, "tolerated").otherwise("failing")
        member = F.when(F.col("archive").isNotNull(), F.concat("source", F.lit(": ")))
        message = F.concat_ws("", member, F.substring("reason", 1, _LONGEST_REASON))
        # This text sorts by source, then by line.
        line = F.substring(F.concat_ws("", F.lit("0" * _DIGITS_OF_LINE), "line"), -_DIGITS_OF_LINE, _DIGITS_OF_LINE)
        first = F.min(F.concat(F.coalesce("source", F.lit("")), F.lit("\0"), line, message))
        first = F.substring(first, F.instr(first, "\0") + (1 + _DIGITS_OF_LINE), F.length(first))
        files = bad.groupBy(action.alias("action"), "place").agg(
            F.count("*").alias("records"), F.count_if(F.col("text").isNull()).alias("whole"), first.alias("first")
        )
        found = sorted(files.collect())
        failing, tolerated, rejected = (
            [file for file in found if file.action == each] for each in ("failing", "tolerated", "rejected")
        )
        if failing:
            raise UnreadableInput(f"cannot read {_listed(failing)}", hint=self._advice(failing))
        if tolerated:
            self.count_tolerated(_records(tolerated), f"{tolerated[0].place}: {tolerated[0].first}")
        if rejected:
            self._refuse_too_many(rejected, totals)
            reason = F.concat_ws(" ", "reason", F.concat(F.lit("(in "), "archive", F.lit(")")))
            columns = {REJECT_SOURCE: F.col("source"), REJECT_RECORD: F.col("original"), REJECT_REASON: reason}
            rejects = bad.where(self._is_rejected).select(*(value.alias(name) for name, value in columns.items()))
            self.execution.reject(self.relation, rejects)
        return _records(rejected) + (_records(tolerated) if self.mode == "DROPMALFORMED" else 0)

    def count_tolerated(self, rows: int, example: str) -> None:
        if not self.mode:
            message = f"{counted(rows, 'row')} of {self.relation.label} did not fit its schema, such as {example}"
            self.execution.parse_losses.append(
                Finding(name=LOSSLESS, severity=Severity.WARN, passed=False, failing=rows, message=redact(message))
            )

    def _advice(self, files: list[sql.Row]) -> str:
        if self.mode == "FAILFAST":
            return "Mend the input. Without the mode FAILFAST, 'onError: reject' sets such records aside."
        if all(OF_HEADER in file.first and not file.whole for file in files):
            return "With --lenient the columns go by position, with a counted warning."
        advice = "Mend or remove the input, or have the relation set it aside with 'onError: reject'."
        return advice if any(file.whole for file in files) else f"{advice} --lenient keeps such rows, with NULLs."

    def _refuse_too_many(self, files: list[sql.Row], totals: Totals) -> None:
        records, whole, limit = _records(files), sum(file.whole for file in files), self.relation.max_errors
        if records == totals.records:
            raise BuildError(f"all records were rejected ({records:,}), in {_listed(files)}")
        # Nobody knows how many rows a broken file holds, so a share bounds the files too.
        for bad, of, noun in ((records, totals.records, "record"), (whole, totals.files, "file")):
            if limit and not limit.allows(bad, of):
                message = f"{bad:,} of {counted(of, noun)} cannot be read, and 'maxErrors' is {limit}"
                raise BuildError(f"{message}: {_listed(files)}", hint="Mend the input, or raise 'maxErrors'.")


def _records(files: list[sql.Row]) -> int:
    return sum(file.records for file in files)


def _listed(files: list[sql.Row]) -> str:
    """List every file with its first fault, for a message."""
    lines = []
    for file in files:
        more = f" (and {counted(file.records - 1, 'more record')})" if file.records > 1 else ""
        lines.append(" ".join(redact(f"{file.place}: {file.first}{more}").splitlines()))
    return lines[0] if len(lines) == 1 else "\n    ".join([f"{counted(len(lines), 'file')}:", *lines])
