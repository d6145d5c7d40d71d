"""The rows of the reference page on what runs on Sail, from the table that decides it."""

from collections import defaultdict

from flow_assets.engines.sail.casts import CASTS
from flow_assets.engines.sail.functions import TABLE, Role


def function_rows(role: Role) -> list[list[str]]:
    """The names that a project's SQL may call, grouped by the arguments that they take."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, entries in sorted(TABLE.items()):
        for entry in entries:
            if entry.role is role and entry.in_sql:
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
