"""The one place where rows change their types on the way to the sink, so that no value is lost in silence."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from flow_assets.errors import LostValue
from flow_assets.records import Finding
from flow_assets.spark import F, sql
from flow_assets.spark.conform import Conformer, Loss
from flow_assets.spark.errors import LENIENT_HINT, stop_marks
from flow_assets.verifying.rules import LOSSLESS
from loader.errors import counted
from loader.models import Origin
from loader.secrets import redact

if TYPE_CHECKING:
    from flow_assets.execution import Execution

_REMEDY = "Declare a type that holds the value, or convert it in SQL, with try_cast or round."
_LONGEST_EXAMPLE = 200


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
    conformer = replace(conformer or Conformer(), on_loss=partial(_stop, origin, place) if stops else None, losses=[])
    yield conformer
    if execution.only_describes or not (losses := conformer.losses):
        return

    def count() -> list[Finding]:
        return loss_findings(losses, frame.agg(*loss_measures(losses, place)).collect()[0].asDict())

    def name_all() -> None:
        if findings := count():
            raise LostValue("; ".join(each.message for each in findings), hint=f"{_REMEDY} {LENIENT_HINT}")

    if stops:
        execution.diagnoses.append((origin, name_all))
    else:
        execution.parse_losses += [f.model_copy(update={"message": f"{origin.entity}: {f.message}"}) for f in count()]


def loss_measures(losses: Sequence[Loss], place: sql.Column | None = None) -> list[sql.Column]:
    measures = []
    for index, loss in enumerate(losses):
        example = F.first(F.when(loss.happens, _example(loss)), ignorenulls=True)
        measures += [F.count_if(loss.happens).alias(f"lost{index}"), example.alias(f"example{index}")]
        if place is not None:
            measures.append(F.first(F.when(loss.happens, place), ignorenulls=True).alias(f"place{index}"))
    return measures


def loss_findings(losses: Sequence[Loss], measured: Mapping[str, Any]) -> list[Finding]:
    findings = []
    for index, loss in enumerate(losses):
        if count := measured.get(f"lost{index}"):
            example, place = redact(measured[f"example{index}"]), measured.get(f"place{index}")
            message = f"{counted(count, 'value')} of {loss.path} did not fit {loss.type}, such as '{example}'"
            message += f" in {redact(place)}" if place else ""
            sample = json.dumps({loss.path: example}, ensure_ascii=False)
            findings.append(Finding(name=LOSSLESS, failing=count, message=message, samples=[sample]))
    return findings


def _example(loss: Loss) -> sql.Column:
    return F.substring(loss.value.cast("string"), 1, _LONGEST_EXAMPLE)


def _stop(origin: Origin, place: sql.Column | None, loss: Loss) -> sql.Column:
    start, end = stop_marks(_REMEDY)
    what = F.lit(f"{start}{origin.entity}: a value of {loss.path} did not fit {loss.type}: '")
    where = F.lit("'") if place is None else F.concat(F.lit("' in "), place)
    return F.raise_error(F.concat_ws("", what, F.translate(_example(loss), "\r\n", "  "), where, F.lit(end)))
