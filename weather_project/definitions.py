"""The project's code location, for `dagster dev`."""

import subprocess
import sys
from pathlib import Path

from flow_assets import load_definitions

PROJECT = Path(__file__).parent
SAMPLE_DATA = PROJECT / "data" / "isd"

# So that Materialize has something to read in a fresh checkout.
if not SAMPLE_DATA.exists():
    subprocess.run([sys.executable, PROJECT / "generate.py", SAMPLE_DATA], check=False)

defs = load_definitions(PROJECT)
