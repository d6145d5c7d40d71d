"""Spark, through its public DataFrame API. Importing this package does not import PySpark."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

_uses_connect = ContextVar("uses_connect", default=False)


@contextmanager
def using_connect(is_on: bool) -> Iterator[None]:
    """Have `F` and `sql` make Spark Connect's objects. PySpark's own switch holds for the whole process."""
    token = _uses_connect.set(is_on)
    try:
        yield
    finally:
        _uses_connect.reset(token)


def uses_connect() -> bool:
    return _uses_connect.get()


class _LazyModule:
    def __init__(self, name: str, with_connect: Mapping[str, str]) -> None:
        """`with_connect` has Connect's module for an attribute, or under `*` for all."""
        self._name, self._with_connect = name, with_connect

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        other = _uses_connect.get() and (self._with_connect.get(attribute) or self._with_connect.get("*"))
        return getattr(importlib.import_module(other or self._name), attribute)


if TYPE_CHECKING:
    from pyspark import sql
    from pyspark.sql import functions as F
    from pyspark.sql import types as T
else:
    sql = _LazyModule("pyspark.sql", {"Window": "pyspark.sql.connect.window"})
    F = _LazyModule("pyspark.sql.functions", {"*": "pyspark.sql.connect.functions"})
    T = _LazyModule("pyspark.sql.types", {})

__all__ = ["F", "T", "sql", "uses_connect", "using_connect"]
