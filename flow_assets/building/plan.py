"""What a build of a job would do, found without Spark or Dagster."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from flow_assets.building.decision import Action, Decision
from flow_assets.building.fingerprint import definition_digests
from flow_assets.building.runtime import Runtime
from flow_assets.errors import BuildError
from flow_assets.metrics.report import BuildReport
from flow_assets.targets.base import Target
from loader.catalog import Asset, Catalog
from loader.errors import ProjectError, located, suggest
from loader.graph import TargetGraph
from loader.jobs import Arguments, Job
from loader.secrets import MASK, is_secret_name, redact
from loader.templating import to_text

_Basis = tuple[dict[str, str], list[str]]
"""A target's definitions, and the builds so far that it reads from."""


@dataclass(frozen=True, eq=False)
class Step:
    """One target with one set of arguments."""

    asset: Asset
    target: Target
    arguments: Arguments
    upstream: Sequence[str] = ()
    """The targets of the same job that it waits for."""

    @property
    def partition(self) -> str | None:
        return self.asset.partitioning.key(self.arguments)

    def report(self) -> BuildReport:
        shown = {k: MASK if is_secret_name(k) else redact(to_text(v)) for k, v in self.arguments.items()}
        return BuildReport(self.target.name, self.partition, shown)


def steps_of(
    catalog: Catalog, job: Job, arguments: Arguments, force: bool = False, only: Sequence[str] = ()
) -> list[Step]:
    """In the order of their dependencies. `only` holds regular expressions for whole target names."""
    assets = catalog.assets_of(job)
    targets = {target.name: target for target in catalog.project.scope(job, arguments, force).targets().values()}
    graph = TargetGraph(targets)
    chosen = set(matching_names(only, list(targets)) if only else targets)
    return [
        Step(assets[name], cast(Target, targets[name]), arguments, list(graph.upstream[name]))
        for name in graph.order
        if name in chosen and name in assets
    ]


def matching_names(patterns: Sequence[str], names: Sequence[str]) -> Iterator[str]:
    for pattern in patterns:
        try:
            matched = [name for name in names if re.fullmatch(pattern, name)]
        except re.error as error:
            raise ProjectError(f"'{pattern}' is no regular expression: {error}") from None
        if not matched:
            raise ProjectError(f"no target of the job matches '{pattern}'", hint=suggest(pattern, names))
        yield from matched


class Planner:
    """Decides step after step, as if the earlier ones had been built."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._handled: dict[tuple[Asset, str | None], _Basis] = {}

    def decide(self, step: Step) -> Decision | None:
        """None for a step that an earlier one covers, as an unpartitioned target in a range of years."""
        target, earlier = step.target, self._handled.get((step.asset, step.partition))
        with located(target.origin.location, target.label):
            definitions, rebuilt = basis = definition_digests(target), self.runtime.rebuilt_upstream(target)
            try:
                decision = target.decide(self.runtime)
            except BuildError as error:
                decision = Decision(Action.BUILD, error.message)
        self._handled[step.asset, step.partition] = basis
        if basis == earlier and not (decision.is_final and decision.action is Action.BUILD):
            return None
        if decision.action is not Action.BUILD and not decision.is_final:
            if rebuilt:
                decision = replace(decision, action=Action.BUILD, reason=f"target '{rebuilt[-1]}' is rebuilt")
            elif earlier and definitions != earlier[0]:
                decision = replace(decision, action=Action.BUILD, reason="the arguments change its definition")
        if decision.action is Action.BUILD:
            self.runtime.note_rebuilt(target)
        return decision
