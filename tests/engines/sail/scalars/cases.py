"""Expressions made from the signatures in the table, and from the pairs of types that have a cast."""

import itertools
import random
from contextlib import suppress

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.casts import family
from flow_assets.engines.sail.functions import TABLE, Role, entry_for
from flow_assets.engines.sail.functions.table import PARAMETERS
from flow_assets.engines.sail.parsing.queries import parse_type
from flow_assets.engines.sail.types import VOID
from flow_assets.engines.sail.values import Value, literal
from tests.engines.sail.scalars.comparison import planned, resolved
from tests.engines.sail.scalars.edges import DOMAINS, quoted

FORMATS = [
    "yyyy-MM-dd", "yyyyMMdd", "dd.MM.yyyy", "MM/dd/yyyy", "yyyy-MM", "yyyy", "yyyy-MM-dd HH:mm:ss", "yyyyMMddHHmmss",
    "yyyy-MM-dd'T'HH:mm:ss", "yyyy-MM-dd HH:mm", "yyyy-MM-dd HH:mm:ss.SSS", "M/d/yyyy", "dd MMM yyyy", "EEEE", "yy",
    "Q",
]  # fmt: skip
_UNITS = ["year", "YYYY", "quarter", "MM", "month", "week", "day", "hour", "minute", "second", "dow", "Mon", "TH"]
_PATTERNS = [
    "a",
    ",",
    r"\s+",
    r"(\d+)",
    "^(.)(b)?",
    "[^a-z]",
    "b$",
    r"\.",
    "a%",
    "%b_",
    "_",
    "",
    " ",
    "$1-",
    "é",
    "%s",
    "%d-%s",
    "x%06d",
]
CONSTANTS = {
    "=int": ["0", "1", "2", "3", "-1", "-2", "-9", "7", "20", "256", "2147483647"],
    "=boolean": ["TRUE", "FALSE"],
    "=text": [quoted(each) for each in (*_PATTERNS, *FORMATS, *_UNITS)],
    "interval": [
        f"INTERVAL {each}"
        for each in (
            "1 DAY",
            "-40 days",
            "'1' MONTH",
            "13 MONTHS",
            "'-1 year'",
            "2 WEEKS",
            "24 HOURS",
            "'90' MINUTE",
            "1 second",
        )
    ],
    "lambda": ["x -> x", "x -> x IS NULL", "x -> x > 1", "x -> string(x)", "x -> x = int_1", "x -> 1"],
}
ONLY_FOR_GUARDS = {"to_number", "raise_error"}
"""They never give a value."""
CLOCKS = ("current_timestamp", "now", "current_date", "curdate")
"""No two calls give the same value, so they have a test of their own."""
_SUITED = {"unbase64": ["unbase64(code_0)"], "pow": ["pow(count_0, 3)"], "power": ["power(double_0, 2)"]}
"""Calls for the functions that leave most edge values to Spark."""
_INFIX = {"and", "or", "div", "like", "ilike", "rlike", "regexp"}
TARGETS = [
    *dict.fromkeys(each.type.simpleString() for each in DOMAINS.values()), "decimal(1,0)", "decimal(38,38)",
    "decimal(18,0)", "array<bigint>", "array<tinyint>", "array<double>", "struct<a:string,b:int>",
    "array<struct<m:double>>",
]  # fmt: skip


def scalar_entries():
    return [each for name in TABLE if name not in CLOCKS for each in TABLE[name] if each.role is Role.SCALAR]


def share_of(entry):
    """How many calls an entry gets. Another name of the same rewrite gets fewer."""
    return 4 if next(each for each in scalar_entries() if each.rewrite is entry.rewrite) is entry else 2


def spelled(name, arguments):
    first, *rest = arguments or [""]
    if name == "when":
        pairs = " ".join(f"WHEN {a} THEN {b}" for a, b in zip(arguments[::2], arguments[1::2], strict=False))
        return f"CASE {pairs} {f'ELSE {arguments[-1]} ' * (len(arguments) % 2)}END"
    if name in ("not", "!"):
        return f"(NOT {first})"
    if name == "timestampdiff":
        return f"{name}({', '.join([first.strip(chr(39)), *rest])})"
    if name == "in":
        return f"({first} IN ({', '.join(rest)}))"
    if name == "between":
        return f"({first} BETWEEN {' AND '.join(rest)})"
    if name == "||" and not rest:
        return f"concat({first})"
    if name in _INFIX or not name.isidentifier():
        return f"({f' {name} '.join(arguments)})"
    return f"{name}({', '.join(arguments)})"


def parameter_lists(entry):
    """The sorts of the parameters, for each number of arguments."""
    sorts = entry.signature.split()
    least = sum(sort[-1] not in "?*" for sort in sorts)
    sorts += sorts[-1:] * 2 * entry.signature.endswith("*")
    return [
        [sort.rstrip("?*") for sort in sorts[:count]] for count in range(least or min(len(sorts), 1), len(sorts) + 1)
    ]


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
    for _ in range(count * len(sorts) + 1):
        yield [rng.choice(option) for option in options]


def _arguments(combination, rng, literal_share):
    return [
        each if isinstance(each, str) else each.literal(rng) if rng.random() < literal_share else each.column(at)
        for at, each in enumerate(combination)
    ]


def _is_call_of(entry, arguments):
    """An earlier entry of the same name may take the arguments."""
    if not all(values := [Value("", VOID, body=planned) if "->" in each else resolved(each) for each in arguments]):
        return False
    with suppress(NeedsSpark):
        return entry_for(entry.name, values, is_sql=False)[0] is entry
    return False


def entry_cases(entry, seed, count):
    """So many calls with columns, and half as many with literals or with both."""
    rng, cases = random.Random(f"{seed} {entry.name} {entry.signature}"), list(_SUITED.get(entry.name, ()))
    combinations = [each for sorts in parameter_lists(entry) for each in _combinations(sorts, rng, 5 * count)]
    for share, wanted in ((0, count), (1, count // 4), (0.5, count // 4)):
        drawn = (_arguments(each, rng, share) for each in rng.sample(combinations, len(combinations)))
        calls = (spelled(entry.name, each) for each in drawn if _is_call_of(entry, each))
        cases += itertools.islice(filter(planned, calls), wanted)
    return list(dict.fromkeys(cases))


def cast_cases(pair, seed, count):
    """Each sort of cast so many times, of a column and of a literal."""
    rng, cases = random.Random(f"{seed} {pair}"), []
    sources = [domain for domain in DOMAINS.values() if family(domain.type) == pair[0]]
    targets = [target for target in TARGETS if family(parse_type(target)) == pair[1]]
    for name, is_literal in itertools.product(("CAST", "TRY_CAST"), (False, True)):
        choices = rng.sample(list(itertools.product(sources, targets)), len(sources) * len(targets))
        casts = (f"{name}({each.literal(rng) if is_literal else each.column(0)} AS {to})" for each, to in choices)
        cases += itertools.islice(filter(planned, casts), count)
    return cases
