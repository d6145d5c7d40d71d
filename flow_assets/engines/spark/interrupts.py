"""Stops an embedded Spark's queries after Ctrl-C.

Py4J cancels a call by having the JVM close all its connections, and does not wait for that. So the one that is opened
next, to tidy up, may be closed too. Its error would take the place of the interrupt, and leave the query running.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from flow_assets.engines.spark import sql

_ATTEMPTS = 4


def is_ctrl_c(error: BaseException | None) -> bool:
    """Whether the error is Ctrl-C, or that of a call to the JVM which failed while Ctrl-C was being handled."""
    chain = []
    while isinstance(error, Exception):
        chain.append(isinstance(error, ConnectionError) or type(error).__module__.startswith("py4j."))
        error = error.__context__
    return isinstance(error, KeyboardInterrupt) and (not chain or any(chain))


@contextmanager
def restoring_ctrl_c() -> Iterator[None]:
    """Raises KeyboardInterrupt in place of an error that hides it."""
    try:
        yield
    except Exception as error:
        if is_ctrl_c(error):
            raise KeyboardInterrupt from None
        raise


def interrupt_all(spark: sql.SparkSession) -> None:
    for _ in range(_ATTEMPTS):
        with suppress(Exception):
            spark.interruptAll()
            return
