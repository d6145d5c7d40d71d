"""A value of YAML that names the user's own Python, by `file.py:name` or `module:name`."""

import hashlib
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from flow_assets.core.user_code.clock import reads_clock
from flow_assets.core.user_code.finding import defined_names, find_code
from flow_assets.core.user_code.importing import Code
from loader.errors import FlowAssetsError, ProjectError, suggest
from loader.models import Origin, Value
from loader.reading import Reader
from loader.yaml_reader import Node


@dataclass(frozen=True, eq=False)
class PythonName(Value):
    module: str
    attribute: str
    origin: Origin
    data_version: str = ""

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

    @cached_property
    def code(self) -> Code:
        return replace(find_code(self.module, self.origin), data_version=self.data_version)

    def fingerprint(self) -> object:
        digests = {name: hashlib.sha256(file.text.encode()).hexdigest() for name, file in self.code.files.items()}
        return [self.attribute, digests.pop(self.code.entry, self.module), *sorted(digests.items())]

    @property
    def reads_clock(self) -> bool:
        return reads_clock(tuple(file.text for file in self.code.files.values()), self.attribute)

    def require(self) -> None:
        """Raises for a mistake that shows without running anything."""
        file = self.code.files.get(self.code.entry)
        if file and (names := defined_names(file)) is not None and self.attribute not in names:
            raise self._missing(names)

    def load(self) -> Any:
        code = self.code
        try:
            with redirect_stdout(sys.stderr):
                module = code.load()
        except FlowAssetsError:
            raise
        except (Exception, SystemExit) as error:
            raise self.origin.error(f"cannot import {self.module}: {code.explain(error)}") from error
        if not hasattr(module, self.attribute):
            raise self._missing(set(vars(module)))
        return getattr(module, self.attribute)

    def _missing(self, names: set[str]) -> ProjectError:
        public = (name for name in names if not name.startswith("_"))
        return self.origin.error(f"{self.module} has no '{self.attribute}'", suggest(self.attribute, public))
