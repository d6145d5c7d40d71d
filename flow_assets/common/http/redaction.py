"""Finds the credentials in a request, and keeps them out of what is shown."""

import logging
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus, urlsplit

from loader.secrets import MASK, is_secret_name, redact, remember

# Names that are innocent as a variable's, but not in a request.
_CREDENTIAL = re.compile(r"(?i)(^|[._-])(authorization|auth|cookie|key|sig|signature|jwt|pwd)$")
_PAIR = re.compile(r"""([\w.-]{1,64})(?:"\s*:\s*"((?:[^"\\]|\\.)+)|=([^&\s"'<]+))""")
_LONGEST_EXCERPT = 300
UNMISTAKABLE = 8
"""A shorter credential may be part of an innocent text."""


def is_credential(name: str) -> bool:
    return is_secret_name(name) or _CREDENTIAL.search(name) is not None


def conceal(secret: str) -> str:
    """Mask it from now on, also as a URL spells it."""
    for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
        remember(spelling)
    return secret


def credentials_among(pairs: Iterable[tuple[str, str]]) -> set[str]:
    """The values whose names say so, and of `Bearer abc` or `session=abc` the `abc` too."""
    found = set()
    for name, value in pairs:
        # A short `key` is more likely a column to sort by, and masking it would garble messages.
        if is_credential(name) and len(value.strip()) >= (1 if is_secret_name(name) else UNMISTAKABLE):
            found |= {value.strip(), value.split()[-1]}
            found |= set(re.findall(r"=([^;]{8,})", value)) if name.lower() == "cookie" else set()
    return found


def pairs_in(text: str) -> list[tuple[str, str]]:
    """The named texts of JSON or a form, however broken."""
    return [(match[1], match[2] or match[3]) for match in _PAIR.finditer(text)]


def shown(url: str) -> str:
    """Without login and query, where any value may be a credential."""
    parts = urlsplit(url)
    return redact(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")


def excerpt(text: str) -> str:
    """The start of what a server said, fit for a message."""
    text = redact(text)[: 20 * _LONGEST_EXCERPT]
    for secret in sorted(credentials_among(pairs_in(text)), key=len, reverse=True):
        text = text.replace(secret, MASK)
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if len(line) <= _LONGEST_EXCERPT else line[:_LONGEST_EXCERPT] + "..."


def without_queries(record: logging.LogRecord) -> bool:
    """A filter for urllib3, which logs each URL whole."""
    record.msg, record.args = redact(re.sub(r"\?\S+", "", record.getMessage())), None
    return True
