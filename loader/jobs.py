"""Jobs: their parameters, their targets and the arguments that a run gives them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from loader.assignments import Assignment
from loader.errors import Location, ProjectError, located, suggest
from loader.models import Mark, Model
from loader.scalars import MAX_RANGE, Key
from loader.secrets import remember_if_secret
from loader.templating.unknown import is_unknown
from loader.yaml_reader import Node

Arguments = dict[str, Any]
"""Typed values by parameter name."""


class Parameter(Key):
    default: str | None = None

    def validate_definition(self) -> None:
        super().validate_definition()
        if self.default is not None:
            self.parse_exactly(self.default)

    def parse_exactly(self, text: str) -> Any:
        # It would pass for a placeholder, and so escape its type.
        if is_unknown(text):
            raise ProjectError(f"{self.name}: '{text}' holds the reserved character ⟦")
        return super().parse_exactly(text)


class JobDefinition(Model):
    """A job as written, before `extends` is resolved."""

    description: str | None = None
    extends: list[Node] = []
    parameters: list[Parameter] = []
    environment: list[Assignment] = []
    targets: list[Node] = []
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

    @property
    def label(self) -> str | None:
        return f"job '{self.name}'" if self.name else None

    def defaults(self) -> Arguments:
        return {name: p.parse_exactly(p.default) for name, p in self.parameters.items() if p.default is not None}

    def parse_arguments(self, given: Mapping[str, str]) -> Arguments:
        with located(None, self.label):
            return {name: self._parameter(name).parse(remember_if_secret(name, text)) for name, text in given.items()}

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
            runs = list(itertools.islice(itertools.product(*values.values()), MAX_RANGE + 1))
            if len(runs) > MAX_RANGE:
                raise ProjectError(f"the ranges multiply to more than {MAX_RANGE:,} runs")
        return [fixed | dict(zip(values, run, strict=True)) for run in runs]

    def _range(self, name: str, bounds: dict[str, str], single: dict[str, str]) -> list[Any]:
        parameter = self._parameter(name)
        if name in single or not {"start", "end"} <= bounds.keys() <= {"start", "end", "step"}:
            raise ProjectError(f"give either {name}=..., or {name}:start=... {name}:end=... [{name}:step=...]")
        if not (values := parameter.between(**bounds)):
            raise ProjectError(
                f"the range of '{name}' from {bounds['start']} to {bounds['end']} is empty",
                hint="The end is not part of a range.",
            )
        return values

    def _parameter(self, name: str) -> Parameter:
        if name not in self.parameters:
            hint = suggest(name, self.parameters) or f"To set a variable, use -D {name}=..."
            raise ProjectError(f"there is no parameter '{name}'", hint=hint)
        return self.parameters[name]


def inherit(name: str, definition: JobDefinition, parents: list[Job], targets: dict[str, Location | None]) -> Job:
    environment = [entry for parent in parents for entry in parent.environment] + definition.environment
    inherited = {key: parameter for parent in parents for key, parameter in parent.parameters.items()}
    # A variable of the same name turns an inherited parameter into a constant.
    constants = {entry.name for entry in environment}
    return Job(
        name=name,
        location=definition.origin.location,
        description=definition.description,
        parameters={key: value for key, value in inherited.items() if key not in constants}
        | {parameter.name: parameter for parameter in definition.parameters},
        environment=environment,
        targets={key: value for parent in parents for key, value in parent.targets.items()} | targets,
    )
