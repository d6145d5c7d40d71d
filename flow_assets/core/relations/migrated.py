"""The base class of tables and views, which the create phase makes and migrates."""

from typing import Annotated

from flow_assets.core.relations.base import Relation
from flow_assets.core.relations.migration import MigrationPolicy, MigrationStrategy
from loader.errors import located
from loader.models import Mark

_DEFAULTS = "flowman.default.relation."


class MigratedRelation(Relation):
    migration_policy: Annotated[MigrationPolicy | None, Mark.COSMETIC] = None
    """`relaxed` (the default) changes only what the declared rows need. `strict` also drops and narrows."""
    migration_strategy: Annotated[MigrationStrategy | None, Mark.COSMETIC] = None
    """`alter` (the default), `never`, `fail`, or `alter_replace` and `replace`, which may drop the table."""

    @property
    def policy(self) -> MigrationPolicy:
        with located(None, f"setting '{_DEFAULTS}migrationPolicy'"):
            return self.migration_policy or MigrationPolicy.parse(self._default("migrationPolicy", "relaxed"))

    @property
    def strategy(self) -> MigrationStrategy:
        with located(None, f"setting '{_DEFAULTS}migrationStrategy'"):
            return self.migration_strategy or MigrationStrategy.parse(self._default("migrationStrategy", "alter"))

    def _default(self, key: str, fallback: str) -> str:
        return self.scope.project.config.get(_DEFAULTS + key, "").strip() or fallback
