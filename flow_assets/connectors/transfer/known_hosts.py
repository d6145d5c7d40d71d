"""Reads OpenSSH's known_hosts. Paramiko's own reader knows no wildcards, and fails on a line with a marker."""

import base64
import hmac
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self


@dataclass(frozen=True)
class KnownKeys:
    """What a file says of one server. Keys are in base64."""

    trusted: dict[str, str] = field(default_factory=dict)
    """The type of each key."""
    revoked: set[str] = field(default_factory=set)

    @classmethod
    def parse(cls, text: str, host: str, port: int) -> Self:
        known, name = cls(), (host if port == 22 else f"[{host}]:{port}").lower()
        for line in text.splitlines():
            match line.split():
                case ["@revoked", _, _, key, *_]:
                    known.revoked.add(key)
                case [hosts, kind, key, *_] if not hosts.startswith(("#", "@")) and _names(hosts, name):
                    known.trusted[key] = kind
        return known

    def can_verify(self, algorithm: str) -> bool:
        """Whether a server that signs with this algorithm would show a key of a type that is known."""
        return ("ssh-rsa" if algorithm.startswith("rsa-sha2-") else algorithm) in self.trusted.values()


def _names(hosts: str, name: str) -> bool:
    if hosts.startswith("|1|"):
        with suppress(ValueError):
            salt, hashed = map(base64.b64decode, hosts.split("|")[2:])
            return hmac.digest(salt, name.encode(), "sha1") == hashed
        return False
    matching = [pattern for pattern in hosts.lower().split(",") if _matches(pattern.removeprefix("!"), name)]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def _matches(pattern: str, name: str) -> bool:
    return re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), name) is not None
