"""The lineage of an asset: its columns' sources, as columns of the assets upstream."""

import logging
from collections.abc import Iterator, Sequence
from typing import cast

from flow_assets.lineage.columns import Source
from flow_assets.lineage.tracer import Tracer
from flow_assets.targets.base import Target
from loader import entities
from loader.catalog import Asset, AssetColumn, Catalog, Lineage
from loader.templating.unknown import is_unknown

log = logging.getLogger(__name__)


class AssetLineage:
    """Never raises: what cannot be told is left out."""

    def __init__(self, catalog: Catalog, tracer: Tracer | None = None) -> None:
        self._catalog, self._tracer = catalog, tracer or Tracer()

    def declared(self, asset: Asset) -> Lineage:
        """From the definitions alone."""
        return self.of(asset, asset.target, ())

    def of(self, asset: Asset, target: entities.Target, written: Sequence[str]) -> Lineage:
        """`target` is the asset's, rendered for a run. `written` names the columns of its output, if known."""
        try:
            return self._trace(asset, cast(Target, target), written)
        except Exception:
            log.debug("no lineage for %s", target.label, exc_info=True)
            return {}

    def _trace(self, asset: Asset, target: Target, written: Sequence[str]) -> Lineage:
        if (output := target.written()) is None:
            return {}
        columns, keys = target.lineage(self._tracer), [key.name for key in output.relation.partition_keys()]
        if not written:
            stored = self._tracer.stored_names(output.relation) or [column.name for column in columns.visible]
            written = [*(name for name in stored if name.lower() not in map(str.lower, keys)), *keys]
        # The target gives a static partition's values, whatever the rows hold.
        constants = {key.lower() for key in output.selection}
        sources = {name: columns.get(name).sources for name in written if name and name.lower() not in constants}
        reads = {source.read for found in sources.values() for source in found}
        feeders = {read: self._catalog.assets_behind(asset, read) for read in reads}
        lineage = {
            name: sorted({column for source in found for column in self._upstream(source, feeders[source.read])})
            for name, found in sources.items()
        }
        return {name: upstream for name, upstream in lineage.items() if upstream and not is_unknown(name)}

    def _upstream(self, source: Source, feeders: list[str]) -> Iterator[AssetColumn]:
        for name in feeders:
            written = self._catalog.assets[name].target.written() if name in self._catalog.assets else None
            # The writer may know the place as another relation, with other columns.
            is_other = written and written.relation.label != source.read.relation.label
            names = self._tracer.stored_names(written.relation) if written and is_other else None
            if written and names is not None:
                names = [*names, *(key.name for key in written.relation.partition_keys())]
                yield from (AssetColumn(name, column) for column in names if column.lower() == source.column.lower())
            else:
                yield AssetColumn(name, source.column)
