"""The names of topics."""

import re
from dataclasses import dataclass, replace
from typing import Self

from loader.errors import ProjectError
from loader.resources import glob_pattern
from loader.templating.unknown import is_unknown

_PART = r"[\w=:.-]+"
_PATTERN = r"[\w=:.*?{},\[\]-]+"


@dataclass(frozen=True)
class TopicName:
    namespace: str
    """With its tenant."""
    name: str

    @classmethod
    def parse(cls, text: str, may_be_pattern: bool = False) -> Self:
        namespace, _, name = text.removeprefix("persistent://").rpartition("/")
        is_valid = re.fullmatch(f"({_PART}/{_PART})?", namespace, re.ASCII) and re.fullmatch(
            _PATTERN if may_be_pattern else _PART, name, re.ASCII
        )
        if not (is_valid or is_unknown(text)):
            hint = "Write 'name' or 'tenant/namespace/name', with letters, digits and - _ . = :"
            raise ProjectError(f"'{text}' is not the name of a persistent topic", hint=hint)
        return cls(namespace or "public/default", name)

    def suffixed(self, suffix: str) -> Self:
        return replace(self, name=self.name + suffix)

    def match(self, name: str) -> Self | None:
        """The topic of this short name, if this pattern allows it."""
        allowed = re.fullmatch(_PART, name, re.ASCII) and glob_pattern(self.name).fullmatch(name)
        return replace(self, name=name) if allowed else None

    def __str__(self) -> str:
        return f"persistent://{self.namespace}/{self.name}"
