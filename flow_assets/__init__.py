"""Builds Flowman projects as partitioned Dagster assets on Spark.

The names in `__all__` are the whole public API. Importing this package imports neither Dagster nor Spark.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flow_assets.orchestration.component import FlowAssetsComponent
    from flow_assets.orchestration.definitions import load_definitions
    from flow_assets.pandera_api import pandera_schema
    from loader.errors import FlowAssetsError

# PySpark forks to start Java. gRPC, which talks to Sail, would start threads in that child, and they can abort it.
# It reads this only once, at its first use.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

__all__ = ["FlowAssetsComponent", "FlowAssetsError", "load_definitions", "pandera_schema"]
_HOMES = {
    "FlowAssetsComponent": "flow_assets.orchestration.component",
    "FlowAssetsError": "loader.errors",
    "load_definitions": "flow_assets.orchestration.definitions",
    "pandera_schema": "flow_assets.pandera_api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'flow_assets' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)
