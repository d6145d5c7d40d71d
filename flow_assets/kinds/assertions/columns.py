from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from flow_assets.core.assertions.base import Assertion
from flow_assets.core.execution import Execution
from loader.entities import Mapping
from loader.errors import ProjectError, suggest
from loader.field_types import FieldType
from loader.references import Ref
from loader.templating.unknown import is_unknown

_CLAIM = re.compile(r"(`[^`]+`|\S+)\s+IS\s+(?:(PRESENT)|ABSENT|OF\s+TYPE\b\s*(\S.*))", re.IGNORECASE | re.DOTALL)
_BARE_TYPES = ("struct", "array", "map", "decimal", "timestamp_ntz", "variant")


@dataclass(frozen=True)
class _Claim:
    column: str
    is_present: bool
    types: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> _Claim:
        if not (match := _CLAIM.fullmatch(text.strip())):
            hint = "Write NAME IS PRESENT, NAME IS ABSENT, NAME IS OF TYPE t or NAME IS OF TYPE (t1, t2)."
            raise ProjectError(f"cannot understand '{text}'", hint=hint)
        name, present, types = match.groups()
        return cls(name.strip("`"), bool(present or types), _type_names(types) if types else ())

    def failure(self, types: dict[str, str]) -> str | None:
        found = next((type_ for name, type_ in types.items() if name.lower() == self.column.lower()), None)
        if found is None:
            missing = f"column '{self.column}' is missing. {suggest(self.column, types) or ''}"
            return missing.strip() if self.is_present else None
        if not self.is_present:
            return f"column '{self.column}' is not expected"
        if self.types and not {found, re.split("[(<]", found)[0]} & set(self.types):
            return f"column '{self.column}' is of type {found}, not {' or '.join(self.types)}"
        return None


def _type_names(text: str) -> tuple[str, ...]:
    text = re.sub(r"\s", "", text.lower())
    # The comma in decimal(10,2) does not separate two types.
    words = re.split(r",(?!\d)", text[1:-1] if text.startswith("(") and text.endswith(")") else text)
    return tuple(word if word in _BARE_TYPES else FieldType.parse(word).ddl() for word in words)


class ColumnsAssertion(Assertion):
    """Holds if columns are present, absent or of a type. Names and words may be in any case.

    `decimal`, `struct`, `array` and `map` stand for any such type.

    ```yaml
    kind: columns
    mapping: people
    expected:
      - city IS PRESENT
      - salary IS ABSENT
      - age IS OF TYPE (int, bigint)
    ```
    """

    kind: Literal["columns"]
    mapping: Ref[Mapping]
    expected: list[str] = []
    """Each is `NAME IS PRESENT`, `NAME IS ABSENT`, `NAME IS OF TYPE t` or `NAME IS OF TYPE (t1, t2)`."""

    def validate_definition(self) -> None:
        self._claims()

    def _claims(self) -> list[_Claim]:
        return [_Claim.parse(text) for text in self.expected if not is_unknown(text)]

    def failure(self, execution: Execution) -> str | None:
        types = dict(execution.frame(self.mapping).dtypes)
        return "\n  ".join(filter(None, (claim.failure(types) for claim in self._claims()))) or None
