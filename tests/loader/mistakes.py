"""What `check` finds, without a process of its own."""

from flow_assets.kinds import open_project
from flow_assets.storage.stores import Stores
from loader.errors import distinct
from loader.inspection import find_mistakes
from loader.project import Overrides


def mistakes(shop):
    """Each as `file:line: entity: message`, with the file's bare name."""
    errors = []
    project = open_project(shop.folder, Overrides(shop.environment, shop.config, shop.profiles), errors)
    errors += find_mistakes(project, lambda target: target.validate_use(Stores(project)))
    return [
        f"{error.location.file.rpartition('/')[2]}:{error.location.line}: {error.entity}: {error.message}"
        for error in distinct(errors)
    ]
