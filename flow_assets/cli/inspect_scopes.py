"""Renders definitions for inspection when no job is running."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from loader.catalog import MAIN_JOB
from loader.errors import ProjectError, distinct
from loader.jobs import Job
from loader.project import Project
from loader.scope import Scope
from loader.templating import Undefined

T = TypeVar("T")


class InspectScopes:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.plain = project.scope()

    @cached_property
    def _jobs(self) -> list[Job]:
        return list(map(self._project.job, sorted(self._project.definitions["job"], key=lambda n: n != MAIN_JOB)))

    @cached_property
    def with_main_job(self) -> Scope:
        """The scope with the defaults and variables of the job `main`, and typed `-D` values for parameters."""
        main, given = next((job for job in self._jobs if job.name == MAIN_JOB), Job()), self.plain.project.overrides
        values = main.defaults()
        for name in given.environment:
            if job := next((job for job in self._jobs if name in job.parameters), None):
                values |= job.parse_arguments({name: str(self.plain.lookup(name))})
        return self.plain.with_variables(main.environment).with_values(values)

    def rendered(self, render: Callable[[Scope], T]) -> T:
        try:
            return render(self.plain)
        except ProjectError:
            with_main_job = self.with_main_job
        try:
            return render(with_main_job)
        except ProjectError as error:
            for each in distinct([error]):
                if isinstance(each, Undefined):
                    each.hint = self._what_to_pass(each.name) or each.hint
            raise

    def _what_to_pass(self, name: str) -> str | None:
        for job in self._jobs:
            if name in job.parameters or any(entry.name == name for entry in job.environment):
                words = "".join(f" {key}=..." for key in job.parameters if key not in job.defaults())
                return (
                    f"It comes from {job.label}. Pass -D {name}=... before the command, "
                    f"or in the shell run: job enter {job.name}{words}"
                )
        return None
