"""The rows of the reference page on what runs on Sail, from the table that decides it."""

from collections import defaultdict

from flow_assets.engines.sail.casts import CASTS
from flow_assets.engines.sail.functions import TABLE, Role

SORTS = {
    "any": "Every type",
    "plain": "Every type but arrays, maps and structs",
    "exact": "A `plain` type other than `float` and `double`",
    "number": "Every type of number, and text",
    "integer": "`tinyint` to `bigint`",
    "small": "`tinyint` to `int`",
    "floating": "`float` and `double`",
    "text": "Text, numbers, booleans, dates and timestamps",
    "bytes": "Text and `binary`",
    "moment": "Dates and timestamps",
    "day": "Only `date`",
    "condition": "Only `boolean`",
    "lambda": "A function such as `x -> x + 1`",
}
_ONLY_IN_GUARDS = {"to_number"}


def function_rows(role: Role) -> list[list[str]]:
    """The names that a project's SQL may call, grouped by the arguments that they take."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, entries in sorted(TABLE.items()):
        for entry in entries:
            if entry.role is role and entry.in_sql and name not in _ONLY_IN_GUARDS:
                names[entry.signature].append(f"`{name}`")
    return [
        [", ".join(each), f"`{', '.join(signature.split())}`" if signature else "none"]
        for signature, each in names.items()
    ]


def cast_rows() -> list[list[str]]:
    targets: dict[str, list[str]] = defaultdict(list)
    for source, target in sorted(CASTS):
        targets[source].append(target)
    return [[source, ", ".join(each)] for source, each in targets.items()]
