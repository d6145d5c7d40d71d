"""Keeps passwords and tokens out of messages, fingerprints and events."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote, quote_plus

MASK = "***"
_SECRET_NAME = re.compile(
    r"(password|passwd|passphrase|secret|(?<![a-z])token|credentials?"
    r"|(secret|access|private|account|api)[._-]?key([._-]?id)?|(access|api|auth|bearer|refresh|sas|session)token"
    # A lone PWD is the working directory. Azure's settings end in the account's name.
    r"|[._-]pwd|(account\.key|client\.secret|\.token)\.[\w.-]+\.windows\.net|\.sas\..+\.windows\.net)$",
    re.IGNORECASE,
)
_IN_URL = re.compile(
    r"""(?ix)
    (?<=[?&]) ((?:\w*password|pwd|(?:access_?)?token|(?:client_?)?secret|api_?key|sig)=) [^&\s"]+
    | (?<=[;:]) ((?:\w*password|pwd|(?:access)?token|accountkey)=) (?: \{(?:[^}]|\}\})*\} | [^&;\s"]+ )
    | (://[^/:@\s]+:|:thin:[^/@\s]+/) [^/@\s]+ (?=@)
    """
)
# Masking a value as short as "1" would garble every message.
_SHORTEST_SECRET = 4
# A shorter one may be part of an innocent word.
_UNMISTAKABLE = 8
_SHORTEST_LINE = 16
_known: set[str] = set()


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def remember(secret: str) -> str:
    """Mask `secret` wherever this process redacts from now on, also as URLs, JSON and Python spell it."""
    if len(secret) >= _SHORTEST_SECRET and secret not in _known:
        # Logs are masked line by line, and a private key has many.
        lines = (line.strip() for line in secret.splitlines() if len(line.strip()) >= _SHORTEST_LINE)
        quoted = (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret))
        # A JVM in a plain locale prints `?` for what is not ASCII.
        _known.update([secret, secret.encode("ascii", "replace").decode(), *lines, *(text[1:-1] for text in quoted)])
        with suppress(UnicodeError):
            _known.update([quote(secret, safe=""), quote_plus(secret)])
    return secret


def is_known_secret(text: str) -> bool:
    """Whether the text holds a remembered secret that is too long to be there by chance."""
    return any(len(secret) >= _UNMISTAKABLE and secret in text for secret in _known.copy())


def known_secrets() -> list[str]:
    """Lists the remembered secrets, to pass to another process."""
    return list(_known)


def remember_if_secret(name: str, value: str) -> str:
    """Remembers the value if its name marks it as a secret, unless it is `true` or `false`."""
    return remember(value) if is_secret_name(name) and value.lower() not in ("true", "false") else value


def is_variable_name(text: str) -> bool:
    return re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text) is not None


def remember_with_logins(value: str) -> str:
    # A driver may quote the password of a URL by itself.
    for match in _IN_URL.finditer(value):
        remember(match[0].removeprefix(match[1] or match[2] or match[3]))
    return remember(value)


def holds_login(text: str) -> bool:
    """Whether a URL in the text has a password or a token."""
    return _IN_URL.search(text) is not None


def redact(text: str) -> str:
    # A copy, since another thread may be adding one.
    for secret in sorted(_known.copy(), key=len, reverse=True):
        if len(secret) >= _UNMISTAKABLE:
            text = text.replace(secret, MASK)
        elif secret in text:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)
    return without_logins(text)


def without_logins(text: str) -> str:
    """Masks only the passwords in URLs. For digests: any other value that reaches a definition may change its rows."""
    return _IN_URL.sub(lambda match: (match[1] or match[2] or match[3]) + MASK, text)
