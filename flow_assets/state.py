"""Where a project keeps what can be lost without losing data."""

import os
from pathlib import Path

from loader.project import Project


def state_folder(project: Project) -> Path:
    return Path(os.environ.get("FLOW_ASSETS_HOME") or project.basedir / ".flow-assets").absolute()
