"""Finds the mistakes in a project's tests that show without Spark or data."""

from collections.abc import Iterator
from pathlib import Path

from flow_assets.core.assertions.base import Assertion
from flow_assets.testing.definition import Test, read_test
from flow_assets.testing.sandbox import sandboxed
from loader.entities import definitions_behind, reads_behind
from loader.errors import FlowAssetsError, Missing, collected, distinct, located
from loader.graph import TargetGraph
from loader.project import Project
from loader.reading import Reader
from loader.scope import CATEGORIES, Scope

_NEVER_MADE = Path("/flow-assets-test")


def scopes_of_tests(project: Project) -> Iterator[Scope]:
    """Yields each test's scope, since a definition may need a test's variables or overrides."""
    for name in project.definitions["test"]:
        with collected([]):
            yield read_test(project, name).scope()


def mistakes_in_tests(project: Project) -> list[FlowAssetsError]:
    errors: list[FlowAssetsError] = []
    for name in project.definitions["test"]:
        with collected(errors):
            test = read_test(project, name)
            # One without assertions is never run, so those that extend it may bring its variables.
            errors += _in_keys(test) or (_in_values(test) if test.assertions else [])
    return [error for error in distinct(errors) if project.is_complete or not isinstance(error, Missing)]


def _in_keys(test: Test) -> list[FlowAssetsError]:
    errors: list[FlowAssetsError] = []
    for category, named in test.overrides.items():
        for name, node in named.items():
            with collected(errors):
                Reader(test.project.kinds, entity=f"{category} '{name}'", keys_only=True).model(
                    CATEGORIES[category], node
                )
    for node in test.assertions.values():
        with collected(errors):
            Reader(test.project.kinds, entity=test.label, keys_only=True).model(Assertion, node)
    return errors


def _in_values(test: Test) -> list[FlowAssetsError]:
    errors: list[FlowAssetsError] = []
    scope = test.scope()
    for category, named in test.overrides.items():
        for name in named:
            with collected(errors):
                definitions_behind(scope.entity(category, name))
    with collected(errors):
        TargetGraph(test.targets_in(scope))
    with collected(errors):
        for assertion in test.assertions_in(scope).values():
            with collected(errors):
                reads_behind(assertion)
    if not errors:
        with collected(errors), located(test.location, test.label):
            sandboxed(test, _NEVER_MADE)
    return errors
