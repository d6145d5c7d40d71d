"""Finds the kinds: every module of our kind packages, and those that other distributions name."""

import importlib
import os
import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib.metadata import EntryPoints
from types import ModuleType

from flow_assets.common.http.calls import fetch_project_file
from flow_assets.core.user_code.installed import plugin_entries
from loader.errors import FlowAssetsError, ProjectError
from loader.kinds import Kinds
from loader.project import Overrides, Project


def _below(package: str) -> list[pkgutil.ModuleInfo]:
    return list(pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."))


def _kind_packages() -> Iterator[str]:
    yield from (each.name for each in _below("flow_assets.kinds") if each.ispkg)
    yield from (f"{each.name}.kinds" for each in _below("flow_assets.connectors"))
    yield "flow_assets.documentation.kinds"


def _own_module_names() -> Iterator[str]:
    return (module.name for package in _kind_packages() for module in _below(package))


def _modules(plugins: EntryPoints) -> Iterator[ModuleType]:
    yield from map(importlib.import_module, _own_module_names())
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
    # A plug-in's kind may clash with any of ours, so all are needed to tell.
    return Kinds(_modules(plugins)) if (plugins := plugin_entries()) else Kinds(on_demand=_own_module_names())


def open_project(
    path: str | os.PathLike[str], overrides: Overrides | None = None, errors: list[FlowAssetsError] | None = None
) -> Project:
    return Project(path, known_kinds(), overrides, errors, fetch_url=fetch_project_file)
