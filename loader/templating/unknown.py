"""Placeholders for job parameters that have no value yet.

The asset graph is drawn before any run, so definitions are rendered with a placeholder for each
parameter. Where the placeholders end up shows which parameters reach a path.
"""

import hashlib
import re
from collections.abc import Iterable

PLACEHOLDER = re.compile("⟦([^⟧~]+)(~[0-9a-f]+)?⟧")


def placeholder(parameter: str) -> str:
    return f"⟦{parameter}⟧"


def is_unknown(value: object) -> bool:
    return isinstance(value, str) and "⟦" in value


def parameters_in(text: str) -> set[str]:
    return {name for match in PLACEHOLDER.finditer(text) for name in match[1].split(",")}


def derived(operation: str, operands: Iterable[object]) -> str:
    """The placeholder for a computation on placeholders; equal computations give equal ones."""
    text = repr([operation, *map(str, operands)])
    return f"⟦{','.join(sorted(parameters_in(text)))}~{hashlib.sha256(text.encode()).hexdigest()[:8]}⟧"


def readable(text: str) -> str:
    """Show placeholders as `{year}`."""
    return PLACEHOLDER.sub(lambda match: "{" + match[1] + "}", text)
