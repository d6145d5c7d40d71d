"""Plans a DataFrame from the project's SQL, with the guards that stop at a lost value."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from flow_assets.common.errors import LostValue, UnreadableInput
from flow_assets.core.checks.rules import LOSSLESS
from flow_assets.core.sql_guards.guards import Guards
from flow_assets.core.sql_guards.types import Types
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.errors import LENIENT_HINT, explain, is_spark_error, stop_marks
from flow_assets.engines.spark.session import temporary_settings
from flow_assets.engines.spark.types import fields_named
from flow_assets.storage.build_record import Finding
from loader.secrets import redact
from loader.sql import Sql

if TYPE_CHECKING:
    from flow_assets.core.execution import Execution

ANSI_MODE = "spark.sql.ansi.enabled"
_REMEDY = "Mend the value or use a wider type. For NULL instead, write try_cast, try_to_date, try_add or the like."
_LONGEST = 100


@dataclass
class Evaluator:
    """Turns the SQL of one definition into columns and frames."""

    execution: Execution
    guards: Callable[[Sql, str, Types], Guards] | None = None
    guarded: bool = False
    """Whether some text needed a guard."""

    def _text(self, written: Sql, this: sql.DataFrame | None, inputs: Sequence[sql.DataFrame]) -> str:
        plain = self.execution.resolved(written, this)
        if not self.guards:
            return plain
        frames = [*inputs, *map(self.execution.frame, written.tables.values())]
        types = Types(plain, lambda name: [c.dataType.simpleString() for f in frames for c in fields_named(f, name)])
        before, self.guarded = self.guarded, True
        if (text := self.guards(written, plain, types).applied()) == plain:
            self.guarded = before
        return text

    def expression(self, written: Sql, *inputs: sql.DataFrame) -> sql.Column:
        """`inputs` are all the frames whose columns it may name, or none. Their types spare most guards."""
        return F.expr(self._text(written, None, inputs))

    def named(self, expressions: Mapping[str, Sql], frame: sql.DataFrame) -> list[sql.Column]:
        return [self.expression(written, frame).alias(name) for name, written in expressions.items()]

    def query(self, written: Sql, this: sql.DataFrame | None = None) -> sql.DataFrame:
        return self.execution.spark.sql(self._text(written, this, [this] if this else []))


Plan = Callable[[Evaluator], "sql.DataFrame"]
"""Builds a frame from SQL. It may be called several times, so it must have no other effect."""


def planned(plan: Plan, execution: Execution) -> sql.DataFrame:
    """Run a plan so that a lost value stops the build. A lenient build gets Flowman's rows and a warning."""
    if not _is_guarded(execution):
        return plan(Evaluator(execution))
    try:
        frame, is_guarded = _with_guards(plan, _stopping, execution)
        if not (is_guarded and execution.lenient):
            return frame
        frame.write.format("noop").mode("append").save()
    except Exception as error:
        if not (execution.lenient and isinstance(loss := explain(error), LostValue)):
            raise
        # Spark cannot count inside an expression.
        execution.parse_losses.append(Finding(name=LOSSLESS, failing=1, message=f"{loss.message}, and maybe others"))
    return plan(Evaluator(execution))


def guarded_expression(written: Sql, execution: Execution) -> sql.Column:
    """Guard an expression without its frame. A lenient build gets no guard, as there are no rows to check."""
    stops = _is_guarded(execution) and not execution.lenient
    return Evaluator(execution, _stopping if stops else None).expression(written)


def _is_guarded(execution: Execution) -> bool:
    return not execution.only_describes and ANSI_MODE not in execution.project.config


def planned_check(plan: Plan, execution: Execution) -> sql.DataFrame:
    return _with_guards(plan, _checking, execution)[0]


def check_condition(written: Sql, rows: sql.DataFrame, execution: Execution) -> sql.Column:
    return Evaluator(execution, _checking).expression(written, rows)


def _with_guards(plan: Plan, guards: Callable[..., Guards], execution: Execution) -> tuple[sql.DataFrame, bool]:
    for in_conditions in (False, True):
        evaluator = Evaluator(execution, partial(guards, in_conditions=in_conditions))
        try:
            frame = plan(evaluator)
            names = frame.select("*").columns if evaluator.guarded else []
        except Exception as error:
            is_refused = is_spark_error(error) or isinstance(error, RecursionError)
            # Spark works out the constants of VALUES at once.
            if not (evaluator.guarded and is_refused) or isinstance(explain(error), LostValue):
                raise
            # A mistake is explained in the words of the SQL as it was written.
            _ = (frame := plan(Evaluator(execution))).select("*").schema
        else:
            is_renamed = any("IF(" in name or "coalesce(" in name for name in names)
            return frame.toDF(*plan(Evaluator(execution)).columns) if is_renamed else frame, evaluator.guarded
    _try_in_ansi_mode(plan, execution)
    return frame, False


def _try_in_ansi_mode(plan: Plan, execution: Execution) -> None:
    """Check SQL that Spark refuses with guards in ANSI mode, which stops at every loss and at some harmless SQL."""
    try:
        with temporary_settings(execution.spark, {ANSI_MODE: "true"}):
            plan(Evaluator(execution)).write.format("noop").mode("append").save()
    except Exception as error:
        if not is_spark_error(error) or isinstance(cause := explain(error), LostValue | UnreadableInput):
            raise
        raise LostValue(f"the SQL may lose a value: {cause.message}", hint=f"{_REMEDY} {LENIENT_HINT}") from error


def _checking(written: Sql, text: str, types: Types, in_conditions: bool = False) -> Guards:
    """In a check, a lost value and NaN are NULL, which fails the row."""
    return Guards(text, types, lambda *_: "NULL", in_conditions, nan_is_null=True)


def _stopping(written: Sql, text: str, types: Types, in_conditions: bool = False) -> Guards:
    def stop(expression: str, operands: Sequence[str], is_constant: bool) -> str:
        start, end = stop_marks(_REMEDY)
        where = f"{written.origin.location}: {written.origin.entity}"
        summary = f"{start}{where}: {' '.join(redact(expression).split())[:_LONGEST]} loses a value"
        # Every function in it makes the generated code longer, which Java at some point stops compiling.
        if values := ", ".join(operands):
            before, between, after = map(_literal, (f"{summary} for '", "', '", f"'{end}"))
            message = f"concat({before}, {f'concat_ws({between}, {values})' if operands[1:] else values}, {after})"
        else:
            message = _literal(summary + end)
        # `raise_error` is no constant, which VALUES and some functions need. `to_number` fails with its text too.
        return f"array(NULL)[int(to_number({message}, '9'))]" if is_constant else f"raise_error({message})"

    return Guards(text, types, stop, in_conditions)


def _literal(text: str) -> str:
    """Write text as a hex literal, which no setting about quotes, backslashes or variables can change."""
    return f"string(X'{text.encode().hex()}')"
