"""What every hook kind offers, and the events that it is told of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar
from urllib.parse import urlsplit

from flow_assets.common.errors import BuildError
from flow_assets.common.http.calls import call_webhook
from flow_assets.common.http.messages import Request
from flow_assets.common.http.templates import render_url
from flow_assets.core.metrics.report import BuildReport, Measurement, Status
from flow_assets.storage.stores import Stores
from loader.kinds import Entity
from loader.scope import Scope

_SECONDS_PER_CALL = 30


class HookStatus(StrEnum):
    """Flowman's words for a status."""

    RUNNING = "RUNNING"
    SUCCESS = "SUCCESS"
    SUCCESS_WITH_ERRORS = "SUCCESS_WITH_ERRORS"
    SKIPPED = "SKIPPED"
    FAILED = "FAILED"
    ABORTED = "ABORTED"

    @classmethod
    def of(cls, reports: Sequence[BuildReport]) -> "HookStatus":
        statuses = {report.status for report in reports}
        if Status.CANCELLED in statuses:
            return cls.ABORTED
        if not all(status.is_good for status in statuses):
            return cls.FAILED
        if Status.WITH_ERRORS in statuses:
            return cls.SUCCESS_WITH_ERRORS
        return cls.SKIPPED if statuses == {Status.SKIPPED} else cls.SUCCESS


@dataclass(frozen=True)
class Event:
    """The start or the end of a whole lifecycle, of one phase of a job, or of one phase of a target."""

    labels: dict[str, str]
    """`category` is `lifecycle`, `job` or `target`."""
    outcome: HookStatus = HookStatus.RUNNING
    reports: Sequence[BuildReport] = ()
    metrics: Sequence[Measurement] = field(default_factory=list)

    @property
    def category(self) -> str:
        return self.labels["category"]

    @property
    def variables(self) -> dict[str, str]:
        return self.labels | {"status": self.outcome.value}


def scope_with(scope: Scope, labels: dict[str, str]) -> Scope:
    """Adds the labels as variables, except that `$project`, `$namespace` and `$job` remain objects."""
    kept = {"project", "namespace", *(["job"] if scope.job and scope.job.name else [])}
    return scope.with_values({name: value for name, value in labels.items() if name not in kept})


class Hook(Entity):
    category: ClassVar[str] = "hook"

    def notify(self, event: Event, stores: Stores) -> None:
        """An error that this raises becomes a warning."""
        raise NotImplementedError

    def rendered(self, template: str, event: Event) -> str:
        return scope_with(self.scope, event.variables).render(template)

    def url_of(self, template: str, event: Event) -> str:
        return render_url(template, scope_with(self.scope, event.variables))


def call(url: str) -> None:
    parts = urlsplit(url := url.strip())
    if parts.scheme not in ("http", "https"):
        problem = f"has the scheme '{parts.scheme}'" if parts.scheme else "has no scheme"
        raise BuildError(f"a hook's URL {problem}, and has to start with http:// or https://")
    call_webhook(Request(url), _SECONDS_PER_CALL)
