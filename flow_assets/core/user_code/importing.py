"""Imports the user's code from the text that was fingerprinted, under names that no other version of it has."""

import builtins
import hashlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


@dataclass(frozen=True)
class SourceFile:
    path: str
    label: str
    """The path as messages give it."""
    text: str


@dataclass(frozen=True)
class Code:
    """A module, and the project's modules that it imports. It is their finder and loader, too."""

    entry: str
    files: dict[str, SourceFile]
    """The files by module name, relative to the project's folder."""
    aliases: dict[str, str] = field(default_factory=dict)
    """The module that the first word of an import stands for."""
    is_installed: bool = False
    """Whether `entry` is an installed module, which Python imports in the usual way."""
    data_version: str = ""
    """The version of the data files that the code opens."""

    @property
    def namespace(self) -> str:
        return "flow_assets_user_" + hashlib.sha256(repr(self).encode()).hexdigest()[:16]

    @property
    def _labels(self) -> dict[str, str]:
        return {file.path: file.label for file in self.files.values()}

    def load(self) -> ModuleType:
        if self.is_installed:
            return importlib.import_module(self.entry)
        if (namespace := self.namespace) not in sys.modules:
            sys.meta_path.insert(0, self)
        return importlib.import_module(f"{namespace}.{self.entry}")

    def place_of(self, error: BaseException) -> str | None:
        """Return the `file:line` in this code that is closest to where the error was raised."""
        labels = self._labels
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        return next((f"{labels[path]}:{line}" for path, line in reversed(frames) if path in labels), None)

    def definition_of(self, function: Any) -> str:
        """Return a function's `file:line`, as far as that can be told."""
        if body := getattr(inspect.unwrap(function), "__code__", None):
            return f"{self._labels.get(body.co_filename, body.co_filename)}:{body.co_firstlineno}"
        return next(iter(self._labels.values()), self.entry)

    def explain(self, error: BaseException) -> str:
        parts = self.place_of(error), type(error).__name__, str(error)
        return ": ".join(part for part in parts if part)

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        namespace, _, name = fullname.partition(".")
        if not namespace.startswith("flow_assets_user_") or namespace != self.namespace:
            return None
        is_folder = not name or any(other.startswith(f"{name}.") for other in self.files)
        if not is_folder and name not in self.files:
            return None
        is_package = is_folder or self.files[name].path.endswith("__init__.py")
        loader: Any = self
        return ModuleSpec(fullname, loader, is_package=is_package)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        namespace, _, name = module.__name__.partition(".")

        def own_first(
            name: str,
            globals: Mapping[str, object] | None = None,
            locals: Mapping[str, object] | None = None,
            fromlist: Sequence[str] | None = (),
            level: int = 0,
        ) -> ModuleType:
            first, dot, rest = name.partition(".")
            if level or first not in self.aliases:
                return builtins.__import__(name, globals, locals, fromlist or (), level)
            top = f"{namespace}.{self.aliases[first]}".rstrip(".")
            imported = builtins.__import__(top + dot + rest, globals, locals, fromlist or ())
            return imported if fromlist else sys.modules[top]

        if file := self.files.get(name):
            vars(module).update(__file__=file.path, __builtins__=vars(builtins) | {"__import__": own_first})
            exec(compile(file.text, file.path, "exec", dont_inherit=True), vars(module))
