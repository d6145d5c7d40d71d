"""Converts between our column types and a database's."""

from typing import Any

import sqlalchemy as db
from sqlalchemy.dialects import mssql, mysql, oracle, postgresql
from sqlalchemy.types import TypeEngine

from flow_assets.core.relations.migration import holds
from loader.errors import ProjectError
from loader.field_types import INTEGER_BITS, STRING, Column, FieldType

MYSQL = ("mysql", "mariadb")
_FRACTIONS = ("decimal", "float", "double")
_KEY_LENGTH = 255
_WIDEST_DECIMAL = FieldType("decimal", (38, 18))
_UNSIGNED = {
    "tinyint": FieldType("smallint"), "smallint": FieldType("int"), "int": FieldType("bigint"),
    "bigint": FieldType("decimal", (20, 0)),
}  # fmt: skip
_PLAIN: dict[str, TypeEngine[Any]] = {
    "boolean": db.Boolean(), "tinyint": db.SmallInteger(), "smallint": db.SmallInteger(), "int": db.Integer(),
    "bigint": db.BigInteger(), "float": db.REAL(), "double": db.Double(), "date": db.Date(),
    "timestamp": db.TIMESTAMP(timezone=True), "timestamp_ntz": db.TIMESTAMP(), "binary": db.LargeBinary(),
}  # fmt: skip
_OF_MYSQL: dict[str, TypeEngine[Any]] = {
    "tinyint": mysql.TINYINT(), "float": mysql.FLOAT(), "binary": mysql.LONGBLOB(),
    "timestamp": mysql.DATETIME(fsp=6), "timestamp_ntz": mysql.DATETIME(fsp=6),
}  # fmt: skip
_DATETIME2 = mssql.DATETIME2(6)  # type: ignore[no-untyped-call]
_OF_MSSQL: dict[str, TypeEngine[Any]] = {"timestamp": _DATETIME2, "timestamp_ntz": _DATETIME2}
_OF_ORACLE: dict[str, TypeEngine[Any]] = {
    name: db.Numeric(digits, 0) for name, digits in {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}.items()
}


def sql_type(column: Column, dialect: str, is_key: bool = False) -> TypeEngine[Any]:
    """The database type of a column. Set `is_key` for a column of a key, an index or the partition."""
    wanted = column.type
    if wanted.is_text:
        return _text_type(column, dialect, is_key)
    if wanted.name == "decimal":
        return db.Numeric(wanted.sizes[0], wanted.sizes[1])
    if wanted.name == "array" and dialect == "postgresql" and not wanted.members[0].type.members:
        return postgresql.ARRAY(sql_type(wanted.members[0], dialect))
    plain = _PLAIN | (_OF_MYSQL if dialect in MYSQL else {"mssql": _OF_MSSQL, "oracle": _OF_ORACLE}.get(dialect, {}))
    if wanted.name not in plain:
        hint = "Flatten it, or turn it into text with to_json."
        raise ProjectError(f"the column '{column.name}' is {wanted}, which this database cannot hold", hint=hint)
    return plain[wanted.name]


def _text_type(column: Column, dialect: str, is_key: bool) -> TypeEngine[Any]:
    is_fixed, collation = column.type.name == "char", column.collation
    length = column.type.sizes[0] if column.type.sizes else None
    # These index no unbounded text.
    length = length or (_KEY_LENGTH if is_key and dialect in (*MYSQL, "mssql", "oracle") else None)
    if dialect in MYSQL:
        # By default 'a' equals 'A' and 'a ' there, so a key could hold only one of them.
        exact = "utf8mb4_nopad_bin" if dialect == "mariadb" else "utf8mb4_0900_bin"
        collation = collation or (exact if is_key and not column.charset else None)
        options: dict[str, Any] = {"charset": column.charset, "collation": collation}
        return (mysql.CHAR if is_fixed else mysql.VARCHAR)(length, **options) if length else mysql.LONGTEXT(**options)
    if dialect == "mssql":
        # The default ignores case, so a key could not hold both 'a' and 'A'.
        collation = collation or ("Latin1_General_100_BIN2" if is_key else None)
        return (db.NCHAR if is_fixed else db.NVARCHAR)(length, collation=collation)
    return (db.CHAR if is_fixed else db.String)(length, collation=collation) if length else db.Text(collation=collation)


def field_type(found: TypeEngine[Any]) -> FieldType | None:
    """Our type for a database type. None for one that we lack, such as UUID or JSON, which is moved as text."""
    match found:
        case db.Boolean() | mysql.TINYINT(display_width=1) | mysql.BIT(length=1):
            return FieldType("boolean")
        case db.Numeric(precision=int(precision), scale=scale) if not (isinstance(found, db.Float) or is_wide(found)):
            return FieldType("decimal", (precision, scale or 0))
        # Oracle's NUMBER is an Integer too.
        case db.Integer() if not isinstance(found, oracle.NUMBER):
            return _integer(found)
        case db.REAL() | mysql.FLOAT():
            return FieldType("float")
        case db.Float():
            return FieldType("double")
        case db.DateTime():
            return FieldType("timestamp")
        case db.Date():
            return FieldType("date")
        case db.Enum() | mysql.SET():
            return None
        case db.String(length=int(length)) if not isinstance(found, db.Text):
            return FieldType("char" if isinstance(found, db.CHAR | db.NCHAR) else "varchar", (length,))
        case db.String():
            return STRING
        case db.ARRAY():
            return FieldType.array(moved_as(found.item_type))
    is_binary = isinstance(found, db.LargeBinary | db.BINARY | db.VARBINARY) or "BLOB" in type(found).__name__
    return FieldType("binary") if is_binary else None


def is_wide(found: TypeEngine[Any]) -> bool:
    """Whether it is a decimal that no decimal of Spark's matches."""
    if not isinstance(found, db.Numeric) or isinstance(found, db.Float):
        return False
    return found.precision is None or not 0 <= (found.scale or 0) <= found.precision <= _WIDEST_DECIMAL.sizes[0]


def is_flag(found: TypeEngine[Any]) -> bool:
    """MySQL's `boolean` is a `tinyint(1)`, which holds other numbers too."""
    return isinstance(found, mysql.TINYINT) and found.display_width == 1


def is_open(found: TypeEngine[Any]) -> bool:
    """Whether it holds more than the type that it usually has in Spark, so that rows keep their own."""
    return is_flag(found) or is_wide(found.item_type if isinstance(found, db.ARRAY) else found)


def written_as(found: TypeEngine[Any], declared: FieldType | None, given: FieldType | None) -> FieldType:
    """The type that values are cast to for the column. They are rounded only to a type that the project declares."""
    usual, own = moved_as(found), declared or given
    if own is None or (declared and holds(usual, declared)):
        return usual
    have, want = (each.members[0].type if usual.name == own.name == "array" else each for each in (own, usual))
    if is_flag(found):
        return own if own.name in INTEGER_BITS else usual
    return own if want.name in _FRACTIONS and (have.name in _FRACTIONS or have.is_text or is_open(found)) else usual


def as_reflected(found: TypeEngine[Any], dialect: str) -> TypeEngine[Any]:
    """Oracle's INTEGER has 38 digits."""
    return db.Numeric(38, 0) if dialect == "oracle" and type(found) is db.INTEGER else found


def _integer(found: db.Integer) -> FieldType:
    sizes = {mysql.TINYINT: "tinyint", db.SmallInteger: "smallint", db.BigInteger: "bigint"}
    name = next((name for kind, name in sizes.items() if isinstance(found, kind)), "int")
    if isinstance(found, mssql.TINYINT):
        return _UNSIGNED["tinyint"]
    return _UNSIGNED[name] if getattr(found, "unsigned", False) else FieldType(name)


def moved_as(found: TypeEngine[Any]) -> FieldType:
    """The type in which Spark reads and writes the column."""
    if isinstance(found, mysql.YEAR | mysql.BIT):
        # As text, the driver would give a date and raw bytes.
        return field_type(found) or FieldType("bigint" if isinstance(found, mysql.BIT) else "smallint")
    return field_type(found) or (_WIDEST_DECIMAL if isinstance(found, db.Numeric) else STRING)


def is_long_in_mysql(found: TypeEngine[Any]) -> bool:
    """MySQL indexes only the beginning of such a value, and cannot join on it by a temporary key."""
    return type(found).__name__.upper().endswith(("TEXT", "BLOB"))


def second_digits(found: TypeEngine[Any], dialect: str) -> int:
    """How many digits of a second a column of times keeps."""
    if dialect in MYSQL:
        return getattr(found, "fsp", None) or 0
    digits: int | None = getattr(found, "precision", None)
    return 6 if digits is None else min(digits, 6)
