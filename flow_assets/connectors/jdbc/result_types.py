"""The types of a query's columns, where the JDBC driver would report them wrongly or too narrowly.

Each function takes one entry of a cursor's `description`, and gives None where the JDBC driver is right.
"""

from __future__ import annotations

from typing import Any


def of_postgresql(described: Any) -> Any:
    import sqlalchemy as db
    from sqlalchemy.dialects import postgresql

    name = described.type_display.partition("(")[0].removesuffix("[]")
    found: Any = {
        "numeric": db.Numeric(described.precision, described.scale),
        "money": postgresql.MONEY(),
        "time": db.Time(),
        "timetz": db.Time(),
        "bit": None if described.type_display == "bit(1)" else postgresql.BIT(),
    }.get(name)
    return db.ARRAY(found) if found is not None and described.type_display.endswith("[]") else found


def of_mysql(described: Any) -> Any:
    import sqlalchemy as db
    from pymysql.constants import FIELD_TYPE  # type: ignore[import-untyped]
    from sqlalchemy.dialects import mysql

    _, code, _, length, _, scale, _ = described
    types: Any = mysql
    return {
        FIELD_TYPE.TINY: types.TINYINT(1) if length == 1 else None,
        FIELD_TYPE.FLOAT: types.FLOAT(),
        # The length counts the point, and the sign if there is one.
        FIELD_TYPE.NEWDECIMAL: db.Numeric(length - bool(scale), scale),
        # An enum, a set and an address look like a `char` here.
        FIELD_TYPE.STRING: db.Enum(),
        FIELD_TYPE.TIME: db.Time(),
        FIELD_TYPE.YEAR: types.YEAR(),
        FIELD_TYPE.BIT: types.BIT(length),
        FIELD_TYPE.GEOMETRY: db.LargeBinary(),
    }.get(code)
