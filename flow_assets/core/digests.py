"""Digests of values, of definitions, and of the installed code that definitions run."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import TypeVar

from flow_assets.core.user_code.installed import Package, package_of, plugin_of
from flow_assets.core.user_code.names import PythonName
from loader.entities import definitions_behind
from loader.kinds import Entity
from loader.models import walk
from loader.secrets import without_logins

_T = TypeVar("_T")


_CODE = "the Python package"


def digest(value: object) -> str:
    """Without the passwords in URLs."""
    return _hashed(without_logins(_as_text(value)))


def _as_text(value: object) -> str:
    return json.dumps(value, sort_keys=True, default=str)


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def definition_digests(*roots: Entity) -> dict[str, str]:
    # Each model has left out its own logins. A URL in SQL or in a record is data.
    used = [entity for root in roots for entity in [root, *definitions_behind(root)]]
    return by_label((entity.label, _hashed(_as_text(entity.fingerprint()))) for entity in used) | code_digests(used)


def installed_code(entities: Sequence[Entity]) -> dict[str, Package]:
    """The plug-ins and packages that they run, by label."""
    found: dict[str, Package] = {}
    for part in walk(entities):
        if isinstance(part, PythonName) and part.code.is_installed:
            package: Package | None = package_of(part.module.partition(".")[0])
        else:
            package = plugin_of(part)
        found |= {f"{_CODE} '{package.name}'": package} if package else {}
    return found


def code_digests(entities: Sequence[Entity]) -> dict[str, str]:
    return {label: package.digest for label, package in installed_code(entities).items()}


def is_code(label: str) -> bool:
    """Whether it is that of a plug-in or package, among the definitions of a fingerprint."""
    return label.startswith(_CODE)


def by_label(labelled: Iterable[tuple[str, _T]]) -> dict[str, _T]:
    """What is written in place has no name of its own, so different things may share a label."""
    groups: dict[str, list[_T]] = {}
    for label, value in labelled:
        groups.setdefault(label, []).append(value)
    return {
        f"{label} ({index + 1})" if index else label: value
        for label, values in groups.items()
        for index, value in enumerate(values if values.count(values[0]) < len(values) else values[:1])
    }
