"""Keeps the line to an embedded Spark usable right after Ctrl-C.

Py4J cancels a call by having the JVM close all its connections, and does not wait for that. So the one that is opened
next, to tidy up, may be closed too. Its error would take the place of the interrupt, and leave the query running.
"""

import sys
from contextlib import suppress
from functools import partial
from typing import Any

_RETRIES = 3


def retry_calls_after_ctrl_c() -> None:
    from pyspark import SparkContext

    if gateway := SparkContext._gateway:
        client = gateway._gateway_client
        client.send_command = partial(_send, client)


def _send(client: Any, *arguments: Any, **options: Any) -> Any:
    send = type(client).send_command
    if isinstance(sys.exception(), KeyboardInterrupt):
        from py4j.protocol import ERROR, Py4JNetworkError

        for _ in range(_RETRIES):
            with suppress(Py4JNetworkError, ConnectionError):
                if (answer := send(client, *arguments, **options)) != ERROR:
                    return answer
    return send(client, *arguments, **options)
