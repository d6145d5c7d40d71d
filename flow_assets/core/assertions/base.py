"""The base class of assertion kinds, and the loop that runs them."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar

from flow_assets.common.errors import ChecksFailed
from flow_assets.core.engine_needs import require_engine_for
from flow_assets.core.execution import Execution
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.errors import explain
from loader.errors import FlowAssetsError, located
from loader.kinds import Entity
from loader.models import Mark

_SAMPLE_ROWS = 5


class Assertion(Entity):
    category: ClassVar[str] = "assertion"

    description: Annotated[str | None, Mark.COSMETIC] = None

    def failure(self, execution: Execution) -> str | None:
        """Return what is wrong, or None if the assertion holds. Raises if it cannot be decided."""
        raise NotImplementedError


@dataclass(frozen=True)
class AssertionVerdict:
    name: str
    assertion: Assertion
    seconds: float
    failure: str | None = None
    raised: FlowAssetsError | None = None
    """The error that kept the assertion from being decided."""

    @property
    def passed(self) -> bool:
        return self.failure is None and self.raised is None

    @property
    def message(self) -> str:
        if self.raised is None:
            return self.failure or ""
        return self.raised.message if self.raised.location == self.assertion.origin.location else str(self.raised)

    def error(self) -> ChecksFailed:
        """Return the error that reports an assertion which did not pass."""
        origin, about = self.assertion.origin, self.assertion.description
        outcome = "could not run" if self.raised else "failed"
        return ChecksFailed(
            f"assertion '{self.name}'{f' ({about})' if about else ''} {outcome}: {self.message}",
            location=origin.location,
            entity=origin.entity,
            hint=self.raised.hint if self.raised and self.raised.location == origin.location else None,
        )


def sample_and_count(frame: sql.DataFrame) -> tuple[list[sql.Row], int]:
    """Return a few rows to show, and the row count. Spark counts only if there may be more."""
    rows = frame.take(_SAMPLE_ROWS)
    return rows, frame.count() if len(rows) == _SAMPLE_ROWS else len(rows)


def verdicts(assertions: Mapping[str, Assertion], execution: Execution, keep_going: bool) -> Iterator[AssertionVerdict]:
    """Run the assertions in the YAML's order. Stops at the first that does not pass, unless `keep_going`."""
    for name, assertion in assertions.items():
        require_engine_for(assertion)
        start, failure, raised = time.perf_counter(), None, None
        try:
            with located(assertion.origin.location, assertion.origin.entity):
                failure = assertion.failure(execution)
        except Exception as error:
            raised = explain(error)
        yield (verdict := AssertionVerdict(name, assertion, time.perf_counter() - start, failure, raised))
        if not (verdict.passed or keep_going):
            return
