"""What the hooks share that have a text for each moment."""

from typing import Annotated

from flow_assets.hooks.base import Event, Hook, Outcome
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


class HookOfMoments(Hook):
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

    def send(self, text: str) -> None:
        raise NotImplementedError

    def notify(self, event: Event, stores: Stores) -> None:
        errors: list[FlowAssetsError] = []
        for moment in _MOMENTS[event.outcome]:
            with collected(errors):
                if text := self.rendered(getattr(self, f"{event.category}_{moment}", None) or "", event).strip():
                    self.send(text)
        raise_all(errors)
