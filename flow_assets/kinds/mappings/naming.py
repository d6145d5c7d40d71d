"""Styles of column names."""

import re
from collections.abc import Sequence

from loader.models import Choice


class Naming(Choice):
    CAMEL = "camelCase"
    CAMEL_UPPER = "camelCaseUpper"
    SNAKE = "snakeCase"
    SNAKE_UPPER = "snakeCaseUpper"

    def joined(self, words: Sequence[str]) -> str:
        """Join the words into one name, without making any letter lower case."""
        if self in (Naming.SNAKE, Naming.SNAKE_UPPER):
            return "_".join(words) if self is Naming.SNAKE else "_".join(words).upper()
        kept = 1 if self is Naming.CAMEL else 0
        return "".join([*words[:kept], *(word[:1].upper() + word[1:] for word in words[kept:])])

    def recased(self, name: str) -> str:
        """Rewrite a name in this style. A word ends at a symbol, or before a capital after a lower-case letter."""
        spaced = "".join(f" {b}" if a.islower() and b.isupper() else b for a, b in zip(f" {name}", name, strict=False))
        return self.joined(re.findall(r"[^\W_]+", spaced.lower())) or name
