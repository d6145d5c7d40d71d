"""Builds SQL conditions on an operand, simplified where its type is known."""

from dataclasses import dataclass

from flow_assets.core.sql_guards.types import Family

TRUE, FALSE = "true", "false"


def both(*conditions: str) -> str:
    return FALSE if FALSE in conditions else " AND ".join(each for each in conditions if each != TRUE) or TRUE


def either(*conditions: str) -> str:
    rest = [each for each in conditions if each != FALSE]
    return TRUE if TRUE in rest else f"({' OR '.join(rest)})" if rest else FALSE


def choice(condition: str, then: str, otherwise: str) -> str:
    return {TRUE: then, FALSE: otherwise}.get(condition, f"IF({condition}, {then}, {otherwise})")


@dataclass(frozen=True)
class Operand:
    sql: str
    family: Family | None = None

    def is_a(self, *families: Family) -> str:
        """Return SQL that tests the operand's type. It costs nothing, since Spark evaluates `typeof` when it plans."""
        if self.family:
            return TRUE if self.family in families else FALSE
        return rf"typeof({self.sql}) RLIKE r'^({'|'.join(each.value for each in families)})\b'"

    @property
    def is_text(self) -> str:
        return self.is_a(Family.TEXT)

    @property
    def text(self) -> str:
        return self.sql if self.family is Family.TEXT else f"string({self.sql})"

    @property
    def is_filled(self) -> str:
        return rf"{self.text} RLIKE r'\S'"

    @property
    def is_present(self) -> str:
        """SQL that tests whether the operand has a value to lose. Blank text has none."""
        return choice(self.is_text, self.is_filled, f"{self.sql} IS NOT NULL")

    @property
    def is_nan(self) -> str:
        if self.family is Family.FLOATING:
            return f"isnan({self.sql})"
        # `isnan` takes only numbers, and the hash saves spelling each of them.
        may_be = f"hash({self.sql}) IN (hash(double('NaN')), hash(float('NaN')))"
        return both(self.is_a(Family.FLOATING), may_be, f"{self.text} = 'NaN'")
