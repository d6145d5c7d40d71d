from typing import Literal

from flow_assets.core.hook import Event, call
from flow_assets.kinds.hooks.event_texts import EventTextHook


class WebHook(EventTextHook):
    """Sends a GET request when a job or a target starts or ends, in each phase.

    Each field is a URL, which is rendered at that moment. `jobFinish` and `targetFinish` are called whatever the
    outcome.

    ```yaml
    kind: web
    jobFailure: http://127.0.0.1:8080/alert?job=$job&phase=$phase
    ```
    """

    kind: Literal["web"]

    def rendered(self, template: str, event: Event) -> str:
        return self.url_of(template, event)

    def send(self, text: str) -> None:
        call(text)
