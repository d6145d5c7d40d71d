"""Plans the functions over windows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pyspark.sql.types import DataType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions import Role
from flow_assets.engines.sail.planning.aggregate_calls import applied, role_of
from flow_assets.engines.sail.planning.ordering import sort_keys
from flow_assets.engines.sail.planning.plan import Plan
from flow_assets.engines.sail.planning.resolver import Resolver
from flow_assets.engines.sail.planning.steps import Steps
from flow_assets.engines.sail.values import Value, as_key, computed, hand_over, only_if

_ALIKE_FOR_TIES = {"rank", "dense_rank", "percent_rank", "cume_dist"}
_OF_THE_FRAME = {"first_value", "last_value"}
_MOST_ADDED = 32
"""The longest moving frame whose floating-point numbers are added one by one."""


def has_window(node: s.Node | None) -> bool:
    return node is not None and any(isinstance(each, s.Over) for each in node.walk())


class Windows:
    def __init__(self, named: Mapping[str, s.Over]) -> None:
        self._named, self._steps = named, Steps()

    def __bool__(self) -> bool:
        return bool(self._steps)

    def added_to(self, plan: Plan) -> Plan:
        return self._steps.added_to(replace(plan, order=())) if self else plan

    def value(self, resolve: Resolver, node: s.Node) -> Value | None:
        if not isinstance(node, s.Over):
            return None
        if node.name is not None and node.name not in self._named:
            raise NeedsSpark(f"the window `{node.name}`")
        window, function = node if node.name is None else self._named[node.name], _function_of(node)
        has_frame = role_of(function) is Role.AGGREGATE or function.name in _OF_THE_FRAME
        if (window.frame and not has_frame) or (role_of(function) is Role.WINDOW and not window.order):
            raise NeedsSpark(f"`{function.name}` over this window")
        keys = [self._steps.column(as_key(resolve(each))).sql for each in window.partition]
        order = sort_keys(self._steps, window.order, [resolve(each.child) for each in window.order])
        over = _OverWindow(
            self._steps,
            f"PARTITION BY {', '.join(keys)}" if keys else "",
            f"ORDER BY {', '.join(key.sql for key in order)}" if order else "",
            _frame_of(window) if has_frame else None,
        )
        value = applied(function, resolve, over)
        # Our own code orders by the partition's keys where any row will do.
        takes_any_order = not function.is_sql and all(key.id in keys for key in order)
        return over.without_ties(value) if _tells_ties_apart(function, over.frame) and not takes_any_order else value


def _function_of(window: s.Over) -> s.Call:
    function = window.call
    if not isinstance(function, s.Call) or role_of(function) not in (Role.AGGREGATE, Role.WINDOW):
        raise NeedsSpark(f"`{getattr(function, 'name', 'cast')}` over a window")
    if function.is_distinct or function.where:
        raise NeedsSpark(f"`{function.name}` with DISTINCT or FILTER over a window")
    return function


def _frame_of(window: s.Over) -> s.Frame:
    frame = window.frame or s.Frame(not window.order, None, 0 if window.order else None)
    if frame.start is None and frame.end is None:
        return replace(frame, by_rows=True)
    is_backwards = frame.start is not None and frame.end is not None and frame.start > frame.end
    is_range_of_values = not frame.by_rows and bool(frame.start or frame.end)
    if is_backwards or is_range_of_values or not window.order:
        raise NeedsSpark("this frame of a window")
    return frame


def _tells_ties_apart(function: s.Call, frame: s.Frame | None) -> bool:
    if role_of(function) is Role.WINDOW:
        return function.name not in _ALIKE_FOR_TIES
    return frame is not None and frame.by_rows and (frame.start, frame.end) != (None, None)


def _spelled(frame: s.Frame) -> str:
    def bound(distance: int | None, open_side: str) -> str:
        if distance is None:
            return f"UNBOUNDED {open_side}"
        return f"{abs(distance)} {'PRECEDING' if distance < 0 else 'FOLLOWING'}" if distance else "CURRENT ROW"

    unit = "ROWS" if frame.by_rows else "RANGE"
    return f"{unit} BETWEEN {bound(frame.start, 'PRECEDING')} AND {bound(frame.end, 'FOLLOWING')}"


@dataclass(frozen=True)
class _OverWindow:
    steps: Steps
    partition: str
    order: str
    frame: s.Frame | None

    def __call__(self, template: str, kind: DataType, *values: Value, nullable: bool = True) -> Value:
        frame = self.frame
        if frame and frame.start is not None and kind in t.FLOATS and template.startswith("sum("):
            # Sail subtracts the rows that leave the frame, which leaves their rounding errors behind.
            if frame.by_rows and frame.end is not None and frame.end - frame.start < _MOST_ADDED:
                return self._added(values[0], range(frame.start, frame.end + 1))
            values = (only_if("{0} = floor({0}) AND abs({0}) < 1e9D", "a moving sum of fractions", values[0]),)
        if frame and frame.start is not None and template.startswith("var_"):
            raise NeedsSpark("a moving variance")
        names = [self.steps.column(each).sql for each in values]
        return self._column(template.format(*names), kind, self.order, _spelled(frame) if frame else "", nullable)

    def for_each_row(self, template: str, kind: DataType, value: Value) -> Value:
        if self.frame and (self.frame.start, self.frame.end) != (None, None):
            raise NeedsSpark("this aggregate over a part of a window")
        return self._column(template.format(self.steps.column(value).sql), kind)

    def without_ties(self, value: Value) -> Value:
        """Spark leaves rows that tie in the order in which it has met them, which only Spark knows."""
        number, rank = (self._column(f"{name}()", t.LONG, self.order) for name in ("row_number", "rank"))
        is_tied = self.steps.column(computed("CAST({0} <> {1} AS INT)", t.INT, number, rank))
        has_ties = self._column(f"max({is_tied.sql})", t.INT)
        otherwise = hand_over("rows that tie in the order of a window", value.type)
        template = f"CASE WHEN {{1}} = 0 THEN {{0}} ELSE {otherwise} END"
        return computed(template, value.type, value, has_ties, nullable=value.nullable)

    def _column(self, function: str, kind: DataType, order: str = "", frame: str = "", nullable: bool = True) -> Value:
        return self.steps.column(Value(f"{function} OVER ({self.partition} {order} {frame})", kind, nullable))

    def _added(self, value: Value, distances: range) -> Value:
        own = self.steps.column(value)
        terms = [
            self._column(f"{'lag' if at < 0 else 'lead'}({own.sql}, {abs(at)})", own.type, self.order) if at else own
            for at in distances
        ]
        total = " + ".join(f"coalesce({each.sql}, 0D)" for each in terms)
        has_number = " OR ".join(f"{each.sql} IS NOT NULL" for each in terms)
        return self.steps.column(Value(f"CASE WHEN {has_number} THEN {total} END", own.type))
