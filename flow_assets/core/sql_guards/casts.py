"""Writes a SQL cast that gives NULL wherever Spark's would change the value."""

import re

from flow_assets.core.sql_guards.conditions import Operand, both, choice
from flow_assets.core.sql_guards.types import Family


def is_lossless(type_name: str) -> bool:
    return Family.of(type_name) is Family.TEXT or _first_word(type_name) in ("binary", "void", "variant")


def cast_or_null(value: str, operand: Operand, type_name: str, is_constant: bool = False) -> str:
    """Write the cast. `value` is the operand with its own guards. A number may lose its fraction, as SQL says."""
    cast, name = f"CAST({value} AS {type_name})", _first_word(type_name)
    if Family.of(type_name) is Family.INTEGER:
        return _integer_or_null(value, operand, type_name)
    if name in ("float", "real"):
        changes = f"abs(float({operand.sql})) = float('inf') AND NOT {operand.text} ILIKE '%inf%'"
    elif name == "double":
        is_infinite = f"{operand.text} ILIKE '%e%' AND abs(double({operand.text})) = double('inf')"
        changes = both(operand.is_text, is_infinite)
    elif name == "date":
        # Spark passes over whatever follows the day.
        changes = both(operand.is_text, f"length({operand.text}) > 10 AND timestamp({operand.text}) IS NULL")
    # Spark takes no function with a lambda for a constant.
    elif name == "array" and not is_constant:
        if is_lossless(inner := type_name.partition("<")[2][:-1]):
            return cast
        element = Operand("_element")
        fails = f"{cast_or_null(element.sql, element, inner)} IS NULL AND {element.is_present}"
        changes = f"exists({operand.sql}, {element.sql} -> {fails})"
    elif name in ("array", "map", "struct"):
        # SQL cannot list the members, so the NULLs and blanks are counted in their spelling.
        before = rf"regexp_count({operand.text}, r'\bnull\b|[\[{{ ] *(?=[,}}\]])')"
        changes = rf"regexp_count(string(CAST({operand.sql} AS {type_name})), r'\bnull\b') > {before}"
    else:
        return cast
    return choice(changes, "NULL", cast)


def _integer_or_null(value: str, operand: Operand, type_name: str) -> str:
    # Text is kept from `try_cast`, which throws and catches an exception for every blank. It is computed only once,
    # unless it has a point.
    without_point = f"CAST(replace({Operand(value, operand.family).text}, '.', '?') AS {type_name})"
    whole = choice(f"{operand.text} RLIKE '[.]0*[1-9]'", "NULL", f"CAST({operand.text} AS {type_name})")
    return choice(operand.is_text, f"coalesce({without_point}, {whole})", f"try_cast({value} AS {type_name})")


def _first_word(type_name: str) -> str:
    return re.split(r"\W", type_name.strip().lower())[0]
