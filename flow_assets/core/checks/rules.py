"""Checks as they are declared on relations and mappings, each given its name and severity."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

from flow_assets.core.checks.base import Check, ColumnCheck, SchemaCheck
from flow_assets.storage.build_record import Severity
from loader.models import AlsoSpelled, Model

TYPES, NOT_NULL, PRIMARY_KEY, LOSSLESS, OWN_PANDERA = "schema", "not_null", "primary_key", "lossless", "pandera"
BUILT_IN = {
    TYPES: "The columns and their types are those of the relation's schema.",
    NOT_NULL: "No column that is declared non-nullable holds NULL.",
    PRIMARY_KEY: "The schema's primary key is not repeated.",
    LOSSLESS: "No value was lost in parsing the sources, or in the cast to the relation's schema.",
    OWN_PANDERA: "The relation's own Pandera checks pass.",
}


class ColumnDocumentation(Model):
    name: str
    """The column, in any case."""
    description: str | None = None
    checks: Annotated[list[ColumnCheck], AlsoSpelled("tests")] = []
    """What its values have to satisfy."""
    columns: list["ColumnDocumentation"] = []
    """The members of a struct."""


class Documentation(Model):
    description: str | None = None
    columns: list[ColumnDocumentation] = []
    """Descriptions and checks of single columns."""
    checks: Annotated[list[SchemaCheck], AlsoSpelled("tests")] = []
    """Checks of whole rows."""


@dataclass(frozen=True, eq=False)
class Rule:
    """A declared check with its name, its severity and the column that it is on."""

    name: str
    check: Check
    severity: Severity
    path: tuple[str, ...] = ()

    @property
    def expectation(self) -> str:
        return (
            f"{'.'.join(self.path) or ('each row' if self.check.finds_rows else 'the data')} {self.check.expectation()}"
        )

    @property
    def description(self) -> str:
        return self.check.description or self.expectation

    def renamed(self, name: str) -> Self:
        return replace(self, name=name)

    def fingerprint(self) -> object:
        return [self.name, self.severity, self.path, self.check.fingerprint()]

    def __deepcopy__(self, memo: object) -> Self:
        # Pandera copies its schemas freely, and a check leads to the whole project.
        return self


def declared_rules(
    columns: Sequence[ColumnDocumentation], checks: Sequence[Check], severity: Severity, path: tuple[str, ...] = ()
) -> Iterator[Rule]:
    for column in columns:
        yield from declared_rules(column.columns, column.checks, severity, (*path, column.name))
    for check in checks:
        yield Rule(check.name or ".".join([*path, check.kind]), check, check.severity or severity, path)


def uniquely_named(rules: Sequence[Rule]) -> list[Rule]:
    """Renames the rules so that each has a distinct name that Dagster accepts."""
    taken, named = set(BUILT_IN), []
    for rule in rules:
        name = base = re.sub(r"[^A-Za-z0-9_.]", "_", rule.name)
        number = 1
        while name.replace(".", "_") in taken:
            number += 1
            name = f"{base}_{number}"
        taken.add(name.replace(".", "_"))
        named.append(rule.renamed(name))
    return named
