"""The base of the hooks that have one template for each start and end of a job or target."""

from typing import Annotated

from flow_assets.core.hook import Event, Hook, HookStatus
from flow_assets.storage.stores import Stores
from loader.errors import FlowAssetsError, collected, raise_all
from loader.models import Mark

_MOMENTS = {
    HookStatus.RUNNING: ["start"],
    HookStatus.SUCCESS: ["finish", "success"],
    HookStatus.SUCCESS_WITH_ERRORS: ["finish", "success"],
    HookStatus.SKIPPED: ["finish", "skip"],
    HookStatus.FAILED: ["finish", "failure"],
    HookStatus.ABORTED: ["finish", "failure"],
}


class EventTextHook(Hook):
    job_start: Annotated[str | None, Mark.VERBATIM] = None
    """For when a job's phase starts."""
    job_finish: Annotated[str | None, Mark.VERBATIM] = None
    """For when a job's phase ends, in any way."""
    job_success: Annotated[str | None, Mark.VERBATIM] = None
    """For when a job's phase succeeds."""
    job_skip: Annotated[str | None, Mark.VERBATIM] = None
    """For when a job's phase is skipped."""
    job_failure: Annotated[str | None, Mark.VERBATIM] = None
    """For when a job's phase fails."""
    target_start: Annotated[str | None, Mark.VERBATIM] = None
    """For when a target's phase starts."""
    target_finish: Annotated[str | None, Mark.VERBATIM] = None
    """For when a target's phase ends, in any way."""
    target_success: Annotated[str | None, Mark.VERBATIM] = None
    """For when a target's phase succeeds."""
    target_skip: Annotated[str | None, Mark.VERBATIM] = None
    """For when a target's phase is skipped."""
    target_failure: Annotated[str | None, Mark.VERBATIM] = None
    """For when a target's phase fails."""

    def send(self, text: str) -> None:
        raise NotImplementedError

    def notify(self, event: Event, stores: Stores) -> None:
        errors: list[FlowAssetsError] = []
        for moment in _MOMENTS[event.outcome]:
            with collected(errors):
                if text := self.rendered(getattr(self, f"{event.category}_{moment}", None) or "", event).strip():
                    self.send(text)
        raise_all(errors)
