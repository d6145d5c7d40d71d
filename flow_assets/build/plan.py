"""What a build of a job would do, found without Spark or Dagster."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from flow_assets.build.lifecycle.job_run import JobRun, Step
from flow_assets.build.lifecycle.phases import why_skipped
from flow_assets.build.upstream.walk import Upstream
from flow_assets.common.errors import BuildError, Damaged, ForeignData, MissingInput, StorageError
from flow_assets.core.decision import Action, Decision
from flow_assets.core.execution import Inputs
from flow_assets.core.relations.base import Relation
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from loader.catalog import Catalog
from loader.errors import located
from loader.phases import Phase
from loader.resources import Resource, ResourceIndex


@dataclass(frozen=True)
class _Event:
    time: int
    target: str
    definition_key: object = None


class _Events:
    """Remembers which planned step has done something to which resources."""

    def __init__(self) -> None:
        self._index: ResourceIndex[_Event] = ResourceIndex()

    def add(self, places: Iterable[Resource], event: _Event) -> None:
        for place in places:
            self._index.add(place, event)

    def latest(self, places: Iterable[Resource], since: int = 0) -> str | None:
        """The name of the target whose event on any of the places is the latest."""
        events = [event for place in places for event in self._index.overlapping(place) if event.time >= since]
        return max(events, key=lambda event: event.time).target if events else None


class Planner:
    """Decides step after step, as if the earlier ones had been built.

    A target decides by what is stored now. The plan adds what earlier steps do to its inputs and its output. Once it
    has the output built, only what happens after that build counts.
    """

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self._time = runtime, 0
        self._upstream: Upstream | None = None
        self._written, self._deleted, self._adopted = _Events(), _Events(), _Events()
        self._replaced = _Events()
        self._builds: dict[Hashable, _Event] = {}
        """The latest planned build of each output."""
        self._turns: dict[Hashable, int] = {}
        """When each partition of an asset was last decided."""

    def note_drops(self, steps: Iterable[Step]) -> None:
        """Records what the `drop` targets of a create phase will delete before the builds."""
        self._time += 1
        for step in (step for step in steps if step.target.only_removes):
            places = step.target.changes()
            if self._written.latest(places) or not why_skipped(step.target, step.phase, self.runtime):
                self._deleted.add(places, _Event(self._time, step.target.name))

    def upstream(self, catalog: Catalog) -> Upstream:
        self._upstream = self._upstream or Upstream(catalog, self.runtime)
        return self._upstream

    def decide_run(self, run: JobRun, steps: Sequence[Step]) -> Iterator[tuple[Step, Decision]]:
        """Each step comes after the partitions that it was built from and that are out of date."""
        upstream, may_build = self.upstream(run.catalog), {step.target.name for step in run.steps(Phase.BUILD)}
        for step in steps:
            with located(step.target.origin.location, step.target.label):
                due = upstream.due_before(run, step, may_build)
            for earlier in due:
                if (decision := self.decide(earlier)) and decision.action is Action.BUILD:
                    yield earlier, decision
            if decision := self.decide(step):
                if decision.action is Action.BUILD:
                    upstream.note_rebuilt(step)
                elif behind := upstream.left_behind(step):
                    decision = replace(decision, reason=behind)
                yield step, decision

    def decide(self, step: Step) -> Decision | None:
        """None for a step that an earlier one covers, as an unpartitioned target in a range of years."""
        target, turn = step.target, (step.asset, step.partition)
        self._time += 1
        with located(target.origin.location, target.label):
            output, now = _output_of(step), _Event(self._time, target.name, target.definition_key())
            own = self._as_stored(target)
            decision = self._foreseen(step, own, self._builds.get(output), now)
            earlier, self._turns[turn] = self._turns.get(turn, 0), now.time
            if decision.action is Action.BUILD:
                self._builds[output] = now
                self.runtime.note_rebuilt(target)
                self._written.add([] if target.only_removes else target.provides(), now)
                self._replaced.add(target.provides() if target.replaces_earlier_builds else [], now)
                self._deleted.add(target.deletes(), now)
                return decision
            compared = [place for read in target.check_reads() for place in read.resources()]
        if not (decision.is_final or decision.action is Action.ADOPT) and (change := self._change(compared, earlier)):
            return replace(decision, action=Action.RECHECK, reason=f"{change}, so the rows are verified again")
        if earlier and not own.is_tentative:
            return None
        self._adopted.add(target.provides() if decision.renews_version else [], now)
        return decision

    def missing_files(self, target: Target) -> Iterator[MissingInput]:
        """Finds inputs that neither exist nor are written by an earlier step. A first build's decision misses those."""
        for read in () if target.finds_missing_inputs else target.reads():
            if cast(Relation, read.relation).is_quickly_listed and not self._written.latest(read.resources()):
                try:
                    Inputs(self.runtime.stores).snapshot(read)
                except MissingInput as missing:
                    yield missing
                except BuildError:
                    # Any other problem is the build's to report.
                    continue

    def _as_stored(self, target: Target) -> Decision:
        try:
            return target.decide(self.runtime)
        except StorageError as error:
            # An earlier build of the plan may mend a damaged input.
            is_mended = isinstance(error, Damaged) and self._change(target.deciding_inputs(), 0)
            return Decision(Action.BUILD, error.message, error=None if is_mended else error)
        except BuildError as error:
            return Decision(Action.BUILD, error.message)

    def _foreseen(self, step: Step, own: Decision, last: _Event | None, now: _Event) -> Decision:
        is_foreign = isinstance(own.refusal, ForeignData)
        if is_foreign and (deleter := self._deleted.latest(step.target.provides())):
            return replace(own, refusal=None, reason=f"target '{deleter}' deletes its output")
        if own.is_by_applied_inputs and not is_foreign:
            # An earlier run of the range has other arguments, so it does not stand in for this one.
            reason = self._why_applied_anew(step.target)
            is_settled = not reason or (own.action is Action.BUILD and not own.refusal)
            return own if is_settled else self._due(step.target, own, reason or "")
        if own.is_final and not own.keeps_any_output:
            return own
        if reason := self._why_due(step, own, last, now):
            return own if own.action is Action.BUILD else self._due(step.target, own, reason)
        if last and own.action is not Action.SKIP:
            # Tentative, since that build may fail.
            return Decision(Action.SKIP, f"target '{last.target}' builds it earlier", own.published, is_tentative=True)
        return own

    def _due(self, target: Target, own: Decision, reason: str) -> Decision:
        refusal = None if self._deleted.latest(target.provides()) else target.refusal(self.runtime)
        return replace(own, action=Action.BUILD, reason=refusal.message if refusal else reason, refusal=refusal)

    def _why_applied_anew(self, target: Target) -> str | None:
        remover = self._deleted.latest(target.provides()) or self._replaced.latest(target.provides())
        return f"target '{remover}' replaces its output" if remover else self._change(target.deciding_inputs(), 0)

    def _why_due(self, step: Step, own: Decision, last: _Event | None, now: _Event) -> str | None:
        target, since = step.target, last.time if last else 0
        if target.only_removes:
            writer = self._written.latest(target.deletes(), since)
            return writer and f"target '{writer}' is rebuilt"
        deleter = self._deleted.latest(target.provides(), since)
        removal = deleter and f"target '{deleter}' deletes its output"
        if own.keeps_any_output:
            return removal
        # Only a fingerprint tells a commit from the files that it stands for.
        change = self._change(target.deciding_inputs(), since, counts_adoption=own.published.record is not None)
        if change or removal or last is None:
            return change or removal
        if last.target != now.target:
            return f"target '{last.target}' writes to the same place"
        if last.definition_key != now.definition_key:
            return "the arguments change its definition"
        is_forced = target.scope.force and (step.asset, step.partition) not in self._turns
        is_still_due = own.action is Action.BUILD and (is_forced or target.is_unknowable(self.runtime))
        return own.reason if is_still_due else None

    def _change(self, places: list[Resource], since: int, counts_adoption: bool = True) -> str | None:
        if writer := self._written.latest(places, since):
            return f"target '{writer}' is rebuilt"
        if deleter := self._deleted.latest(places, since):
            return f"target '{deleter}' deletes what it reads"
        adopter = self._adopted.latest(places, since) if counts_adoption else None
        return adopter and f"the output of target '{adopter}' is adopted"


def _output_of(step: Step) -> Hashable:
    """A partition that is written whole is one output, whichever targets and arguments lead to it."""
    target, written = step.target, step.target.written()
    if written and (written.selection or not written.relation.partition_keys()) and (places := written.resources()):
        return tuple(places), repr(written.selection)
    return step.asset, step.partition, *target.provides(), *target.deletes()
