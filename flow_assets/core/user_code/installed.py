"""The installed code that decides rows: plug-ins, and the packages that Python mappings name."""

import ast
import hashlib
import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import Distribution, EntryPoints, entry_points
from pathlib import Path

from flow_assets.core.user_code.clock import reads_clock


@dataclass(frozen=True)
class Package:
    name: str
    version: str | None
    files: dict[str, Path]
    """The files by their path relative to the folder that the package is installed in."""

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        return {name: path.read_bytes() for name, path in sorted(self.files.items())}

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.version, self._contents)).encode()).hexdigest()[:20]

    @cached_property
    def _texts(self) -> tuple[str, ...]:
        return tuple(importlib.util.decode_source(content) for content in self._contents.values())

    def reads_clock(self, name: str) -> bool:
        try:
            return reads_clock(self._texts, name)
        except SyntaxError:
            # Such a file is a template or the like, and is never imported.
            return False


@cache
def plugin_entries() -> EntryPoints:
    return entry_points(group="flow_assets.kinds")


def plugin_of(model: object) -> Package | None:
    """Return the plug-in package that defines the model's class."""
    top = type(model).__module__.partition(".")[0]
    return next((package_of(top, each.dist) for each in plugin_entries() if each.module.partition(".")[0] == top), None)


@cache
def package_of(name: str, distribution: Distribution | None = None) -> Package:
    """Describe a package once, since a process keeps running the code that it has imported."""
    spec, version = importlib.util.find_spec(name), distribution.version if distribution else None
    tops = [Path(top) for top in spec.submodule_search_locations or filter(None, [spec.origin])] if spec else []
    files = {str(file.relative_to(top.parent)): file for top in tops for file in _files_from(top, distribution)}
    return Package(name, version, files)


def _files_from(top: Path, distribution: Distribution | None) -> Iterator[Path]:
    """Yield the files of a module or package, and of the sibling modules that it imports and that belong to it."""
    is_shared = top.parent.name in ("site-packages", "dist-packages")
    own = {file.parts[0] for file in distribution.files or ()} if distribution else set()
    pending, seen = [top], {top}
    while pending:
        for file in _modules_in(pending.pop()):
            yield file
            names = (each for name in _imported(file) for each in (name, f"{name}.py") if each in own or not is_shared)
            found = {path for name in names if (path := top.parent / name).exists()} - seen
            seen |= found
            pending += found


def _modules_in(place: Path) -> list[Path]:
    return list(place.rglob("*.py")) if place.is_dir() else [place] if place.suffix == ".py" else []


def _imported(file: Path) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except SyntaxError:
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return {name.partition(".")[0] for name in names} - {"flow_assets", "loader"}
