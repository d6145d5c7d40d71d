"""Fits the numbers that a check names to a column's type, where a cast would round them or overflow."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from flow_assets.engines.spark import T
from loader.field_types import INTEGER_BITS

_NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,4})?|inf|infinity)", re.IGNORECASE)
_EXACT = Context(prec=80)


def number_in(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text.strip()) else None


@dataclass(frozen=True)
class ExactType:
    """The values of an integer or decimal type."""

    least: Decimal
    greatest: Decimal
    step: Decimal

    @classmethod
    def of(cls, data_type: T.DataType) -> ExactType | None:
        if bits := INTEGER_BITS.get(data_type.simpleString()):
            return cls(Decimal(-(2 ** (bits - 1))), Decimal(2 ** (bits - 1) - 1), Decimal(1))
        if not isinstance(data_type, T.DecimalType):
            return None
        greatest = Decimal(f"{'9' * data_type.precision}e-{data_type.scale}")
        return cls(greatest.copy_negate(), greatest, Decimal(f"1e-{data_type.scale}"))

    def at_least(self, number: Decimal) -> str | None:
        """The least value that is not below the number, if there is one."""
        return None if number > self.greatest else self._spelled(max(number, self.least), ROUND_CEILING)

    def at_most(self, number: Decimal) -> str | None:
        return None if number < self.least else self._spelled(min(number, self.greatest), ROUND_FLOOR)

    def exactly(self, number: Decimal) -> str | None:
        found = self.at_least(number)
        return found if found and Decimal(found) == number else None

    def _spelled(self, number: Decimal, rounding: str) -> str:
        return format(number.quantize(self.step, rounding, _EXACT), "f")
