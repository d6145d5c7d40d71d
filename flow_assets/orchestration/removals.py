"""Records in Dagster that a partition's data was removed.

Open-source Dagster cannot wipe one partition, so it goes on showing it as materialized. The partition gets an
observation for people to see. Sensors read the removals from a key of their own, where they are quick to find.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

import dagster as dg

from flow_assets.orchestration.reported_versions import ReportedVersions
from loader.assets import AssetGraph
from loader.catalog import Asset, key_part
from loader.errors import FlowAssetsError
from loader.resources import Resource

_PAGE = 1000


def report_removals(instance: dg.DagsterInstance, graph: AssetGraph, emptied: Sequence[Resource]) -> None:
    versions = ReportedVersions(Path(instance.root_directory))
    for asset in graph.catalog.assets.values() if emptied else ():
        key = graph.key(asset.name)
        if asset.target.only_removes or not any(a.overlaps(b) for a in asset.target.provides()[:1] for b in emptied):
            continue
        if gone := sorted(p for p in built_partitions(instance, graph, asset) if _lies_in(asset, p, emptied)):
            listed = {"format_version": dg.MetadataValue.int(1), "partitions": dg.MetadataValue.json(gone)}
            instance.report_runless_asset_event(dg.AssetObservation(_removals_key(graph), None, listed, asset.name))
        for partition in (partition or None for partition in gone):
            versions.note(tuple(key.path), partition, None)
            removal = dg.AssetObservation(key, "The data was removed.", {"removed": True}, partition)
            instance.report_runless_asset_event(removal)


def built_partitions(instance: dg.DagsterInstance, graph: AssetGraph, asset: Asset) -> set[str]:
    """The keys that were materialized and not removed since. An asset without partitions has the key ''."""
    key = graph.key(asset.name)
    if asset.partitioning.dimensions:
        built = dict(instance.get_latest_storage_id_by_partition(key, dg.DagsterEventType.ASSET_MATERIALIZATION))
    else:
        latest = instance.fetch_materializations(key, 1).records
        built = {"": latest[0].storage_id} if latest else {}
    return built.keys() - {p for event_id, p in _removals(instance, graph, asset) if event_id > built.get(p, 0)}


def _removals_key(graph: AssetGraph) -> dg.AssetKey:
    """The key that has one observation for each removal, with the asset's name as its partition."""
    return dg.AssetKey([key_part(graph.catalog.project.name), "_removals"])


def _removals(instance: dg.DagsterInstance, graph: AssetGraph, asset: Asset) -> Iterator[tuple[int, str]]:
    """Yields each removed partition of the asset, after the id of the event that tells of it."""
    chosen, cursor, has_more = dg.AssetRecordsFilter(_removals_key(graph), [asset.name]), None, True
    while has_more:
        records, cursor, has_more = instance.fetch_observations(chosen, _PAGE, cursor)
        for record in records:
            listed = cast(dg.AssetObservation, record.asset_observation).metadata["partitions"]
            yield from ((record.storage_id, partition) for partition in cast(list[str], listed.value))


def _lies_in(asset: Asset, partition: str, places: Sequence[Resource]) -> bool:
    target = asset.target
    # A key that today's definitions do not know is left as it is.
    with suppress(FlowAssetsError, ValueError):
        if partition:
            arguments = asset.partitioning.arguments(partition, asset.template.job.parameters)
            target = target.scope.with_values(arguments).entity("target", target.name)
        return any(place.holds(target.provides()[0]) for place in places)
    return False
