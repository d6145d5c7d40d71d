"""Finds the user's code, and what it imports from the project, without running any of it."""

import ast
import importlib.util
import symtable
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from flow_assets.core.user_code.importing import Code, SourceFile
from loader.models import Origin
from loader.references import ProjectFile


def find_code(module: str, origin: Origin) -> Code:
    """Find a module, given as a path that ends in `.py` or as a dotted name."""
    assert origin.scope is not None
    root = origin.scope.project.basedir.absolute()
    if module.endswith(".py"):
        file = ProjectFile(module, origin)
        # Says what is wrong with the file, in the user's spelling.
        _ = file.content
        path = file.path.parent.resolve() / file.path.name
        root = root.resolve() if path.is_relative_to(root.resolve()) else path.parent
        return _Search(root, path, origin).run()
    first, *below = module.split(".")
    own = _file_at(_top_in(root, first).joinpath(*below)) if all(map(str.isidentifier, [first, *below])) else None
    return _Search(root, own, origin).run() if own else _installed(module, origin)


def defined_names(file: SourceFile) -> set[str] | None:
    """Return the names that a module defines, or None if only running it can tell."""
    table = symtable.symtable(file.text, file.path, "exec")
    names = {s.get_name() for s in table.get_symbols() if s.is_local() or s.is_declared_global()}
    is_open = {"__getattr__", "globals"} & set(table.get_identifiers())
    return None if is_open or any(name.endswith(".*") for _, name in _imports(file.text)) else names


class _Search:
    def __init__(self, root: Path, entry: Path, origin: Origin) -> None:
        self.root, self.entry, self.origin = root, entry, origin
        self.files: dict[str, SourceFile] = {}
        self.aliases: dict[str, str] = {}

    def run(self) -> Code:
        self._add(self.entry)
        return Code(self._name(self.entry), self.files, self.aliases)

    def _name(self, path: Path) -> str:
        parts = path.relative_to(self.root).parts
        return ".".join(part.removesuffix(".py").replace(".", "_") for part in parts if part != "__init__.py")

    def _add(self, path: Path) -> None:
        # The project's own `__init__.py` is there for Dagster, and is not run.
        if (name := self._name(path)) in self.files or not name:
            return
        label = path.relative_to(self.root).as_posix()
        self.files[name] = file = _read(path, label, self.origin)
        for folder in path.relative_to(self.root).parents:
            if (package := self.root / folder / "__init__.py").is_file():
                self._add(package)
        for level, imported in _imports(file.text):
            for other in self._relative(path, level, imported) if level else self._absolute(imported):
                self._add(other)

    def _relative(self, path: Path, level: int, name: str) -> list[Path]:
        if level > len(path.relative_to(self.root).parts):
            return []
        return _files_along(path.parents[level - 1] / name.partition(".")[0], name)

    def _absolute(self, name: str) -> list[Path]:
        first = name.partition(".")[0]
        for top in (self.entry.parent / first, _top_in(self.root, first)):
            if found := _files_along(top, name):
                self.aliases.setdefault(first, self._name(top))
                return found
        return []


def _top_in(root: Path, first: str) -> Path:
    """Return the path for an import's first word. A project that is a package may import itself by name."""
    is_itself = first == root.name and (root / "__init__.py").is_file() and not _file_at(root / first)
    return root if is_itself else root / first


def _files_along(top: Path, name: str) -> list[Path]:
    """Return the files that importing `name` runs, if its first word stands for `top`."""
    below = name.split(".")[1:]
    return [file for depth in range(len(below) + 1) if (file := _file_at(top.joinpath(*below[:depth])))]


def _file_at(place: Path) -> Path | None:
    return next((file for file in (place / "__init__.py", Path(f"{place}.py")) if file.is_file()), None)


@lru_cache(maxsize=256)
def _imports(text: str) -> tuple[tuple[int, str], ...]:
    """Return the level and name of each import that may be a module, also inside functions."""

    def of(node: ast.AST) -> Iterator[tuple[int, str]]:
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{alias.name}".lstrip(".")) for alias in node.names)

    # Some mistakes, such as a `return` outside a function, show only here.
    compile(text, "<check>", "exec", dont_inherit=True)
    return tuple(found for node in ast.walk(ast.parse(text)) for found in of(node))


def _read(path: Path, label: str, origin: Origin) -> SourceFile:
    text = ProjectFile(path.as_uri(), origin).content
    try:
        _imports(text)
    except (SyntaxError, ValueError) as error:
        line, problem = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise origin.error(f"{label}:{line}: {type(error).__name__}: {problem}") from error
    return SourceFile(str(path), label, text)


def _installed(module: str, origin: Origin) -> Code:
    first, *below = module.split(".")
    try:
        spec: ModuleSpec | None = importlib.util.find_spec(first)
    except (ImportError, ValueError):
        spec = None
    # Asked for a dotted name, Python would run the packages on the way.
    for name in below:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(name, list(folders)) if folders else None
    if spec is None or not spec.origin:
        raise origin.error(f"there is no Python module '{module}'")
    is_text = spec.origin.endswith(".py") and Path(spec.origin).is_file()
    files = {module: _read(Path(spec.origin), spec.origin, origin)} if is_text else {}
    return Code(module, files, is_installed=True)
