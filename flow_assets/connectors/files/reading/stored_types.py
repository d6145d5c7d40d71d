"""Decodes the types that files have and Spark lacks: Spark reads the raw values, and expressions convert them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from flow_assets.common.errors import BuildError
from flow_assets.core.conversion.conformer import Conformer, Loss
from flow_assets.core.execution import Execution
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import spark_type
from loader.field_types import INTEGER_BITS, STRING, Column, FieldType

INT, BIGINT, BINARY, DATE, VOID = map(FieldType, ("int", "bigint", "binary", "date", "void"))
TIMESTAMP, WALL_TIME = FieldType("timestamp"), FieldType("timestamp_ntz")
NUMBERS = (*INTEGER_BITS, "decimal", "float", "double")
TIMES = ("date", "timestamp_ntz", "timestamp")

NULL, UUID, HALF_FLOAT, INTERVAL = map(FieldType, ("null", "uuid", "half float", "interval of months and days"))
NANOS, WALL_NANOS = FieldType("timestamp in nanoseconds"), FieldType("local timestamp in nanoseconds")
ORC_TIME, ARROW_ORC_TIME, ARROW_ORC_DATE = map(
    FieldType, ("ORC timestamp", "Arrow's ORC timestamp", "Arrow's ORC date")
)
ORC_INSTANT = FieldType("ORC timestamp with a zone")
TIMES_OF_DAY = {places: FieldType(f"time({places})") for places in (3, 6, 9)}
DURATIONS = {unit: FieldType(f"duration in {unit}") for unit in ("s", "ms", "us", "ns")}
DECIMAL_IN_BYTES, TOO_WIDE = "decimal in bytes", "decimal of more than 38 digits"
_DAY, _GREGORIAN_START = 86_400, -12_219_292_800
_DAYS_BEFORE_1970 = 719_470
"""The days from 1 March of the Julian year 0 to 1970."""
_IN_MICROSECONDS = FieldType("timestamp, which holds microseconds")
_IN_SPARKS_READER = FieldType("what Spark reads right from such an ORC file")


@dataclass(frozen=True)
class _Encoding:
    bits: FieldType
    """The type that Spark's reader is asked for."""
    plain: FieldType
    """The type that the column gets if no schema is declared."""
    decoded: Callable[[sql.Column], sql.Column] = lambda bits: bits


def _uuid(bits: sql.Column) -> sql.Column:
    return F.regexp_replace(F.lower(F.hex(bits)), "^(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def _unsigned(bits: sql.Column, start: int, size: int) -> sql.Column:
    """Read a little-endian unsigned integer out of binary data."""
    digits = F.concat(*(F.hex(F.substring(bits, start + at, 1)) for at in range(size, 0, -1)))
    return F.conv(digits, 16, 10).cast("bigint")


def _half_float(bits: sql.Column) -> sql.Column:
    number = _unsigned(bits, 0, 2)
    exponent, fraction = F.shiftright(number, 10) % 32, number % 1024
    size = (
        F.when(exponent == 0, fraction * 2.0**-24)
        .when(exponent < 31, (fraction + 1024) * F.pow(F.lit(2.0), exponent - 25))
        .when(fraction == 0, float("inf"))
        .when(fraction > 0, float("nan"))
    )
    return F.when(number < 2**15, size).otherwise(-size).cast("float")


def _interval(bits: sql.Column) -> sql.Column:
    months, days, millis = (_unsigned(bits, start, 4) for start in (0, 4, 8))
    seconds = _trimmed(F.format_string("%d.%03d", _divided(millis, 1000), millis % 1000))
    return F.concat(F.lit("P"), months, F.lit("M"), days, F.lit("DT"), seconds, F.lit("S"))


def _divided(number: sql.Column, by: int) -> sql.Column:
    """Divide and round down, exactly also for numbers that a double cannot hold."""
    return F.call_function("div", number, F.lit(by)) - (number % by < 0).cast("bigint")


def _trimmed(text: sql.Column) -> sql.Column:
    """Drop the trailing zeros of a fraction."""
    return F.regexp_replace(text, r"[.0]0*$", "")


def _time_of_day(places: int, ticks: sql.Column) -> sql.Column:
    seconds = _divided(ticks, 10**places)
    parts = _divided(seconds, 3600), _divided(seconds, 60) % 60, seconds % 60, ticks % 10**places
    return F.when(ticks.isNotNull(), _trimmed(F.format_string(f"%02d:%02d:%02d.%0{places}d", *parts)))


def _instant(nanos: sql.Column) -> sql.Column:
    return F.timestamp_micros(_divided(nanos, 1000))


def _wall_time(nanos: sql.Column) -> sql.Column:
    return F.timestamp_add("MICROSECOND", _divided(nanos, 1000), F.lit("1970-01-01").cast("timestamp_ntz"))


def _gregorian_nanos(seconds: sql.Column) -> sql.Column:
    """ORC's reader counts the seconds of a time before 15 October 1582 by the Julian calendar."""
    year = F.floor((4 * F.floor(seconds.cast("double") / _DAY + _DAYS_BEFORE_1970) + 3) / 1461)
    skipped = F.when(seconds < _GREGORIAN_START, F.floor(year / 100) - F.floor(year / 400) - 2).otherwise(0)
    return ((seconds - (skipped * _DAY).cast("int")) * 10**9).cast("decimal(21,0)")


_ENCODINGS = {
    NULL: _Encoding(INT, INT),
    UUID: _Encoding(BINARY, STRING, _uuid),
    HALF_FLOAT: _Encoding(BINARY, FieldType("float"), _half_float),
    INTERVAL: _Encoding(BINARY, STRING, _interval),
    NANOS: _Encoding(BIGINT, TIMESTAMP, _instant),
    WALL_NANOS: _Encoding(BIGINT, WALL_TIME, _wall_time),
    # Spark's reader drops the nanoseconds of an ORC timestamp, unless it is asked for text.
    ORC_TIME: _Encoding(STRING, TIMESTAMP, lambda text: text.cast("timestamp")),
    ARROW_ORC_TIME: _Encoding(STRING, TIMESTAMP, lambda text: text.cast("timestamp")),
    # Only as a number of seconds does it give all the digits of one with a zone.
    ORC_INSTANT: _Encoding(FieldType("decimal", (21, 9)), TIMESTAMP),
    ARROW_ORC_DATE: _Encoding(DATE, DATE),
    FieldType(TOO_WIDE): _Encoding(BINARY, STRING),
    **{
        each: _Encoding(INT if places == 3 else BIGINT, STRING, partial(_time_of_day, places))
        for places, each in TIMES_OF_DAY.items()
    },
    **dict.fromkeys(DURATIONS.values(), _Encoding(BIGINT, BIGINT)),
}


def _encoding(stored: FieldType) -> _Encoding | None:
    if stored.name != DECIMAL_IN_BYTES:
        return None if stored.members else _ENCODINGS.get(stored)
    # Spark's reader expects a decimal of few digits to be stored as an integer.
    plain = FieldType("decimal", stored.sizes)
    return _Encoding(FieldType("decimal", (38, stored.sizes[1])), plain, lambda wide: wide.cast(spark_type(plain)))


def bits_of(stored: FieldType) -> FieldType:
    return stored.with_leaves(lambda leaf: encoding.bits if (encoding := _encoding(leaf)) else leaf)


def plain_type(stored: FieldType) -> FieldType:
    return stored.with_leaves(lambda leaf: encoding.plain if (encoding := _encoding(leaf)) else leaf)


def require_readable(columns: Sequence[Column], file: str, execution: Execution) -> None:
    """Spark 4.1 fails on an ORC file that has a timestamp with a zone, even if that column is not read."""
    for each in columns:
        if _holds(each.type, ORC_INSTANT) and execution.spark.version.startswith("4.1."):
            raise BuildError(
                f"{file}: the column '{each.name}' holds an {ORC_INSTANT.name}, which Spark 4.1 cannot read",
                hint="Use Spark 4.2, or have the file written as Parquet or with timestamps that have no zone.",
            )


def _holds(stored: FieldType, leaf: FieldType) -> bool:
    return stored == leaf or any(_holds(member.type, leaf) for member in stored.members)


def _keeps_its_meaning(have: FieldType, want: FieldType) -> bool:
    """Whether a cast makes sense. Spark would also cast a number to a time, and a struct to text."""
    if have.is_container or want.is_container:
        return have.name == want.name
    kinds = (*NUMBERS, "boolean"), TIMES, (have.name,)
    return have.is_text or want.is_text or any(have.name in kind and want.name in kind for kind in kinds)


def _null(field_type: FieldType) -> sql.Column:
    return F.lit(None).cast(spark_type(field_type))


class StoredTypeConformer(Conformer):
    """Converts from the types that files have. The values come in the `bits_of` those types."""

    def _value(self, value: sql.Column, path: str, have: FieldType, want: FieldType) -> sql.Column:
        if have in (NULL, VOID):
            return _null(want)
        if have.ddl() == want.ddl():
            return value
        if have.name == TOO_WIDE:
            hint = "Leave it out of the schema, or have it written as text."
            raise BuildError(f"the column '{path}' is a {TOO_WIDE}, which Spark cannot hold", hint=hint)
        if have == ORC_INSTANT and want != BIGINT:
            is_misread = (value >= _GREGORIAN_START) & (value < _GREGORIAN_START + 10 * _DAY)
            value = self.losing(Loss(path, _IN_SPARKS_READER, is_misread, F.timestamp_seconds(value)), value)
            value, have = _gregorian_nanos(value), NANOS
        if encoding := _encoding(have):
            if (have == UUID and want == BINARY) or (have in (NANOS, WALL_NANOS) and want == BIGINT):
                return value
            if have in (NANOS, WALL_NANOS) and want.is_text:
                return _with_nanos(value, encoding.decoded(value))
            value, have = self._decoded(value, path, have, encoding, want.is_text)
        if not _keeps_its_meaning(have, want):
            return self.losing(Loss(path, want, value.isNotNull(), value), _null(want))
        return super()._value(value, path, have, want)

    def _decoded(
        self, bits: sql.Column, path: str, have: FieldType, encoding: _Encoding, as_text: bool
    ) -> tuple[sql.Column, FieldType]:
        value, plain = encoding.decoded(bits), encoding.plain
        if have in (NANOS, WALL_NANOS):
            value = self.losing(Loss(path, _IN_MICROSECONDS, bits % 1000 != 0, _with_nanos(bits, value)), value)
        elif have in (ORC_TIME, ARROW_ORC_TIME) and as_text:
            value, plain = bits, STRING
        elif have in (ORC_TIME, ARROW_ORC_TIME):
            value = self.losing(Loss(path, _IN_MICROSECONDS, F.length(bits) > 26, bits), value)
        if have in (ARROW_ORC_TIME, ARROW_ORC_DATE):
            # Spark gives the ten days that the Julian calendar skips as the next ten.
            is_misread = (bits >= "1582-10-15") & (bits < "1582-10-25")
            if have == ARROW_ORC_TIME:
                # It takes a second from most fractions that Arrow counts back from 1970.
                is_misread |= (bits < "1970") & bits.contains(".")
            value = self.losing(Loss(path, _IN_SPARKS_READER, is_misread, bits), value)
        return value, plain


def _with_nanos(nanos: sql.Column, moment: sql.Column) -> sql.Column:
    fraction = F.lpad(F.pmod(nanos, 10**9).cast("string"), 9, "0")
    return _trimmed(F.concat(F.substring_index(moment.cast("string"), ".", 1), F.lit("."), fraction))
