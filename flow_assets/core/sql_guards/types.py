"""Infers the type family of an expression, as far as it is certain without asking Spark."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from flow_assets.core.sql_guards import functions
from flow_assets.core.sql_guards.syntax import Kind, SqlNode

_DEFINES_COLUMNS = re.compile(r"(?is)\b(select|with|lateral|values|pivot|unpivot)\b|->|\|>|\bfrom\b.*\w\s*\(")


class Family(Enum):
    """Each value is a pattern for the names of its types."""

    TEXT = "string|varchar|char"
    INTEGER = "tinyint|byte|smallint|short|int|integer|bigint|long"
    DECIMAL = "decimal|dec|numeric"
    FLOATING = "float|real|double"
    MOMENT = "date|timestamp|timestamp_ntz|timestamp_ltz"

    @classmethod
    def of(cls, type_name: str) -> "Family | None":
        return next((each for each in cls if re.match(rf"(?i)\s*({each.value})\b", type_name)), None)


_NUMBERS = [Family.INTEGER, Family.DECIMAL, Family.FLOATING]
_RESULTS = {
    **dict.fromkeys(functions.GIVING_TEXT, Family.TEXT),
    **dict.fromkeys(functions.GIVING_INTEGER, Family.INTEGER),
    **{name: Family.of(name) for name in functions.CASTS},
}


def _without_filter(text: str) -> str:
    """Hide the calls after WHERE or GROUP BY, which unlike those after FROM cannot define columns."""
    head, *tail = re.split(r"(?i)\b(?:where|group\s+by)\b", text, maxsplit=1)
    is_clause = re.search(r"(?i)\bfrom\b", head) and not re.search(r"(?i)\b(from|join)\b", "".join(tail))
    return head + "".join(tail).replace("(", " ; ") if is_clause else text


@dataclass(frozen=True)
class Types:
    text: str
    of_columns: Callable[[str], list[str]]
    """Gives the types of the inputs' columns with a name, which is in lower case."""

    @cached_property
    def _may_define_columns(self) -> bool:
        return bool(_DEFINES_COLUMNS.search(_without_filter(re.sub(r"(?i)^\s*select\b", "", self.text))))

    def _of_name(self, qualifier: str | None, name: str) -> Family | None:
        # Behind a column's name stands a member, not a column.
        if self._may_define_columns or (qualifier and self.of_columns(qualifier)):
            return None
        families = set(map(Family.of, self.of_columns(name)))
        return families.pop() if len(families) == 1 else None

    def of(self, node: SqlNode) -> Family | None:
        source = self.text[node.start : node.end].lower()
        match node.kind:
            case Kind.TEXT:
                return Family.TEXT
            case Kind.NUMBER if re.search(r"\.|bd|\d{19}|[edf]", source):
                return Family.FLOATING if re.search("[edf]", source) and "bd" not in source else Family.DECIMAL
            case Kind.NUMBER:
                return Family.INTEGER
            case Kind.NAME if match := re.fullmatch(r"(?:(\w+)\.)?(\w+)", source):
                return self._of_name(match[1], match[2])
            case Kind.CAST:
                return Family.of(node.name)
            case Kind.PARENTHESES:
                return self.of(node.parts[0])
            case Kind.CALL if node.name in ("sum", "min", "max", "abs", "round") and node.arguments:
                return family if (family := self.of(node.arguments[0])) in _NUMBERS else None
            case Kind.CALL:
                return _RESULTS.get(node.name)
            case Kind.OPERATION if node.name in ("+", "-", "*", "/", "%"):
                families = list(map(self.of, node.parts))
                if all(each in _NUMBERS for each in families):
                    widest = next(each for each in reversed(_NUMBERS) if each in families)
                    return Family.FLOATING if node.name == "/" and widest is Family.INTEGER else widest
        return None
