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
    job_finish: Annotated[str | None, Mark.VERBATIM] = None
    job_success: Annotated[str | None, Mark.VERBATIM] = None
    job_skip: Annotated[str | None, Mark.VERBATIM] = None
    job_failure: Annotated[str | None, Mark.VERBATIM] = None
    target_start: Annotated[str | None, Mark.VERBATIM] = None
    target_finish: Annotated[str | None, Mark.VERBATIM] = None
    target_success: Annotated[str | None, Mark.VERBATIM] = None
    target_skip: Annotated[str | None, Mark.VERBATIM] = None
    target_failure: Annotated[str | None, Mark.VERBATIM] = None

    def notify(self, event: Event, stores: Stores) -> None:
        errors: list[FlowAssetsError] = []
        for moment in _MOMENTS[event.outcome]:
            with collected(errors):
                if url := self.rendered(getattr(self, f"{event.category}_{moment}", None) or "", event).strip():
                    call(url)
        raise_all(errors)
