"""A project under one set of variables: renders templates, and entities on first use."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from loader import entities
from loader.assignments import Assignment
from loader.errors import Cycle, Missing, ProjectError, Undecided, located, suggest
from loader.jobs import Arguments, Job
from loader.kinds import Entity
from loader.reading import Reader
from loader.resources import normalize_uri
from loader.secrets import remember_if_secret
from loader.templating import Members, TextValue, Undefined, render
from loader.templating.objects import PREDEFINED
from loader.templating.unknown import is_unknown, readable

if TYPE_CHECKING:
    from loader.project import Project

CATEGORIES: dict[str, type[Entity]] = {
    "relation": entities.Relation,
    "mapping": entities.Mapping,
    "target": entities.Target,
}


class Scope:
    """`variables` are templates. `arguments` outrank them, and are data: they are never rendered."""

    def __init__(
        self, project: "Project", variables: dict[str, Assignment], arguments: Arguments, job: Job | None, force: bool
    ) -> None:
        self.project = project
        self.variables = variables
        self.arguments = arguments
        self.job = job
        self.force = force
        self._values: dict[str, TextValue] = {}
        self._rendering: list[str] = []
        self._entities: dict[tuple[str, str], Entity] = {}

    def render(self, template: str) -> str:
        return render(template, self)

    def uri(self, location: str) -> str:
        """The one spelling of a place that holds data. Every kind's paths go through here."""
        return normalize_uri(location.strip(), self.project.config.get("spark.hadoop.fs.defaultFS"))

    def with_values(self, values: Mapping[str, object]) -> "Scope":
        return Scope(self.project, self.variables, {**self.arguments, **values}, self.job, self.force)

    def unforced(self) -> "Scope":
        return Scope(self.project, self.variables, self.arguments, self.job, False) if self.force else self

    def defines(self, name: str) -> bool:
        return name in self.arguments or name in self.variables

    def lookup(self, name: str) -> object:
        if name in self.arguments:
            value = self.arguments[name]
            return TextValue(value) if isinstance(value, str) else value
        if name in self.variables:
            return self._variable(self.variables[name])
        if name in PREDEFINED:
            return PREDEFINED[name]
        described = self._describe_run()
        if name in described:
            return described[name]
        if self.job and name in self.job.parameters:
            hint = f"Pass {name}=... to the job, or in Dagster set it under 'parameters' in the run config."
            raise ProjectError(f"the parameter '{name}' of {self.job.label} has no value", hint=hint)
        raise Undefined(name, [*self.arguments, *self.variables, *described, *PREDEFINED])

    def _variable(self, variable: Assignment) -> TextValue:
        name = variable.name
        if name in self._rendering:
            raise Cycle("variable", [*self._rendering[self._rendering.index(name) :], name])
        if name not in self._values:
            self._rendering.append(name)
            try:
                with located(variable.location, f"variable '{name}'"):
                    self._values[name] = TextValue(remember_if_secret(name, self.render(variable.template)))
            finally:
                self._rendering.pop()
        return self._values[name]

    def _describe_run(self) -> dict[str, object]:
        project, job = self.project, self.job
        facts = {"name": project.name, "version": project.version or "", "basedir": project.basedir}
        about_project = Members(project.name, {**facts, "filename": project.file})
        namespace = Members("default", {"name": "default"})
        objects: dict[str, object] = {
            "project": about_project,
            "namespace": namespace,
            "session": Members(project.name, {**facts, "project": about_project}),
            "force": self.force,
            "dryRun": False,
        }
        if job and job.name:
            objects["job"] = Members(
                job.name,
                {
                    "name": job.name,
                    "description": job.description or "",
                    "identifier": f"{project.name}/{job.name}",
                    "project": about_project,
                    "namespace": namespace,
                    "parameters": {name: self.arguments.get(name) for name in job.parameters},
                    "targets": list(job.targets),
                    "environment": {entry.name: entry.template for entry in job.environment},
                },
            )
        return objects

    def entity(self, category: str, reference: str) -> Any:
        """The entity that `[project/]name` stands for, rendered."""
        if is_unknown(reference):
            raise Undecided(f"the name of the {category} '{readable(reference)}'")
        project, _, name = reference.rpartition("/")
        if project not in ("", self.project.name):
            raise ProjectError(f"'{reference}' names the project '{project}', which is not imported")
        if (category, name) not in self._entities:
            definitions = self.project.definitions[category]
            if name not in definitions:
                raise Missing(f"there is no {category} '{name}'", hint=suggest(name, definitions))
            reader = Reader(self.project.kinds, self, f"{category} '{name}'")
            self._entities[category, name] = reader.model(CATEGORIES[category], definitions[name], name=name)
        return self._entities[category, name]

    def targets(self) -> dict[str, entities.Target]:
        """The job's targets, in list order."""
        assert self.job is not None
        targets = {}
        for name, location in self.job.targets.items():
            with located(location, self.job.label):
                targets[name] = self.entity("target", name)
        return targets
