"""Makes Dagster show a partition as missing once its data has been removed.

Open-source Dagster can wipe only a whole asset, which would hide the history of all its partitions. So the partition's
materializations are detached from the asset in Dagster's index. They stay in their runs' logs; observations stay.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import dagster as dg
import sqlalchemy as db

from flow_assets.orchestration.reported_versions import ReportedVersions
from loader.assets import AssetGraph
from loader.catalog import Asset
from loader.errors import FlowAssetsError
from loader.resources import Resource

_EVENTS = db.table("event_logs", db.column("asset_key"), db.column("partition"), db.column("dagster_event_type"))
_ASSETS = db.table("asset_keys", db.column("asset_key"), db.column("last_materialization"), db.column("last_run_id"))
# A planned or failed one that was left alone would show the partition as failed.
_ATTEMPTS = ["ASSET_MATERIALIZATION", "ASSET_MATERIALIZATION_PLANNED", "ASSET_FAILED_TO_MATERIALIZE"]
_KEYS_PER_STATEMENT = 500


def show_as_missing(instance: dg.DagsterInstance, graph: AssetGraph, emptied: Sequence[Resource]) -> None:
    recorded = ReportedVersions(Path(instance.root_directory))
    for asset in graph.catalog.assets.values() if emptied else ():
        key = graph.key(asset.name)
        if asset.target.only_removes or not any(a.overlaps(b) for a in asset.target.provides()[:1] for b in emptied):
            continue
        built = sorted(instance.get_materialized_partitions(key)) if asset.partitioning.dimensions else [None]
        if gone := [partition for partition in built if _lies_in(asset, partition, emptied)]:
            _forget(instance, key, [partition for partition in gone if partition])
            for partition in gone:
                recorded.note(tuple(key.path), partition, None)


def _lies_in(asset: Asset, partition: str | None, places: Sequence[Resource]) -> bool:
    target = asset.target
    # A key that today's definitions do not know is left as it is.
    with suppress(FlowAssetsError, ValueError):
        if partition:
            arguments = asset.partitioning.arguments(partition, asset.sketch.job.parameters)
            target = target.scope.with_values(arguments).entity("target", target.name)
        return any(place.holds(target.provides()[0]) for place in places)
    return False


def _forget(instance: dg.DagsterInstance, key: dg.AssetKey, partitions: Sequence[str]) -> None:
    """With no `partitions`, the asset has none."""
    transaction = getattr(instance.event_log_storage, "index_transaction", None)
    if transaction is None:
        # Dagster+ has no database to reach, and can wipe partitions.
        return instance.wipe_asset_partitions(key, partitions) if partitions else instance.wipe_assets([key])
    attempts = db.update(_EVENTS).where(_EVENTS.c.asset_key == key.to_string())
    detach = attempts.where(_EVENTS.c.dagster_event_type.in_(_ATTEMPTS)).values(asset_key=None)
    batches = [
        partitions[start : start + _KEYS_PER_STATEMENT] for start in range(0, len(partitions), _KEYS_PER_STATEMENT)
    ]
    with transaction() as connection:
        for statement in [detach.where(_EVENTS.c.partition.in_(batch)) for batch in batches] or [detach]:
            connection.execute(statement)
        # Dagster then looks the latest one up among those that are left.
        latest = db.update(_ASSETS).where(_ASSETS.c.asset_key == key.to_string())
        connection.execute(latest.values(last_materialization=None, last_run_id=None))
    return instance.wipe_asset_cached_status([key])
