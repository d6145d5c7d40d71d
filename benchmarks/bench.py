"""What a case is given for one round."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from benchmarks import programs
from benchmarks.processes import run
from benchmarks.programs import CURRENT, Version, Workspace
from benchmarks.workloads import Inputs

T = TypeVar("T")


@dataclass(frozen=True)
class Bench:
    inputs: Inputs
    scratch: Path
    tools: Path
    round: int
    prepares: bool

    def fresh(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def workspace(self, project: Path, version: Version = CURRENT, **variables: object) -> Workspace:
        _make_ready(version, self.prepares)
        return Workspace(version, project, self.fresh(), variables)

    def weather(self, version: Version = CURRENT, **variables: object) -> Workspace:
        return self.workspace(version.weather_project, version, **variables)

    def release_and_current(self) -> tuple[Version, Version]:
        return programs.release(self.tools), CURRENT

    def in_turns(self, *runs: Callable[[], T]) -> list[T]:
        """Returns the results in the given order. Every second round runs backwards, since a machine's speed drifts."""
        step = -1 if self.round % 2 else 1
        return [each() for each in runs[::step]][::step]


@cache
def _make_ready(version: Version, prepares: bool) -> None:
    """Does what an installation does once, so that no timed run pays for it."""
    run(version.python, "-m", "compileall", "-q", "flow_assets", "loader", folder=version.source)
    if prepares:
        with tempfile.TemporaryDirectory() as home:
            run(*version.words, "engine", "prepare", folder=Path(home), **version.variables(Path(home)))
