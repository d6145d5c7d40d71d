"""Finds the credentials in a request, and keeps them out of what is shown."""

import logging
import re
from collections.abc import Iterable
from contextvars import ContextVar
from urllib.parse import urlsplit

from loader.secrets import MASK, is_secret_name, redact

# Names that are innocent as a variable's, but not in a request.
_CREDENTIAL = re.compile(r"(?i)(^|[._-])(authorization|auth|cookie|key|sig|signature|jwt|pwd)$")
_PAIR = re.compile(r"""([\w.-]{1,64})(?:"\s*:\s*"((?:[^"\\]|\\.)+)|=([^&\s"'<]+))""")
_LONGEST_EXCERPT = 300
UNMISTAKABLE = 8
"""A shorter credential may be part of an innocent text."""
IS_URL_SECRET = ContextVar("is_url_secret", default=False)


def is_credential(name: str) -> bool:
    return is_secret_name(name) or _CREDENTIAL.search(name) is not None


def credentials_among(pairs: Iterable[tuple[str, str]]) -> set[str]:
    """Returns the values whose names mark them as credentials, and also the `abc` of `Bearer abc` or `session=abc`."""
    found = set()
    for name, value in pairs:
        # A short `key` is more likely a column to sort by, and masking it would garble messages.
        if is_credential(name) and len(value.strip()) >= (1 if is_secret_name(name) else UNMISTAKABLE):
            found |= {value.strip(), value.split()[-1]}
            found |= set(re.findall(r"=([^;]{8,})", value)) if name.lower() == "cookie" else set()
    return found


def pairs_in(text: str) -> list[tuple[str, str]]:
    """Finds the name and value of each string in JSON or a form, even a malformed one."""
    return [(match[1], match[2] or match[3]) for match in _PAIR.finditer(text)]


def shown(url: str) -> str:
    """Returns the URL without its login and its query, in which any value may be a credential."""
    parts = urlsplit(url)
    return redact(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")


def excerpt(text: str) -> str:
    """Returns the start of a server's text as one line, with credentials masked."""
    text = redact(text)[: 20 * _LONGEST_EXCERPT]
    for secret in sorted(credentials_among(pairs_in(text)), key=len, reverse=True):
        text = text.replace(secret, MASK)
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if len(line) <= _LONGEST_EXCERPT else line[:_LONGEST_EXCERPT] + "..."


def redact_log_record(record: logging.LogRecord) -> bool:
    """A filter for urllib3, which logs each URL whole."""
    record.msg, record.args = redact(re.sub(r"\?\S+", "", record.getMessage())), None
    return not IS_URL_SECRET.get()
