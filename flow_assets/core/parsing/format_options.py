"""The name of a file format with Spark's options for it, whose names match in any case."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self


@dataclass(frozen=True)
class FormatOptions:
    name: str
    options: Mapping[str, str]

    @property
    def is_parsed(self) -> bool:
        return self.name.lower() in ("csv", "json", "xml")

    def is_a(self, name: str) -> bool:
        return self.name.lower() == name.lower()

    def flag(self, name: str, default: bool) -> bool:
        return (self.option(name) or str(default)).lower() == "true"

    def option(self, name: str) -> str | None:
        return self._by_lower_name.get(name.lower())

    @cached_property
    def _by_lower_name(self) -> dict[str, str]:
        return {key.lower(): value for key, value in reversed([*self.options.items()])}

    def defaulting(self, /, **options: str) -> Self:
        return replace(self, options={k: v for k, v in options.items() if self.option(k) is None} | {**self.options})

    def overriding(self, **options: str) -> Self:
        return replace(self, options=options).defaulting(**self.options)
