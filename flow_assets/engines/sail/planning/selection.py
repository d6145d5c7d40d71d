"""Plans a SELECT in steps: group, filter the groups, compute windows, unnest, and give the columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pyspark.sql.types import DataType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions import TABLE, Role, entry_for
from flow_assets.engines.sail.functions.table import call
from flow_assets.engines.sail.planning.generators import GENERATORS, generated
from flow_assets.engines.sail.planning.plan import Column, Plan, SortKey, new_id
from flow_assets.engines.sail.planning.resolver import Resolver, UnknownColumn, name_of
from flow_assets.engines.sail.planning.sets import distinct
from flow_assets.engines.sail.values import Value, as_key, literal, only_if

Subquery = Callable[[s.Node, Sequence[Column]], tuple[Value, Callable[[Plan], Plan]] | None]
"""For a subquery that may use these columns, gives its value and the join that brings that in."""
Item = s.Node | Column


class _Step(dict[str, str]):
    """The columns that one step computes: their ids, by their SQL."""

    def column(self, value: Value) -> Value:
        name = self.setdefault(value.proved(), new_id())
        return Value(name, value.type, value.nullable)

    @property
    def computed(self) -> dict[str, str]:
        return {name: sql for sql, name in self.items()}


def _role(node: s.Node) -> Role | None:
    return TABLE[node.name][0].role if isinstance(node, s.Call) and node.name in TABLE else None


def has_aggregate(node: Item | None) -> bool:
    if not isinstance(node, s.Node):
        return False
    inner = [*node.call.children(), *node.partition, *node.order] if isinstance(node, s.Over) else node.children()
    return _role(node) is Role.AGGREGATE or any(map(has_aggregate, inner))


def selected(plan: Plan, select: s.Select, subquery: Subquery | None = None, items: Sequence[Item] = ()) -> Plan:
    """Apply all of a SELECT but its FROM and WHERE. `items` may stand in for its own."""
    return _Selection(plan, select, subquery, items or select.items).plan()


class _Selection:
    def __init__(self, source: Plan, select: s.Select, subquery: Subquery | None, items: Sequence[Item]) -> None:
        self._source, self._select, self._subquery = source, select, subquery
        self._inputs, self._aggregates, self._window_inputs, self._windows = _Step(), _Step(), _Step(), _Step()
        self._joins: list[Callable[[Plan], Plan]] = []
        self._of_rows = Resolver(source.columns)
        self._items = [
            each for item in items for each in ([item] if isinstance(item, Column) else self._of_rows.expanded([item]))
        ]
        self._is_grouped = select.groups is not None or bool(select.having) or any(map(has_aggregate, self._items))
        self._keys = {(value := self._group_key(each)).sql: self._key_column(value) for each in select.groups or ()}
        specials = [self._window, self._joined, *([self._of_group] if self._is_grouped else [])]
        self._resolver = partial(Resolver, source.columns)
        self._specials, self._resolve = specials, self._resolver(*specials)

    def plan(self) -> Plan:
        select = self._select
        outputs = [self._output(item) for item in self._items if not _generator(item)]
        having = select.having and self._resolver(partial(self._alias, outputs, False), *self._specials)(select.having)
        if select.having and any(isinstance(each, s.Over) for each in select.having.walk()):
            raise NeedsSpark("a window in HAVING")
        sorts = [self._sort_value(each.child, outputs) for each in select.order]
        generators = [(item, self._resolve(found.arguments[0])) for item in self._items if (found := _generator(item))]
        plan = self._grouped() if self._is_grouped else self._source
        for join in self._joins:
            plan = join(plan)
        plan = plan.filtered(having) if having else plan
        if self._windows:
            plan = replace(plan, order=()).extended(self._window_inputs.computed).extended(self._windows.computed)
        columns = [column for column, _ in outputs]
        if generators:
            if generators[1:] or select.order:
                raise NeedsSpark("two generators in one SELECT, or one beside ORDER BY")
            item, array = generators[0]
            generator = _generator(item)
            assert generator
            plan, added = generated(plan, generator.name, array, item.names if isinstance(item, s.Alias) else ())
            at = self._items.index(item)
            columns[at:at] = added
        computed = {column.id: value.proved() for column, value in outputs if column.id != value.sql}
        if select.is_distinct:
            return self._distinct(plan.projected(columns, computed), outputs, sorts)
        if not select.order:
            return plan.projected(columns, computed)
        return ordered(plan, select.order, sorts).projected(columns, computed)

    def _distinct(self, plan: Plan, outputs: Sequence[tuple[Column, Value]], sorts: Sequence[Value]) -> Plan:
        plan, known = distinct(plan), [value.sql for _, value in outputs]
        if any(each.sql not in known for each in sorts):
            raise NeedsSpark("ORDER BY of what DISTINCT leaves out")
        return ordered(plan, self._select.order, [plan.visible[known.index(each.sql)].value for each in sorts])

    def _output(self, item: Item) -> tuple[Column, Value]:
        if isinstance(item, Column):
            value = self._key(item.value) if self._is_grouped else Value(item.id, item.type, item.nullable)
            return replace(item, id=value.sql, is_hidden=False), value
        value, inner = self._resolve(item), item.child if isinstance(item, s.Alias) else item
        if isinstance(item, s.Alias) and len(item.names) != 1:
            raise NeedsSpark("several names for one column")
        source = None
        if isinstance(inner, s.Name):
            source, members = self._of_rows.column(inner)
            if item is inner and not members:
                return replace(source, name=inner.parts[-1], id=value.sql, is_hidden=False), value
            source = None if members else source
            value = replace(value, unproved=None) if source else value
        given = item.metadata if isinstance(item, s.Alias) else None
        metadata = given if given is not None else source.metadata if source else {}
        return Column(name_of(item), value.type, value.nullable, metadata), value

    def _group_key(self, node: s.Node) -> Value:
        if isinstance(node, s.Literal) and node.type in t.INTEGERS:
            item = self._at_position(node, self._items)
            return item.value if isinstance(item, Column) else self._of_rows(item)
        try:
            return self._of_rows(node)
        except UnknownColumn:
            named = [each for each in self._items if isinstance(each, s.Alias) and _names(node, each.names[0])]
            if len(named) != 1:
                raise
            return self._of_rows(named[0])

    @staticmethod
    def _at_position(position: s.Literal, items: Sequence[Item]) -> Item:
        if position.type != t.INT or not 1 <= position.value <= len(items):
            raise NeedsSpark(f"the position {position.value}")
        found: Item = items[position.value - 1]
        return found

    def _key_column(self, value: Value) -> Value:
        return self._inputs.column(as_key(value))

    def _key(self, value: Value) -> Value:
        if value.sql not in self._keys:
            raise UnknownColumn("a column that is neither grouped nor aggregated")
        return self._keys[value.sql]

    def _of_group(self, node: s.Node) -> Value | None:
        if isinstance(node, s.Call) and _role(node) is Role.AGGREGATE:
            return self._applied(node, self._of_rows, partial(self._aggregate, node))
        if isinstance(node, s.Literal | s.Lambda) or has_aggregate(node):
            return None
        with suppress(NeedsSpark):
            if (value := self._of_rows(node)).is_literal or value.sql in self._keys:
                return value if value.is_literal else self._key(value)
        return self._key(self._of_rows(node)) if isinstance(node, s.Name) else None

    def _applied(self, node: s.Call, resolve: Resolver, aggregator: Callable[..., Value]) -> Value:
        is_count_of_rows = node.name == "count" and [vars(each) for each in node.arguments] == [vars(s.Star())]
        values = [literal(1, t.INT)] if is_count_of_rows else list(map(resolve, node.arguments))
        entry, values = entry_for(node.name, values, node.is_sql)
        if node.is_distinct and (
            node.name not in ("count", "min", "max", "sum", "try_sum")
            or (node.name == "try_sum" and values[0].type == t.LONG)
        ):
            raise NeedsSpark(f"`{node.name}` with DISTINCT")
        if node.where and values:
            values[0] = call("when", resolve(node.where), values[0])
        return entry.rewrite(aggregator, *values)

    def _aggregate(self, node: s.Call, template: str, kind: DataType, *values: Value, nullable: bool = True) -> Value:
        if unproved := next((each.unproved for each in values if each.unproved), None):
            return Value("NULL", kind, unproved=unproved)
        is_distinct = node.is_distinct and node.name not in ("min", "max")
        names = [self._inputs.column(as_key(each) if is_distinct else each).sql for each in values]
        sql = template.replace("(", "(DISTINCT ", is_distinct).format(*names)
        return self._aggregates.column(Value(sql, kind, nullable))

    def _grouped(self) -> Plan:
        keys = list(dict.fromkeys(value.sql for value in self._keys.values()))
        ids = [*keys, *self._aggregates.values()]
        columns = [Column(None, t.VOID, id=each, is_hidden=True) for each in ids]
        return self._source.extended(self._inputs.computed).aggregated(keys, self._aggregates.computed, columns)

    def _window(self, node: s.Node) -> Value | None:
        if not isinstance(node, s.Over):
            return None
        function = node.call
        if not isinstance(function, s.Call) or _role(function) not in (Role.AGGREGATE, Role.WINDOW):
            raise NeedsSpark(f"`{getattr(function, 'name', 'cast')}` over a window")
        is_nested = any(isinstance(each, s.Over) for child in node.children() for each in child.walk())
        is_ranking = _role(function) is Role.WINDOW
        if is_nested or function.is_distinct or function.where or (is_ranking and (node.frame or not node.order)):
            raise NeedsSpark(f"`{function.name}` over this window")
        keys = [self._window_inputs.column(as_key(self._resolve(each))).sql for each in node.partition]
        order = [
            SortKey(
                self._window_inputs.column(as_key(self._resolve(each.child), True)).sql, each.ascends, each.nulls_first
            ).sql
            for each in node.order
        ]
        clauses = [
            f"{words} {', '.join(parts)}" for words, parts in (("PARTITION BY", keys), ("ORDER BY", order)) if parts
        ]
        over = " ".join([*clauses, *([] if is_ranking else [_frame(node)])])

        def over_window(template: str, kind: DataType, *values: Value, nullable: bool = True) -> Value:
            slides = node.frame is not None and node.frame.start is not None
            if slides and kind in t.FLOATS and template.startswith("sum"):
                # Sail subtracts the rows that leave the frame, which leaves their rounding errors behind.
                values = (only_if("{0} = floor({0}) AND abs({0}) < 1e9D", "a moving sum of fractions", values[0]),)
            names = [self._window_inputs.column(each).sql for each in values]
            return self._windows.column(Value(f"{template.format(*names)} OVER ({over})", kind, nullable))

        return self._applied(function, self._resolve, over_window)

    def _joined(self, node: s.Node) -> Value | None:
        found = self._subquery and self._subquery(node, [] if self._is_grouped else self._source.columns)
        if not found:
            return None
        self._joins.append(found[1])
        return found[0]

    def _alias(self, outputs: Sequence[tuple[Column, Value]], comes_first: bool, node: s.Node) -> Value | None:
        """ORDER BY looks among the outputs first, and HAVING among the inputs."""
        named = {value.sql: value for column, value in outputs if column.name and _names(node, column.name)}
        if len(named) > 1:
            raise NeedsSpark("a name that two columns have")
        if comes_first and _role(node) is Role.AGGREGATE:
            aliases = [each.names[0] for each in self._items if isinstance(each, s.Alias)]
            if any(_names(each, name) for each in node.walk() for name in aliases):
                raise NeedsSpark("a name in ORDER BY that is both an input and an output")
        if named and not comes_first:
            with suppress(UnknownColumn):
                return self._resolve(node)
        return next(iter(named.values()), None)

    def _sort_value(self, node: s.Node, outputs: Sequence[tuple[Column, Value]]) -> Value:
        if isinstance(node, s.Literal) and node.type in t.INTEGERS:
            self._at_position(node, [column for column, _ in outputs])
            found: Value = outputs[node.value - 1][1]
            return found
        alias = partial(self._alias, outputs, True)

        def whole(part: s.Node) -> Value | None:
            # A key of the grouping is not what is meant if an output has taken one of its names.
            is_plain = _role(part) is Role.AGGREGATE or isinstance(part, s.Over) or not any(map(alias, part.walk()))
            return self._resolve(part) if is_plain else None

        return self._resolver(alias, whole)(node)


def ordered(plan: Plan, order: Sequence[s.Order], values: Sequence[Value]) -> Plan:
    if not order:
        return plan
    step = _Step()
    keys = [
        SortKey(step.column(as_key(v, True)).sql, o.ascends, o.nulls_first) for o, v in zip(order, values, strict=True)
    ]
    unique = list({key.id: key for key in reversed(keys)}.values())
    extended = replace(plan, order=()).extended(step.computed)
    return replace(extended, columns=plan.columns, order=sorted(unique, key=keys.index))


def _names(node: s.Node, name: str) -> bool:
    return isinstance(node, s.Name) and [part.lower() for part in node.parts] == [name.lower()]


def _generator(item: Item) -> s.Call | None:
    inner = item.child if isinstance(item, s.Alias) else item
    return inner if isinstance(inner, s.Call) and inner.name in GENERATORS and len(inner.arguments) == 1 else None


def _frame(window: s.Over) -> str:
    frame = window.frame or s.Frame(not window.order, None, 0 if window.order else None)
    is_backwards = frame.start is not None and frame.end is not None and frame.start > frame.end
    is_whole = frame.start is None and frame.end is None
    if is_backwards or (not frame.by_rows and (frame.start or frame.end)) or not (window.order or is_whole):
        raise NeedsSpark("this frame of a window")

    def bound(distance: int | None, open_side: str) -> str:
        if distance is None:
            return f"UNBOUNDED {open_side}"
        return f"{abs(distance)} {'PRECEDING' if distance < 0 else 'FOLLOWING'}" if distance else "CURRENT ROW"

    unit = "ROWS" if frame.by_rows or is_whole else "RANGE"
    return f"{unit} BETWEEN {bound(frame.start, 'PRECEDING')} AND {bound(frame.end, 'FOLLOWING')}"
