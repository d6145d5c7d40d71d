"""Holds a subscription for a whole build, through consumers that each live for less than a minute.

The client acknowledges the chunks of a message that has been incomplete for a minute, which loses that message. Python
has no setting for it, and a full queue, a slow producer or an outage is enough to cause it.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pulsar

from flow_assets.common.errors import StorageError

_SECONDS_OF_LIFE, _SECONDS_BETWEEN_LOOKS = 30.0, 1.0


class RenewingConsumer:
    """Has the methods of the client's consumer that an inbox needs."""

    def __init__(self, consumer: Any, subscribe: Callable[[], Any]) -> None:
        self._consumer, self._subscribe, self._since = consumer, subscribe, time.monotonic()
        self._turn, self._is_over = threading.Lock(), threading.Event()
        self._failure: StorageError | None = None
        self.renewals = 0
        """After each, the broker starts again at the first message that is not acknowledged."""
        self._thread = threading.Thread(target=self._keep_renewing, name="renew", daemon=True)
        self._thread.start()

    def _keep_renewing(self) -> None:
        while not self._is_over.wait(_SECONDS_BETWEEN_LOOKS):
            with self._turn:
                self._renew_if_due()

    def _renew_if_due(self) -> None:
        if self._failure or time.monotonic() - self._since < _SECONDS_OF_LIFE:
            return
        with suppress(pulsar.PulsarException):
            self._consumer.close()
        self._since, self.renewals = time.monotonic(), self.renewals + 1
        try:
            self._consumer = self._subscribe()
        except StorageError as error:
            problem = f"the subscription was lost during the build: {error.message}"
            self._failure = StorageError(problem, hint="No message is lost. Build again.")

    def _call(self, action: Callable[[Any], Any]) -> Any:
        with self._turn:
            self._renew_if_due()
            if self._failure:
                raise self._failure
            return action(self._consumer)

    def confirm(self) -> None:
        """Raises if the subscription could not be taken again, so that another reader may have the same messages."""
        self._call(lambda consumer: None)

    def receive(self, milliseconds: int) -> Any:
        return self._call(lambda consumer: consumer.receive(milliseconds))

    def acknowledge(self, receipt: object) -> None:
        self._call(lambda consumer: consumer.acknowledge(receipt))

    def get_last_message_id(self) -> Any:
        return self._call(lambda consumer: consumer.get_last_message_id())

    def close(self) -> None:
        """Closing the client then closes the consumer."""
        self._is_over.set()
        self._thread.join()
