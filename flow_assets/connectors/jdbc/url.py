"""Takes a JDBC URL apart."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import unquote, unquote_plus

from loader.errors import ProjectError
from loader.secrets import remember, remember_if_secret

_SERVER = re.compile(r"(?:(?P<login>[^/]*)@)?(?P<hosts>[^/]*)(?:/(?P<name>.*))?", re.DOTALL)
_HOST = re.compile(r"\[?(?P<host>.*?)\]?(?::(?P<port>\d+))?")
_SEMICOLON_PAIR = re.compile(r";\s*([^=;]+?)\s*=\s*(?:\{((?:[^}]|\}\})*)\}|([^;]*))")


@dataclass(frozen=True)
class JdbcUrl:
    scheme: str
    """The word after `jdbc:`."""
    place: str
    """What follows the scheme, without the login and the properties."""
    hosts: list[tuple[str, int | None]] = field(default_factory=list)
    name: str = ""
    """The name of the database."""
    properties: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, url: str) -> "JdbcUrl":
        if not (match := re.fullmatch(r"jdbc:(\w[\w-]*):(.*)", url.strip(), re.DOTALL)):
            raise ProjectError(f"'{url}' is no JDBC URL", hint="Write it like jdbc:postgresql://host:5432/database.")
        scheme, rest = match[1].lower(), match[2]
        # MariaDB's driver takes values as they are written, with any `+` and `%`.
        decode = str if scheme == "mariadb" else unquote_plus
        place, properties = (
            _split_at_semicolon(rest) if scheme == "sqlserver" else _split_at_question_mark(rest, decode)
        )
        if scheme == "oracle":
            return _oracle(place, properties)
        if "//" not in place or not (server := _SERVER.fullmatch(place.partition("//")[2])):
            return cls(scheme, place, name=place, properties=properties)
        if server["login"]:
            user, _, password = map(unquote, server["login"].partition(":"))
            properties = {"user": user, "password": remember(password)} | properties
            place = place.replace(f"{server['login']}@", "", 1)
        return cls(scheme, place, _hosts(server["hosts"]), unquote(server["name"] or ""), properties)


def _split_at_question_mark(text: str, decode: Callable[[str], str]) -> tuple[str, dict[str, str]]:
    place, _, query = text.partition("?")
    pairs = (item.partition("=") for item in query.split("&") if item)
    return place, {key: remember_if_secret(key, decode(value)) if is_set else "true" for key, is_set, value in pairs}


def _split_at_semicolon(text: str) -> tuple[str, dict[str, str]]:
    pairs = ((key, braced.replace("}}", "}") or plain.strip()) for key, braced, plain in _SEMICOLON_PAIR.findall(text))
    return text.partition(";")[0], {key: remember_if_secret(key, value) for key, value in pairs}


def _hosts(text: str) -> list[tuple[str, int | None]]:
    matches = (_HOST.fullmatch(item) for item in text.split(",") if item)
    return [(match["host"], int(match["port"]) if match["port"] else None) for match in matches if match]


def _oracle(place: str, properties: dict[str, str]) -> JdbcUrl:
    """`thin:user/password@target`. The target is kept as the name, since Oracle's Python driver reads it too."""
    before, _, target = place.rpartition("@")
    kind, _, login = before.partition(":")
    if login:
        user, _, password = login.partition("/")
        properties = {"user": user, "password": remember(password)} | properties
    return JdbcUrl("oracle", f"{kind}:@{target}", name=target, properties=properties)
