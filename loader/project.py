"""Loads a project's files. Entities stay unrendered until a `Scope` asks for them."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated

from loader.assignments import Assignment, by_name
from loader.errors import (
    Cycle,
    FlowAssetsError,
    Location,
    Missing,
    ProjectError,
    collected,
    located,
    raise_all,
    suggest,
)
from loader.jobs import Arguments, Job, JobDefinition, inherit
from loader.kinds import Kinds
from loader.models import Mark, Model
from loader.reading import Reader
from loader.scope import CATEGORIES, Scope
from loader.secrets import remember_if_secret
from loader.settings import Settings
from loader.templating import to_text
from loader.yaml_reader import Node, read_yaml

log = logging.getLogger(__name__)


class Layer(Model):
    """Variables and settings from one source, such as a profile."""

    environment: list[Assignment] = []
    config: list[Assignment] = []


class Profile(Layer):
    enabled: str | None = None


class Module(Layer):
    profiles: dict[str, Profile] = {}
    relations: dict[str, Node] = {}
    mappings: dict[str, Node] = {}
    targets: dict[str, Node] = {}
    jobs: dict[str, Node] = {}


class ProjectFileContent(Model):
    name: str
    version: str | None = None
    description: str | None = None
    modules: list[Annotated[str, Mark.VERBATIM]] = []


@dataclass(frozen=True)
class Overrides:
    """What the command line or `load_definitions` adds to a project."""

    environment: Mapping[str, str] = field(default_factory=dict)
    config: Mapping[str, str] = field(default_factory=dict)
    profiles: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        environment: Mapping[str, object] | None = None,
        config: Mapping[str, object] | None = None,
        profiles: Sequence[str] = (),
    ) -> "Overrides":
        """From a Python caller, who may pass paths and numbers, or one profile by itself."""
        texts = [{key: to_text(value) for key, value in (given or {}).items()} for given in (environment, config)]
        return cls(texts[0], texts[1], [profiles] if isinstance(profiles, str) else profiles)


class Project:
    """A loaded project.

    Raises `ProjectError` with every mistake that shows without variables. With `errors`, it
    appends them there and keeps the definitions that are sound.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        kinds: Kinds,
        overrides: Overrides | None = None,
        errors: list[FlowAssetsError] | None = None,
    ) -> None:
        self.file = _find_project_file(Path(path))
        self.basedir = self.file.parent
        self.kinds = kinds
        self.overrides = overrides or Overrides()
        header = Reader(kinds).model(ProjectFileContent, read_yaml(self.file))
        self.name, self.version, self.description = header.name, header.version, header.description
        self.definitions: dict[str, dict[str, Node]] = {category: {} for category in [*CATEGORIES, "job"]}
        self._jobs: dict[str, Job] = {}
        problems = [] if errors is None else errors
        unreadable: list[FlowAssetsError] = []
        modules = [module for file in self._module_files(header) for module in self._sections(file, unreadable)]
        problems += unreadable
        self.is_complete = not unreadable
        """Whether every module could be read. If not, a name that seems missing may be defined there."""
        self._collect_definitions(modules, problems)
        self._layers = self._active_layers(modules, problems)
        if errors is None:
            raise_all(problems)

    def _sections(self, file: Path, errors: list[FlowAssetsError]) -> list[Module]:
        """Each top-level key is read alone, so that a mistake in one hides none in the others."""
        sections = []
        with collected(errors):
            for key, node in read_yaml(file).entries().items():
                with collected(errors):
                    sections.append(Reader(self.kinds).model(Module, Node({key: node}, node.location)))
        return sections

    def _module_files(self, header: ProjectFileContent) -> list[Path]:
        files: list[Path] = []
        for name in header.modules:
            path = Path(os.path.abspath(self.basedir / name))
            if path.is_dir():
                found = (f for f in path.iterdir() if f.suffix in (".yml", ".yaml") and not f.name.startswith("."))
                files += sorted(f for f in found if f.is_file() and f not in (self.file, self.basedir / "assets.yml"))
            elif path.exists():
                files.append(path)
            else:
                log.warning("%s: the module '%s' does not exist", header.origin.location, name)
        return list(dict.fromkeys(files))

    def _collect_definitions(self, modules: list[Module], problems: list[FlowAssetsError]) -> None:
        for category, definitions in self.definitions.items():
            named = [(name, node) for module in modules for name, node in getattr(module, f"{category}s").items()]
            problems += _defined_twice(category, [(name, node.location) for name, node in named])
            for name, node in named:
                definitions[name] = node
                with collected(problems):
                    reader = Reader(self.kinds, entity=f"{category} '{name}'", keys_only=True)
                    reader.model(CATEGORIES.get(category, JobDefinition), node)

    def _active_layers(self, modules: list[Module], problems: list[FlowAssetsError]) -> list[Layer]:
        """Weakest first."""
        profiles = [entry for module in modules for entry in module.profiles.items()]
        problems += _defined_twice("profile", [(name, profile.origin.location) for name, profile in profiles])
        problems += _defined_twice("variable", [(a.name, a.location) for m in modules for a in m.environment])
        problems += _defined_twice("setting", [(a.name, a.location) for m in modules for a in m.config])
        known = dict(profiles)
        for name in self.overrides.profiles:
            if name not in known:
                problems.append(Missing(f"there is no profile '{name}'", hint=suggest(name, known)))
        return [*modules, *(known[name] for name in self.overrides.profiles if name in known)]

    @cached_property
    def _variables(self) -> dict[str, Assignment]:
        return by_name(*(layer.environment for layer in self._layers))

    def scope(self, job: Job | None = None, arguments: Arguments | None = None, force: bool = False) -> Scope:
        """The project as one run of `job` sees it."""
        given = [Assignment(name, value) for name, value in self.overrides.environment.items()]
        variables = self._variables | by_name(job.environment if job else [], given)
        return Scope(self, variables, arguments or {}, job, force)

    @cached_property
    def config(self) -> dict[str, str]:
        """The rendered `config` entries."""
        given = [Assignment(name, value) for name, value in self.overrides.config.items()]
        scope, rendered = self.scope(), {}
        errors: list[FlowAssetsError] = []
        for name, entry in by_name(*(layer.config for layer in self._layers), given).items():
            with collected(errors), located(entry.location, f"setting '{name}'"):
                rendered[name] = remember_if_secret(name, scope.render(entry.template))
        raise_all(errors)
        return rendered

    @cached_property
    def settings(self) -> Settings:
        file = self.basedir / "assets.yml"
        # A file of comments alone is a fair way to start one.
        node = read_yaml(file, may_be_empty=True) if file.exists() else Node(None, Location(str(file), 1))
        return Reader(self.kinds, self.scope()).model(Settings, node)

    def job(self, name: str, _children: tuple[str, ...] = ()) -> Job:
        name = name.removeprefix(f"{self.name}/")
        if name in self._jobs:
            return self._jobs[name]
        if name in _children:
            raise Cycle("job", [*_children[_children.index(name) :], name])
        if name not in self.definitions["job"]:
            raise Missing(f"there is no job '{name}'", hint=suggest(name, self.definitions["job"]))
        reader = Reader(self.kinds, self.scope(), f"job '{name}'")
        definition = reader.model(JobDefinition, self.definitions["job"][name])
        parents = []
        for parent in definition.extends:
            with located(parent.location, reader.entity):
                parents.append(self.job(parent.text(), (*_children, name)))
        targets: dict[str, Location | None] = {reader.read(str, n).strip(): n.location for n in definition.targets}
        return self._jobs.setdefault(name, inherit(name, definition, parents, targets))


def _find_project_file(path: Path) -> Path:
    path = Path(os.path.abspath(path))
    for candidate in (path, path / "project.yml", path / "project.yaml"):
        if candidate.is_file():
            return candidate
    raise ProjectError(f"there is no project at {path}", hint="Pass the folder that holds project.yml, with -f.")


def _defined_twice(category: str, named: Sequence[tuple[str, Location | None]]) -> list[FlowAssetsError]:
    first: dict[str, Location | None] = {}
    return [
        ProjectError(f"{category} '{name}' is already defined at {earlier}", location=location)
        for name, location in named
        if (earlier := first.setdefault(name, location)) and location and earlier.file != location.file
    ]
