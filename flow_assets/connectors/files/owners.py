"""Says which projects own a relation's files, and so may delete them."""

from flow_assets.storage.ownership import HIVE_FILES, Owner, spark_files
from flow_assets.storage.stores import Stores
from loader.entities import Relation


def owner_of_files(relation: Relation, file_format: str, stores: Stores) -> Owner:
    return Owner(_projects(relation, stores), stores.take_over, spark_files(file_format))


def owner_of_table(relation: Relation, stores: Stores) -> Owner:
    return Owner(_projects(relation, stores), stores.take_over, HIVE_FILES, needs_marker=False)


def _projects(relation: Relation, stores: Stores) -> set[str]:
    """A relation of an imported project is written by that project's targets, or by the importer's."""
    return {relation.scope.project.name, stores.project.name}
