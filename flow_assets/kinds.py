"""Finds the kinds: every module of our kind packages, and those that other distributions name."""

import importlib
import os
import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from types import ModuleType

from loader.errors import FlowAssetsError, ProjectError
from loader.kinds import Kinds
from loader.project import Overrides, Project

ENTRY_POINT_GROUP = "flow_assets.kinds"
_PACKAGES = (
    "schemas", "checks", "connections", "relations", "mappings", "datasets", "assertions", "measures", "targets",
    "hooks", "sinks",
)  # fmt: skip


def _modules(plugins: EntryPoints) -> Iterator[ModuleType]:
    for name in _PACKAGES:
        package = importlib.import_module(f"flow_assets.{name}")
        for module in pkgutil.iter_modules(package.__path__):
            yield importlib.import_module(f"{package.__name__}.{module.name}")
    for entry in plugins:
        try:
            plugin = importlib.import_module(entry.module)
        except Exception as error:
            raise ProjectError(
                f"cannot import the plug-in '{entry.name}' ({entry.module}): {type(error).__name__}: {error}",
                hint=f"Repair or uninstall {entry.dist.name if entry.dist else 'it'}.",
            ) from error
        yield plugin


@cache
def known_kinds() -> Kinds:
    plugins = entry_points(group=ENTRY_POINT_GROUP)
    return Kinds(_modules(plugins), {entry.module.partition(".")[0]: entry.dist for entry in plugins})


def open_project(
    path: str | os.PathLike[str], overrides: Overrides | None = None, errors: list[FlowAssetsError] | None = None
) -> Project:
    return Project(path, known_kinds(), overrides, errors)
