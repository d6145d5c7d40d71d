"""Masks secrets in the values that a template puts into a page."""

from typing import Any

from markupsafe import Markup

from loader.secrets import redact


def without_secrets(value: Any) -> Any:
    """Masks secrets in a value before it is escaped, after which they would not be found."""
    return redact(value) if isinstance(value, str) and not isinstance(value, Markup) else value
