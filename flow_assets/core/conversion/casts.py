"""Finds the values that Spark's non-ANSI cast changes or makes NULL."""

from __future__ import annotations

from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import spark_type
from loader.field_types import INTEGER_BITS, FieldType

BELOW_MICROSECONDS = r"\.[0-9]{6}0*[1-9]"
"""Finds the digits of a time that a timestamp cannot hold."""
_FLOAT_BITS = {"float": 24, "double": 53}
"""The bits of the widest integer that each floating-point type holds exactly."""
_NUMBERS = [*INTEGER_BITS, *_FLOAT_BITS]


def is_wider(want: FieldType, have: FieldType) -> bool:
    """Whether `want` holds `have` by Flowman's rule, in which every integer fits a `float`."""
    if have.name in _NUMBERS and want.name in _NUMBERS:
        return _NUMBERS.index(want.name) >= _NUMBERS.index(have.name)
    if have.name == want.name == "decimal":
        return want.sizes[1] >= have.sizes[1] and want.sizes[0] - want.sizes[1] >= have.sizes[0] - have.sizes[1]
    return want.is_text or have.name == "void" or (have.name, want.name) == ("date", "timestamp")


def lost_in_cast(
    value: sql.Column, cast: sql.Column, have: FieldType, want: FieldType, may_round: bool
) -> sql.Column | None:
    """Return the condition under which the cast loses the value, or None if it never does."""
    if want.name in _FLOAT_BITS and INTEGER_BITS.get(have.name, 0) > _FLOAT_BITS[want.name]:
        # The largest bigint is rounded up, to a number that the cast back cuts to the largest bigint.
        return (cast.cast("bigint") != value) | (value == 2**63 - 1)
    if have.name == "binary" and want.is_text:
        return ~F.is_valid_utf8(cast)
    if have.ddl() == want.ddl() or is_wider(want, have):
        return None
    if want.members:
        return _lost_in_members(value, have, want, may_round) if have.name == want.name else None
    changed = _changed(value, cast, have, want, may_round)
    lost = cast.isNull() if changed is None else cast.isNull() | changed
    # Blank text holds no value to lose. It is looked for last, since that takes longest.
    return lost & (value.rlike(r"\S") if have.is_text else value.isNotNull())


def _lost_in_members(value: sql.Column, have: FieldType, want: FieldType, may_round: bool) -> sql.Column | None:
    def lost(member: sql.Column, index: int) -> sql.Column | None:
        old, new = have.members[index].type, want.members[index].type
        return lost_in_cast(member, member.cast(spark_type(new)), old, new, may_round)

    def lost_at(index: int) -> sql.Column | None:
        if have.name == "struct":
            return lost(value.getField(have.members[index].name), index)
        if lost(F.lit(None), index) is None:
            return None
        elements = value if have.name == "array" else (F.map_keys, F.map_values)[index](value)
        return F.exists(elements, lambda element: F.lit(lost(element, index)))

    found = [each for each in map(lost_at, range(min(len(have.members), len(want.members)))) if each is not None]
    return F.array_contains(F.array(*found), True) if found else None


def _changed(
    value: sql.Column, cast: sql.Column, have: FieldType, want: FieldType, may_round: bool
) -> sql.Column | None:
    is_number = have.name in (*_NUMBERS, "decimal")
    if want.name == "date":
        return ~value.cast("timestamp").eqNullSafe(cast.cast("timestamp"))
    if (have.name, want.name) == ("timestamp_ntz", "timestamp"):
        # The session's zone may have skipped that hour.
        return cast.cast("timestamp_ntz") != value
    if have.is_text and want.name in ("timestamp", "timestamp_ntz"):
        return value.rlike(BELOW_MICROSECONDS)
    if not (is_number or have.is_text):
        return None
    if want.name in INTEGER_BITS:
        if have.is_text:
            return value.contains(".") & value.rlike(r"\.0*[1-9]")
        return value.try_cast(spark_type(want)).isNull() | (value % 1 != 0)
    if want.name == "decimal" and not (may_round and want.sizes[1]):
        return _rounded(value, cast, have, want.sizes[1])
    if want.name in _FLOAT_BITS:
        # Spark would spell every number to look for the word.
        was_infinite = value.rlike("(?i)inf") if have.is_text else F.abs(value.cast("double")) == float("inf")
        overflows = (F.abs(cast) == float("inf")) & ~was_infinite
        if have.is_text:
            vanishes = (cast == 0) & value.rlike("^[^eE]*[1-9]")
            return overflows | vanishes | _is_another_integer(value, cast)
        if may_round:
            return overflows
        differs = overflows | ~cast.cast("string").cast(spark_type(have)).eqNullSafe(value)
        # A double may also be a float that was widened, whose spelling is another.
        return differs & (cast.cast("double") != value) if have.name == "double" else differs
    return ~value.isin(0, 1) if want.name == "boolean" and is_number else None


def _is_another_integer(text: sql.Column, cast: sql.Column) -> sql.Column:
    """Whether the text is an integer that the floating-point number neither equals nor prints as."""
    whole = text.cast("decimal(38,0)")
    differs = (cast.cast("string").cast("decimal(38,0)") != whole) & (cast.cast("bigint") != whole)
    return (F.abs(cast) >= 1 << _FLOAT_BITS["float"]) & text.rlike(r"^\s*[-+]?\d+(\.0*)?\s*$") & differs


def _rounded(value: sql.Column, cast: sql.Column, have: FieldType, places: int) -> sql.Column:
    if not have.is_text:
        return ~cast.cast(spark_type(have)).eqNullSafe(value)
    # A double has too few digits to show every fraction, and the spelling shows none behind an exponent.
    return (value.cast("double") != cast.cast("double")) | value.rlike(rf"\.\d{{{places}}}0*[1-9]\d*\s*$")
