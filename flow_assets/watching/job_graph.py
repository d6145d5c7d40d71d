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
    """`parameters` hold for every job that has one of that name."""

    def __init__(self, catalog: Catalog, job: Job, parameters: Mapping[str, str | FromEnvironment]) -> None:
        self.catalog, self.job, self.parameters = catalog, job, parameters

    def parameters_of(self, job: Job) -> dict[str, str | FromEnvironment]:
        return {name: value for name, value in self.parameters.items() if name in job.parameters}

    def _arguments_of(self, job: Job) -> Arguments:
        """A secret that is not set here is left to the run, which names the variable."""
        texts = {}
        for name, value in self.parameters_of(job).items():
            if isinstance(value, str):
                texts[name] = str(value)
            elif value.env in os.environ:
                texts[name] = argument_from_environment(name, value.env)
        return job.parse_arguments(texts)

    @cached_property
    def first(self) -> list[Asset]:
        """The job's assets that read a source, or a topic, to which anyone may send."""
        assets = self.catalog.assets_of(self.job).values()
        return [asset for asset in assets if topics_read_by(asset.target) or (asset.sources and not _appends(asset))]

    @cached_property
    def topic_readers(self) -> list[SourceReader]:
        """Of the first ones. Only messages make them build, so their other sources are not watched."""
        return [self.readers[asset.name] for asset in self.first if topics_read_by(asset.target)]

    @cached_property
    def readers(self) -> dict[str, SourceReader]:
        """Those and everything downstream, upstream first."""
        assets = self.catalog.assets
        readers: dict[str, SourceReader] = {}
        first = {asset.name for asset in self.first}
        for name in TopologicalSorter({n: a.upstream.keys() - {n} for n, a in assets.items()}).static_order():
            asset = assets[name]
            jobs = [self.catalog.jobs[job] for job in (self.job.name, *asset.sketches) if job in self.catalog.jobs]
            job = next((job for job in jobs if job.name in asset.sketches), None)
            if job and (name in first or (not _appends(asset) and asset.upstream.keys() & readers.keys())):
                readers[name] = SourceReader(asset, job, self._arguments_of(job))
        return readers

    @cached_property
    def sources(self) -> dict[str, tuple[WatchedSource, list[SourceReader]]]:
        writers = Writers({name: asset.target for name, asset in self.catalog.assets.items()})
        sources: dict[str, tuple[WatchedSource, list[SourceReader]]] = {}
        for reader in (self.readers[asset.name] for asset in self.first):
            for read, examples in () if reader in self.topic_readers else reader.reads:
                if not writers.of(read.resources()) and (source := source_of(read, examples)):
                    readers = sources.setdefault(source.name, (source, []))[1]
                    readers += [] if reader in readers else [reader]
        return sources

    def below(self, name: str) -> list[SourceReader]:
        return [r for r in self.readers.values() if name in r.asset.upstream and not _appends(r.asset)]

    @cached_property
    def above(self) -> dict[str, dict[str, bool]]:
        """Each asset's ancestors, and whether only their partition of the same key leads to it."""
        above: dict[str, dict[str, bool]] = {}
        for name, reader in self.readers.items():
            ancestors = above[name] = {}
            for parent, window in reader.asset.upstream.items():
                if parent in self.readers and parent != name:
                    aligned = self.readers[parent].partitioning == reader.partitioning and isinstance(window, Same)
                    for ancestor, so_far in [(parent, True), *above[parent].items()]:
                        in_step = aligned and so_far and ancestor not in self.readers[ancestor].asset.upstream
                        ancestors[ancestor] = ancestors.get(ancestor, True) and in_step
        return above

    def side_inputs(self, name: str) -> list[SourceReader]:
        """The unpartitioned assets that the job needs on its way down from `name`, and that `name` does not feed."""
        reached = {other for other in self.readers if other == name or name in self.above[other]}
        needed = {above for other in reached if self.readers[other].job is self.job for above in self.above[other]}
        readers = (reader for other, reader in self.readers.items() if other in needed - reached)
        return [reader for reader in readers if not reader.partitioning.dimensions and not _appends(reader.asset)]

    def knows(self, item: AssetPartition) -> bool:
        return item.asset in self.readers and self.readers[item.asset].is_near(item.key)


def stored_keys(reader: SourceReader, stores: Stores) -> Iterator[str]:
    """The partitions that have a folder, where their paths spell them. Dagster's history may be younger than they."""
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
        yield from filter(None, (reader.key_spelled(template, Resource(escape_glob(folder))) for folder in folders))
