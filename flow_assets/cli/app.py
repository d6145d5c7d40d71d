"""What the commands share: the global options, the project and the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from flow_assets.building.runtime import Runtime
    from flow_assets.cli.terminal import Terminal
    from loader.errors import FlowAssetsError
    from loader.jobs import Job
    from loader.project import Project
    from loader.scope import Scope


class Exit(IntEnum):
    """flowexec's exit codes."""

    SUCCESS = 0
    SUCCESS_WITH_ERRORS = 2
    FAILED = 3
    BAD_USAGE = 4
    ERROR = 5
    INTERRUPTED = 130


@dataclass(frozen=True)
class Entered:
    """The job or test that the shell works in."""

    name: str
    scope: Scope
    job: Job | None = None
    """None for a test."""
    words: Sequence[str] = ()
    """The job's arguments, as they were typed."""


@dataclass
class App:
    """Imports late, so that `--help` is quick."""

    path: str = "."
    environment: dict[str, str] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)
    profiles: Sequence[str] = ()
    lenient_flag: bool = False
    verbose: bool = False
    plain: bool = False
    entered: Entered | None = None

    @cached_property
    def terminal(self) -> Terminal:
        from flow_assets.cli.terminal import Terminal

        return Terminal(self.verbose, self.plain)

    def load(self, errors: list[FlowAssetsError] | None = None) -> Project:
        from flow_assets.kinds import open_project
        from loader.project import Overrides

        _ = self.terminal
        return open_project(self.path, Overrides(self.environment, self.config, self.profiles), errors)

    @cached_property
    def project(self) -> Project:
        return self.load()

    def scope(self) -> Scope:
        return self.entered.scope if self.entered else self.project.scope()

    @property
    def lenient(self) -> bool:
        return self.lenient_flag or self.project.settings.lenient

    def require(self, category: str, name: str) -> None:
        """flowexec counts a name that the command line gets wrong as a failure, not as a broken project."""
        from flow_assets.errors import BuildError
        from loader.errors import suggest

        known = self.project.definitions[category]
        if name.removeprefix(f"{self.project.name}/") not in known:
            raise BuildError(f"there is no {category} '{name}'", hint=suggest(name, known))

    def job(self, name: str) -> Job:
        self.require("job", name)
        return self.project.job(name.removeprefix(f"{self.project.name}/"))

    def runtime(self) -> Runtime:
        """For work outside a Dagster run."""
        from flow_assets.building.runtime import Runtime
        from flow_assets.spark import sql
        from flow_assets.spark.session import start_spark
        from flow_assets.state import state_folder
        from flow_assets.storage.stores import Stores

        project = self.project

        def spark() -> sql.SparkSession:
            self.terminal.divert_noise(state_folder(project))
            return start_spark(project.name, project.config, state_folder(project))

        return Runtime(project, Stores(project), spark, self.lenient)


pass_app = click.make_pass_decorator(App)


def comma_separated(_: click.Context, __: click.Parameter, values: Sequence[str]) -> list[str]:
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def job_and_arguments(words: Sequence[str]) -> tuple[str, Sequence[str]]:
    """The job is `main` unless the first word names one."""
    return (words[0], words[1:]) if words and "=" not in words[0] else ("main", words)
