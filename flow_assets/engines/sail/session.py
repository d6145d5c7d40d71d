"""A PySpark session whose requests go to a gateway in this process instead of over a network."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

from pyspark.sql.connect.client import ChannelBuilder
from pyspark.sql.connect.session import SparkSession

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.gateway import Gateway
from flow_assets.engines.spark import sql


class _Channel:
    """The part of a gRPC channel that PySpark uses."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def _method(self, path: str, **_: object) -> Callable[..., Any]:
        name = path.rpartition("/")[2]

        def call(request: object, **_: object) -> Any:
            if not hasattr(self._gateway, name):
                raise NeedsSpark(f"the call `{name}`")
            return getattr(self._gateway, name)(request)

        return call

    unary_unary = unary_stream = stream_unary = _method

    def close(self) -> None:
        self._gateway.clear()


class _GatewayChannel(ChannelBuilder):
    def __init__(self, gateway: Gateway) -> None:
        super().__init__()
        self._gateway = gateway

    @property
    def host(self) -> str:
        return "localhost"

    def toChannel(self) -> Any:
        return _Channel(self._gateway)


class SailSession(SparkSession):
    def __init__(self) -> None:
        self.gateway, self.users = Gateway(), 0
        # Made directly, it does not become PySpark's active session, which Spark's may be.
        super().__init__(cast(Any, _GatewayChannel(self.gateway)))
        self.client.disable_reattachable_execute()
        self.client.execute_command = self._as_active()(self.client.execute_command)  # type: ignore[method-assign]

    @contextmanager
    def _as_active(self) -> Iterator[None]:
        """PySpark gives a checkpoint to the thread's active session, whichever one has asked for it."""
        before, self._active_session.session = getattr(self._active_session, "session", None), self
        try:
            yield
        finally:
            self._active_session.session = before


_of_thread = threading.local()


@contextmanager
def sail_session() -> Iterator[sql.SparkSession]:
    """Each thread keeps one, since PySpark holds on to every client until the process ends."""
    if not hasattr(_of_thread, "session"):
        _of_thread.session = SailSession()
    session = _of_thread.session
    session.users += 1
    try:
        yield cast("sql.SparkSession", session)
    finally:
        session.users -= 1
        if not session.users:
            session.gateway.clear()


def gateway_of(spark: sql.SparkSession) -> Gateway:
    return cast(SailSession, spark).gateway
