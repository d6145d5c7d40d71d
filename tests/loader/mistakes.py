"""What `check` finds, without a process of its own."""

from flow_assets.cli.project import all_mistakes
from flow_assets.kinds.registry import open_project
from loader.project import Overrides


def mistakes(shop):
    """Each as `file:line: entity: message`, with the file's bare name."""
    errors = []
    project = open_project(shop.folder, Overrides(shop.environment, shop.config, shop.profiles), errors)
    return [
        f"{error.location.file.rpartition('/')[2]}:{error.location.line}: {error.entity}: {error.message}"
        for error in all_mistakes(project, errors)
    ]
