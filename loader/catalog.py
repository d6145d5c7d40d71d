"""A project's assets and their dependencies, as plain data."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from loader.entities import Read, Relation, Selection, Target
from loader.errors import FlowAssetsError, ProjectError, Unconfigured, distinct, suggest
from loader.graph import Edge, Edges, TargetGraph, Writers, add_edge, break_cycles
from loader.job_templates import JobTemplate, TargetTemplate
from loader.jobs import Arguments, Job
from loader.partitioning import Partitioning
from loader.phases import Phase
from loader.project import Project
from loader.windows import Shifted, Window, window_between

log = logging.getLogger(__name__)
MAIN_JOB = "main"


class AssetColumn(NamedTuple):
    asset: str
    """Its name in the catalog."""
    column: str


Lineage = dict[str, list[AssetColumn]]
"""For each column of an asset, the upstream columns that its values come from."""


@dataclass(eq=False)
class Asset:
    """A target with one output location and one partitioning. Several jobs may share it."""

    name: str
    """The last part of the asset key."""
    partitioning: Partitioning
    templates: dict[str, TargetTemplate]
    """The target's template in each job that writes this asset. The first is used outside any job."""
    upstream: dict[str, Window] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)

    @classmethod
    def placeholder(cls, name: str, partitioning: Partitioning, templates: dict[str, TargetTemplate]) -> "Asset":
        """A key for observations, with no definition behind it."""
        return cls(key_part(name), partitioning, templates)

    @property
    def template(self) -> TargetTemplate:
        return next(iter(self.templates.values()))

    @property
    def target(self) -> Target:
        return self.template.target


@dataclass(frozen=True)
class JobRuns:
    """The runs that a command requests. The partition calendars are extended to include them."""

    job: Job
    runs: Sequence[Arguments]


class Catalog:
    """Raises for mistakes in the main job, or in the `wanted` one. Other broken jobs are left out with a warning."""

    def __init__(self, project: Project, wanted: JobRuns | None = None) -> None:
        self.project = project
        self.assets: dict[str, Asset] = {}
        self.sources: dict[str, Relation] = {}
        """The relations that no target writes, by the last part of their asset key."""
        self.replaced: dict[str, tuple[str, ...]] = {}
        """The key of another party's asset, for each source that one writes."""
        self.jobs: dict[str, Job] = {}
        self.wanted = wanted
        self._places: dict[tuple[object, ...], Asset] = {}
        self._in_job: dict[str, dict[str, Asset]] = {}
        self._listed: dict[str, dict[str, Asset]] = {}
        self._edges: Edges = {}
        self._add_jobs()
        self._add_targets_without_job()
        if wanted:
            self._extend_calendars(wanted)
        self._link()

    def key(self, name: str) -> tuple[str, ...]:
        return self.replaced.get(name) or (key_part(self.project.name), name)

    def replace_source(self, name: str, key: Sequence[str]) -> None:
        if name not in self.sources:
            known = f"Its external assets: {', '.join(self.sources) or 'none'}."
            raise ProjectError(
                f"the project '{self.project.name}' has no external asset '{name}'",
                hint=suggest(name, self.sources) or known,
            )
        self.replaced[name] = tuple(key)

    def assets_behind(self, asset: Asset, read: Read) -> list[str]:
        """The assets and sources upstream of `asset` that hold the rows of one of its reads."""
        places = read.resources()

        def holds(relation: Relation, selection: Selection) -> bool:
            return any(ours.overlaps(theirs) for theirs in relation.resources(selection) for ours in places)

        outputs = {name: self.assets[name].target.written() for name in asset.upstream}
        return [name for name, output in outputs.items() if output and holds(output.relation, output.selection)] or [
            name
            for name in asset.sources
            if self.sources[name].name == read.relation.name and holds(self.sources[name], {})
        ]

    def assets_of(self, job: Job) -> dict[str, Asset]:
        """Returns the assets that the job builds, by target name."""
        return self._in_job.get(job.name, {})

    @cached_property
    def ranks(self) -> dict[str, int]:
        """Each asset's place in the order of building: that of the job that is asked for, and then of the others."""
        asked_for = self.assets_of(self.wanted.job).values() if self.wanted else ()
        return {name: rank for rank, name in enumerate(dict.fromkeys([*(a.name for a in asked_for), *self.assets]))}

    def targets_of(self, job: Job) -> dict[str, Asset]:
        """Returns all of the job's targets in list order, including those that it does not build."""
        return self._listed.get(job.name, {})

    def by_partitioning(self, job: Job) -> dict[Partitioning, list[Asset]]:
        """The job's assets in the groups that can share a run. Unpartitioned ones are in every group."""
        assets = list(self.assets_of(job).values())
        partitionings = [asset.partitioning for asset in assets if asset.partitioning.dimensions]
        return {
            partitioning: [asset for asset in assets if asset.partitioning in (partitioning, Partitioning())]
            for partitioning in dict.fromkeys(partitionings or [asset.partitioning for asset in assets])
        }

    def _add_jobs(self) -> None:
        names = sorted(self.project.definitions["job"], key=lambda name: name != MAIN_JOB)
        required = self.wanted.job.name if self.wanted else names[0] if len(names) == 1 else MAIN_JOB
        # A job of an import is there only when it is asked for.
        for name in [*names, required] if "/" in required else names:
            try:
                job = self.wanted.job if self.wanted and self.wanted.job.name == name else self.project.job(name)
                self._add(job)
                self.jobs[name] = job
            except FlowAssetsError as error:
                if name == required:
                    raise
                is_expected = self.wanted or all(isinstance(each, Unconfigured) for each in distinct([error]))
                log.log(logging.DEBUG if is_expected else logging.WARNING, "job '%s' is left out: %s", name, error)

    def _add_targets_without_job(self) -> None:
        listed = {name for targets in self._in_job.values() for name in targets}
        wanted = self.wanted.job.targets if self.wanted and not self.wanted.job.name else {}
        if wanted:
            self._add(Job(targets=wanted))
        asked_for = dict(self._listed.get("", {}))
        for name in self.project.definitions["target"]:
            if name not in listed and name not in wanted:
                try:
                    self._add(Job(targets={name: None}))
                except ProjectError as error:
                    # It may be meant for tests, or for variables that are given elsewhere.
                    log.debug("target '%s' is in no job and is left out: %s", name, error)
        self._listed[""] = asked_for

    def _add(self, job: Job) -> None:
        runs = self.wanted.runs if self.wanted and self.wanted.job.name == job.name else []
        templates = JobTemplate(self.project, job, runs[0] if runs else None).targets
        graph = TargetGraph({name: template.target for name, template in templates.items()})
        partitionings = {name: self._partitioning(template) for name, template in templates.items()}
        assets = self._in_job.setdefault(job.name, {})
        for name in graph.order:
            if job.runs(name, Phase.BUILD):
                assets[name] = asset = self._asset(templates[name], partitionings[name])
                for upstream, edge in graph.upstream[name].items():
                    if upstream in assets:
                        add_edge(self._edges, asset.name, assets[upstream].name, edge)
        self._listed.setdefault(job.name, {}).update(
            (name, assets.get(name) or Asset.placeholder(name, partitionings[name], {job.name: template}))
            for name, template in templates.items()
        )

    def _extend_calendars(self, wanted: JobRuns) -> None:
        """Extends the calendars to the requested runs. Equal ones stay equal, so their assets can share a run."""
        used = {asset.partitioning for asset in self.assets_of(wanted.job).values()}
        extended = {partitioning: partitioning.holding(wanted.runs) for partitioning in used}
        for asset in self.assets.values():
            asset.partitioning = extended.get(asset.partitioning, asset.partitioning)

    def _partitioning(self, template: TargetTemplate) -> Partitioning:
        if template.target.is_asset:
            template.job.refuse_secret_partitions(template.partitioned_by, {})
        parameters = [template.job.parameters[name] for name in template.partitioned_by]
        return Partitioning.of(parameters, self.project.settings.partitions)

    def _asset(self, template: TargetTemplate, partitioning: Partitioning) -> Asset:
        place = (template.target.name, partitioning, *template.target.provides())
        if place not in self._places:
            name = self._free_name(template.target.name, template.job.name or "alone")
            self._places[place] = self.assets[name] = Asset(name, partitioning, {})
            self._edges[name] = {}
        self._places[place].templates[template.job.name] = template
        return self._places[place]

    def _free_name(self, name: str, suffix: str) -> str:
        name = key_part(name)
        while name in self.assets or name in self.sources:
            name = f"{name}__{key_part(suffix)}"
        return name

    def _link(self) -> None:
        writers = Writers({name: asset.target for name, asset in self.assets.items()})
        source_names: dict[tuple[object, ...], str] = {}
        for name, asset in self.assets.items():
            for read in (read for template in asset.templates.values() for read in template.target.reads()):
                feeders = writers.of(read.resources())
                for feeder in feeders:
                    add_edge(self._edges, name, feeder, Edge.OTHER_JOB)
                is_outside = all(self.assets[feeder].target.only_removes for feeder in feeders)
                if is_outside and (source := self._source(read, source_names)) and source not in asset.sources:
                    asset.sources.append(source)
        reading_themselves = [name for name, upstream in self._edges.items() if name in upstream]
        break_cycles(self._edges)
        for name, asset in self.assets.items():
            asset.upstream = {other: self._window(asset, self.assets[other]) for other in self._edges[name]}
        for name in reading_themselves:
            window = self._window(self.assets[name], self.assets[name])
            if isinstance(window, Shifted) and window.last < 0:
                self.assets[name].upstream[name] = window

    def _source(self, read: Read, names: dict[tuple[object, ...], str]) -> str | None:
        place = (read.relation.name, *read.relation.resources({}))
        if len(place) > 1 and place not in names:
            names[place] = self._free_name(read.relation.name or "inline", "source")
            self.sources[names[place]] = read.relation
        return names.get(place)

    def _window(self, reader: Asset, writer: Asset) -> Window:
        return window_between(reader.template, reader.partitioning, writer.template, writer.partitioning)


def key_part(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "_", name)
