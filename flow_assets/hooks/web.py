from typing import Annotated, Literal

from flow_assets.hooks.base import Event, Hook, Outcome, call
from flow_assets.storage.stores import Stores
from loader.errors import FlowAssetsError, collected, raise_all
from loader.models import Mark

_MOMENTS = {
    Outcome.RUNNING: ["start"],
    Outcome.SUCCESS: ["finish", "success"],
    Outcome.SUCCESS_WITH_ERRORS: ["finish", "success"],
    Outcome.SKIPPED: ["finish", "skip"],
    Outcome.FAILED: ["finish", "failure"],
    Outcome.ABORTED: ["finish", "failure"],
}


class WebHook(Hook):
    """Sends a GET request when a job or a target starts or ends, in each phase.

    Each field is a URL, which is rendered at that moment. `jobFinish` and `targetFinish` are called whatever the
    outcome.

    ```yaml
    kind: web
    jobFailure: http://127.0.0.1:8080/alert?job=$job&phase=$phase
    ```
    """

    kind: Literal["web"]
    job_start: Annotated[str | None, Mark.VERBATIM] = None
    """The URL for when a job's phase starts."""
    job_finish: Annotated[str | None, Mark.VERBATIM] = None
    """The URL for when a job's phase ends, in any way."""
    job_success: Annotated[str | None, Mark.VERBATIM] = None
    """The URL for when a job's phase succeeds."""
    job_skip: Annotated[str | None, Mark.VERBATIM] = None
    """The URL for when a job's phase is skipped."""
    job_failure: Annotated[str | None, Mark.VERBATIM] = None
    """The URL for when a job's phase fails."""
    target_start: Annotated[str | None, Mark.VERBATIM] = None
    """The URL for when a target's phase starts."""
    target_finish: Annotated[str | None, Mark.VERBATIM] = None
    """The URL for when a target's phase ends, in any way."""
    target_success: Annotated[str | None, Mark.VERBATIM] = None
    """The URL for when a target's phase succeeds."""
    target_skip: Annotated[str | None, Mark.VERBATIM] = None
    """The URL for when a target's phase is skipped."""
    target_failure: Annotated[str | None, Mark.VERBATIM] = None
    """The URL for when a target's phase fails."""

    def notify(self, event: Event, stores: Stores) -> None:
        errors: list[FlowAssetsError] = []
        for moment in _MOMENTS[event.outcome]:
            with collected(errors):
                if url := self.rendered(getattr(self, f"{event.category}_{moment}", None) or "", event).strip():
                    call(url)
        raise_all(errors)
