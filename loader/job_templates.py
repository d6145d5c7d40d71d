"""A job's targets before any run: rendered with placeholders where its parameters will go."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from loader.entities import Target
from loader.errors import FlowAssetsError, ProjectError, collected, located, raise_all
from loader.jobs import Arguments, Job
from loader.project import Project
from loader.scope import Scope
from loader.templating.unknown import placeholder


@dataclass(frozen=True)
class TargetTemplate:
    """One target of one job."""

    target: Target
    job: Job
    partitioned_by: frozenset[str]
    """The parameters that reach where the target writes; for one that builds nothing, where it reads."""


class JobTemplate:
    """`arguments` stand in for a parameter that cannot stay open, such as one that picks a mapping by name."""

    def __init__(self, project: Project, job: Job, arguments: Arguments | None = None) -> None:
        self.project, self.job = project, job
        self.samples = job.defaults() | (arguments or {})
        self._scopes = {frozenset(job.parameters): project.placeholder_scope(job, renew=True)}

    @cached_property
    def targets(self) -> dict[str, TargetTemplate]:
        templates: dict[str, TargetTemplate] = {}
        errors: list[FlowAssetsError] = []
        for name, location in self.job.targets.items():
            with collected(errors), located(location, self.job.label):
                template = self._template(name)
                templates[template.target.name] = template
        raise_all(errors)
        return templates

    def _scope(self, unknown: frozenset[str]) -> Scope:
        if unknown not in self._scopes:
            arguments = self.samples | {name: placeholder(name) for name in unknown}
            self._scopes[unknown] = self.project.scope(self.job, arguments)
        return self._scopes[unknown]

    def _render(self, name: str, unknown: frozenset[str]) -> Target:
        target: Target = self._scope(unknown).entity("target", name)
        target.provides(), target.requires(), target.check_reads()
        return target

    def _template(self, name: str) -> TargetTemplate:
        unknown = frozenset(self.job.parameters)
        try:
            target = self._render(name, unknown)
        except ProjectError:
            unknown -= set(self.samples)
            target = self._render(name, unknown)
            for parameter in self.samples:
                with suppress(ProjectError):
                    target = self._render(name, unknown | {parameter})
                    unknown |= {parameter}
        places = target.provides() if target.is_asset else target.requires()
        reaching = {parameter for resource in places for parameter in resource.parameters if parameter in unknown}
        reaching |= {p for p in self.job.parameters.keys() - unknown if self._moves_output(target, p)}
        return TargetTemplate(target, self.job, frozenset(reaching))

    def _moves_output(self, target: Target, parameter: str) -> bool:
        scope = target.scope.with_values({parameter: placeholder(parameter)})
        try:
            return bool(scope.entity("target", target.name).provides() != target.provides())
        except ProjectError:
            return True
