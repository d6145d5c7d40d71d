"""Seeded random expressions, patterns and date formats."""

import itertools
import random
from collections import defaultdict

from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import family
from tests.engines.sail.scalars import cases
from tests.engines.sail.scalars.comparison import planned
from tests.engines.sail.scalars.edges import DOMAINS, FORMAT_PARTS, quoted

_LONGEST_REWRITE = 6000
_COMMON = ["+", "-", "*", "/", "%", "=", "<", ">=", "<>", "and", "or", "not", "in", "between", "when", "if", "coalesce"]
_MIXING = ["+", "-", "*", "/", "%", "=", "<", "<=>", "in", "coalesce", "nullif", "greatest", "array"]
_OPERANDS = {"in": 4, "between": 2, "isnull": 0}
_CONSTANTS = ["0", "1", "-1", "2", "0.0", "1.0", "0.5", "0D", "1D", "''", "'1'", "TRUE", "FALSE", "NULL"]


class _Builder:
    """Builds each expression from earlier ones, so that parts recur as they do in real queries."""

    def __init__(self, rng, domains):
        self.rng, self.pool, self.entries = rng, [], cases.scalar_entries()
        self.by_type = defaultdict(list)
        for domain in domains:
            for sql in (domain.column(0), domain.column(0), domain.column(1), domain.literal(rng)):
                self.add(sql)

    def add(self, sql):
        if (value := planned(sql)) and len(value.sql) < _LONGEST_REWRITE and len(sql) < 300:
            self.pool.append(sql)
            self.by_type[value.type].append(sql)
            return True
        return False

    def argument(self, sort, earlier):
        if sort in cases.CONSTANTS:
            return self.rng.choice(cases.CONSTANTS[sort])
        chance = self.rng.random()
        if chance < 0.2 and earlier:
            return self.rng.choice(_CONSTANTS)
        if chance < 0.6 and earlier and (value := planned(earlier[-1])):
            return self.rng.choice(self.by_type.get(value.type) or self.pool)
        return self.rng.choice((sort == "boolean" and self.by_type.get(t.BOOLEAN)) or self.pool)

    def expression(self):
        chance, name = self.rng.random(), self.rng.choice(_COMMON)
        if chance < 0.1:
            cast = self.rng.choice(["CAST", "TRY_CAST"])
            return f"{cast}({self.rng.choice(self.pool)} AS {self.rng.choice(cases.TARGETS)})"
        entry = self.rng.choice([each for each in self.entries if chance < 0.6 or each.name == name])
        arguments = []
        for sort in self.rng.choice(cases.parameter_lists(entry)):
            arguments.append(self.argument(sort, arguments))
        return cases.spelled(entry.name, arguments)


def nested_expressions(seed, count):
    rng, found = random.Random(seed), []
    while len(found) < count:
        builder = _Builder(rng, rng.sample(list(DOMAINS.values()), 3))
        found += [sql for sql in (builder.expression() for _ in range(60)) if builder.add(sql)]
    return found[:count]


def _regex(rng, depth=2):
    atoms = [*"aab ,A1é_%.", r"\d", r"\w", r"\s", r"\S", r"\W", r"\.", r"\\", r"\n", "[a-c]", "[^a]", r"[\d,-]", ".*"]
    pieces = []
    for _ in range(rng.randint(1, 3)):
        is_group = depth and rng.random() < 0.3
        atom = f"({rng.choice(['', '?:'])}{_regex(rng, depth - 1)})" if is_group else rng.choice(atoms)
        pieces.append(atom + rng.choice([""] * 9 + ["*", "+", "?", "+?", "*?", "{2}", "{1,2}"]))
    regex = "^" * (rng.random() < 0.25) + "".join(pieces) + "$" * (rng.random() < 0.25)
    return regex + f"|{_regex(rng, 0)}" if rng.random() < 0.2 else regex


def pattern_expressions(seed, count):
    rng, found = random.Random(seed), []
    for _ in range(count):
        regex = quoted(rng.choice([""] * 6 + ["(?i)", "(?s)"]) + _regex(rng))
        like = quoted("".join(rng.choices([*"%%%__abAi ,.", r"\%", r"\_", "\\\\", "\n"], k=rng.randint(0, 4))))
        found += [
            f"text_0 {rng.choice(['', 'NOT '])}RLIKE {regex}",
            f"regexp_extract(text_0, {regex}, {rng.randint(0, 1)})",
            f"regexp_replace(text_0, {regex}, {rng.choice(['<$0>', '$1x', '']).join(2 * chr(39))})",
            f"regexp_extract_all(text_0, {regex}, {rng.randint(0, 1)})",
            f"split(text_0, {regex}, {rng.choice([-1, 0, 2])})",
            f"text_0 {rng.choice(['LIKE', 'NOT LIKE', 'ILIKE'])} {like}",
        ]
    return found


def format_expressions(seed, count):
    """Each format writes the edge times, and reads both those and the edge texts."""
    rng, found = random.Random(seed), []
    for _ in range(count):
        fields = [rng.choice(each) for each in FORMAT_PARTS[: rng.randint(1, len(FORMAT_PARTS))]]
        fields = fields if rng.random() < 0.5 else rng.sample(fields, len(fields))
        date_format = quoted("".join(each + rng.choice(["", *"--/.: ", "'T'"]) for each in fields[:-1]) + fields[-1])
        written = f"date_format(time_0, {date_format})"
        damaged = f"replace({written}, '{rng.choice('0123 a')}', '{rng.choice(['', '3', '6', '00', '-', '+', 'A'])}')"
        read = rng.choice(["to_date", "to_timestamp"])
        found += [written, *(f"{read}({each}, {date_format})" for each in (written, damaged, "datetext_0"))]
    return found


def mixed_types(seed, count):
    """Operators and branches over any two types, each as a column or a literal."""
    rng = random.Random(seed)
    operands = [*_CONSTANTS, "100", "1e2", "12.345", "5000000000", "'2020-01-31'", "'1.5'"]
    operands += [each.column(0) for each in DOMAINS.values()] + [each.literal(rng) for each in DOMAINS.values()]
    calls = list(itertools.product(_MIXING, operands, [each.column(1) for each in DOMAINS.values()]))
    spelled = (cases.spelled(name, rng.sample(pair, 2)) for name, *pair in rng.sample(calls, len(calls)))
    return list(itertools.islice(filter(planned, spelled), count))


def identities(seed, count):
    """Optimizers simplify arithmetic with 0, 1 or the operand itself, above all if that is never NULL."""
    rng, found = random.Random(seed), []
    for domain in rng.choices([each for each in DOMAINS.values() if t.is_number(each.type)], k=count):
        typed = [f"CAST({each} AS {domain.type.simpleString()})" for each in (0, 1, -1, "NULL")]
        subject = rng.choice([domain.column(0), *[f"coalesce({domain.column(0)}, {typed[0]})"] * 2])
        pair = [subject, rng.choice([subject, *typed, "0", "1", "1", "1.0", "1D", "0.00"])]
        name = rng.choice(["+", "-", "*", "/", "%", "%", "div", "pmod", "pow", "=", "<=", "nullif", "least"])
        found.append(cases.spelled(name, pair if rng.random() < 0.8 else pair[::-1]))
    return found


def _formula(rng, column, literals, depth):
    if not depth:
        name = rng.choice(["=", "=", "=", "=", "<>", "<>", "<", ">=", "<=", ">", "<=>", "in", "between", "isnull"])
        return cases.spelled(name, [column, *rng.choices(literals, k=_OPERANDS.get(name, 1))])
    name = rng.choice(["and", "and", "and", "or", "or", "or", "not", "when", "=", "coalesce"])
    parts = [
        rng.choice(["TRUE", "FALSE", "NULL"]) if rng.random() < 0.1 else _formula(rng, column, literals, depth - 1)
        for _ in range({"not": 1, "when": rng.randint(2, 5)}.get(name, 2))
    ]
    return cases.spelled(name, parts)


def formulas(seed, count):
    """Optimizers merge several conditions on one column."""
    rng, found = random.Random(seed), []
    for name in rng.choices(["count", "count", "name", "date", "money", "double", "flag"], k=count):
        literals = [DOMAINS[name].literal(rng) for _ in range(4)]
        found.append(_formula(rng, DOMAINS[name].column(0), literals, rng.randint(1, 3)))
    return found


def comparisons(seed, count):
    """Both optimizers move a cast or a function from a column to the literal that it is compared with."""
    rng, found, entries = random.Random(seed), [], cases.scalar_entries()
    while len(found) < count:
        column = rng.choice(list(DOMAINS.values())).column(0)
        cast = f"{rng.choice(['CAST', 'TRY_CAST'])}({column} AS {rng.choice(cases.TARGETS)})"
        subject = rng.choice([column, cast, cast, *cases.entry_cases(rng.choice(entries), rng.random(), 1)])
        if not (value := planned(subject)):
            continue
        alike = [each for each in DOMAINS.values() if family(each.type) == family(value.type)] or [DOMAINS["int"]]
        domain = rng.choice(alike if rng.random() < 0.8 else list(DOMAINS.values()))
        tests = [
            cases.spelled(name, [subject, *(domain.literal(rng) for _ in range(_OPERANDS.get(name, 1)))])
            for name in rng.choices(["=", "<>", "<", "<=", ">", ">=", "<=>", "in", "between"], k=2)
        ]
        sql = rng.choice(["{0}", "{0}", "(NOT {0})", "({0} AND {1})", "({0} OR NOT {1})"]).format(*tests)
        found += [sql] * bool(planned(sql))
    return found
