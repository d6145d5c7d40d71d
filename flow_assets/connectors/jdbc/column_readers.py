"""How the values of one column leave a database whole, and become those of a Spark column.

A JDBC driver changes some values in silence: it moves times into the JVM's zone, turns `1985-00-00` into a real day,
and takes 2 for `true`. So the database is asked for these in a form that the driver leaves alone.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as db
from sqlalchemy.dialects import mysql, postgresql
from sqlalchemy.types import TypeEngine

from flow_assets.connectors.jdbc.database import Database
from flow_assets.connectors.jdbc.types import field_type, is_flag, is_wide, moved_as
from flow_assets.core.conversion.casts import BELOW_MICROSECONDS
from flow_assets.core.conversion.conformer import Conformer, Loss
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column, spark_type
from loader.field_types import STRING, FieldType

TIMES = ("date", "timestamp", "timestamp_ntz")
_ENDS_OF_TIME = {"infinity": "9999-12-31 23:59:59.999999", "-infinity": "0001-01-01 00:00:00"}
_FLOATS = ("float", "double")

Decoder = Callable[["ColumnReader", "sql.Column", Conformer], "sql.Column"]


def _converted(cell: ColumnReader, value: sql.Column, conformer: Conformer) -> sql.Column:
    return conformer.fitted(value, cell.travels_as, cell.wanted, cell.name)


@dataclass(frozen=True)
class ColumnReader:
    name: str
    alias: str
    """The column's name in the query that Spark sends."""
    selected: db.ColumnElement[Any]
    travels_as: FieldType
    usual: FieldType
    """The column's type where none is declared."""
    wanted: FieldType
    decoder: Decoder = _converted

    def value(self, conformer: Conformer) -> sql.Column:
        return self.decoder(self, column(self.alias), conformer).alias(self.name)


def cell_of(
    name: str, alias: str, stored: db.ColumnElement[Any], usual: FieldType, wanted: FieldType | None, database: Database
) -> ColumnReader:
    found, dialect = stored.type, database.vendor.sqlglot
    if is_flag(found) and (database.setting("tinyInt1isBit") or "").lower() == "false":
        usual = moved_as(mysql.TINYINT(unsigned=getattr(found, "unsigned", False)))
    cell = ColumnReader(name, alias, stored, usual, usual, wanted or usual)
    # Spark takes only PostgreSQL's arrays, and these can be cast element by element.
    is_array, item = usual.name == "array", _item(usual)
    text: TypeEngine[Any] = postgresql.ARRAY(db.Text) if is_array else db.Text()
    as_text = replace(
        cell,
        selected=db.cast(stored, text) if database.vendor.result_types else stored,
        travels_as=FieldType.array(STRING) if is_array else STRING,
    )
    if item.name in TIMES and database.vendor.utc_suffix is not None:
        has_null_dates = "null" in (database.setting("zeroDateTimeBehavior") or "").lower()
        return replace(as_text, decoder=_time_or_null if has_null_dates else _time)
    if item.name == "decimal" and is_wide(found.item_type if isinstance(found, db.ARRAY) else found):
        return replace(as_text, decoder=_number)
    if item.name == "decimal" and dialect == "postgres":
        # It may be NaN.
        return replace(as_text, decoder=_number if cell.wanted != usual else _decimal)
    if isinstance(found, postgresql.MONEY) and not cell.wanted.is_text:
        return replace(as_text, selected=db.cast(db.cast(stored, db.Numeric), db.Text), decoder=_number)
    # Spark would pad an enum as it does a `char`, and take a time of day for a timestamp.
    if usual.is_text and not isinstance(found, db.types.NullType) and field_type(found) is None:
        return as_text
    return _of_mysql(cell) if dialect == "mysql" else cell


def _of_mysql(cell: ColumnReader) -> ColumnReader:
    found = cell.selected.type

    def computed(zero: str, travels_as: FieldType) -> ColumnReader:
        number = db.type_coerce(cell.selected, db.Integer).op("+")(db.literal_column(zero))
        return replace(cell, selected=number, travels_as=travels_as)

    if isinstance(found, mysql.FLOAT):
        # The server would spell only six digits of it.
        return replace(computed("0E0", FieldType("double")), decoder=_float)
    if is_flag(found) or isinstance(found, mysql.YEAR):
        return computed("0", FieldType("smallint"))
    if isinstance(found, mysql.BIT) and cell.usual.name != "boolean":
        return computed("0", FieldType("decimal", (20, 0)))
    return cell


def _item(found: FieldType) -> FieldType:
    return _item(found.members[0].type) if found.name == "array" else found


def _each(cell: ColumnReader, value: sql.Column, function: Callable[[sql.Column], sql.Column]) -> sql.Column:
    return F.transform(value, function) if cell.usual.name == "array" else function(value)


def _any(cell: ColumnReader, value: sql.Column, test: Callable[[sql.Column], sql.Column]) -> sql.Column:
    return F.exists(value, test) if cell.usual.name == "array" else test(value)


def _float(cell: ColumnReader, value: sql.Column, conformer: Conformer) -> sql.Column:
    return conformer.fitted(value.cast("float"), FieldType("float"), cell.wanted, cell.name)


def _decimal(cell: ColumnReader, text: sql.Column, conformer: Conformer) -> sql.Column:
    is_lost = _any(cell, text, lambda each: each == "NaN")
    return conformer.losing(Loss(cell.name, cell.wanted, is_lost, text), text.try_cast(spark_type(cell.wanted)))


def _number(cell: ColumnReader, text: sql.Column, conformer: Conformer) -> sql.Column:
    if (item := _item(cell.wanted)).name not in _FLOATS:
        return _converted(cell, text, conformer)

    def digits(spelled: sql.Column) -> sql.Column:
        return F.btrim(F.regexp_replace(spelled, r"E.*|\D", ""), F.lit("0"))

    is_lost = _any(cell, text, lambda each: digits(each) != digits(each.try_cast(item.name).cast("string")))
    return conformer.losing(Loss(cell.name, cell.wanted, is_lost, text), text.try_cast(spark_type(cell.wanted)))


def _time_or_null(cell: ColumnReader, text: sql.Column, conformer: Conformer) -> sql.Column:
    return _time(cell, F.when(~text.rlike(r"^0000-00-00[ 0:.]*$"), text), conformer)


def _time(cell: ColumnReader, text: sql.Column, conformer: Conformer) -> sql.Column:
    kind = "date" if _item(cell.usual).name == "date" else "timestamp"

    def parsed(each: sql.Column) -> sql.Column:
        # Spark would read a year before Christ as one after.
        is_known = ~each.endswith("BC")
        if kind != "date":
            each = F.when(each.rlike(r":\d\d(\.\d+)?( ?[+-]\d\d.*|Z)$"), each).otherwise(F.concat(each, F.lit("Z")))
        return F.when(is_known, each.try_cast(kind))

    def is_lost(each: sql.Column) -> sql.Column:
        # SQL Server and Oracle keep more digits of a second than Spark.
        return each.isNotNull() & (parsed(each).isNull() | each.rlike(BELOW_MICROSECONDS))

    def nearest(each: sql.Column) -> sql.Column:
        ends = (F.when(each == word, parsed(F.lit(moment))) for word, moment in _ENDS_OF_TIME.items())
        return F.coalesce(parsed(each), *ends)

    if _item(cell.wanted).is_text:
        return _each(cell, text, lambda each: F.when(is_lost(each), each).otherwise(parsed(each).cast("string")))
    have = FieldType.array(FieldType(kind)) if cell.usual.name == "array" else FieldType(kind)
    times = _each(cell, text, nearest)
    fitted = conformer.fitted(times, have, have if cell.wanted == cell.usual else cell.wanted, cell.name)
    return conformer.losing(Loss(cell.name, cell.wanted, _any(cell, text, is_lost), text), fitted)
