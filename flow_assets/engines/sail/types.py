"""Spark's types, and its rules for the type that two of them have in common when ANSI mode is off."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce

from pyspark.sql import types as T
from pyspark.sql.types import DataType, DecimalType

from flow_assets.engines.fallback import NeedsSpark

VOID, BOOLEAN, STRING, BINARY = T.NullType(), T.BooleanType(), T.StringType(), T.BinaryType()
BYTE, SHORT, INT, LONG = T.ByteType(), T.ShortType(), T.IntegerType(), T.LongType()
FLOAT, DOUBLE = T.FloatType(), T.DoubleType()
DATE, TIMESTAMP, TIMESTAMP_NTZ = T.DateType(), T.TimestampType(), T.TimestampNTZType()
INTEGERS: list[DataType] = [BYTE, SHORT, INT, LONG]
FLOATS: list[DataType] = [FLOAT, DOUBLE]
MOMENTS: list[DataType] = [DATE, TIMESTAMP_NTZ, TIMESTAMP]
MOST_DIGITS = 38
_NUMBERS = INTEGERS + FLOATS
_PLAIN = [VOID, BOOLEAN, STRING, BINARY, *_NUMBERS, *MOMENTS]
_LEAST_SCALE = 6


def is_number(kind: DataType) -> bool:
    return isinstance(kind, T.NumericType)


def is_nested(kind: DataType) -> bool:
    return isinstance(kind, T.ArrayType | T.StructType | T.MapType)


def is_interval(kind: DataType) -> bool:
    return isinstance(kind, T.DayTimeIntervalType | T.YearMonthIntervalType)


def same(left: DataType, right: DataType) -> bool:
    """Whether the types differ at most in what may be NULL."""
    return left.simpleString() == right.simpleString()


def bits(kind: DataType) -> int:
    return 8 << INTEGERS.index(kind)


def leaves(kind: DataType) -> Iterator[DataType]:
    if isinstance(kind, T.ArrayType):
        yield from leaves(kind.elementType)
    elif isinstance(kind, T.StructType):
        for member in kind:
            yield from leaves(member.dataType)
    else:
        yield kind


def spelled(kind: DataType) -> str:
    """The type in Sail's SQL. Raises for one that Sail is not trusted with."""
    if isinstance(kind, T.ArrayType):
        return f"ARRAY<{spelled(kind.elementType)}>"
    if isinstance(kind, T.MapType):
        return f"MAP<{spelled(kind.keyType)}, {spelled(kind.valueType)}>"
    if isinstance(kind, T.StructType) and len(kind) and len({name.lower() for name in kind.names}) == len(kind):
        return f"STRUCT<{', '.join(f'{quoted(each.name)}: {spelled(each.dataType)}' for each in kind)}>"
    if isinstance(kind, DecimalType) or kind in _PLAIN:
        return kind.simpleString().upper()
    raise NeedsSpark(f"the type {kind.simpleString()}")


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def as_decimal(kind: DataType) -> DecimalType:
    return kind if isinstance(kind, DecimalType) else DecimalType([3, 5, 10, 20][INTEGERS.index(kind)], 0)


def bounded(precision: int, scale: int) -> DecimalType:
    return DecimalType(min(precision, MOST_DIGITS), min(scale, MOST_DIGITS))


def adjusted(precision: int, scale: int) -> DecimalType:
    """The type of a result of arithmetic. It gives up places for whole digits, but keeps six."""
    if precision <= MOST_DIGITS:
        return DecimalType(precision, scale)
    return DecimalType(MOST_DIGITS, max(MOST_DIGITS - (precision - scale), min(scale, _LEAST_SCALE)))


def common_type(kinds: Iterable[DataType]) -> DataType:
    """The type of the branches of a CASE or a UNION."""
    # Text comes first, since two types that have none in common may each have one with text.
    return reduce(_wider, [VOID, *sorted(kinds, key=lambda kind: kind != STRING)])


def _wider(left: DataType, right: DataType) -> DataType:
    pair = (left, right)
    if left == right or VOID in pair:
        return right if left == VOID else left
    if is_number(left) and is_number(right):
        return _wider_number(left, right)
    if left in MOMENTS and right in MOMENTS:
        return max(pair, key=MOMENTS.index)
    if STRING in pair and any(is_number(each) or each in MOMENTS for each in pair):
        return STRING
    if isinstance(left, T.ArrayType) and isinstance(right, T.ArrayType):
        return T.ArrayType(_wider(left.elementType, right.elementType), left.containsNull or right.containsNull)
    if isinstance(left, T.StructType) and isinstance(right, T.StructType) and same(left, right):
        return T.StructType(
            [
                T.StructField(a.name, _wider(a.dataType, b.dataType), a.nullable or b.nullable)
                for a, b in zip(left, right, strict=True)
            ]
        )
    raise NeedsSpark(f"a mix of {left.simpleString()} and {right.simpleString()}")


def _wider_number(left: DataType, right: DataType) -> DataType:
    if left in _NUMBERS and right in _NUMBERS:
        return max(left, right, key=_NUMBERS.index)
    if left in FLOATS or right in FLOATS:
        return DOUBLE
    a, b = as_decimal(left), as_decimal(right)
    whole = max(a.precision - a.scale, b.precision - b.scale)
    scale = min(max(a.scale, b.scale), MOST_DIGITS - whole)
    return DecimalType(whole + scale, scale)
