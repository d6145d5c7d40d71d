"""The code location of `flow-assets ui`, which passes its options through the environment."""

import json
import os

from flow_assets.orchestration.definitions import load_definitions
from flow_assets.orchestration.ui import OPTIONS_VARIABLE

defs = load_definitions(**json.loads(os.environ[OPTIONS_VARIABLE]))
