"""Jobs: their parameters, their targets and the arguments that a run gives them."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from loader.assignments import Assignment
from loader.errors import Location, ProjectError, located, suggest
from loader.limits import RANGE_VALUES
from loader.models import Choice, Mark, Model, ReadAs
from loader.phases import Phase
from loader.scalars import Key
from loader.secrets import holds_login, is_secret_name, remember_if_secret, remember_with_logins
from loader.templating.marks import ArgumentSource
from loader.templating.unknown import is_unknown
from loader.yaml_reader import Node

T = TypeVar("T")
Arguments = dict[str, Any]
"""Typed values by parameter name."""


class Parameter(Key):
    """A value that each run of the job is given, as `year=2014` or as a range such as `year:start=2013
    year:end=2015`.

    `granularity` rounds an argument down, but not a default: numbers toward zero, and times counted from 1970-01-01.
    A range's `step` is by default the granularity, or else 1, a day or a second. Text, booleans and decimals have no
    ranges.

    A parameter that picks a mapping, a relation or a SQL file by name needs a default to draw the asset graph with.
    Without one, the job runs only from the command line, which `check` reports as an error for `main` and otherwise
    as a warning. A `case` mapping needs no default.
    """

    default: str | None = None
    """The value of a run that gives none. Without a default, the parameter is required."""

    def validate_definition(self) -> None:
        super().validate_definition()
        if is_unknown(self.granularity):
            raise ProjectError(f"{self.name}: the granularity '{self.granularity}' holds the reserved character ⟦")
        if self.default is not None:
            self.parse_exactly(remember_if_secret(self.name, self.default))

    @property
    def is_secret(self) -> bool:
        """Whether the name is a secret's, and not that of a switch such as `use_token`."""
        return is_secret_name(self.name) and self.type.name != "boolean"

    def parse_exactly(self, text: str) -> Any:
        # It would pass for a placeholder, and so escape its type.
        if is_unknown(text):
            raise ProjectError(f"{self.name}: '{text}' holds the reserved character ⟦")
        return super().parse_exactly(text)


def argument_from_environment(parameter: str, variable: str) -> str:
    """Reads an argument from an environment variable, and masks its value whatever the two are called."""
    if variable not in os.environ:
        raise ProjectError(
            f"the parameter '{parameter}' comes from the environment variable {variable}, which is not set",
            hint="Set it for the processes that Dagster starts.",
        )
    return remember_with_logins(os.environ[variable])


class Turn(Choice):
    ALWAYS = "always"
    FIRST = "first"
    LAST = "last"
    NEVER = "never"


ONLY_RUN = frozenset({Turn.ALWAYS, Turn.FIRST, Turn.LAST})


def turns_of(index: int, runs: int) -> frozenset[Turn]:
    """Which executions hold for one run of a range."""
    return ONLY_RUN - {turn for turn, at in ((Turn.FIRST, 0), (Turn.LAST, runs - 1)) if index != at}


class PhaseLimit(Model):
    """Limits a phase to some targets, or to some runs of a range."""

    phase: Phase
    cycle: Turn = Turn.ALWAYS
    """The runs of a range in which the entry counts. A single run is both the first and the last, and so is every
    run that Dagster starts."""
    targets: list[str] = [".*"]
    """Regular expressions for the whole names of the targets that run."""

    def validate_definition(self) -> None:
        for pattern in self.targets:
            compiled(pattern)


def compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ProjectError(f"'{pattern}' is no regular expression: {error}") from None


class JobDefinition(Model):
    """A job: targets that run together, with their parameters."""

    description: str | None = None
    extends: Annotated[list[Node], ReadAs(str)] = []
    """Jobs whose parameters, variables, targets, executions and hooks it inherits, with the first one's `metrics`. A
    variable with the name of an inherited parameter makes it a constant."""
    parameters: list[Parameter] = []
    """The values that each run is given. Each becomes a variable."""
    environment: list[Assignment] = []
    """Variables, as `name=value`."""
    targets: Annotated[list[Node], ReadAs(str)] = []
    """The targets to run. What each reads and writes decides their order."""
    executions: list[PhaseLimit] = []
    """Limits on phases. A phase that has entries runs only the targets that one of them selects for this run."""
    hooks: Annotated[list[Node], ReadAs("hook")] = []
    """Hooks that are called for this job, after those of the namespace."""
    metrics: Annotated[Node | None, ReadAs("flow_assets.core.metrics.board:Board")] = None
    """The metrics that go to the namespace's sinks."""
    metadata: Annotated[Node | None, Mark.COSMETIC] = None


@dataclass(frozen=True)
class Job:
    """A job with everything that it inherits. The job without a name stands for running outside any job."""

    name: str = ""
    location: Location | None = None
    description: str | None = None
    parameters: dict[str, Parameter] = field(default_factory=dict)
    environment: list[Assignment] = field(default_factory=list)
    targets: dict[str, Location | None] = field(default_factory=dict)
    executions: list[PhaseLimit] = field(default_factory=list)
    hooks: list[Node] = field(default_factory=list)
    metrics: Node | None = None

    def runs(self, target: str, phase: Phase, turns: Set[Turn] = ONLY_RUN) -> bool:
        """Whether `executions` let the target into the phase."""
        entries = [entry for entry in self.executions if entry.phase is phase]
        patterns = (pattern for entry in entries if entry.cycle in turns for pattern in entry.targets)
        return not entries or any(re.fullmatch(pattern, target) for pattern in patterns)

    @property
    def label(self) -> str | None:
        return f"job '{self.name}'" if self.name else None

    def defaults(self) -> Arguments:
        return {name: p.parse_exactly(p.default) for name, p in self.parameters.items() if p.default is not None}

    def source(self, name: str, value: object) -> ArgumentSource:
        return ArgumentSource(name, name in self.parameters and self.parameters[name].default == value)

    def parse_arguments(self, given: Mapping[str, str]) -> Arguments:
        with located(None, self.label):
            return {name: self.parameter(name).parse(remember_if_secret(name, text)) for name, text in given.items()}

    def refuse_secret_partitions(self, names: Iterable[str], arguments: Arguments) -> None:
        """Dagster stores and shows partition keys. `names` are the parameters that partition a target."""
        for name in names:
            if self.parameters[name].is_secret or holds_login(str(arguments.get(name, ""))):
                raise ProjectError(
                    f"the parameter '{name}' holds a secret, and would be a partition key, which Dagster stores",
                    hint="Keep secrets out of where a target writes: give them a key of their own, such as 'password'. "
                    "If the value is no secret, rename the parameter.",
                    location=self.location,
                    entity=self.label,
                )

    def expand(self, words: Sequence[str]) -> list[Arguments]:
        """Complete arguments for each run that `k=v` and `k:start= k:end= [k:step=]` ask for."""
        single: dict[str, str] = {}
        ranges: dict[str, dict[str, str]] = {}
        with located(None, self.label):
            for word in words:
                assignment = Assignment.parse(word)
                name, colon, bound = assignment.name.partition(":")
                if colon:
                    ranges.setdefault(name, {})[bound] = assignment.template
                else:
                    single[name] = assignment.template
            fixed = self.defaults() | self.parse_arguments(single)
            values = {name: self._range(name, bounds, single) for name, bounds in ranges.items()}
            for name in (name for name in self.parameters if name not in fixed and name not in values):
                raise ProjectError(
                    f"the parameter '{name}' has no value", hint=f"Pass {name}=... after the job's name."
                )
            if math.prod(map(len, values.values())) > RANGE_VALUES:
                raise ProjectError(f"the ranges multiply to more than {RANGE_VALUES:,} runs")
        return [fixed | dict(zip(values, run, strict=True)) for run in itertools.product(*values.values())]

    def _range(self, name: str, bounds: dict[str, str], single: dict[str, str]) -> list[Any]:
        parameter = self.parameter(name)
        if name in single or not {"start", "end"} <= bounds.keys() <= {"start", "end", "step"}:
            raise ProjectError(f"give either {name}=..., or {name}:start=... {name}:end=... [{name}:step=...]")
        if not (values := parameter.between(**bounds)):
            raise ProjectError(
                f"the range of '{name}' from {bounds['start']} to {bounds['end']} is empty",
                hint="The end is not part of a range.",
            )
        return values

    def parameter(self, name: str) -> Parameter:
        if name not in self.parameters:
            hint = suggest(name, self.parameters) or f"To set a variable, use -D {name}=..."
            raise ProjectError(f"there is no parameter '{name}'", hint=hint)
        return self.parameters[name]


def inherited(lists: Iterable[list[T]]) -> list[T]:
    """The parents' entries in order. Those of an ancestor that two of them share stand only at their last place."""
    entries = [entry for each in lists for entry in each]
    return list({id(entry): entry for entry in reversed(entries)}.values())[::-1]


def inherit(name: str, definition: JobDefinition, parents: list[Job], targets: dict[str, Location | None]) -> Job:
    environment = inherited(parent.environment for parent in parents) + definition.environment
    parameters = {key: parameter for parent in parents for key, parameter in parent.parameters.items()}
    # A variable of the same name turns an inherited parameter into a constant.
    constants = {entry.name for entry in environment}
    return Job(
        name=name,
        location=definition.origin.location,
        description=definition.description,
        parameters={key: value for key, value in parameters.items() if key not in constants}
        | {parameter.name: parameter for parameter in definition.parameters},
        environment=environment,
        targets={key: value for parent in parents for key, value in parent.targets.items()} | targets,
        executions=inherited(parent.executions for parent in parents) + definition.executions,
        # Two parents may share an ancestor.
        hooks=list(dict.fromkeys(hook for parent in parents for hook in parent.hooks)) + definition.hooks,
        metrics=definition.metrics or next((parent.metrics for parent in parents if parent.metrics), None),
    )
