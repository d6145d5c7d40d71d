"""The `pandera` key of a relation: the user's own Python, by `file.py:name` or `module:name`."""

import hashlib
import importlib
import importlib.util
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from loader.errors import FlowAssetsError, ProjectError, suggest
from loader.models import Origin, Value
from loader.reading import Reader
from loader.references import ProjectFile
from loader.yaml_reader import Node


@dataclass(frozen=True, eq=False)
class PythonName(Value):
    module: str
    attribute: str
    origin: Origin

    @classmethod
    def written_as(cls, *type_arguments: Any) -> object:
        return str

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self | None:
        text = reader.text(node).strip()
        module, _, attribute = text.rpartition(":")
        if text and not reader.keys_only and not (module and attribute.isidentifier()):
            raise ProjectError(f"'{text}' names no Python object", hint="Write file.py:name or package.module:name.")
        return cls(module, attribute, reader.origin(node)) if text else None

    @property
    def _project_file(self) -> ProjectFile | None:
        if self.module.endswith(".py"):
            return ProjectFile(self.module, self.origin)
        assert self.origin.scope is not None
        beside = self.origin.scope.project.basedir / f"{self.module.replace('.', '/')}.py"
        return ProjectFile(str(beside), self.origin) if beside.is_file() else None

    def source(self) -> str:
        """The module's text, found without running it."""
        if file := self._project_file:
            return file.content
        try:
            spec = importlib.util.find_spec(self.module)
        except (ImportError, ValueError):
            spec = None
        if spec is None or not spec.origin:
            raise self.origin.error(f"there is no Python module '{self.module}'")
        return Path(spec.origin).read_text(encoding="utf-8", errors="replace")

    def fingerprint(self) -> object:
        return [self.attribute, hashlib.sha256(self.source().encode()).hexdigest()]

    def load(self) -> Any:
        try:
            module = self._run(file) if (file := self._project_file) else importlib.import_module(self.module)
        except FlowAssetsError:
            raise
        except Exception as error:
            raise self.origin.error(f"cannot import {self.module}: {type(error).__name__}: {error}") from error
        if not hasattr(module, self.attribute):
            names = (name for name in vars(module) if not name.startswith("_"))
            raise self.origin.error(f"{self.module} has no '{self.attribute}'", suggest(self.attribute, names))
        return getattr(module, self.attribute)

    @staticmethod
    def _run(file: ProjectFile) -> ModuleType:
        # From the text that was fingerprinted, not from a cached or an earlier import.
        name = "flow_assets_user_" + hashlib.sha256(f"{file.path}{file.content}".encode()).hexdigest()[:16]
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(file.path)
            try:
                exec(compile(file.content, file.path, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]
