"""One run of a job: which targets take part in a phase, and in which order."""

from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from flow_assets.build.lifecycle.overwrite_conflicts import erasing_parameter, mistakes_in_job, refuse_erasing_range
from flow_assets.core.metrics.report import BuildReport
from flow_assets.core.target import Target
from flow_assets.storage.stores import Stores
from loader.catalog import Asset, Catalog
from loader.errors import ProjectError, suggest
from loader.graph import TargetGraph
from loader.jobs import ONLY_RUN, Arguments, Job, Turn, compiled
from loader.phases import Phase
from loader.scope import Scope
from loader.secrets import MASK, is_secret_name, redact
from loader.templating import to_text


@dataclass(frozen=True, eq=False)
class Step:
    """One phase of one target, with one set of arguments."""

    asset: Asset
    target: Target
    arguments: Arguments
    upstream: Sequence[str] = ()
    """The targets of the same job that it waits for."""
    phase: Phase = Phase.BUILD
    selected: str | None = None
    """The partition that a `relation` command names. It is no key of an asset."""
    is_requested: bool = True
    """False for a partition that is built only because a requested one was built from it."""

    @property
    def partition(self) -> str | None:
        return self.asset.partitioning.key(self.arguments)

    @property
    def shown_partition(self) -> str | None:
        return self.selected or self.partition

    def report(self) -> BuildReport:
        shown = {k: MASK if is_secret_name(k) else redact(to_text(v)) for k, v in self.arguments.items()}
        return BuildReport(self.target.name, self.shown_partition, shown, self.phase)


@dataclass(frozen=True)
class RunOptions:
    force: bool = False
    keep_going: bool = False
    dry_run: bool = False
    take_over: bool = False
    allow_empty: bool = False
    only: Sequence[str] = ()
    """Regular expressions for the whole names of the targets to run. By default, all."""
    dirty: Sequence[str] = ()
    """Regular expressions for the names of the targets to force."""


@dataclass(frozen=True, eq=False)
class JobRun:
    catalog: Catalog
    job: Job
    arguments: Arguments
    options: RunOptions = RunOptions()
    turns: Set[Turn] = ONLY_RUN
    """Whether this is the first or the last run of its range."""
    known: Collection[str] | None = None
    """The targets that these arguments can render. None means all."""

    @cached_property
    def scope(self) -> Scope:
        always = self.catalog.project.config.get("flowman.execution.target.forceDirty", "").strip().lower() == "true"
        return self._scope(self.options.force or always)

    @cached_property
    def _forced(self) -> Scope:
        return self._scope(True)

    def _scope(self, force: bool) -> Scope:
        return self.catalog.project.scope(self.job, self.arguments, force, dry_run=self.options.dry_run)

    @cached_property
    def dirty(self) -> set[str]:
        return matching_names(self.options.dirty, self.catalog.targets_of(self.job))

    def target(self, name: str) -> Target:
        return cast(Target, (self._forced if name in self.dirty else self.scope).entity("target", name))

    @cached_property
    def _steps(self) -> dict[Phase, list[Step]]:
        return {}

    def steps(self, phase: Phase) -> list[Step]:
        if phase not in self._steps:
            self._steps[phase] = self._ordered(phase)
        return list(self._steps[phase])

    def _ordered(self, phase: Phase) -> list[Step]:
        assets = self.catalog.targets_of(self.job)
        chosen = matching_names(self.options.only, assets) if self.options.only else assets.keys()
        # The other targets only decide the order, which one target does not need.
        ordered = chosen if len(chosen) == 1 else assets
        targets = {name: self.target(name) for name in ordered if self.known is None or name in self.known}
        graph = TargetGraph(targets, phase)
        if phase is Phase.BUILD and Turn.FIRST in self.turns:
            self.refuse_erasing([name for name in targets if name in chosen])
        return [
            Step(assets[name], targets[name], self.arguments, list(graph.upstream[name]), phase)
            for name in graph.order
            if name in chosen and self.job.runs(name, phase, self.turns)
        ]

    def refuse_erasing(self, building: Collection[str], backfilled: Collection[str] = ()) -> None:
        """Raises if a target that is to build erases another's output, or its own from another run.

        `backfilled` are the parameters in which the other runs of a backfill differ from this one.
        """
        job, stores, wanted = self.job, Stores(self.catalog.project), self.catalog.wanted
        templates = [
            asset.templates[job.name] for name, asset in self.catalog.assets_of(job).items() if name in job.targets
        ]
        for name, error in mistakes_in_job(job, templates, stores):
            if name in building:
                raise error
        templates = [template for template in templates if template.target.name in building]
        for template in templates:
            if erasing := erasing_parameter(template, backfilled, stores):
                raise erasing
        if wanted and self.arguments is wanted.runs[0]:
            refuse_erasing_range(job, templates, wanted.runs, stores)


def matching_names(patterns: Sequence[str], names: Collection[str]) -> set[str]:
    found: set[str] = set()
    for pattern in patterns:
        if not (matched := set(filter(compiled(pattern).fullmatch, names))):
            raise ProjectError(f"no target of the job matches '{pattern}'", hint=suggest(pattern, names))
        found |= matched
    return found
