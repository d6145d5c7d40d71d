"""Makes queries at random over the tables of `whole_queries`. Outputs often take the names of inputs."""

from itertools import count
from random import Random

_TABLES = {
    "t": {"id": "int", "k": "int", "n": "int", "s": "text", "d": "double", "m": "money", "day": "date", "b": "truth"},
    "u": {"k": "int", "s": "text", "d": "double", "v": "int"},
    "e": {"k": "int", "s": "text", "d": "double", "v": "int"},
    "runs": {"id": "int", "k": "int", "v": "int", "s": "text", "d": "double", "m": "money", "b": "truth"},
}
_LITERALS = {
    "int": ["0", "1", "2", "3", "5", "20", "100", "-1", "2L"],
    "text": ["'a'", "''", "'b'", "'日本'", "'B'"],
    "double": ["0d", "1.5d", "2d", "-0d", "double('nan')"],
    "money": ["2.00", "0.5", "3.1"],
    "date": ["date '2020-02-29'", "date '1970-01-01'"],
    "truth": ["true", "false"],
}
_OPERATIONS = {
    "int": ["({int} + {int})", "({int} % 3)", "(- {int})", "length({text})", "({int} * 2)", "year({date})"],
    "text": ["upper({text})", "concat({text}, {text})", "cast({int} as string)", "substr({text}, 1, 1)"],
    "double": ["(- {double})", "({double} * 2)", "({int} % 8 / 4)", "abs({double})"],
    "money": ["({money} + {money})", "round({money}, 1)", "({money} * 2)"],
    "date": ["date_add({date}, 1)"],
    "truth": ["({text} like 'a%')", "({int} < {money})", "({int} = {double})"],
}
_AGGREGATES = {
    "int": [
        "count(*)", "count({any})", "count(distinct {any})", "sum({int})", "sum(distinct {int})", "min({int})",
        "max({int})", "count_if({truth})", "max_by({int}, {int})", "sum({int}) filter (where {truth})",
    ],
    "text": ["min({text})", "max({text})"],
    "double": ["sum({double})", "median({int})", "max({int} % 8 / 2)"],
    "money": ["sum({money})", "avg({money})", "min({money})"],
    "date": ["max({date})"],
    "truth": ["bool_or({truth})", "bool_and({truth})"],
}  # fmt: skip
_FRAMES = [
    "", "", "rows between 1 preceding and 1 following", "rows unbounded preceding",
    "range between current row and unbounded following", "rows between 2 preceding and 1 preceding",
    "rows between unbounded preceding and unbounded following",
]  # fmt: skip
_JOINS = ["inner", "inner", "left", "left", "right", "full", "semi", "anti"]
_NAMES = ["id", "k", "v", "s", "d", "x", "y", "z"]
_KINDS = ["int", "int", "int", "text", "text", "double", "money", "date", "truth"]


def random_query(seed):
    return _Maker(seed).query(1 + seed % 2)[0]


class _Maker:
    """A scope is a list of expressions, each with its kind."""

    def __init__(self, seed):
        self._random, self._numbers = Random(seed), count()
        self.pick = self._random.choice

    def chance(self, share):
        return self._random.random() < share

    def some(self, make, least, most):
        return [make() for _ in range(self._random.randint(least, most))]

    def kind(self, scope):
        return self.pick(scope)[1] if scope and self.chance(0.9) else self.pick(_KINDS)

    def filled(self, template, scope, depth):
        first, *parts = template.split("{")
        for kind, _, rest in (part.partition("}") for part in parts):
            first += self.value(self.kind(scope) if kind == "any" else kind, scope, depth) + rest
        return first

    def value(self, kind, scope, depth=1):
        if depth and self.chance(0.3):
            if kind == "truth":
                return self.condition(scope, depth - 1)
            same = f"{{{kind}}}"
            branches = [f"coalesce({same}, {same})", f"if({{truth}}, {same}, {same})", f"nullif({same}, {same})"]
            return self.filled(self.pick([*_OPERATIONS[kind], *branches]), scope, depth - 1)
        if (found := [sql for sql, has in scope if has == kind]) and self.chance(0.92):
            return self.pick(found)
        return self.pick(_LITERALS[kind]) if self.chance(0.9) else f"nullif({_LITERALS[kind][0]}, {_LITERALS[kind][0]})"

    def condition(self, scope, depth=2):
        if depth and self.chance(0.35):
            left, right = self.condition(scope, depth - 1), self.condition(scope, depth - 1)
            return self.pick([f"({left} and {right})", f"({left} or {right})", f"({left} or {right})", f"(not {left})"])
        kind = self.kind(scope)
        value, (one, two) = self.value(kind, scope), (self.pick(_LITERALS[kind]) for _ in range(2))
        operator, negation = self.pick(["=", "<>", "<", "<=", ">", ">=", "<=>"]), self.pick(["", "not "])
        tests = [f"{operator} {one}", f"{operator} {one}", f"{operator} {self.value(kind, scope)}"]
        tests += [f"is {negation}null", f"{negation}in ({one}, {two})", f"{negation}between {one} and {two}"]
        return f"({value} {self.pick(tests)})"

    def equation(self, left, right):
        kind = self.pick([kind for _, kind in left if any(kind == other for _, other in right)] or ["int"])
        operator = self.pick(["=", "=", "=", "=", "=", "<=>", "<"])
        return f"{self.value(kind, left)} {operator} {self.value(kind, right)}"

    def table(self, depth):
        if depth > 0 and self.chance(0.7):
            sql, columns = self.query(depth - 1)
            sql = f"({sql})"
        else:
            columns = _TABLES[sql := self.pick([*["t", "t", "u", "runs", "runs"] * 4, "e"])]
        alias = f"r{next(self._numbers)}"
        return f"{sql} {alias}", [(f"{alias}.{name}", kind) for name, kind in columns.items()]

    def source(self, depth):
        sql, scope = self.table(depth)
        if not self.chance(0.45):
            return sql, [(name.partition(".")[2] if self.chance(0.6) else name, kind) for name, kind in scope]
        for at in range(self.pick([1, 1, 1, 2])):
            (other, added), how = self.table(depth - 1), self.pick(_JOINS)
            names = [[(name.partition(".")[2], kind) for name, kind in side] for side in (scope, added)]
            if not at and (shared := [each for each in names[0] if each in names[1]]) and self.chance(0.25):
                name, kind = self.pick(shared)
                return f"{sql} {how} join {other} using ({name})", [
                    *scope, *(() if how in ("semi", "anti") else added), (name, kind), (name, kind),
                ]  # fmt: skip
            more = self.some(lambda: self.condition(scope + added, 1), 0, 1)  # noqa: B023
            on = [*self.some(lambda: self.equation(scope, added), 1, self.pick([1, 1, 2])), *more]  # noqa: B023
            sql += f" {how} join {other} on {self.pick([' and '] * 5 + [' or ']).join(on)}"
            scope = scope if how in ("semi", "anti") else scope + added
        return sql, scope

    def subquery(self, outer, depth, make_item):
        sql, inner = self.table(depth - 1)
        conditions = self.some(lambda: self.condition(inner, 1), 0, 1)
        conditions += self.some(lambda: self.equation(inner, outer), 0, 1) if outer else []
        return f"(select {make_item(inner)} from {sql}{' where ' * bool(conditions)}{' and '.join(conditions)})"

    def aggregate(self, kind, scope):
        return self.filled(self.pick(_AGGREGATES[kind]), scope, 1)

    def test_of_subquery(self, scope, depth):
        kind, negation = self.kind(scope), self.pick(["", "not "])
        value, sort = self.value(kind, scope), self.pick(["exists", "in", "scalar"])
        if sort == "exists":
            return f"{negation}exists {self.subquery(scope, depth, lambda _: '1')}"
        if sort == "in":
            return f"{value} {negation}in {self.subquery(scope, depth, lambda inner: self.value(kind, inner))}"
        return f"{value} {self.pick('<=>')} {self.subquery(scope, depth, lambda inner: self.aggregate(kind, inner))}"

    def order(self, values):
        ways = ["", "", " desc", " nulls last", " desc nulls first"]
        return ", ".join(value + self.pick(ways) for value in values)

    def window(self, kind, scope):
        keys = ", ".join(self.some(lambda: self.value(self.kind(scope), scope), 0, 2))
        partition = keys and f"partition by {keys}"
        # With all columns in the order, few rows tie.
        by = [*self.some(lambda: self.filled("{any}", scope, 1), 1, 2), *(sql for sql, _ in scope if self.chance(0.8))]
        order = f"order by {self.order(by if self.chance(0.5) else by[:1])}"
        if self.chance(0.5):
            ranks = ["rank()", "dense_rank()", "row_number()", "ntile(3)"] if kind == "int" else []
            function = self.pick([*ranks, *(f"{name}({{{kind}}})" for name in ("lag", "lead", "first", "last"))])
            return f"{self.filled(function, scope, 1)} over ({partition} {order})"
        function = self.pick([each for each in _AGGREGATES[kind] if "distinct" not in each and "filter" not in each])
        return (
            f"{self.filled(function, scope, 1)} over ({partition} {self.pick(['', f'{order} {self.pick(_FRAMES)}'])})"
        )

    def item(self, kind, scope, outer, depth):
        if self.chance(0.2):
            return self.window(kind, scope)
        if self.chance(0.1):
            return self.pick(_LITERALS[kind])
        if self.chance(0.05):
            if kind == "truth" and outer:
                return f"({self.test_of_subquery(outer, depth)})"
            return self.subquery(outer, depth, lambda inner: self.aggregate(kind, inner))
        return self.value(kind, scope, 2)

    def select(self, depth, kinds=None):
        sql, scope = self.source(depth)
        tests = self.some(lambda: self.condition(scope, 1), 0, 1)
        if self.chance(0.2):
            tests.append(self.test_of_subquery(scope, depth))
        sql += f" where {self.pick([' and ', ' and ', ' or ']).join(tests)}" if tests else ""
        visible, is_grouped = scope, self.chance(0.35)
        if is_grouped:
            keys = [(self.value(kind, scope), kind) for kind in self.some(lambda: self.kind(scope), 0, 2)]
            keys = [key for key in keys if key[0] not in _LITERALS["int"]]
            totals = [(self.aggregate(kind, scope), kind) for kind in self.some(lambda: self.kind(scope), 1, 3)]
            form = self.pick(["{}"] * 6 + ["rollup({})", "cube({})"])
            sql += f" group by {form.format(', '.join(key for key, _ in keys))}" if keys else ""
            visible = keys + totals
        kinds = kinds or self.some(lambda: self.kind(visible), 1, 4)
        columns = dict(zip(self._random.sample(_NAMES, len(kinds)), kinds, strict=True))
        outer = [] if is_grouped else scope
        items = [f"{self.item(kind, visible, outer, depth)} as {name}" for name, kind in columns.items()]
        if is_grouped and self.chance(0.35):
            sql += f" having {self.condition(visible + list(columns.items()), 1)}"
        return f"select {'distinct ' * self.chance(0.12)}{', '.join(items)} from {sql}", columns, visible

    def query(self, depth):
        """Gives the SQL, and the kind of each column by its name."""
        sql, columns, visible = self.select(depth)
        if self.chance(0.15):
            operation = self.pick(["union", "union all", "union all", "intersect", "except", "except all"])
            sql, visible = f"{sql} {operation} {self.select(depth - 1, list(columns.values()))[0]}", []
        if self.chance(0.2):
            first = self.some(lambda: self.filled("{any}", [*visible, *columns.items()], 1), 0, 1)
            sql += f" order by {self.order([*(each for each in first if each not in _LITERALS['int']), *columns])}"
            sql += self.pick(["", " limit 1", " limit 3", " limit 5", " limit 3 offset 2"])
        if self.chance(0.06):
            name, key = f"w{next(self._numbers)}", self.pick(list(columns))
            sql = f"with {name} as ({sql}) select a.* from {name} a {self.pick(_JOINS)} join {name} b using ({key})"
        return sql, columns
