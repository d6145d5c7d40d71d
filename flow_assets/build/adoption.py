"""Whether another tool's output is new enough to stand for a build."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from flow_assets.build.fingerprint import deciding_reads
from flow_assets.core.digests import installed_code
from flow_assets.core.execution import Inputs
from flow_assets.core.user_code.names import PythonName
from loader.entities import definitions_behind
from loader.models import Model, walk
from loader.references import ProjectFile
from loader.text_files import local_path

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget


def newer_than(moment: float, target: WritingTarget, inputs: Inputs) -> str | None:
    """Names an input or a definition that has changed since the moment, if there is one."""
    for read in deciding_reads(target):
        if inputs.snapshot(read).newest > moment:
            return f"the data of {read.relation.label}"
    return next((file.name for file in _definition_files(target) if file.stat().st_mtime > moment), None)


def _definition_files(target: WritingTarget) -> Iterator[Path]:
    """All modules count, since any of them may set a variable."""
    top, used = target.scope.project.top, [target, *definitions_behind(target)]
    yield from (file for project in (top, *top.imports.values()) for file in project.files)
    yield from (file for package in installed_code(used).values() for file in package.files.values())
    for model in (part for part in walk(used) if isinstance(part, Model)):
        for value in model.fields_without().values():
            if isinstance(value, ProjectFile) and local_path(value.text) and value.path.is_file():
                yield value.path
            elif isinstance(value, PythonName):
                yield from (Path(file.path) for file in value.code.files.values())
