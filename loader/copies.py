"""What the kind `template` of relations and of targets shares."""

from loader.assignments import Assignment
from loader.kinds import Entity


class Copy(Entity):
    """Stands for another entity, which the field called like the category names."""

    environment: list[Assignment] = []
    """Variables, as `name=value`. They outrank all others."""

    def resolved(self) -> Entity:
        own = {name: getattr(self, name) for name in self.model_fields_set - {"kind", "environment"}}
        copy: Entity = self.scope.copy_of(self.category, own.pop(self.category).strip(), self.environment, self.name)
        return copy.overlaid(own, self.origin.location)
