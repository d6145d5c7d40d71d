"""What one run adds to a project and to all that it imports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from loader.assignments import Assignment
from loader.jobs import Arguments, Job
from loader.kinds import Entity
from loader.scope import Scope
from loader.yaml_reader import Node

if TYPE_CHECKING:
    from loader.project import Project


@dataclass(frozen=True, eq=False)
class Run:
    """Each entity is rendered once for a run. A changed copy starts afresh."""

    top: "Project"
    job: Job | None = None
    arguments: Arguments = field(default_factory=dict)
    force: bool = False
    dry_run: bool = False
    environment: tuple[Assignment, ...] = ()
    """A test's, which ranks like the job's."""
    overrides: Mapping[tuple[str, str], Node] = field(default_factory=dict)
    """Definitions that replace or add to the projects', by category and qualified name."""
    places: tuple[Callable[[str], str], ...] = ()
    """What the places of data pass through."""

    @property
    def is_altered(self) -> bool:
        """Whether it has variables, definitions or places that its job does not give it, as a test does."""
        return bool(self.environment or self.overrides or self.places)

    @cached_property
    def entities(self) -> dict[tuple[str, str, bool], Entity]:
        """By category, qualified name, and whether it is an override."""
        return {}

    @cached_property
    def _scopes(self) -> dict[str, Scope]:
        return {}

    def scope(self, project: "Project") -> Scope:
        """Where the project's own definitions are rendered."""
        if project.name not in self._scopes:
            self._scopes[project.name] = self._open(project)
        return self._scopes[project.name]

    def _open(self, project: "Project") -> Scope:
        environment = [*(self.job.environment if self.job else ()), *self.environment]
        # A job of the imported project itself takes the place of the import's.
        if project.imported is None or (self.job and self.job.name.startswith(f"{project.name}/")):
            return Scope(project, self, project.variables(environment), self.arguments)
        importer, entry = self.scope(project.imported[0]), project.imported[1]
        job = entry.job_in(project, importer)
        passed = entry.arguments_for(job, importer)
        arguments = {name: value for name, value in self.arguments.items() if name not in passed}
        return Scope(project, self, project.variables([*environment, *job.environment]), arguments, passed)
