"""The values that a table's column would change or refuse, though they fit the column's type in Spark."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import sqlalchemy as db
from sqlalchemy.dialects import mysql, postgresql
from sqlalchemy.types import TypeEngine

from flow_assets.connectors.jdbc.types import MYSQL, is_flag, is_wide, moved_as, second_digits
from flow_assets.core.conversion.conformer import Conformer, Loss
from flow_assets.engines.spark import F, sql
from loader.field_types import INTEGER_BITS, STRING, FieldType

_MYSQL_BITS = {mysql.TINYINT: 8, mysql.SMALLINT: 16, mysql.MEDIUMINT: 24, mysql.INTEGER: 32, mysql.BIGINT: 64}
_MYSQL_BYTES = {"TINYBLOB": 2**8, "BLOB": 2**16, "MEDIUMBLOB": 2**24}
_FIRST_SECOND, _LAST_SECOND = -62_167_219_200, 253_402_300_799
"""The first second of the year 0 and the last of 9999, since the epoch."""


def storable(
    value: sql.Column, have: FieldType, name: str, stored: TypeEngine[Any], dialect: db.Dialect, conformer: Conformer
) -> sql.Column:
    """Tells the conformer of each loss. What the database would refuse becomes NULL, and the rest is left to it."""
    if isinstance(stored, db.ARRAY) and have.name == "array":
        return _elements(value, have, name, stored, dialect, conformer)
    if is_wide(stored):
        # As a double, the database would keep only 15 digits of it.
        value, have = value.cast("string"), STRING
    elif is_flag(stored):
        value, have = value.cast("int") if have.name == "boolean" else value, FieldType("int")
    elif (usual := moved_as(stored)).name in ("decimal", "float", "double"):
        value, have = conformer.fitted(value, have, usual, name), usual

    def losing(happens: sql.Column) -> None:
        shown = F.hex(value) if have.name == "binary" else F.replace(value.cast("string"), F.lit("\0"), F.lit("\\0"))
        conformer.losing(Loss(name, FieldType(stored.compile(dialect).partition(" COLLATE")[0]), happens, shown), value)

    for happens in _changed(value, stored, dialect.name):
        losing(happens)
    for happens in _refused(value, have, stored, dialect.name):
        losing(happens)
        value = F.when(~happens, value)
    # MySQL reads the spelling of a float as a double, and the largest float is spelled as more than it is.
    return value.cast("double") if have.name == "float" and dialect.name in MYSQL else value


def _elements(
    array: sql.Column, have: FieldType, name: str, stored: db.ARRAY[Any], dialect: db.Dialect, conformer: Conformer
) -> sql.Column:
    def fit(element: sql.Column) -> tuple[sql.Column, list[Loss]]:
        inner = Conformer(may_round=False)
        return storable(element, have.members[0].type, name, stored.item_type, dialect, inner), inner.losses

    for index, loss in enumerate(fit(F.lit(None))[1]):
        lost = F.filter(array, _at(fit, index, "happens"))
        shown = F.get(F.transform(lost, _at(fit, index, "value")), 0)
        conformer.losing(Loss(name, loss.type, F.size(lost) > 0, shown), array)
    return F.transform(array, lambda element: fit(element)[0])


def _at(fit: Any, index: int, part: str) -> Any:
    return lambda element: getattr(fit(element)[1][index], part)


def _has_more_places(text: sql.Column, places: int) -> sql.Column:
    return text.rlike(rf"\.\d{{{places}}}0*[1-9]")


def _changed(value: sql.Column, stored: TypeEngine[Any], dialect: str) -> Iterator[sql.Column]:
    if isinstance(stored, db.DateTime) and (kept := second_digits(stored, dialect)) < 6:
        yield F.unix_micros(value.cast("timestamp")) % 10 ** (6 - kept) != 0
    elif isinstance(stored, db.Time):
        # The database would drop a date, and a zone that the column does not keep.
        has_zone = value.rlike(r":.*[+-]\d") & F.lit(not stored.timezone)
        yield _has_more_places(value, second_digits(stored, dialect)) | value.rlike(r"\d-\d+-\d") | has_zone
    elif isinstance(stored, postgresql.INTERVAL):
        yield _has_more_places(value, second_digits(stored, dialect)) & value.contains(":")
    elif isinstance(stored, postgresql.MONEY):
        yield _places(value) > 2
    elif is_wide(stored) and (scale := getattr(stored, "scale", None)) is not None:
        yield _places(value) > scale
    elif isinstance(stored, mysql.FLOAT | mysql.DOUBLE) and stored.scale is not None:
        yield _places(value.cast("string")) > stored.scale
    elif isinstance(stored, db.BINARY) and stored.length:
        yield F.length(value) < stored.length


def _places(number: sql.Column) -> sql.Column:
    """The decimal place of the last non-zero digit in a number's text. For 1200 it is -2."""
    digits = F.regexp_replace(number, r"[eE].*|[^\d.]", "")
    whole = F.length(F.substring_index(digits, ".", 1))
    needed = F.length(F.regexp_replace(digits, r"[0.]*$|\.", ""))
    exponent = F.coalesce(F.regexp_extract(number, r"[eE]([+-]?\d+)", 1).try_cast("int"), F.lit(0))
    return F.when(needed > 0, needed - whole - exponent)


def _refused(value: sql.Column, have: FieldType, stored: TypeEngine[Any], dialect: str) -> Iterator[sql.Column]:
    if isinstance(stored, db.Enum):
        # MySQL would take a number for a position in the list.
        yield ~value.isin(stored.enums)
    elif is_wide(stored):
        number, precision = F.abs(value.try_cast("double")), getattr(stored, "precision", None)
        limit = float(f"1e{precision - (getattr(stored, 'scale', 0) or 0)}") if precision else float("inf")
        is_kept = F.isnan(number) & F.lit(dialect == "postgresql")
        yield value.isNotNull() & (number.isNull() | ((number > limit) & ~is_kept))
    elif dialect == "postgresql" and have.is_text:
        yield value.contains("\0")
    elif dialect in MYSQL:
        yield from _refused_by_mysql(value, have, stored)


def _refused_by_mysql(value: sql.Column, have: FieldType, stored: TypeEngine[Any]) -> Iterator[sql.Column]:
    is_unsigned, bits = getattr(stored, "unsigned", False), _MYSQL_BITS.get(type(stored))  # type: ignore[arg-type]
    if have.name in ("float", "double"):
        yield F.isnan(value) | (F.abs(value) == float("inf"))
    if isinstance(stored, mysql.YEAR):
        # It would take 24 for 2024.
        yield (value != 0) & ~value.between(1901, 2155)
    elif isinstance(stored, mysql.BIT) and have.name != "boolean":
        yield (value < 0) | (value > min(2 ** (stored.length or 1), 2**63) - 1)
    elif is_unsigned:
        yield (value < 0) | (value > F.expr(f"{2**bits - 1}")) if bits else value < 0
    elif bits and bits < INTEGER_BITS.get(have.name, 0):
        yield ~value.between(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    elif have.name == "date":
        yield ~F.year(value).between(0, 9999)
    elif have.name == "timestamp":
        first = 1 if isinstance(stored, db.TIMESTAMP) else _FIRST_SECOND
        yield ~F.unix_seconds(value).between(first, _LAST_SECOND)
    elif have.name == "binary" and (size := getattr(stored, "length", None)):
        yield F.length(value) > size
    elif have.name == "binary" and (size := _MYSQL_BYTES.get(type(stored).__name__)):
        yield F.length(value) >= size
