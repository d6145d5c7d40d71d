"""Loads a project's files. Entities stay unrendered until a `Scope` asks for them."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated

from loader.assignments import Assignment, by_name
from loader.errors import FlowAssetsError, Location, Missing, ProjectError, collected, located, raise_all, suggest
from loader.imports import Import, project_file_at
from loader.jobs import Arguments, Job, JobDefinition, inherit
from loader.kinds import Kinds
from loader.limits import Resolver
from loader.models import Mark, Model
from loader.modules import ConnectedLayer, Layer, Module, Profile, module_files, read_sections, repeated_names
from loader.namespace import Namespace, read_local_layer, read_namespace
from loader.reading import Reader, unquoted_if_secret
from loader.run import Run
from loader.scope import CATEGORIES, Scope
from loader.secrets import remember_if_secret
from loader.settings import Settings
from loader.templates import check_template_keys
from loader.templating import to_text
from loader.templating.unknown import placeholder
from loader.yaml_reader import Node, read_yaml

log = logging.getLogger(__name__)
_DEFINED = ("relation", "mapping", "target", "job", "test", "connection", "template")


class ProjectFileContent(Model):
    name: str
    """The first part of every asset key."""
    version: str | None = None
    description: str | None = None
    modules: list[Annotated[str, Mark.VERBATIM]] = []
    """YAML files, or folders of them, relative to this file. Subfolders are not read."""
    imports: list[Import] = []
    """Other projects, whose entities are then known as `project/name`."""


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
        """Builds overrides from Python values, which may be paths, numbers or a single profile name."""
        texts = [{key: to_text(value) for key, value in (given or {}).items()} for given in (environment, config)]
        return cls(texts[0], texts[1], [profiles] if isinstance(profiles, str) else profiles)


class Project:
    """A loaded project, with those that it imports.

    Raises `ProjectError` with every mistake that shows without variables. With `errors`, it
    appends them there and keeps the definitions that are sound.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        kinds: Kinds,
        overrides: Overrides | None = None,
        errors: list[FlowAssetsError] | None = None,
        imported: "tuple[Project, Import] | None" = None,
        *,
        fetch_url: Callable[[str], tuple[bytes, str | None]],
    ) -> None:
        self.file = find_project_file(Path(os.path.abspath(path)))
        self.basedir = self.file.parent
        self.kinds = kinds
        self.fetch_url = fetch_url
        """Returns the body and the charset of a file at an http or https URL, or raises `OSError`."""
        self.overrides = overrides or Overrides()
        self.imported = imported
        """The project that imports this one, and how."""
        self.top: Project = imported[0].top if imported else self
        """The project that was opened."""
        reader = Reader(kinds)
        self._header = header = reader.model(ProjectFileContent, read_yaml(self.file))
        self.name, self.version, self.description = header.name, header.version, header.description
        self.namespace: Namespace = self.top.namespace if imported else read_namespace(reader)
        self._local: Layer = self.top._local if imported else read_local_layer(reader)
        self.imports: dict[str, Project] = {}
        """By name. The top project has them all, also those that its imports import."""
        self._jobs: dict[str, Job] = {}
        self._placeholder_scopes: dict[str, dict[tuple[bool, bool], Scope]] = {}
        problems = [] if errors is None else errors
        unreadable: list[FlowAssetsError] = []
        files = module_files(self.file, header.modules, header.origin.location)
        self.files = [self.file, *files]
        modules = [module for file in files for module in read_sections(file, reader, unreadable)]
        problems += [*unreadable, *repeated_names(modules, _DEFINED)]
        self.is_complete = not unreadable
        """Whether every module and import could be read. If not, a name that seems missing may be defined there."""
        self.profiles = {name: profile for module in modules for name, profile in module.profiles.items()}
        self._layers: list[ConnectedLayer] = [
            self.namespace, *self._active(self.namespace.profiles), *modules, *self._active(self.profiles),
        ]  # fmt: skip
        self.definitions = self._collect_definitions(modules, problems)
        if not imported:
            self._load_imports(problems)
            problems += self._unknown_profiles()
        if errors is None:
            raise_all(problems)

    def _active(self, profiles: dict[str, Profile]) -> list[Profile]:
        return [profiles[name] for name in self.overrides.profiles if name in profiles]

    def _unknown_profiles(self) -> list[FlowAssetsError]:
        known = [*self.namespace.profiles, *self.profiles, *(n for p in self.imports.values() for n in p.profiles)]
        unknown = (name for name in self.overrides.profiles if name not in known)
        return [Missing(f"there is no profile '{name}'", hint=suggest(name, known)) for name in unknown]

    def _collect_definitions(
        self, modules: list[Module], problems: list[FlowAssetsError]
    ) -> dict[str, dict[str, Node]]:
        definitions: dict[str, dict[str, Node]] = {category: {} for category in _DEFINED}
        for category, named in definitions.items():
            for name, node in (entry for module in modules for entry in getattr(module, f"{category}s").items()):
                named[name] = node
                reader = Reader(self.kinds, entity=f"{category} '{self.qualified(name)}'", keys_only=True)
                with collected(problems):
                    if category == "template":
                        check_template_keys(node, reader)
                    elif category != "test":
                        reader.model(CATEGORIES.get(category, JobDefinition), node)
        definitions["connection"] = {name: node for layer in self._layers for name, node in layer.connections.items()}
        for category, named in definitions.items():
            for name in [name for name in named if "/" in name and category != "test"]:
                problem = "its name holds a '/', which stands only after a project's name"
                log.warning("%s: the %s '%s' is left out: %s", named.pop(name).location, category, name, problem)
        return definitions

    def _load_imports(self, problems: list[FlowAssetsError]) -> None:
        """Level by level, so that of two imports of one project the nearer one counts."""
        pending = [(self, entry) for entry in self._header.imports]
        while pending:
            importer, entry = pending.pop(0)
            failures: list[FlowAssetsError] = []
            with collected(failures), located(entry.origin.location, entry.label):
                if entry.project != self.name and entry.project not in self.imports:
                    file = entry.find(importer._bare_scope())
                    project = Project(
                        file, self.kinds, self.overrides, problems, (importer, entry), fetch_url=self.fetch_url
                    )
                    if project.name != entry.project:
                        raise ProjectError(f"the project at {file.parent} is called '{project.name}'")
                    self.imports[project.name] = project
                    self.is_complete &= project.is_complete
                    pending += [(project, further) for further in project._header.imports]
            self.is_complete &= not failures
            problems += failures

    def qualified(self, reference: str) -> str:
        """The one name of what this project calls `reference`: bare in the top project, else `project/name`."""
        project, _, name = reference.rpartition("/")
        project = project or self.name
        return name if project == self.top.name else f"{project}/{name}"

    def owner_of(self, reference: str) -> "tuple[Project, str]":
        """The project that `[project/]name` points into, and the bare name."""
        project, _, name = reference.rpartition("/")
        known = {"": self, self.top.name: self.top, **self.top.imports}
        if project not in known:
            hint = suggest(project, self.top.imports) or "Add it under 'imports' in project.yml."
            raise Missing(f"'{reference}' names the project '{project}', which is not imported", hint=hint)
        return known[project], name

    def definition(self, category: str, name: str) -> Node:
        if name not in (definitions := self.definitions[category]):
            elsewhere = [f"{p.name}/{name}" for p in self.top.imports.values() if name in p.definitions[category]]
            hint = f"Did you mean '{elsewhere[0]}'?" if elsewhere else suggest(name, definitions)
            raise Missing(f"there is no {category} '{self.qualified(name)}'", hint=hint)
        return definitions[name]

    def variables(self, of_job: Iterable[Assignment] = ()) -> dict[str, Assignment]:
        """All variables by rank, with those of a job or test in their place."""
        given = [Assignment(name, value) for name, value in self.overrides.environment.items()]
        return by_name(*(layer.environment for layer in self._layers), of_job, self._local.environment, given)

    def scope(
        self, job: Job | None = None, arguments: Arguments | None = None, force: bool = False, dry_run: bool = False
    ) -> Scope:
        """The project as one run of `job` sees it."""
        return Run(self.top, job, arguments or {}, force, dry_run).scope(self)

    def placeholder_scope(self, job: Job, force: bool = False, dry_run: bool = False, renew: bool = False) -> Scope:
        """The project with a placeholder for each parameter of the job. It is shared until a caller renews it."""
        scopes = self._placeholder_scopes.setdefault(job.name, {})
        if renew:
            scopes.clear()
        if (scope := scopes.get((force, dry_run))) is None or scope.job is not job:
            arguments = {name: placeholder(name) for name in job.parameters}
            scopes[force, dry_run] = scope = self.scope(job, arguments, force, dry_run)
        return scope

    def _bare_scope(self) -> Scope:
        """Returns a scope without any job, not even the import's."""
        return Scope(self, Run(self.top), self.variables(), {})

    @cached_property
    def config(self) -> dict[str, str]:
        """The rendered `config` entries. There is one Spark, so an import keeps only its `flowman.` ones."""
        given = [Assignment(name, value) for name, value in self.overrides.config.items()]
        entries = by_name(*(layer.config for layer in self._layers), self._local.config, given)
        scope, rendered = self._bare_scope(), {}
        if self.imported:
            rendered = {name: value for name, value in self.top.config.items() if not name.startswith("flowman.")}
            entries = {name: entry for name, entry in entries.items() if name.startswith("flowman.")}
        errors: list[FlowAssetsError] = []
        for name, entry in entries.items():
            with (
                collected(errors),
                located(entry.location, f"setting '{name}'"),
                unquoted_if_secret(name, entry.template),
            ):
                rendered[name] = remember_if_secret(name, scope.render(entry.template))
        raise_all(errors)
        return rendered

    @cached_property
    def settings(self) -> Settings:
        if self.imported:
            return self.top.settings
        file = self.basedir / "assets.yml"
        # A file of comments alone is a fair way to start one.
        node = read_yaml(file, may_be_empty=True) if file.exists() else Node(None, Location(str(file), 1))
        return Reader(self.kinds, self.scope()).model(Settings, node)

    def job(self, name: str) -> Job:
        owner, bare = self.owner_of(name)
        if bare not in owner._jobs:
            owner._jobs.setdefault(bare, self._extended(name, Resolver("job")))
        return owner._jobs[bare]

    def _extended(self, reference: str, jobs: Resolver[Job]) -> Job:
        owner, bare = self.owner_of(reference)
        return jobs.get(owner.qualified(bare), partial(owner._read_job, bare, jobs))

    def _read_job(self, bare: str, jobs: Resolver[Job]) -> Job:
        name = self.qualified(bare)
        reader = Reader(self.kinds, self._bare_scope(), f"job '{name}'")
        definition = reader.model(JobDefinition, self.definition("job", bare))
        parents = []
        for parent in definition.extends:
            with located(parent.location, reader.entity):
                parents.append(self._extended(parent.text(), jobs))
        targets: dict[str, Location | None] = {
            self.qualified(reader.read(str, node).strip()): node.location for node in definition.targets
        }
        return inherit(name, definition, parents, targets)


def find_project_file(path: Path) -> Path:
    if file := project_file_at(path):
        return file
    hint = "Pass the folder that holds project.yml, with -f."
    if near := next(filter(project_file_at, filter(os.path.isdir, [*path.parents[:2], *sorted(path.glob("*"))])), None):
        hint = f"There is one nearby. Pass: -f {os.path.relpath(near)}"
    raise ProjectError(f"there is no project at {path}", hint=hint)
