"""Finds the definitions that have to run on Spark, whatever their SQL is."""

from contextlib import suppress

from flow_assets.engines.choice import current_attempt
from flow_assets.engines.fallback import NeedsSpark
from loader.entities import definitions_behind
from loader.errors import FlowAssetsError
from loader.kinds import Entity
from loader.models import walk

_OUR_KINDS = ("flow_assets.", "loader.")


def why_definitions_need_spark(uses: object) -> str | None:
    """Looks at the definitions in `uses`, and at all that they name."""
    # The work itself reports a definition that is broken.
    with suppress(FlowAssetsError):
        for entity in (part for each in [uses, *definitions_behind(uses)] for part in walk(each)):
            if isinstance(entity, Entity) and (cause := _cause(entity)):
                return NeedsSpark(cause, entity.origin.location).reason
    return None


def require_engine_for(entity: Entity) -> None:
    """For work that comes upon its definitions as it goes. Those that are written inside the entity count too."""
    if current_attempt().on_sail:
        for part in walk(entity):
            if isinstance(part, Entity) and (cause := _cause(part)):
                raise NeedsSpark(cause, part.origin.location)


def _cause(entity: Entity) -> str | None:
    """A plug-in's kind needs Spark unless its own class says otherwise, even if it extends one of ours."""
    kind = type(entity)
    is_declared = kind.__module__.startswith(_OUR_KINDS) or "why_spark" in vars(kind)
    return entity.why_spark() if is_declared else f"the plug-in kind `{entity.kind}`"
