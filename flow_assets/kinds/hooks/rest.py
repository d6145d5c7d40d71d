from typing import Annotated, Literal

from flow_assets.core.hook import Event, Hook, call
from flow_assets.storage.stores import Stores
from loader.jobs import compiled
from loader.models import Mark


class RestHook(Hook):
    """Sends a GET request at each start and end of a lifecycle, a job's phase or a target's phase that `when` picks.

    ```yaml
    kind: rest
    url: http://127.0.0.1:8080/done?job=$job&status=$status
    when:
      category: lifecycle
      status: [SUCCESS.*, FAILED]
    ```
    """

    kind: Literal["rest"]
    url: Annotated[str, Mark.VERBATIM]
    """Rendered for each event."""
    when: dict[str, list[str]] = {}
    """For each of the event's variables, regular expressions of which one has to match its whole value."""

    def notify(self, event: Event, stores: Stores) -> None:
        values = event.variables
        if all(
            name in values and any(compiled(pattern).fullmatch(values[name]) for pattern in patterns)
            for name, patterns in self.when.items()
        ):
            call(self.url_of(self.url, event))
