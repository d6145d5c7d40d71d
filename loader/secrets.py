"""Keeps passwords and tokens out of messages, fingerprints and events."""

import re

MASK = "***"
_SECRET_NAME = re.compile(
    r"(password|passwd|passphrase|secret|(?<![a-z])token|credentials?"
    r"|(secret|access|private|account|api)[._-]?key([._-]?id)?|(access|auth|refresh|session)token)$",
    re.IGNORECASE,
)
_IN_URL = re.compile(
    r"""(?ix)
    (?<=[?&]) (\w*password=|token=) [^&\s"]+
    | (?<=[;:]) (\w*password=|token=) (?: \{(?:[^}]|\}\})*\} | [^&;\s"]+ )
    | (://[^/:@\s]+:|:thin:[^/@\s]+/) [^/@\s]+ (?=@)
    """
)
# Masking a value as short as "1" would garble every message.
_SHORTEST_SECRET = 4
# A shorter one may be part of an innocent word.
_UNMISTAKABLE = 8
_known: set[str] = set()


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def remember(secret: str) -> str:
    """Mask `secret` wherever this process redacts from now on."""
    if len(secret) >= _SHORTEST_SECRET:
        _known.add(secret)
    return secret


def remember_if_secret(name: str, value: str) -> str:
    return remember(value) if is_secret_name(name) else value


def redact(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        if len(secret) >= _UNMISTAKABLE:
            text = text.replace(secret, MASK)
        elif secret in text:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)
    return without_logins(text)


def without_logins(text: str) -> str:
    """Masks only the passwords in URLs. For digests: any other value that reaches a definition may change its rows."""
    return _IN_URL.sub(lambda match: (match[1] or match[2] or match[3]) + MASK, text)
