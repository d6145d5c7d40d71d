"""The lineage of an asset: its columns' sources, as columns of the assets upstream."""

import logging
from collections.abc import Iterator, Sequence
from typing import cast

from flow_assets.core.lineage.columns import SourceColumn
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.target import Target
from loader import entities
from loader.catalog import Asset, AssetColumn, Catalog, Lineage
from loader.entities import Read
from loader.templating.unknown import is_unknown

log = logging.getLogger(__name__)


class AssetLineage:
    """Works out the column lineage of assets. It never raises: what cannot be traced is left out."""

    def __init__(self, catalog: Catalog, tracer: Tracer | None = None) -> None:
        self._catalog, self._tracer = catalog, tracer or Tracer()

    def declared(self, asset: Asset) -> Lineage:
        """Trace an asset from the definitions alone."""
        return self.of(asset, asset.target, ())

    def of(self, asset: Asset, target: entities.Target, written: Sequence[str]) -> Lineage:
        """Trace an asset by its `target` as rendered for a run. `written` names the output's columns, if known."""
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
            stored = self._tracer.declared_names(output.relation) or [column.name for column in columns.visible]
            written = [*(name for name in stored if name.lower() not in map(str.lower, keys)), *keys]
        # The target gives a static partition's values, whatever the rows hold.
        constants = {key.lower() for key in output.selection}
        sources = {name: columns.get(name).sources for name in written if name and name.lower() not in constants}
        reads = {source.read for found in sources.values() for source in found}
        feeders = {
            read: {name: self._columns_of(name, read) for name in self._catalog.assets_behind(asset, read)}
            for read in reads
        }

        def upstream(source: SourceColumn) -> Iterator[AssetColumn]:
            for name, theirs in feeders[source.read].items():
                if column := source.column if theirs is None else theirs.get(source.column.lower()):
                    yield AssetColumn(name, column)

        lineage = {name: sorted({c for source in found for c in upstream(source)}) for name, found in sources.items()}
        return {name: found for name, found in lineage.items() if found and not is_unknown(name)}

    def _columns_of(self, name: str, read: Read) -> dict[str, str] | None:
        """Return an asset's columns by lower-case name, if it writes the read data through a different relation."""
        written = self._catalog.assets[name].target.written() if name in self._catalog.assets else None
        if written is None or written.relation.label == read.relation.label:
            return None
        names, keys = self._tracer.declared_names(written.relation), written.relation.partition_keys()
        return None if names is None else {column.lower(): column for column in [*names, *(key.name for key in keys)]}
