"""Spells values as JSON, character for character as Spark does unless they are only for a message."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pyspark.sql.types import ArrayType, DecimalType, MapType, StructType

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail import types as t
from flow_assets.engines.sail.casts import cast, is_within_calendar, java_spelling
from flow_assets.engines.sail.functions.arrays import field_of
from flow_assets.engines.sail.functions.table import entry
from flow_assets.engines.sail.values import Value, computed, only_if, slots, text

_SECONDS = "yyyy-MM-dd'T'HH:mm:ss."
_OPTIONS: dict[str, tuple[str, dict[str, int]]] = {
    "ignoreNullFields": ("skips_nulls", {"true": True, "false": False}),
    "forMessage": ("is_message", {"true": True}),
    "timestampFormat": ("places", {f"{_SECONDS}{'S' * places}XXX": places for places in (3, 6)}),
    "timestampNTZFormat": ("places_without_zone", {f"{_SECONDS}{'S' * places}": places for places in (3, 6)}),
}
_ESCAPED_WITH_LETTERS = text(r"[\x0b\x0e\x0f\x1a-\x1f]")
_OWN_DIGITS = "upper(regexp_replace(CAST({0} AS STRING), '^(-?[0-9])e', '$1.0e'))"
_FAR_MOMENT = """concat('"', replace(CAST({0} AS STRING), 'ERROR', 'out of range'), '"')"""


@entry("to_json", "any")
def to_json(value: Value, options: Mapping[str, str] | None = None) -> Value:
    if not t.is_nested(value.type):
        raise NeedsSpark(f"`to_json` of {value.type.simpleString()}")
    settings = {}
    for key, given in (options or {}).items():
        name, known = _OPTIONS.get(key, ("", {}))
        if given in known:
            settings[name] = known[given]
        elif (key, given) != ("timeZone", "UTC"):
            raise NeedsSpark(f"`to_json` with {key}={given}")
    return replace(_Speller(**settings)(value), nullable=True)


@dataclass(frozen=True)
class _Speller:
    skips_nulls: int = True
    places: int = 3
    places_without_zone: int = 3
    is_message: int = False
    """Whether Sail's own spelling will do for a value of which Spark's is not known."""
    depth: int = 0

    def __call__(self, value: Value) -> Value:
        """The result is NULL where the value is."""
        kind = value.type
        if isinstance(kind, StructType):
            return self._object(value, kind)
        if isinstance(kind, ArrayType):
            inner, element = self._inner(), Value(f"j{self.depth}", kind.elementType)
            return _listed("[]", "{0}", value, element, _or_null(inner(element)))
        if isinstance(kind, MapType) and (self.is_message or kind.keyType in (t.STRING, *t.INTEGERS)):
            pair = Value(f"j{self.depth}", StructType().add("key", kind.keyType).add("value", kind.valueType))
            key, item = self._key(field_of(pair, "key")), self._inner()(field_of(pair, "value"))
            spelled = computed("concat({0}, ':', {1})", t.STRING, key, _or_null(item))
            return _listed("{}", "map_entries({0})", value, pair, spelled)
        return self._plain(value)

    def _inner(self) -> _Speller:
        return replace(self, depth=self.depth + 1)

    def _key(self, key: Value) -> Value:
        if key.type in (t.STRING, *t.INTEGERS):
            return self._quoted(cast(key, t.STRING))
        return self._quoted(computed("""btrim({0}, '"')""", t.STRING, self._inner()(key)))

    def _object(self, value: Value, kind: StructType) -> Value:
        members = []
        for name in kind.names:
            if not (self.is_message or name.isprintable()):
                raise NeedsSpark("`to_json` of a name with a control character")
            spelled, key = self(field_of(value, name)), text(json.dumps(name, ensure_ascii=False) + ":")
            members.append(
                computed(f"concat({key}, {{0}})", t.STRING, spelled if self.skips_nulls else _or_null(spelled))
            )
        listed = computed(f"concat_ws(',', {slots(len(members))})", t.STRING, *members)
        template = f"CASE WHEN {{0}} IS NOT NULL THEN concat({text('{')}, {{1}}, {text('}')}) END"
        return computed(template, t.STRING, value, listed)

    def _plain(self, value: Value) -> Value:
        kind = value.type
        if kind == t.STRING:
            return self._quoted(value)
        if kind in (t.VOID, t.BOOLEAN, *t.INTEGERS) or isinstance(kind, DecimalType):
            return cast(value, t.STRING)
        if kind in t.FLOATS:
            spelled = java_spelling(value, _OWN_DIGITS) if self.is_message else cast(value, t.STRING)
            # NaN and the infinities are written as text.
            return computed("""regexp_replace({0}, '^(.*[Ny])$', '"$1"')""", t.STRING, spelled)
        if kind == t.BINARY:
            return self._quoted(computed("base64({0})", t.STRING, value))
        if kind not in t.MOMENTS:
            raise NeedsSpark(f"`to_json` of {kind.simpleString()}")
        if not self.is_message:
            return self._moment(value)
        template = f"CASE WHEN {is_within_calendar(kind)} THEN {{1}} WHEN {{0}} IS NOT NULL THEN {_FAR_MOMENT} END"
        return computed(template, t.STRING, value, self._moment(value))

    def _moment(self, value: Value) -> Value:
        if value.type == t.DATE:
            return self._quoted(cast(value, t.STRING))
        places, zone = (self.places, "Z") if value.type == t.TIMESTAMP else (self.places_without_zone, "")
        fraction = f"rpad(substr({{0}}, 21, {places}), {places}, '0')"
        template = f"concat('\"', replace(substr({{0}}, 1, 19), ' ', 'T'), '.', {fraction}, '{zone}\"')"
        return computed(template, t.STRING, cast(value, t.STRING))

    def _quoted(self, value: Value) -> Value:
        if not self.is_message:
            # Spark spells the code of a control character in upper case, and Sail in lower case.
            value = only_if(f"NOT {{0}} RLIKE {_ESCAPED_WITH_LETTERS}", "a rare control character in JSON", value)
        member = text(r'(?s)^\{(?:"v":)?(.*)\}$')
        template = f"nullif(regexp_replace(to_json(named_struct('v', {{0}})), {member}, '$1'), '')"
        return computed(template, t.STRING, value)


def _or_null(spelled: Value) -> Value:
    return computed("coalesce({0}, 'null')", t.STRING, spelled)


def _listed(brackets: str, elements: str, value: Value, element: Value, spelled: Value) -> Value:
    joined = f"array_join(transform({elements}, {element.sql} -> {{1}}), ',')"
    return computed(f"concat({text(brackets[0])}, {joined}, {text(brackets[1])})", t.STRING, value, spelled)
