"""The code location of `flow-assets ui`, which passes its options through the environment."""

import json
import os
from pathlib import Path

from flow_assets.common.garbage import collect_rarely
from flow_assets.orchestration.definitions import load_definitions
from flow_assets.orchestration.sqlite_pool import pool_connections
from flow_assets.orchestration.ui import OPTIONS_VARIABLE

# Each run is a process that loads this module.
collect_rarely()
pool_connections(Path(os.environ["DAGSTER_HOME"]))
defs = load_definitions(**json.loads(os.environ[OPTIONS_VARIABLE]))
