"""Spark, through its public DataFrame API. Importing this package does not import PySpark."""

import importlib
from typing import TYPE_CHECKING, Any


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return getattr(importlib.import_module(self._name), attribute)


if TYPE_CHECKING:
    from pyspark import sql
    from pyspark.sql import functions as F
    from pyspark.sql import types as T
else:
    sql, F, T = (_LazyModule(f"pyspark.sql{name}") for name in ("", ".functions", ".types"))

__all__ = ["F", "T", "sql"]
