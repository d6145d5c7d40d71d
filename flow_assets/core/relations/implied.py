"""Relations that a target or a dataset stands for, without naming one."""

from typing import TypeVar

from flow_assets.core.relations.base import Relation
from loader.errors import located
from loader.models import Model

R = TypeVar("R", bound=Relation)


def implied_by(owner: Model, relation: R) -> R:
    """Validates the relation, and makes its errors point to the owner's file and line."""
    relation._origin = owner.origin
    with located(owner.origin.location, owner.origin.entity):
        relation.validate_definition()
    return relation
