"""How much memory Sail's sorts, joins and aggregations may hold before they spill or fail."""

import os
import re
from collections.abc import Mapping

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.spark.start_settings import machine_memory

MEMORY_LIMIT = "SAIL_RUNTIME__MEMORY_POOL__GREEDY__MAX_SIZE"
_SETTING = "spark.driver.memory"


def memory_limit(config: Mapping[str, str]) -> int:
    """In bytes. The other half of the machine is for the rows under way, which Sail does not count."""
    if (given := os.environ.get(MEMORY_LIMIT, "")).isdecimal():
        return int(given)
    if _SETTING not in config:
        return machine_memory() // 2
    if not (size := re.fullmatch(r"([0-9]+)(?:([kmgt])b?)?", config[_SETTING].strip().lower())):
        raise NeedsSpark(f"the setting {_SETTING}")
    return min(int(size[1]) << 10 * " kmgt".index(size[2] or "m"), machine_memory() * 3 // 4)
