"""A project's tests, with all that they inherit, and the scope that each runs in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from flow_assets.core.assertions.base import Assertion
from flow_assets.core.target import Target
from loader.assignments import Assignment
from loader.errors import FlowAssetsError, Location, Missing, collected, located, raise_all, suggest
from loader.jobs import inherited
from loader.kinds import Metadata
from loader.limits import Resolver
from loader.models import Mark, Model, ReadAs
from loader.project import Project
from loader.reading import Reader
from loader.scope import Scope
from loader.templating import Members
from loader.yaml_reader import Node


class TestDefinition(Model):
    """A test as written, before `extends` is resolved."""

    description: Annotated[str | None, Mark.VERBATIM] = None
    extends: Annotated[list[Node], ReadAs(str)] = []
    """Tests to inherit from. Entries merge by name, and the later wins."""
    environment: list[Assignment] = []
    """No job is active in a test, so a job's parameters and variables are set here."""
    targets: Annotated[list[Node], ReadAs(str)] = []
    """Targets of the project, which are built before the assertions run."""
    fixtures: Annotated[dict[str, Node], ReadAs("target")] = {}
    """More targets, written in place."""
    override_mappings: Annotated[dict[str, Node], ReadAs("mapping")] = {}
    """Mappings that replace or add to those of the project."""
    override_relations: Annotated[dict[str, Node], ReadAs("relation")] = {}
    """Relations that replace or add to those of the project."""
    assertions: Annotated[dict[str, Node], ReadAs("assertion")] = {}
    """A test without any is not run."""
    metadata: Metadata | None = None


@dataclass(frozen=True)
class Test:
    """A test with everything that it inherits. Nothing is rendered yet."""

    project: Project
    name: str
    location: Location
    description: str | None
    environment: list[Assignment]
    targets: list[Node]
    fixtures: dict[str, Node]
    mappings: dict[str, Node]
    relations: dict[str, Node]
    assertions: dict[str, Node]

    @property
    def label(self) -> str:
        return f"test '{self.name}'"

    @property
    def overrides(self) -> dict[str, dict[str, Node]]:
        return {"mapping": self.mappings, "relation": self.relations, "target": self.fixtures}

    def scope(self) -> Scope:
        """Returns a scope with the test's variables and overrides. Its paths are not sandboxed."""
        plain = self.project.scope()
        facts = {"name": self.name, "description": self.description or ""}
        facts |= {"identifier": f"{self.project.name}/{self.name}"}
        about = Members(self.name, {**facts, **{key: plain.lookup(key) for key in ("project", "namespace")}})
        scope = plain.with_variables(self.environment).with_definitions(self.overrides)
        # A variable that happens to be called `test` keeps its value.
        return scope if scope.defines("test") else scope.with_values({"test": about})

    def targets_in(self, scope: Scope) -> dict[str, Target]:
        """Renders the project's targets that the test names, and its fixtures."""
        reader = Reader(self.project.kinds, scope, self.label)
        targets: dict[str, Target] = {}
        errors: list[FlowAssetsError] = []
        for node in [*self.targets, *(Node(name, node.location) for name, node in self.fixtures.items())]:
            with collected(errors), located(node.location, self.label):
                name = self.project.qualified(reader.text(node).strip())
                targets[name] = scope.entity("target", name)
        raise_all(errors)
        return targets

    def assertions_in(self, scope: Scope) -> dict[str, Assertion]:
        reader = Reader(self.project.kinds, scope, self.label)
        assertions: dict[str, Assertion] = reader.read(dict[str, Assertion], Node(self.assertions, self.location))
        return assertions


def read_test(project: Project, name: str) -> Test:
    return _extended(project, name, Resolver("test"))


def _extended(project: Project, reference: str, tests: Resolver[Test]) -> Test:
    name = reference.removeprefix(f"{project.name}/")
    return tests.get(name, lambda: _read(project, name, tests))


def _read(project: Project, name: str, tests: Resolver[Test]) -> Test:
    known = project.definitions["test"]
    if name not in known:
        raise Missing(f"there is no test '{name}'", hint=suggest(name, known))
    reader = Reader(project.kinds, project.scope(), f"test '{name}'")
    own, parents = reader.model(TestDefinition, known[name]), []
    for parent in own.extends:
        with located(parent.location, reader.entity):
            parents.append(_extended(project, reader.text(parent).strip(), tests))
    return Test(
        project=project,
        name=name,
        location=known[name].location,
        description=own.description,
        environment=inherited(parent.environment for parent in parents) + own.environment,
        targets=inherited(parent.targets for parent in parents) + own.targets,
        fixtures=_merged(*(parent.fixtures for parent in parents), own.fixtures),
        mappings=_merged(*(parent.mappings for parent in parents), own.override_mappings),
        relations=_merged(*(parent.relations for parent in parents), own.override_relations),
        assertions=_merged(*(parent.assertions for parent in parents), own.assertions),
    )


def _merged(*layers: dict[str, Node]) -> dict[str, Node]:
    return {name: node for layer in layers for name, node in layer.items()}


def scope_of_test(project: Project, name: str) -> Scope:
    """The project as a test sees it, for looking around: no place is redirected, so nothing may be built in it."""
    return read_test(project, name).scope()
