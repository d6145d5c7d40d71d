"""What is known of a project, as plain data for the templates."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

CATEGORIES = ("relation", "mapping", "target")
"""The categories whose entities get a page."""


class Name(NamedTuple):
    category: str
    name: str

    @property
    def file(self) -> str:
        """The page's file name. It is unique even for names that differ only in case or in unsafe characters."""
        plain = re.sub(r"[^a-z0-9_-]", "_", self.name.lower())[:80]
        digest = "" if plain == self.name else "." + hashlib.sha256(self.name.encode()).hexdigest()[:8]
        return f"{self.category}.{plain}{digest}.html"


class CheckOutcome(StrEnum):
    FAILED = "FAILED"
    ERROR = "ERROR"
    NOT_RUN = "NOT_RUN"
    SUCCESS = "SUCCESS"


@dataclass
class CheckResult:
    name: str
    description: str
    severity: str = ""
    column: str = ""
    filter: str = ""
    outcome: CheckOutcome = CheckOutcome.NOT_RUN
    message: str = ""


@dataclass
class ColumnEntry:
    name: str
    """The column's name, with dots for the members of a struct."""
    type: str
    """Empty where only the documentation tells of the column."""
    nullable: bool
    description: str | None
    depth: int = 0
    roles: list[str] = field(default_factory=list)
    sources: list[tuple[Name, str]] = field(default_factory=list)
    """The columns of relations that its values come from."""


@dataclass
class Output:
    columns: list[ColumnEntry] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    description: str | None = None

    def checks_on(self, column: ColumnEntry) -> list[CheckResult]:
        return [check for check in self.checks if check.column.lower() == column.name.lower()]


@dataclass
class EntityPage:
    """A relation, mapping or target."""

    name: Name
    defined_at: str
    kind: str = ""
    description: str | None = None
    facts: dict[str, str] = field(default_factory=dict)
    sql: dict[str, str] = field(default_factory=dict)
    """Its expressions and queries, by the key that holds each."""
    outputs: dict[str, Output] = field(default_factory=dict)
    inputs: list[Name] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    is_model: bool = False
    """Whether a `kind: template` copies it, and may be all that sets its variables."""
    expects_problems: bool = False
    """Whether its problems are expected, and so are shown on the page but not logged."""

    @property
    def checks(self) -> list[CheckResult]:
        return [check for output in self.outputs.values() for check in output.checks]

    @property
    def outcomes(self) -> dict[CheckOutcome, int]:
        return _counted(self.checks)


@dataclass
class Site:
    name: str
    version: str | None
    description: str | None
    facts: dict[str, str]
    pages: dict[Name, EntityPage]
    has_lineage: bool

    def of(self, category: str) -> list[EntityPage]:
        return [page for name, page in sorted(self.pages.items()) if name.category == category]

    def users(self, name: Name) -> list[Name]:
        return [page.name for page in self.pages.values() if name in page.inputs]

    @property
    def outcomes(self) -> dict[CheckOutcome, int]:
        return _counted([check for page in self.pages.values() for check in page.checks])

    def only(self, keep: Callable[[Name], bool]) -> "Site":
        """Returns the site with only the kept pages. Lineage still passes through the others."""
        kept = {name for name in self.pages if keep(name)}

        def inputs(page: EntityPage) -> Iterator[Name]:
            seen, pending = {page.name}, list(page.inputs)
            for name in pending:
                if name not in seen and name in self.pages:
                    seen.add(name)
                    if name in kept:
                        yield name
                    else:
                        pending += self.pages[name].inputs

        pages = {name: replace(page, inputs=list(inputs(page))) for name, page in self.pages.items() if name in kept}
        return replace(self, pages=pages)


def _counted(checks: list[CheckResult]) -> dict[CheckOutcome, int]:
    """Counts the checks by outcome, the worst first."""
    counts = Counter(check.outcome for check in checks)
    return {outcome: counts[outcome] for outcome in CheckOutcome if counts[outcome]}
