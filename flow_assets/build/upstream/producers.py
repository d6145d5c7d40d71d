"""Finds the target, job and arguments behind each partition that a step reads."""

from __future__ import annotations

import math
from collections.abc import Collection, Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import cast

from flow_assets.build.fingerprint import deciding_reads
from flow_assets.build.lifecycle.job_run import Step
from flow_assets.build.upstream.snapshot_sources import snapshot_sources
from flow_assets.build.upstream.staleness import staleness_of
from flow_assets.build.writing_target import WritingTarget
from flow_assets.common.errors import BuildError
from flow_assets.core.decision import Staleness
from flow_assets.core.execution import Inputs
from flow_assets.core.relations.base import Relation, StoredPartition
from flow_assets.core.relations.destination import Mode
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from flow_assets.storage.build_record import BuildRecord
from loader.catalog import Asset, Catalog
from loader.entities import IfMissing, Read
from loader.errors import FlowAssetsError, ProjectError
from loader.jobs import Arguments, Job
from loader.resources import Resource, ResourceIndex
from loader.windows import Same, arguments_at

Key = tuple[Asset, str | None]


@dataclass(frozen=True)
class Producer:
    step: Step
    """The step has the job and the arguments that the partition was built with."""
    is_absent: bool = False
    """Whether it is a partition of the running backfill that has not been built yet."""
    earlier: tuple[str, BuildRecord] | None = None
    """The commit and record of a dynamic overwrite that is not the target's latest."""

    @property
    def key(self) -> Key:
        return self.step.asset, self.earlier[0] if self.earlier else self.step.partition

    def step_in(self, job: Job) -> Step | None:
        """The step that builds the partition in that job. None if the job cannot, or Dagster lacks the partition."""
        asset, arguments = self.step.asset, self.step.arguments
        # An earlier dynamic overwrite may replace what a later one has written.
        if self.earlier or job.name not in asset.templates:
            return None
        if asset.partitioning.holding([arguments]) != asset.partitioning:
            return None
        with suppress(ProjectError):
            return _step(asset, job, arguments)
        return None


def _step(asset: Asset, job: Job, given: Arguments) -> Step:
    arguments = job.defaults() | {name: value for name, value in given.items() if name in job.parameters}
    target = asset.target.scope.project.scope(job, arguments).entity("target", asset.target.name)
    target.provides(), target.requires()
    return Step(asset, target, arguments, is_requested=False)


def _step_of(record: BuildRecord, asset: Asset, job: Job, given: Arguments) -> Step:
    """The step that wrote the record. `given` has the arguments that it lacks, such as secrets."""
    job = asset.templates[record.job].job if record.job in asset.templates else job
    return _step(asset, job, given | _parsed(record, job))


class Producers:
    def __init__(self, catalog: Catalog, runtime: Runtime, backfill: Collection[str]) -> None:
        self._catalog, self._runtime, self._backfill = catalog, runtime, backfill
        self._snapshot_sources = cache(lambda asset: snapshot_sources(asset.template))
        self._in_backfill: dict[Asset, ResourceIndex[Step]] = {}

    @cached_property
    def _assets(self) -> ResourceIndex[Asset]:
        index: ResourceIndex[Asset] = ResourceIndex()
        for asset in self._catalog.assets.values():
            for place in () if asset.target.only_removes else asset.target.provides():
                index.add(place, asset)
        return index

    def is_followed(self, target: Target) -> bool:
        with suppress(FlowAssetsError):
            return target.follows_inputs(self._runtime)
        return False

    def staleness(self, writer: Producer) -> Staleness:
        target, snapshots = writer.step.target, self._snapshot_sources(writer.step.asset)
        if writer.earlier:
            return staleness_of(cast(WritingTarget, target), self._runtime, snapshots, writer.earlier[1])
        return target.staleness(self._runtime, snapshots)

    def is_snapshot_of(self, reader: Step, source: Step) -> bool:
        labels = self._snapshot_sources(reader.asset)
        places = [
            place for read in reader.target.reads() if read.relation.label in labels for place in read.resources()
        ]
        return any(ours.overlaps(theirs) for ours in places for theirs in source.target.provides())

    def _is_mere_snapshot(self, asset: Asset) -> bool:
        """Whether the asset reads the same sources for every partition."""
        return bool(self._snapshot_sources(asset)) and not any(place.parameters for place in asset.target.requires())

    def behind(self, reader: Step, job: Job, known: Container[Key]) -> Iterator[Producer]:
        """The producers of what a step reads, if they follow their inputs. `known` ones are not examined again."""
        target = reader.target
        for read in deciding_reads(target) if isinstance(target, WritingTarget) else target.reads():
            places = read.resources()
            for asset in dict.fromkeys(asset for place in places for asset in self._assets.overlapping(place)):
                own_job = job if job.name in asset.templates else asset.template.job
                seen: set[str | None] = set()
                for arguments in self._arguments(reader, read, asset, own_job):
                    if (partition := asset.partitioning.key(arguments)) in seen:
                        continue
                    seen.add(partition)
                    if (asset, partition) in known:
                        yield Producer(Step(asset, cast(Target, asset.target), arguments))
                    elif step := self._as_built(asset, own_job, arguments):
                        yield Producer(step)
                    else:
                        seen.discard(partition)
                yield from self._earlier(reader, read, asset, own_job)
                if self._backfill and asset.partitioning == reader.asset.partitioning and len(seen) < _wanted(read):
                    yield from self._absent(reader, places, asset, own_job, seen)

    def _earlier(self, reader: Step, read: Read, asset: Asset, job: Job) -> Iterator[Producer]:
        """The builds of a dynamic overwrite, before its latest, whose partitions the read holds."""
        if getattr(asset.target, "output_mode", None) is not Mode.OVERWRITE_DYNAMIC or asset.partitioning.dimensions:
            return
        with suppress(FlowAssetsError):
            latest = self._record(asset, job, reader.arguments)
            commits = {manifest.commit for manifest in Inputs(self._runtime.stores).snapshot(read).manifests}
            for commit, record in latest.earlier.items() if latest else ():
                if commit in commits:
                    yield Producer(_step_of(record, asset, job, reader.arguments), earlier=(commit, record))

    def _arguments(self, reader: Step, read: Read, asset: Asset, job: Job) -> Iterator[Arguments]:
        """The job arguments of each partition of the asset that the read may hold."""
        is_same = reader.asset.upstream.get(asset.name) == Same() and asset.partitioning == reader.asset.partitioning
        if is_same or not asset.partitioning.dimensions:
            yield reader.arguments
            return
        relation, template = cast(Relation, read.relation), asset.templates[job.name]
        for stored in self._stored(read):
            if (record := stored.record) and record.target != asset.target.name:
                continue
            selection = read.selection | {name: [value] for name, value in stored.values.items()}
            with suppress(ProjectError):
                recorded = _parsed(record, job) if record else {}
                if recorded.keys() >= set(asset.partitioning.names):
                    found = [recorded]
                else:
                    found = [each for place in relation.resources(selection) if (each := arguments_at(place, template))]
                yield from (reader.arguments | each for each in found if asset.partitioning.key(each))

    def _stored(self, read: Read) -> Collection[StoredPartition]:
        """The selected partitions that exist. Where the relation cannot list them, one stands for all."""
        inputs, read = Inputs(self._runtime.stores), replace(read, if_missing=IfMissing.EMPTY)
        # The reader's own build reports an input that cannot be listed.
        with suppress(BuildError):
            if inputs.is_absent(read):
                return []
            relation = cast(Relation, read.relation)
            if (stored := relation.stored_partitions(read.selection, inputs.snapshot(read), inputs.stores)) is not None:
                return stored
        return [StoredPartition({})]

    def _as_built(self, asset: Asset, job: Job, arguments: Arguments) -> Step | None:
        """The step that built the partition. None unless this target has written it, and follows its inputs."""
        if self._is_mere_snapshot(asset):
            return None
        with suppress(FlowAssetsError):
            record = self._record(asset, job, arguments)
            step = _step_of(record, asset, job, arguments) if record else _step(asset, job, arguments)
            is_built = bool(record) or not isinstance(step.target, WritingTarget)
            return step if is_built and self.is_followed(step.target) else None
        return None

    def _record(self, asset: Asset, job: Job, arguments: Arguments) -> BuildRecord | None:
        # The template stands in for an argument that only the record knows.
        scope = asset.templates[job.name].target.scope.with_values(arguments)
        if not isinstance(target := scope.entity("target", asset.target.name), WritingTarget):
            return None
        record = target.published(self._runtime.stores).record
        is_own = record and record.target == target.name and record.project in (None, target.scope.project.name)
        return record if is_own else None

    def _absent(
        self, reader: Step, places: list[Resource], asset: Asset, job: Job, present: Container[str | None]
    ) -> Iterator[Producer]:
        """The partitions that another run of the backfill is going to build, perhaps only after this one."""
        if asset not in self._in_backfill:
            self._in_backfill[asset] = index = ResourceIndex[Step]()
            for key in self._backfill:
                with suppress(FlowAssetsError, ValueError):
                    step = _step(asset, job, reader.arguments | asset.partitioning.arguments(key, job.parameters))
                    index.add(step.target.provides()[0], step)
        for step in dict.fromkeys(step for place in places for step in self._in_backfill[asset].overlapping(place)):
            if step.partition not in present and self.is_followed(step.target):
                yield Producer(step, is_absent=True)


def _wanted(read: Read) -> int:
    """Counts the partitions that the read names."""
    return math.prod(map(len, read.selection.values())) if read.selection else 0


def _parsed(record: BuildRecord, job: Job) -> Arguments:
    return job.parse_arguments(
        {name: text for name, text in (record.arguments or {}).items() if name in job.parameters}
    )
