"""What the commands share: the global options, the project and the terminal."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import click

if TYPE_CHECKING:
    from flow_assets.cli.inspect_scopes import InspectScopes
    from flow_assets.cli.terminal import Terminal
    from flow_assets.core.execution import Execution
    from flow_assets.core.runtime import Runtime
    from loader.errors import FlowAssetsError
    from loader.jobs import Job
    from loader.project import Project
    from loader.scope import Scope

T = TypeVar("T")


class Exit(IntEnum):
    """flowexec's exit codes."""

    SUCCESS = 0
    SUCCESS_WITH_ERRORS = 2
    FAILED = 3
    BAD_USAGE = 4
    ERROR = 5
    INTERRUPTED = 130


@dataclass(frozen=True)
class ShellContext:
    """The job or test that the shell works in."""

    name: str
    scope: Scope
    job: Job | None = None
    """None for a test."""
    words: Sequence[str] = ()
    """The job's arguments, as they were typed."""


@dataclass
class App:
    """The state that commands share. It imports lazily, so that `--help` is quick."""

    path: str = "."
    environment: dict[str, str] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)
    profiles: Sequence[str] = ()
    labels: dict[str, str] = field(default_factory=dict)
    lenient_flag: bool = False
    verbose: bool = False
    plain: bool = False
    entered: ShellContext | None = None
    caching: Execution | None = None
    """The execution that holds the mappings of `mapping cache`."""

    @cached_property
    def terminal(self) -> Terminal:
        from flow_assets.cli.terminal import Terminal

        return Terminal(self.verbose, self.plain)

    def load(self, errors: list[FlowAssetsError] | None = None, path: str | None = None) -> Project:
        from flow_assets.kinds.registry import open_project
        from loader.project import Overrides

        _ = self.terminal
        return open_project(path or self.path, Overrides(self.environment, self.config, self.profiles), errors)

    @cached_property
    def project(self) -> Project:
        return self.load()

    @property
    def is_loaded(self) -> bool:
        return "project" in self.__dict__

    def switch_to(self, project: Project, entered: ShellContext | None = None) -> None:
        self.forget_cached()
        self.__dict__.pop("inspect_scopes", None)
        self.project, self.entered = project, entered

    @cached_property
    def inspect_scopes(self) -> InspectScopes:
        from flow_assets.cli.inspect_scopes import InspectScopes

        return InspectScopes(self.project)

    def scope(self) -> Scope:
        return self.entered.scope if self.entered else self.inspect_scopes.plain

    def rendered(self, render: Callable[[Scope], T]) -> T:
        """Renders in the current scope. Outside a job, a failure is retried with the values of the job `main`."""
        return render(self.entered.scope) if self.entered else self.inspect_scopes.rendered(render)

    def show_rendered(self, render: Callable[[Scope], str]) -> None:
        """Prints definitions, which a secret may have been rendered into."""
        from flow_assets.cli.inspect_output import learn_secrets

        def with_secrets_masked(scope: Scope) -> str:
            learn_secrets(scope)
            return render(scope)

        self.terminal.print(self.rendered(with_secrets_masked))

    def computed(self, work: Callable[[Execution], T], uses: object = ()) -> T:
        """Runs `work` on the right engine, maybe twice. It reuses cached mappings while their inputs are unchanged."""
        if self.caching and (cause := _why_stale(self.caching)):
            self.terminal.warn(f"{cause}, so no mapping is cached any more")
            self.forget_cached()
        runtime = replace(self.runtime(), why_spark="a cached mapping" if self.caching else None)

        def attempt() -> T:
            execution = self.caching or runtime.execution()
            try:
                return work(execution)
            except BaseException:
                execution.interrupt()
                raise
            finally:
                if execution is not self.caching:
                    execution.cleanup.close()

        return runtime.computed(attempt, uses)

    def forget_cached(self) -> None:
        if self.caching:
            self.caching.cleanup.close()
        self.caching = None

    @property
    def lenient(self) -> bool:
        return self.lenient_flag or self.project.settings.lenient

    def require(self, category: str, name: str) -> None:
        """Raises `BuildError` for an unknown name, which flowexec counts as a failure, not a broken project."""
        from flow_assets.common.errors import BuildError
        from loader.errors import Missing

        if self.entered and (category, self.project.qualified(name)) in self.entered.scope.run.overrides:
            return
        # A name that loading misses is the project's mistake.
        project = self.project
        try:
            owner, bare = project.owner_of(name)
            owner.definition(category, bare)
        except Missing as error:
            raise BuildError(error.message, hint=error.hint) from None

    def names(self, category: str) -> list[str]:
        """Lists the names in a category, including those that an entered test adds."""
        added = [name for of, name in self.entered.scope.run.overrides if of == category] if self.entered else []
        return sorted({*self.project.definitions[category], *added})

    def job(self, name: str) -> Job:
        self.require("job", name)
        return self.project.job(name.removeprefix(f"{self.project.name}/"))

    def runtime(self) -> Runtime:
        """Creates a runtime for work outside a Dagster run."""
        from flow_assets.common.state_folder import state_folder
        from flow_assets.core.runtime import Runtime
        from flow_assets.engines.selection import start_spark
        from flow_assets.engines.spark import sql
        from flow_assets.storage.stores import Stores

        project = self.project

        def spark() -> sql.SparkSession:
            self.terminal.redirect_output(state_folder(project))
            session = start_spark(project)
            if threading.current_thread() is threading.main_thread():
                # PySpark's own handler calls the JVM in the middle of another call, and so garbles Ctrl-C.
                signal.signal(signal.SIGINT, signal.default_int_handler)
            return session

        return Runtime(project, Stores(project), spark, self.lenient)


def _why_stale(execution: Execution) -> str | None:
    from flow_assets.common.errors import BuildError
    from flow_assets.engines.spark.session import has_expired

    if has_expired(execution.spark):
        return "Spark has closed the session"
    with suppress(BuildError):
        if not execution.inputs.have_changed():
            return None
    return "an input has changed"


pass_app = click.make_pass_decorator(App)


def comma_separated(_: click.Context, __: click.Parameter, values: Sequence[str]) -> list[str]:
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def key_values(_: click.Context, __: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    pairs = [value.partition("=") for value in values]
    for name, equals, _value in pairs:
        if not (equals and name.strip()):
            raise click.BadParameter(f"'{name}' is not of the form key=value")
    return {name.strip(): value.strip().removeprefix('"').removesuffix('"') for name, _, value in pairs}


def job_and_arguments(words: Sequence[str]) -> tuple[str, Sequence[str]]:
    """The job is `main` unless the first word names one."""
    return (words[0], words[1:]) if words and "=" not in words[0] else ("main", words)
