"""Expressions made from the signatures in the table, and from the pairs of types that have a cast."""

import itertools
import random

from flow_assets.engines.sail.casts import family
from flow_assets.engines.sail.functions import TABLE, Role
from flow_assets.engines.sail.functions.table import PARAMETERS
from flow_assets.engines.sail.types import VOID
from flow_assets.engines.sail.values import Value, literal
from tests.engines.sail.scalars.comparison import planned
from tests.engines.sail.scalars.edges import DOMAINS, quoted

FORMATS = [
    "yyyy-MM-dd", "yyyyMMdd", "dd.MM.yyyy", "MM/dd/yyyy", "yyyy-MM", "yyyy", "yyyy-MM-dd HH:mm:ss", "yyyyMMddHHmmss",
    "yyyy-MM-dd'T'HH:mm:ss", "yyyy-MM-dd HH:mm", "yyyy-MM-dd HH:mm:ss.SSS", "M/d/yyyy", "dd MMM yyyy", "EEEE", "yy", "Q",
]  # fmt: skip
_UNITS = ["year", "YYYY", "quarter", "MM", "month", "week", "day", "hour", "minute", "second"]
_PATTERNS = ["a", ",", r"\s+", r"(\d+)", "^(.)(b)?", "[^a-z]", "b$", r"\.", "a%", "%b_", "_", "", " ", "$1-", "é"]
CONSTANTS = {
    "=int": ["0", "1", "2", "3", "-1", "-2", "7", "20", "256", "2147483647"],
    "=boolean": ["TRUE", "FALSE"],
    "=text": [quoted(each) for each in (*_PATTERNS, *FORMATS, *_UNITS)],
    "lambda": ["x -> x", "x -> x IS NULL", "x -> x > 1", "x -> string(x)", "x -> x = int_1", "x -> 1"],
}
_INFIX = {"and", "or", "div", "like", "ilike", "rlike", "regexp"}
TARGETS = [
    *dict.fromkeys(each.type.simpleString() for each in DOMAINS.values()),
    "decimal(1,0)", "decimal(38,38)", "decimal(18,0)", "array<bigint>", "array<tinyint>",
]  # fmt: skip


def scalar_entries():
    return [entry for entries in TABLE.values() for entry in entries if entry.role is Role.SCALAR]


def spelled(name, arguments):
    first, *rest = arguments or [""]
    if name == "when":
        pairs = " ".join(f"WHEN {a} THEN {b}" for a, b in zip(arguments[::2], arguments[1::2], strict=False))
        return f"CASE {pairs} {f'ELSE {arguments[-1]} ' * (len(arguments) % 2)}END"
    if name in ("not", "!"):
        return f"(NOT {first})"
    if name == "in":
        return f"({first} IN ({', '.join(rest)}))"
    if name == "between":
        return f"({first} BETWEEN {' AND '.join(rest)})"
    if name in _INFIX or not name.isidentifier():
        return f"({f' {name} '.join(arguments)})"
    return f"{name}({', '.join(arguments)})"


def parameter_lists(entry):
    """The sorts of the parameters, for each number of arguments."""
    sorts = entry.signature.split()
    least = sum(sort[-1] not in "?*" for sort in sorts)
    sorts += sorts[-1:] * 2 * entry.signature.endswith("*")
    return [[sort.rstrip("?*") for sort in sorts[:count]] for count in range(least or min(len(sorts), 1), len(sorts) + 1)]


def choices(sort):
    """The domains and constants that a parameter takes."""
    if sort in CONSTANTS:
        return CONSTANTS[sort]
    taken = [each for each in DOMAINS.values() if PARAMETERS[sort](Value("x", each.type))]
    return taken + ["NULL"] * bool(PARAMETERS[sort](literal(None, VOID)))


def _combinations(sorts, rng, count):
    """Each choice in each place, the same domain in all places that take it, and some mixes."""
    options = [choices(sort) for sort in sorts]
    for choice in {id(each): each for each in itertools.chain(*options)}.values():
        yield [choice if choice in option else rng.choice(option) for option in options]
    for _ in range(count * (len(sorts) - 1)):
        yield [rng.choice(option) for option in options]


def _arguments(combination, rng, literal_share):
    return [
        each if isinstance(each, str) else each.literal(rng) if rng.random() < literal_share else each.column(at)
        for at, each in enumerate(combination)
    ]


def entry_cases(entry, seed):
    """Calls with columns, with literals, and with both. Another name of the same rewrite gets only a few."""
    rng, cases = random.Random(f"{seed} {entry.name} {entry.signature}"), []
    for sorts in parameter_lists(entry):
        for combination in _combinations(sorts, rng, 10):
            shares = [0, rng.choice([0.5, 1]) if sorts[1:] else 1]
            cases += [spelled(entry.name, _arguments(combination, rng, share)) for share in shares]
    cases = [sql for sql in dict.fromkeys(cases) if planned(sql)]
    is_first = next(each for each in scalar_entries() if each.rewrite is entry.rewrite) is entry
    return rng.sample(cases, min(len(cases), 60 if is_first else 8))


def cast_cases(pair, seed):
    rng = random.Random(f"{seed} {pair}")
    cases = []
    for domain, target in itertools.product(DOMAINS.values(), TARGETS):
        value = family(domain.type) == pair[0] and planned(f"CAST(NULL AS {target})")
        if value and family(value.type) == pair[1]:
            for name, operand in itertools.product(("CAST", "TRY_CAST"), (domain.column(0), domain.literal(rng))):
                cases.append(f"{name}({operand} AS {target})")
    return cases
