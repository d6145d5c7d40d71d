"""The part of the asset graph that one job's sensor looks after."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from graphlib import TopologicalSorter

from flow_assets.build.writing_target import WritingTarget
from flow_assets.core.relations.destination import Mode
from flow_assets.storage.store import is_hidden, join
from flow_assets.storage.stores import Stores
from flow_assets.watching.cursor import AssetPartition
from flow_assets.watching.readers import SourceReader
from flow_assets.watching.sources import WatchedSource, source_of, topics_read_by
from loader.catalog import Asset, Catalog
from loader.given_values import FromEnvironment
from loader.graph import Writers
from loader.jobs import Arguments, Job, argument_from_environment
from loader.resources import Resource, escape_glob, glob_pattern
from loader.templating.unknown import is_unknown
from loader.windows import Same


def _appends(asset: Asset) -> bool:
    """Whether each build adds rows, new or not. A message is taken only once."""
    target = asset.target
    return isinstance(target, WritingTarget) and target.output_mode is Mode.APPEND and not topics_read_by(target)


class JobGraph:
    """The assets that a job's sensor rebuilds. Each of `parameters` applies to every job that declares it."""

    def __init__(self, catalog: Catalog, job: Job, parameters: Mapping[str, str | FromEnvironment]) -> None:
        self.catalog, self.job, self.parameters = catalog, job, parameters

    def parameters_of(self, job: Job) -> dict[str, str | FromEnvironment]:
        return {name: value for name, value in self.parameters.items() if name in job.parameters}

    def _arguments_of(self, job: Job) -> Arguments:
        """Parses the job's arguments. An unset environment variable is left for the run to report."""
        texts = {}
        for name, value in self.parameters_of(job).items():
            if isinstance(value, str):
                texts[name] = str(value)
            elif value.env in os.environ:
                texts[name] = argument_from_environment(name, value.env)
        return job.parse_arguments(texts)

    @cached_property
    def entry_assets(self) -> list[Asset]:
        """The job's assets that read a source, or a topic, to which anyone may send."""
        assets = self.catalog.assets_of(self.job).values()
        return [asset for asset in assets if topics_read_by(asset.target) or (asset.sources and not _appends(asset))]

    @cached_property
    def topic_readers(self) -> list[SourceReader]:
        """The entry assets that read a topic. Only messages trigger them, so their files are not watched."""
        return [self.readers[asset.name] for asset in self.entry_assets if topics_read_by(asset.target)]

    @cached_property
    def readers(self) -> dict[str, SourceReader]:
        """The entry assets and everything downstream of them, in build order."""
        assets = self.catalog.assets
        readers: dict[str, SourceReader] = {}
        first = {asset.name for asset in self.entry_assets}
        for name in TopologicalSorter({n: a.upstream.keys() - {n} for n, a in assets.items()}).static_order():
            asset = assets[name]
            jobs = [self.catalog.jobs[job] for job in (self.job.name, *asset.templates) if job in self.catalog.jobs]
            job = next((job for job in jobs if job.name in asset.templates), None)
            if job and (name in first or (not _appends(asset) and asset.upstream.keys() & readers.keys())):
                readers[name] = SourceReader(asset, job, self._arguments_of(job))
        return readers

    @cached_property
    def sources(self) -> dict[str, tuple[WatchedSource, list[SourceReader]]]:
        writers = Writers({name: asset.target for name, asset in self.catalog.assets.items()})
        sources: dict[str, tuple[WatchedSource, list[SourceReader]]] = {}
        for reader in (self.readers[asset.name] for asset in self.entry_assets):
            for read, examples in () if reader in self.topic_readers else reader.reads:
                if not writers.of(read.resources()) and (source := source_of(read, examples)):
                    readers = sources.setdefault(source.name, (source, []))[1]
                    readers += [] if reader in readers else [reader]
        return sources

    def downstream(self, name: str) -> list[SourceReader]:
        return [r for r in self.readers.values() if name in r.asset.upstream and not _appends(r.asset)]

    @cached_property
    def ancestors(self) -> dict[str, dict[str, bool]]:
        """Each asset's ancestors, and whether only their partition of the same key leads to it."""
        above: dict[str, dict[str, bool]] = {}
        for name, reader in self.readers.items():
            ancestors = above[name] = {}
            for parent, window in reader.asset.upstream.items():
                if parent in self.readers and parent != name:
                    aligned = self.readers[parent].partitioning == reader.partitioning and isinstance(window, Same)
                    for ancestor, so_far in [(parent, True), *above[parent].items()]:
                        same_key = aligned and so_far and ancestor not in self.readers[ancestor].asset.upstream
                        ancestors[ancestor] = ancestors.get(ancestor, True) and same_key
        return above

    def side_inputs(self, name: str) -> list[SourceReader]:
        """The unpartitioned assets that the job needs on its way down from `name`, and that `name` does not feed."""
        reached = {other for other in self.readers if other == name or name in self.ancestors[other]}
        needed = {above for other in reached if self.readers[other].job is self.job for above in self.ancestors[other]}
        readers = (reader for other, reader in self.readers.items() if other in needed - reached)
        return [reader for reader in readers if not reader.partitioning.dimensions and not _appends(reader.asset)]

    def knows(self, item: AssetPartition) -> bool:
        return item.asset in self.readers and self.readers[item.asset].is_near(item.key)


def stored_keys(reader: SourceReader, stores: Stores) -> Iterator[str]:
    """Lists the partition keys that have an output folder, since Dagster's history may not know them all."""
    if not isinstance(reader.target, WritingTarget):
        return
    if not reader.partitioning.dimensions:
        yield from [""] if reader.target.destination(stores).published().loaded else []
        return
    for template in reader.target.provides()[:1]:
        segments = template.segments
        fixed = next((index for index, segment in enumerate(segments) if is_unknown(segment)), 0)
        if not fixed or (not (root := "/".join(segments[:fixed])).startswith("/") and fixed < 3):
            return
        folders, store = [root], stores.of(root)
        for pattern in map(glob_pattern, segments[fixed:]):
            listed = ((folder, store.entries(folder)) for folder in folders)
            folders = [
                join(folder, name)
                for folder, entries in listed
                for name in (entries.folders if entries else ())
                if pattern.fullmatch(name) and not is_hidden(name)
            ]
        yield from filter(None, (reader.key_in_path(template, Resource(escape_glob(folder))) for folder in folders))
