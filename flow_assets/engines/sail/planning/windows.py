"""Plans the functions over windows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from pyspark.sql.types import DataType

from flow_assets.engines.base import ANY_ORDER
from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions import Role
from flow_assets.engines.sail.functions.intervals import interval
from flow_assets.engines.sail.planning.aggregate_calls import applied, role_of
from flow_assets.engines.sail.planning.ordering import sort_keys
from flow_assets.engines.sail.planning.plan import Column, Plan, ids_in
from flow_assets.engines.sail.planning.resolver import Resolver
from flow_assets.engines.sail.planning.row_numbers import TIES, RowNumbers, fingerprint
from flow_assets.engines.sail.planning.steps import Steps
from flow_assets.engines.sail.values import Value, as_key, computed, hand_over, only_if

_ALIKE_FOR_TIES = {"rank", "dense_rank", "percent_rank", "cume_dist"}
OF_THE_FRAME = {"first_value", "last_value"}
_ORDERS_OF_RANGES: dict[str | None, list[DataType]] = {
    None: [t.INT, t.LONG, t.DATE],
    "day": [t.DATE, t.TIMESTAMP],
    **{unit: [t.TIMESTAMP] for unit in ("hour", "minute", "second")},
}
"""The types that a window can be ordered by, for each unit of its range."""
_MOST_ADDED = 32
"""The longest moving frame whose floating-point numbers are added one by one."""


def has_window(node: s.Node | None) -> bool:
    return node is not None and any(isinstance(each, s.Over) for each in node.walk())


class Windows:
    def __init__(self, named: Mapping[str, s.Over], shown: Callable[[], Sequence[Column] | None]) -> None:
        """`shown` gives the columns in which rows have to agree for their order not to show."""
        self._named, self._shown, self._steps = named, cache(shown), Steps()
        self.numbers: RowNumbers | None = None
        """The last `row_number`."""

    def has_column_in(self, value: Value) -> bool:
        return not self._steps.computed.keys().isdisjoint(ids_in(value.sql))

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
        has_frame = role_of(function) is Role.AGGREGATE or function.name in OF_THE_FRAME
        if (window.frame and not has_frame) or (role_of(function) is Role.WINDOW and not window.order):
            raise NeedsSpark(f"`{function.name}` over this window")
        keys = [self._steps.column(as_key(resolve(each))).sql for each in window.partition]
        values, frame = [resolve(each.child) for each in window.order], _frame_of(window) if has_frame else None
        if frame and not frame.by_rows and (frame.start or frame.end):
            values, frame = _in_range(values, frame)
        order = sort_keys(self._steps, window.order, values)
        over = _OverWindow(
            self._steps,
            f"PARTITION BY {', '.join(keys)}" if keys else "",
            f"ORDER BY {', '.join(key.sql for key in order)}" if order else "",
            frame,
        )
        if _takes_any_order(window) or not _tells_ties_apart(function, frame):
            return applied(function, resolve, over)
        if function.name == "row_number" and not function.arguments:
            self.numbers = over.numbered(None if (shown := self._shown()) is None else fingerprint(shown))
            return Value(self.numbers.sql(), t.INT, nullable=False)
        return over.without_ties(applied(function, resolve, over))


def _function_of(window: s.Over) -> s.Call:
    function = window.call
    if not isinstance(function, s.Call) or role_of(function) not in (Role.AGGREGATE, Role.WINDOW):
        raise NeedsSpark(f"`{getattr(function, 'name', 'cast')}` over a window")
    if function.name in ("median", "percentile") and (window.order or window.frame or window.name):
        raise NeedsSpark(f"`{function.name}` over this window")
    if function.is_distinct or function.where:
        raise NeedsSpark(f"`{function.name}` with DISTINCT or FILTER over a window")
    return function


def _takes_any_order(window: s.Over) -> bool:
    match window:
        case s.Over(order=[s.Order(s.Name([name]))]):
            return name == ANY_ORDER
    return False


def _frame_of(window: s.Over) -> s.Frame:
    frame = window.frame or s.Frame(not window.order, None, 0 if window.order else None)
    if frame.start is None and frame.end is None:
        return replace(frame, by_rows=True)
    is_backwards = frame.start is not None and frame.end is not None and frame.start > frame.end
    if is_backwards or not window.order:
        raise NeedsSpark("this frame of a window")
    return frame


def _in_range(order: Sequence[Value], frame: s.Frame) -> tuple[list[Value], s.Frame]:
    """The order as a long, and the frame in its units."""
    key, *more = order
    if more or key.type not in _ORDERS_OF_RANGES.get(frame.unit, ()):
        raise NeedsSpark("this frame of a window")
    if frame.unit and key.type == t.TIMESTAMP:
        length = interval(1, frame.unit).constant
        frame = s.Frame(False, frame.start and frame.start * length, frame.end and frame.end * length)
    # Spark adds the distance in the type of the order, and wraps around.
    room = 2 ** (62 if key.type in (t.LONG, t.TIMESTAMP) else 31) - max(abs(frame.start or 0), abs(frame.end or 0))
    number = "unix_micros({0})" if key.type == t.TIMESTAMP else "unix_date({0})" if key.type == t.DATE else "{0}"
    key = computed(f"CAST({number} AS BIGINT)", t.LONG, key)
    return [only_if(f"{{0}} < {room}L AND {{0}} > {-room}L", "a range near the limit of its type", key)], frame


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
        is_running = frame and frame.start is None and frame.end is not None and frame.end <= 0
        if frame and is_running and (frame.by_rows or not frame.end) and template == "last_value({0}) IGNORE NULLS":
            return self._last_known(values[0], -(frame.end or 0))
        names = [self.steps.column(each).sql for each in values]
        found = self._column(template.format(*names), kind, self.order, _spelled(frame) if frame else "", nullable)
        # Sail takes a running minimum or maximum for sorted, even where it starts with NULL.
        seems_sorted = self.order and template.startswith(("min(", "max("))
        return self.steps.column(computed("CASE WHEN rand() < 2 THEN {0} END", kind, found)) if seems_sorted else found

    def for_each_row(self, template: str, kind: DataType, value: Value, is_sorted: bool = False) -> Value:
        if self.frame and (self.frame.start, self.frame.end) != (None, None):
            raise NeedsSpark("this aggregate over a part of a window")
        name = self.steps.column(value).sql
        return self._column(template.format(name), kind, f"ORDER BY {name} NULLS LAST" if is_sorted else "")

    def without_ties(self, value: Value) -> Value:
        """Spark leaves rows that tie in the order in which it has met them, which only Spark knows."""
        template = (
            f"CASE WHEN {self.numbered(None).first_tie} IS NULL THEN {{0}} ELSE {hand_over(TIES, value.type)} END"
        )
        return computed(template, value.type, value)

    def numbered(self, content: Value | None) -> RowNumbers:
        """Rows of the same content do not count as a tie."""
        order = f"{self.order}, {self.steps.column(content).sql}" if content else self.order
        number, rank = self._column("row_number()", t.LONG, order), self._column("rank()", t.LONG, self.order)
        finer = self._column("rank()", t.LONG, order) if content else number
        tie = self.steps.column(computed("CASE WHEN {0} <> {1} THEN CAST({1} AS BIGINT) END", t.LONG, finer, rank))
        return RowNumbers(f"CAST({number.sql} AS INT)", self._column(f"min({tie.sql})", t.LONG).sql)

    def _column(self, function: str, kind: DataType, order: str = "", frame: str = "", nullable: bool = True) -> Value:
        return self.steps.column(Value(f"{function} OVER ({self.partition} {order} {frame})", kind, nullable))

    def _last_known(self, value: Value, rows_back: int) -> Value:
        """Sail would search the whole frame for each row. Here a value and the NULLs after it are a partition."""
        name = self.steps.column(value).sql
        run = self._column(f"count({name})", t.LONG, self.order, _spelled(s.Frame(True, None, 0))).sql
        in_run = replace(self, partition=f"{self.partition}, {run}" if self.partition else f"PARTITION BY {run}")
        filled = in_run._column(f"first_value({name})", value.type, self.order)
        return self._column(f"lag({filled.sql}, {rows_back})", value.type, self.order) if rows_back else filled

    def _added(self, value: Value, distances: range) -> Value:
        own = self.steps.column(value)
        terms = [
            self._column(f"{'lag' if at < 0 else 'lead'}({own.sql}, {abs(at)})", own.type, self.order) if at else own
            for at in distances
        ]
        total = " + ".join(f"coalesce({each.sql}, 0D)" for each in terms)
        has_number = " OR ".join(f"{each.sql} IS NOT NULL" for each in terms)
        return self.steps.column(Value(f"CASE WHEN {has_number} THEN {total} END", own.type))
