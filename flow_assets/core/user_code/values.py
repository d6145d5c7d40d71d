"""Converts between Arrow's values and the plain ones of a user's function, refusing any loss."""

import reprlib
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Context, Decimal, Inexact, InvalidOperation
from functools import partial
from numbers import Integral, Real
from typing import Any

import pyarrow as pa

Spec = dict[str, Any]
"""A `Column` of ours, as plain data."""


class UnfitValue(Exception):
    """A value that its column cannot hold."""


@dataclass(frozen=True)
class Codec:
    arrow: Any
    plain: Callable[[Any], Any]
    """Converts a value from Arrow to a plain one."""
    fitted: Callable[[Any], Any]
    """Converts a plain value for Arrow. Raises `UnfitValue`."""


def codec(column: Spec, path: str = "") -> Codec:
    """Raises `UnfitValue` for a type that has no plain value."""
    name, members = column["type"]["name"], column["type"]["members"]
    inner = _CONTAINERS[name](members, path) if name in _CONTAINERS else _scalar(name, column["type"]["sizes"], path)
    subject = f"'{path}'" if path else "a record"

    def fitted(value: Any) -> Any:
        if value is None and not column["nullable"]:
            raise UnfitValue(f"{subject} cannot be None")
        try:
            return None if value is None else inner.fitted(value)
        except (TypeError, ValueError, ArithmeticError):
            sizes = ",".join(map(str, column["type"]["sizes"]))
            wanted = (f"{name}({sizes})" if sizes else name) if path else "dict"
            raise UnfitValue(
                f"{subject} is the {type(value).__name__} {reprlib.repr(value)}, which is no {wanted}"
            ) from None

    return Codec(inner.arrow, lambda value: None if value is None else inner.plain(value), fitted)


def _of(types: Any, value: Any, but: Any = ()) -> Any:
    if not isinstance(value, types) or isinstance(value, but):
        raise TypeError
    return value


def _struct(members: list[Spec], path: str) -> Codec:
    prefix = f"{path}." if path else ""
    fields = {member["name"]: codec(member, prefix + member["name"]) for member in members}
    if len(fields) < len(members):
        names = [member["name"] for member in members]
        raise UnfitValue(f"there are two columns '{prefix}{max(names, key=names.count)}'")

    def fitted(value: Any) -> Any:
        if unknown := _of(Mapping, value).keys() - fields.keys():
            raise UnfitValue(f"the schema has no column '{prefix}{min(map(str, unknown))}'")
        return {name: field.fitted(value.get(name)) for name, field in fields.items()}

    arrow = pa.struct([(name, field.arrow) for name, field in fields.items()])
    return Codec(arrow, lambda value: {name: field.plain(value[name]) for name, field in fields.items()}, fitted)


def _array(members: list[Spec], path: str) -> Codec:
    element = codec(members[0], f"{path}[]")
    return Codec(
        pa.list_(element.arrow),
        lambda items: list(map(element.plain, items)),
        lambda items: list(map(element.fitted, _of((list, tuple), items))),
    )


def _map(members: list[Spec], path: str) -> Codec:
    key, value = (codec(member, f"{path}.{member['name']}") for member in members)
    return Codec(
        pa.map_(key.arrow, value.arrow),
        lambda pairs: {key.plain(k): value.plain(v) for k, v in pairs},
        lambda entries: [(key.fitted(k), value.fitted(v)) for k, v in _of(Mapping, entries).items()],
    )


_CONTAINERS = {"struct": _struct, "array": _array, "map": _map}


def _scalar(name: str, sizes: tuple[int, ...], path: str) -> Codec:
    if name == "decimal":
        return Codec(pa.decimal128(*sizes), _same, partial(_decimal, *sizes))
    if name == "timestamp":
        return Codec(pa.timestamp("us", "UTC"), _in_utc, _in_utc)
    scalars: dict[str, tuple[Any, Callable[[Any], Any]]] = {
        **dict.fromkeys(("string", "varchar", "char"), (pa.string(), partial(_text, sizes))),
        "tinyint": (pa.int8(), partial(_integer, 8)),
        "smallint": (pa.int16(), partial(_integer, 16)),
        "int": (pa.int32(), partial(_integer, 32)),
        "bigint": (pa.int64(), partial(_integer, 64)),
        "float": (pa.float32(), lambda value: struct.unpack("<f", struct.pack("<f", _double(value)))[0]),
        "double": (pa.float64(), _double),
        "boolean": (pa.bool_(), partial(_of, bool)),
        "binary": (pa.binary(), lambda value: bytes(_of((bytes, bytearray), value))),
        "date": (pa.date32(), partial(_of, date, but=datetime)),
        "timestamp_ntz": (pa.timestamp("us"), lambda value: _in_utc(value).replace(tzinfo=None)),
        "interval day to second": (pa.duration("us"), _duration),
        "void": (pa.null(), partial(_of, ())),
    }
    if name not in scalars:
        raise UnfitValue(f"'{path}' has the type {name}")
    return Codec(scalars[name][0], _same, scalars[name][1])


def _same(value: Any) -> Any:
    return value


def _text(sizes: tuple[int, ...], value: Any) -> Any:
    # Half a surrogate pair would fail the whole batch later.
    _of(str, value).encode()
    if sizes and len(value) > sizes[0]:
        raise ValueError
    return value


def _integer(bits: int, value: Any) -> int:
    if not -(1 << bits - 1) <= (number := int(_of(Integral, value, but=bool))) < 1 << bits - 1:
        raise ValueError
    return number


def _double(value: Any) -> float:
    return float(_of((Real, Decimal), value, but=bool))


def _decimal(precision: int, scale: int, value: Any) -> Decimal:
    exact = Context(prec=precision, traps=[Inexact, InvalidOperation])
    number = Decimal(_of((Decimal, int), value, but=bool)).quantize(Decimal(f"1e-{scale}"), context=exact)
    if number.is_nan():
        raise ValueError
    return number


def _in_utc(value: Any) -> datetime:
    """A time without a zone is taken to be in UTC, not in the zone of the machine."""
    moment: datetime = _of(datetime, value)
    if moment != moment:
        # The NaT of pandas, which Arrow would take for the year 1.
        raise ValueError
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _duration(value: Any) -> Any:
    _integer(64, _of(timedelta, value) // timedelta(microseconds=1))
    return value
