"""Plans a SELECT in steps: group, filter the groups, compute windows, unnest, and give the columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import syntax as s
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast
from flow_assets.engines.sail.functions import Role
from flow_assets.engines.sail.functions.logic import comparable
from flow_assets.engines.sail.functions.table import call
from flow_assets.engines.sail.planning.aggregate_calls import has_aggregate, names_outside_aggregates, role_of
from flow_assets.engines.sail.planning.generators import generated, generator_in
from flow_assets.engines.sail.planning.grouping import Grouping
from flow_assets.engines.sail.planning.names import has_guard, is_name, name_of, position_of
from flow_assets.engines.sail.planning.ordering import ordered
from flow_assets.engines.sail.planning.plan import Column, Plan
from flow_assets.engines.sail.planning.resolver import Item, Resolver, Special, UnknownColumn
from flow_assets.engines.sail.planning.row_numbers import upper_bounds
from flow_assets.engines.sail.planning.sets import distinct
from flow_assets.engines.sail.planning.windows import Windows, has_window
from flow_assets.engines.sail.values import Value

Subquery = Callable[[s.Node, Sequence[Column]], tuple[Value, Callable[[Plan], Plan]] | None]
"""For a subquery that may use these columns, gives its value and the join that brings that in."""


def selected(plan: Plan, select: s.Select, subquery: Subquery | None = None, items: Sequence[Item] = ()) -> Plan:
    """Apply all of a SELECT but its FROM and WHERE. `items` may stand in for its own."""
    return _Selection(plan, select, subquery, items or select.items).plan()


class _Selection:
    def __init__(self, source: Plan, select: s.Select, subquery: Subquery | None, items: Sequence[Item]) -> None:
        self._source, self._select, self._subquery = source, select, subquery
        self._of_rows = Resolver(source.columns)
        self._items = self._of_rows.expanded(items)
        self._generators = [item for item in self._items if generator_in(item)]
        is_grouped = select.groups is not None or select.having or any(map(has_aggregate, self._items))
        self._grouping = Grouping(source, select, self._items) if is_grouped else None
        self._windows = Windows(select.windows, self._shown_columns)
        self._joins: list[Callable[[Plan], Plan]] = []
        self._outputs: list[tuple[Column, Value]] = []
        self._aliases: dict[str, list[Value]] = defaultdict(list)
        self._has_windows = any(has_window(item) for item in self._items if isinstance(item, s.Node))
        self._of_groups = self._resolver()
        self._window = partial(self._windows.value, self._of_groups)

    def _resolver(self, *first: Special) -> Resolver:
        return Resolver(self._source.columns, *first, self._joined, *([self._grouping.value] if self._grouping else []))

    def plan(self) -> Plan:
        self._resolve_items()
        having, qualify = self._having(), self._qualify()
        if self._grouping and self._windows:
            self._grouping.require_plain_windows()
        sorts = [self._sort_value(each.child) for each in self._select.order]
        generator = self._generator()
        plan = self._grouping.plan() if self._grouping else self._source
        for join in self._joins:
            plan = join(plan)
        plan = self._windows.added_to(plan.filtered(having) if having else plan)
        plan = plan.filtered(qualify) if qualify else plan
        columns = [column for column, _ in self._outputs]
        if generator:
            at = self._items.index(self._generators[0])
            plan, columns[at:at] = generator(plan)
        computed = {column.id: value.proved() for column, value in self._outputs if column.id != value.sql}
        if self._select.is_distinct:
            return self._distinct(plan.projected(columns, computed), sorts)
        plan, numbers = ordered(plan, self._select.order, sorts), self._windows.numbers
        result = plan.projected(columns, computed)
        if numbers and (name := next((name for name, sql in computed.items() if sql == numbers.sql()), None)):
            first_rows = {name: lambda most: plan.projected(columns, computed | {name: numbers.sql(most)})}
            return replace(result, first_rows=first_rows)
        return result

    def _shown_columns(self) -> list[Column] | None:
        """The inputs that may tell rows apart in the result. None if that is not known, or with several windows."""
        select = self._select
        clauses = [*self._items, select.qualify, *select.order, *select.windows.values()]
        nodes = [each for clause in clauses if isinstance(clause, s.Node) for each in clause.walk()]
        windows = [each for each in nodes if isinstance(each, s.Over) and isinstance(each.call, s.Call)]
        if len(windows) != 1 or any(isinstance(each, s.Star | s.Subquery) for each in nodes) or self._grouping:
            return None
        names = {part.lower() for each in nodes if isinstance(each, s.Name) for part in each.parts}
        named = [column for column in self._source.columns if column.name and column.name.lower() in names]
        return [*named, *(item for item in self._items if isinstance(item, Column))]

    def _resolve_items(self) -> None:
        resolve = self._resolver(self._earlier_alias, self._window)
        for item in self._items:
            if isinstance(item, Column):
                self._outputs.append(self._passed_on(item, item.name))
            elif not generator_in(item):
                self._outputs.append(self._output(item, resolve(item)))
                if isinstance(item, s.Alias):
                    self._aliases[item.names[0].lower()].append(self._outputs[-1][1])

    def _passed_on(self, column: Column, name: str | None) -> tuple[Column, Value]:
        value = self._grouping.passed_on(column) if self._grouping else Value(column.id, column.type, column.nullable)
        return replace(column, name=name, id=value.sql, nullable=value.nullable, is_hidden=False), value

    def _output(self, item: s.Node, value: Value) -> tuple[Column, Value]:
        if isinstance(item, s.Alias) and len(item.names) != 1:
            raise NeedsSpark("several names for one column")
        inner, metadata = item.child if isinstance(item, s.Alias) else item, {}
        if isinstance(inner, s.Name) and self._of_rows.knows(inner):
            source, members = self._of_rows.column(inner)
            if not members and item is inner:
                return self._passed_on(source, inner.parts[-1])
            if not members:
                value, metadata = replace(value, unproved=None), dict(source.metadata)
        if isinstance(item, s.Alias) and item.metadata is not None:
            metadata = dict(item.metadata)
        name = name_of(item, self._of_rows)
        return Column(name, value.type, value.nullable, metadata, is_guarded=name is None and has_guard(item)), value

    def _earlier_alias(self, node: s.Node) -> Value | None:
        """A name that no input has may be that of an earlier column of the SELECT."""
        if not isinstance(node, s.Name) or self._of_rows.knows(node):
            return None
        found = self._aliases[node.parts[0].lower()] if is_name(node, node.parts[0]) else []
        if len(found) != 1 or self._generators or (self._select.having and self._has_windows):
            return None
        return replace(found[0], is_literal=False, constant=None)

    def _joined(self, node: s.Node) -> Value | None:
        found = self._subquery and self._subquery(node, [] if self._grouping else self._source.columns)
        if not found:
            return None
        self._joins.append(found[1])
        return found[0]

    def _generator(self) -> Callable[[Plan], tuple[Plan, list[Column]]] | None:
        if not self._generators:
            return None
        item, *more = self._generators
        if more or self._select.order or self._windows or (self._select.having and self._outputs):
            raise NeedsSpark("two generators in one SELECT, or one beside a window, HAVING or ORDER BY")
        generator = generator_in(item)
        assert generator
        array, names = self._of_groups(generator.arguments[0]), item.names if isinstance(item, s.Alias) else ()
        return lambda plan: generated(plan, generator.name, array, names)

    def _output_named(self, node: s.Node) -> Value | None:
        if not isinstance(node, s.Name):
            return None
        first = s.Name(node.parts[:1])
        found = {value.sql: value for column, value in self._outputs if column.is_named(first.parts[0])}
        if len(found) > 1:
            raise NeedsSpark("a name that two columns have")
        if node.parts[1:] and self._is_alias(first):
            raise NeedsSpark(f"a member of the alias `{node.parts[0]}`")
        return None if node.parts[1:] else next(iter(found.values()), None)

    def _is_alias(self, node: s.Node) -> bool:
        """Whether the node starts with the name of an output that is not simply the input of that name."""
        named = [column for column, value in self._outputs if column.id != value.sql]
        return isinstance(node, s.Name) and any(column.is_named(node.parts[0]) for column in named)

    def _input_or_output(self, node: s.Node) -> Value | None:
        if (output := self._output_named(node)) is None:
            return None
        with suppress(UnknownColumn):
            return self._of_groups(node)
        return output

    def _having(self) -> Value | None:
        if not (condition := self._select.having):
            return None
        assert self._grouping
        self._grouping.require_no_aggregated_keys(condition)
        for name in names_outside_aggregates(condition):
            output = self._output_named(name)
            if output and self._windows.has_column_in(output):
                raise NeedsSpark("a window in HAVING")
            # Whether Spark finds the name in these cases depends on the order in which it applies its rules.
            is_lost = self._select.grouping_sets is not None and (self._windows or not output)
            if is_lost or (self._windows and self._is_alias(name) and self._of_rows.knows(name)):
                raise NeedsSpark(f"the name `{'.'.join(name.parts)}` in this HAVING")
        return self._resolver(self._compared_output, self._output_in_having)(condition)

    def _having_adds_columns(self) -> bool:
        """Spark then puts a step between the groups and ORDER BY."""
        if not (condition := self._select.having):
            return False
        outputs = {value.sql for _, value in self._outputs}
        aggregates = (self._of_groups(each).sql for each in condition.walk() if role_of(each) is Role.AGGREGATE)
        return not outputs.issuperset(aggregates) or not all(
            map(self._output_named, names_outside_aggregates(condition))
        )

    def _shadowed(self, node: s.Node) -> tuple[Value, Value] | None:
        """The input and the output of a name, if the output is meant and has another type."""
        if not isinstance(node, s.Name) or not self._of_rows.knows(node):
            return None
        source, meant = self._of_rows(node), self._input_or_output(node)
        return (source, meant) if meant and meant.type != source.type else None

    def _output_in_having(self, node: s.Node) -> Value | None:
        """Spark adds the casts that the input of a name would need, before it finds that the output is meant."""
        if self._shadowed(node):
            raise NeedsSpark("a name in HAVING that is both an input and an output of another type")
        return self._input_or_output(node)

    def _compared_output(self, node: s.Node) -> Value | None:
        """Where such a name is compared with a small integer, only the integer gets a cast."""
        match node:
            case s.Call(name="=" | "<>" | "!=" | "<" | "<=" | ">" | ">=", arguments=[name, s.Literal(type=t.INT) as n]):
                if (both := self._shadowed(name)) and all(t.is_number(each.type) for each in both):
                    (source, output), number = both, self._of_rows(n)
                    if comparable(source, number)[0].type == source.type:
                        return call(node.name, output, cast(number, source.type))
        return None

    def _qualify(self) -> Value | None:
        if not (condition := self._select.qualify):
            return None
        names = [each for each in condition.walk() if isinstance(each, s.Name)]
        if has_aggregate(condition) or any(self._is_alias(each) and self._of_rows.knows(each) for each in names):
            raise NeedsSpark("an aggregate, or a name that is both an input and an output, in QUALIFY")
        resolve = self._resolver(self._input_or_output, self._window)
        value = resolve(condition)
        if not self._windows:
            raise NeedsSpark("QUALIFY without a window")
        for subject, most in upper_bounds(condition):
            if (numbers := self._windows.numbers) and resolve(subject).sql == numbers.sql():
                self._outputs = [(c, replace(v, sql=numbers.relaxed(v.sql, most))) for c, v in self._outputs]
                return replace(value, sql=numbers.relaxed(value.sql, most))
        return value

    def _sort_value(self, node: s.Node) -> Value:
        """ORDER BY looks among the outputs first."""
        if (position := position_of(node, len(self._outputs))) is not None:
            return self._outputs[position][1]
        for each in node.walk():
            if isinstance(each, s.Over | s.Subquery | s.Lambda):
                raise NeedsSpark("a window, a subquery or a lambda in ORDER BY")
            if role_of(each) is Role.AGGREGATE and any(map(self._is_alias, each.walk())):
                raise NeedsSpark("a name in ORDER BY that is both an input and an output")
        if self._grouping:
            self._grouping.require_no_aggregated_keys(node)
        is_apart = self._having_adds_columns()
        if (self._windows or is_apart) and has_aggregate(node):
            raise NeedsSpark("an aggregate in ORDER BY beside a window, or beside HAVING of what is not selected")

        def without_aliases(part: s.Node) -> Value | None:
            # A key of the grouping is not what is meant if an output has taken one of its names.
            return None if any(map(self._is_alias, part.walk())) else self._of_groups(part)

        resolve = Resolver(self._source.columns, self._output_named, without_aliases)
        # In these cases, Spark finds no key by its expression.
        for name in names_outside_aggregates(node) if is_apart or self._select.grouping_sets is not None else ():
            resolve(name)
        value = resolve(node)
        is_passed_on = isinstance(node, s.Name) and any(column.id == value.sql for column, _ in self._outputs)
        if self._select.is_distinct and not (is_passed_on or self._output_named(node)):
            raise NeedsSpark("ORDER BY of what DISTINCT leaves out")
        return value

    def _distinct(self, plan: Plan, sorts: Sequence[Value]) -> Plan:
        plan, known = distinct(plan), [value.sql for _, value in self._outputs]
        return ordered(plan, self._select.order, [plan.visible[known.index(each.sql)].value for each in sorts])
