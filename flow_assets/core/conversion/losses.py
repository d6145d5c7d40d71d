"""The one place where rows change their types on the way to the sink, so that no value is lost in silence."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from flow_assets.common.errors import LostValue
from flow_assets.core.checks.rules import LOSSLESS
from flow_assets.core.conversion.column_metadata import enforce
from flow_assets.core.conversion.conformer import Conformer, Loss
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.conditions import any_of
from flow_assets.engines.spark.errors import LENIENT_HINT, stop_marks
from flow_assets.storage.build_record import Finding
from loader.errors import counted, some
from loader.field_types import Column
from loader.models import Origin
from loader.secrets import redact

if TYPE_CHECKING:
    from flow_assets.core.execution import Execution

log = logging.getLogger(__name__)
REMEDY = "Declare a type that holds the value, or convert it in SQL, with try_cast or round."
_LONGEST_EXAMPLE = 200
_MOST_GROUPS = 200


@contextmanager
def converting(
    frame: sql.DataFrame,
    origin: Origin,
    execution: Execution,
    conformer: Conformer | None = None,
    place: sql.Column | None = None,
) -> Iterator[Conformer]:
    """Gives a conformer for the frame's columns. A value that it loses stops the build, or if lenient is counted.

    Clean rows cost no second pass unless the build is lenient. `place` is the file or table that a row is from.
    """
    stops = not (execution.lenient or execution.only_describes)
    on_loss = partial(_stop, origin, place) if stops else None
    conformer = replace(conformer or Conformer(), on_loss=on_loss, losses=[], filled={})
    yield conformer
    if execution.only_describes or not (losses := conformer.losses):
        return

    def count() -> list[Finding]:
        return loss_findings(losses, frame.agg(*loss_measures(losses, place)).collect()[0].asDict())

    def name_all() -> None:
        if findings := count():
            raise LostValue("; ".join(each.message for each in findings), hint=f"{REMEDY} {LENIENT_HINT}")

    if stops:
        execution.diagnoses.append((origin, name_all))
    else:
        _note(count(), origin, execution)


def converted(
    frame: sql.DataFrame,
    wanted: Sequence[Column],
    origin: Origin,
    execution: Execution,
    conformer: Conformer | None = None,
    fills: bool = False,
) -> sql.DataFrame:
    """Convert rows to the columns that a mapping declares. `fills` says that NULL for a missing one is intended."""
    with converting(frame, origin, execution, conformer) as fitting:
        frame = enforce(frame, wanted, fitting)
    if not (fills or execution.only_describes):
        _note(filling_findings(fitting, origin), origin, execution)
    return frame


def _note(findings: Sequence[Finding], origin: Origin, execution: Execution) -> None:
    execution.parse_losses += [f.model_copy(update={"message": f"{origin.entity}: {f.message}"}) for f in findings]


def filling_findings(conformer: Conformer, origin: Origin) -> list[Finding]:
    """Report each NULL-filled column that has a similarly named one as a loss. Log a warning for the others."""
    if plain := [path for path, similar in conformer.filled.items() if not similar]:
        hint = "If that is meant, select NULL, or give the field 'optional: true'."
        log.warning("%s: the rows lack %s, which is filled with NULL. %s", origin.entity, some(plain, 10), hint)
    remedy = "rename it, or give the field 'optional: true'"
    return [
        Finding(name=LOSSLESS, failing=1, message=f"'{similar}' is dropped and '{path}' filled with NULL; {remedy}")
        for path, similar in conformer.filled.items()
        if similar
    ]


def _groups(losses: Sequence[Loss]) -> list[Sequence[Loss]]:
    """Group neighbouring losses to share an aggregate, as Spark's time grows with the square of their number."""
    size = len(losses) // _MOST_GROUPS + 1
    return [losses[start : start + size] for start in range(0, len(losses), size)]


def loss_measures(losses: Sequence[Loss], place: sql.Column | None = None) -> list[sql.Column]:
    measures, where = [], F.lit("") if place is None else place
    for index, group in enumerate(_groups(losses)):
        cases = (F.when(loss.happens, F.array(F.lit(str(i)), _example(loss), where)) for i, loss in enumerate(group))
        measures += [
            F.count_if(any_of(loss.happens for loss in group)).alias(f"lost{index}"),
            F.first(F.coalesce(*cases), ignorenulls=True).alias(f"example{index}"),
        ]
    return measures


def loss_findings(losses: Sequence[Loss], measured: Mapping[str, Any]) -> list[Finding]:
    findings = []
    for index, group in enumerate(_groups(losses)):
        if count := measured.get(f"lost{index}"):
            member, example, place = measured[f"example{index}"]
            loss, example = group[int(member)], redact(example)
            what = f"{counted(count, 'value')} of {loss.path} did not fit {loss.type}"
            if len(group) > 1:
                among = f"from {group[0].path} to {group[-1].path}"
                what = f"{counted(count, 'row')} lost values {among}: one of {loss.path} did not fit {loss.type}"
            message = f"{what}, such as '{example}'" + (f" in {redact(place)}" if place else "")
            sample = json.dumps({loss.path: example}, ensure_ascii=False)
            findings.append(Finding(name=LOSSLESS, failing=count, message=message, samples=[sample]))
    return findings


def _example(loss: Loss) -> sql.Column:
    return F.substring(loss.value.cast("string"), 1, _LONGEST_EXAMPLE)


def _stop(origin: Origin, place: sql.Column | None, loss: Loss) -> sql.Column:
    start, end = stop_marks(REMEDY)
    what = F.lit(f"{start}{origin.entity}: a value of {loss.path} did not fit {loss.type}: '")
    where = F.lit("'") if place is None else F.concat(F.lit("' in "), place)
    return F.raise_error(F.concat_ws("", what, _example(loss), where, F.lit(end)))
