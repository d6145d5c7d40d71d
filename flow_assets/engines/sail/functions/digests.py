"""Hashes, and bytes spelled as text."""

from __future__ import annotations

from functools import partial

from pyspark.sql.types import DataType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.functions.table import entry, template
from flow_assets.engines.sail.values import Value, computed, only_if, slots, text, unproved

_HASHED = (t.STRING, t.BINARY, t.BOOLEAN, *t.INTEGERS, t.DATE, t.TIMESTAMP)
_LINE_BREAK = "\r\n"
_BASE64 = "[A-Za-z0-9+/]"

template("md5", "bytes", t.STRING, "md5({0})")
template("sha sha1", "bytes", t.STRING, "sha1({0})")
template("crc32", "bytes", t.LONG, "crc32({0})")
template("hex", "integer", t.STRING, "hex(CAST({0} AS BIGINT))")
template("hex", "bytes", t.STRING, "hex({0})")


@entry("sha2", "bytes =int")
def _sha2(value: Value, bits: Value) -> Value:
    if bits.constant not in (0, 224, 256, 384, 512):
        raise NeedsSpark(f"`sha2` of {bits.constant} bits")
    return computed(f"sha2({{0}}, {bits.constant or 256})", t.STRING, value, nullable=True)


@entry("base64", "bytes")
def _base64(value: Value) -> Value:
    """Spark breaks the line after 76 characters."""
    lines = f"regexp_replace(base64({{0}}), {text('(.{76})')}, {text('$1' + _LINE_BREAK)})"
    return computed(f"btrim({lines}, {text(_LINE_BREAK)})", t.STRING, value)


@entry("unhex", "string")
def _from_hex(value: Value) -> Value:
    return computed("unhex({0})", t.BINARY, value, nullable=True)


@entry("unbase64", "string")
def _from_base64(value: Value) -> Value:
    """Spark passes over what is no part of the code, such as line breaks."""
    usual = text(f"^({_BASE64}{{4}})*({_BASE64}[AQgw]==|{_BASE64}{{2}}[AEIMQUYcgkosw048]=)?$")
    value = computed(f"translate({{0}}, {text(_LINE_BREAK)}, '')", t.STRING, value)
    return computed("unbase64({0})", t.BINARY, only_if(f"{{0}} RLIKE {usual}", "unusual text in `unbase64`", value))


def _hash(name: str, kind: DataType, *values: Value) -> Value:
    if other := next((each for each in values if each.type not in _HASHED), None):
        # It is not refused at once, since the guards use it in branches that the types rule out.
        return unproved(f"`{name}` of {other.type.simpleString()}", kind)
    return computed(f"{name}({slots(len(values))})", kind, *values, nullable=False)


entry("hash", "any any*")(partial(_hash, "hash", t.INT))
entry("xxhash64", "any any*")(partial(_hash, "xxhash64", t.LONG))
