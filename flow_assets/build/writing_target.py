"""The base class of the targets that write rows to a relation."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace
from functools import cached_property
from typing import Annotated, ClassVar, cast

from flow_assets.build import decision
from flow_assets.build.decision import BuildPolicy
from flow_assets.build.fingerprint import deciding_definitions, deciding_reads, why_output_unknowable
from flow_assets.build.messages.consuming import ConsumingBuild
from flow_assets.build.messages.message_batch import topics_of
from flow_assets.build.messages.warning_log import forwarding_warnings
from flow_assets.build.nested_outputs import refuse_nested
from flow_assets.build.published_rows import verify_published
from flow_assets.build.upstream.staleness import follows_inputs, staleness_of
from flow_assets.build.writing import RelationBuild
from flow_assets.common.errors import BuildError, ForeignData, MissingInput
from flow_assets.core.checks import rules
from flow_assets.core.checks.rules import Rule
from flow_assets.core.decision import Action, Decision, Staleness
from flow_assets.core.execution import Execution, Inputs
from flow_assets.core.mapping import Mapping
from flow_assets.core.metrics.report import BuildReport, Status
from flow_assets.core.relations.base import Relation, Removal, SchemaRelation
from flow_assets.core.relations.destination import Destination, Mode, Published
from flow_assets.core.relations.migration import Ddl
from flow_assets.core.relations.removal import KeptInFiles, RelationRemoval, remove_all
from flow_assets.core.relations.subscription import is_topic
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.types import required_columns
from flow_assets.storage.build_record import Severity
from flow_assets.storage.ownership import other_project
from flow_assets.storage.stores import Stores
from loader.entities import Read
from loader.errors import ProjectError, located
from loader.models import Choice, Mark
from loader.phases import Phase
from loader.resources import Resource

_DEFAULTS = "flowman.default.target."
_PHASES = frozenset(Phase) - {Phase.VALIDATE}
_USUAL_FILES, _INPUT_BYTES_PER_FILE = 16, 256 * 1000**2


class VerifyPolicy(Choice):
    EMPTY_AS_FAILURE = "empty_as_failure"
    EMPTY_AS_SUCCESS = "empty_as_success"
    EMPTY_AS_SUCCESS_WITH_ERRORS = "empty_as_success_with_errors"


class WritingTarget(Target):
    is_merge: ClassVar[bool] = False

    mode: Mode | None = None
    """`overwrite` (the default), `overwrite_dynamic`, `append`, `ignore` or `error`; in a database also `upsert`."""
    build_policy: Annotated[BuildPolicy | None, Mark.COSMETIC] = None
    """One of Flowman's rules for when to build, in place of ours, which is: when out of date."""
    allow_empty: Annotated[bool, Mark.COSMETIC] = False
    """Whether source files that hold no record may empty a partition that has rows."""
    parallelism: int | None = None
    """At most this many files. By default 16, or one for each 256 MB of input. 0 leaves it to Spark."""
    rebalance: bool | None = None
    """Exactly `parallelism` files, of even size."""

    def output(self) -> Read:
        """The partition that is written."""
        raise NotImplementedError

    def rows(self, execution: Execution) -> sql.DataFrame:
        raise NotImplementedError

    @property
    def sink(self) -> Relation:
        return cast(Relation, self.output().relation)

    def phases(self) -> set[Phase]:
        return set(_PHASES)

    def written(self) -> Read | None:
        return self.output() if self.is_asset else None

    def _default(self, key: str, fallback: str) -> str:
        return self.scope.project.config.get(_DEFAULTS + key, fallback).strip()

    @property
    def output_mode(self) -> Mode:
        with located(None, f"setting '{_DEFAULTS}outputMode'"):
            return self.mode or Mode.parse(self._default("outputMode", Mode.OVERWRITE))

    @property
    def policy(self) -> BuildPolicy | None:
        with located(None, f"setting '{_DEFAULTS}buildPolicy'"):
            return self.build_policy or (
                BuildPolicy.parse(text) if (text := self._default("buildPolicy", "")) else None
            )

    @property
    def verify_policy(self) -> VerifyPolicy:
        with located(None, f"setting '{_DEFAULTS}verifyPolicy'"):
            return VerifyPolicy.parse(self._default("verifyPolicy", VerifyPolicy.EMPTY_AS_FAILURE))

    def sized(self, frame: sql.DataFrame, input_bytes: int) -> sql.DataFrame:
        usual = str(max(_USUAL_FILES, input_bytes // _INPUT_BYTES_PER_FILE))
        try:
            files = int(self._default("parallelism", usual)) if self.parallelism is None else self.parallelism
        except ValueError as error:
            raise ProjectError(f"the setting '{_DEFAULTS}parallelism' is not an integer") from error
        evenly = self._default("rebalance", "").lower() == "true" if self.rebalance is None else self.rebalance
        return frame if files <= 0 else frame.repartition(files) if evenly else frame.coalesce(files)

    def published(self, stores: Stores) -> Published:
        """What the output holds. Unlike `destination`, it does not compare the place with every other relation's."""
        with located(self.origin.location, self.label):
            return self.sink_destination(stores).published()

    def sink_destination(self, stores: Stores) -> Destination:
        return self.sink.destination(self.output().selection, self.output_mode, self.name, stores)

    def destination(self, stores: Stores) -> Destination:
        with located(self.origin.location, self.label):
            destination = self.sink_destination(stores)
            if self.output_mode is not Mode.APPEND:
                refuse_nested(self, Resource(destination.uri))
            return destination

    def _mappings(self) -> list[Mapping]:
        return cast(list[Mapping], self.mappings_behind)

    @cached_property
    def may_lose_records(self) -> bool:
        """Whether a source or a mapping may reject records."""
        try:
            mappings, reads = self._mappings(), self.reads()
        except ProjectError:
            # A build will say so; the other phases need no mapping.
            return False
        by_mappings = any(mapping.may_reject for mapping in mappings)
        return by_mappings or any(cast(Relation, read.relation).may_reject for read in reads)

    def rejects(self) -> Read | None:
        """Where rows go that fail a check of severity `reject`, and records that cannot be made rows."""
        by_check = any(rule.severity is Severity.REJECT for rule in self.sink.rules())
        relation = self.sink.rejects_relation() if by_check or self.may_lose_records else None
        if relation is None:
            if by_check:
                hint = "Name a relation for those rows under 'rejects'."
                raise self.sink.error("a check has the severity 'reject'", hint)
            return None
        ours = self.output().selection
        keys = [key.name for key in relation.partition_keys()]
        if ours and sorted(keys) != sorted(ours):
            raise relation.error(f"to take the rejects of {self.label}, it needs the partitions {', '.join(ours)}")
        return Read(relation, {key: ours[key] for key in keys if key in ours})

    def provides(self) -> list[Resource]:
        return super().provides() + (rejects.resources() if self.is_asset and (rejects := self.rejects()) else [])

    def mapping_rules(self) -> list[tuple[Mapping, str, Rule]]:
        """The checks on the outputs of the mappings that the rows come through."""
        placed = [(mapping, output, rule) for mapping in self._mappings() for output, rule in mapping.rules()]
        if not placed:
            return []
        prefixed = [rule.renamed(f"{mapping.name}.{rule.name}") for mapping, _, rule in placed]
        named = rules.uniquely_named([*self.sink.rules(), *prefixed])[len(self.sink.rules()) :]
        return [(mapping, output, rule) for (mapping, output, _), rule in zip(placed, named, strict=True)]

    def all_rules(self) -> list[Rule]:
        return [*self.sink.rules(), *(rule for _, _, rule in self.mapping_rules())] if self.is_asset else []

    def check_reads(self) -> list[Read]:
        return [read for rule in self.all_rules() for read in rule.check.reads() if read.relation is not self.sink]

    def check_names(self) -> dict[str, str]:
        sink, columns = self.sink, self.sink.declared_columns()
        has_schema = isinstance(sink, SchemaRelation) and sink.schema_ is not None
        is_dynamic = bool(sink.partition_keys()) and not self.output().selection
        applies = {
            rules.TYPES: has_schema or columns is not None,
            rules.NOT_NULL: is_dynamic or (has_schema if columns is None else bool(required_columns(columns))),
            rules.PRIMARY_KEY: bool(sink.key_columns()),
            rules.LOSSLESS: True,
            rules.OWN_PANDERA: sink.pandera is not None,
        }
        built_in = {name: rules.BUILT_IN[name] for name in applies if applies[name]}
        return built_in | {rule.name: rule.description for rule in self.all_rules()}

    def advisory_checks(self) -> set[str]:
        return {rule.name for rule in self.all_rules() if rule.severity is not Severity.ERROR}

    def validate_use(self, stores: Stores) -> None:
        if self.is_asset:
            self.destination(stores)
            _ = self.policy, self.verify_policy
            if self.sink.pandera:
                self.sink.pandera.require()
            for mapping in self._mappings():
                if (replaced := mapping.replaced()) and replaced.identity != self.output().identity:
                    hint = "Name the target's own relation and partition. A 'relation' mapping reads any other."
                    raise mapping.error(f"{self.label} uses it, and writes somewhere else", hint)

    @property
    def is_created_by_building(self) -> bool:
        return self.is_asset and all(relation.is_created_by_writing for relation in self._created())

    def why_needless(self, phase: Phase, runtime: Runtime) -> str | None:
        sink, stores = self.sink, runtime.stores
        if not sink.has_known_state:
            return f"the state of a {sink.kind} relation cannot be known"
        if self.scope.force:
            return None
        if phase is Phase.CREATE and all(relation.is_as_declared(stores) for relation in self._created()):
            return "it exists"
        if phase.removes and not any(removal.is_due(stores) for removal in self.removals(phase, stores)):
            return "it is empty" if phase is Phase.TRUNCATE else "it does not exist"
        return None

    def _created(self) -> list[Relation]:
        """The relations to create: the sink, and that for its rejects unless a write creates it."""
        others = [cast(Relation, rejects.relation)] if self.is_asset and (rejects := self.rejects()) else []
        return [self.sink, *(relation for relation in others if not relation.is_created_by_writing)]

    def creates(self) -> list[Resource]:
        return [made for relation in self._created() for made in relation.structure()]

    def prerequisites(self) -> list[Resource]:
        return [needed for relation in self._created() for needed in relation.prerequisites()]

    def pending_ddl(self, runtime: Runtime) -> list[Ddl]:
        return runtime.executed(lambda execution: [ddl for r in self._created() for ddl in r.pending_ddl(execution)])

    def create(self, runtime: Runtime, report: BuildReport) -> None:
        for relation in self._created():
            relation.create(runtime)

    def deciding_inputs(self) -> list[Resource]:
        return [place for read in deciding_reads(self) for place in read.resources()]

    def definition_key(self) -> object:
        return deciding_definitions(self), self.deciding_inputs()

    def is_unknowable(self, runtime: Runtime) -> bool:
        try:
            return not self.policy and bool(why_output_unknowable(self, Inputs(runtime.stores)))
        except BuildError:
            # Such as an input that is yet to be built.
            return False

    @cached_property
    def reads_own_output(self) -> bool:
        return self.is_merge or any(mapping.replaced() for mapping in self._mappings())

    @property
    def replaces_earlier_builds(self) -> bool:
        has_topic = any(map(is_topic, [self.output(), *self.reads()]))
        return self.output_mode is Mode.OVERWRITE and not (self.reads_own_output or has_topic or self.policy)

    def follows_inputs(self, runtime: Runtime) -> bool:
        return follows_inputs(self, runtime)

    def staleness(self, runtime: Runtime, snapshots: Container[str]) -> Staleness:
        return staleness_of(self, runtime, snapshots)

    def decide(self, runtime: Runtime) -> Decision:
        decided = decision.decide(self, self.destination(runtime.stores), runtime)
        if (
            decided.action is Action.BUILD
            and not decided.refusal
            and self.rejects()
            and (foreign := self.refusal(runtime))
        ):
            return replace(decided, reason=foreign.message, refusal=foreign)
        return decided

    def refusal(self, runtime: Runtime) -> ForeignData | None:
        destination = self.destination(runtime.stores)
        try:
            if not runtime.take_over:
                destination.refuse_foreign(self.scope.project.name, destination.published())
                self._refuse_foreign_rejects(runtime.stores)
        except BuildError as error:
            # The build reports any other error.
            return error if isinstance(error, ForeignData) else None
        return None

    def _refuse_foreign_rejects(self, stores: Stores) -> None:
        """Only a plan needs this, since a build checks just before it publishes the rejects."""
        if (rejects := self.rejects()) and not is_topic(rejects):
            relation = cast(Relation, rejects.relation)
            adds = self.output_mode is Mode.APPEND or any(map(is_topic, self.reads()))
            destination = relation.destination(
                rejects.selection, Mode.APPEND if adds else Mode.OVERWRITE, self.name, stores
            )
            destination.refuse_foreign(self.scope.project.name, destination.published())

    @property
    def overwrites(self) -> bool:
        replaces = self.is_asset and self.output_mode in (Mode.OVERWRITE, Mode.OVERWRITE_DYNAMIC)
        return replaces and not (
            is_topic(self.output()) or self.reads_own_output or self.policy is BuildPolicy.IF_EMPTY
        )

    def replaced(self, stores: Stores) -> list[Resource]:
        is_dynamic = bool(self.sink.partition_keys()) and not self.output().selection
        keeps_others = is_dynamic and self.output_mode is Mode.OVERWRITE_DYNAMIC
        return self.output().resources() if self.overwrites and not keeps_others else []

    def build(self, runtime: Runtime, report: BuildReport) -> None:
        with forwarding_warnings(self, report):
            build = ConsumingBuild if topics_of(self, runtime) else RelationBuild
            build(self, self.destination(runtime.stores), runtime, report).run()

    def verify(self, runtime: Runtime, report: BuildReport) -> None:
        sink, stores, policy = self.sink, runtime.stores, self.verify_policy
        if not self.is_asset:
            if not sink.exists(stores):
                raise MissingInput(f"{sink.label} does not exist", hint="Run the create phase.")
        elif (
            policy is not VerifyPolicy.EMPTY_AS_FAILURE
            and not self.destination(stores).published().loaded
            and sink.exists(stores)
        ):
            report.status = Status.VERIFIED if policy is VerifyPolicy.EMPTY_AS_SUCCESS else Status.WITH_ERRORS
            report.reason = f"nothing is published, and the verify policy is {policy}"
        else:
            verify_published(RelationBuild(self, self.destination(stores), runtime, report))

    def removals(self, phase: Phase, stores: Stores) -> list[RelationRemoval]:
        return RelationRemoval(self.sink, self.output().selection if phase is Phase.TRUNCATE else None).with_rejects(
            stores
        )

    def refuse_removal(self, phase: Phase, runtime: Runtime) -> None:
        super().refuse_removal(phase, runtime)
        self._refuse_other_projects_table(phase, runtime)

    def _refuse_other_projects_table(self, phase: Phase, runtime: Runtime) -> None:
        """A table has no files to look through, so this goes by its records."""
        sink, stores = self.sink, runtime.stores
        if runtime.take_over or not (self.is_asset and sink.structure() and sink.removal is Removal.ROWS):
            return
        if isinstance(sink, KeptInFiles) or not self.removals(phase, stores):
            return
        destination = self.destination(stores)
        others = destination.other_records() if phase is Phase.DESTROY else []
        for record in filter(None, [destination.published().record, *others]):
            if record.project not in (None, self.scope.project.name):
                raise other_project(destination.uri, str(record.project))

    def _remove(self, phase: Phase, runtime: Runtime, report: BuildReport) -> None:
        self._refuse_other_projects_table(phase, runtime)
        report.emptied = remove_all(self.removals(phase, runtime.stores), runtime)

    def truncate(self, runtime: Runtime, report: BuildReport) -> None:
        self._remove(Phase.TRUNCATE, runtime, report)

    def destroy(self, runtime: Runtime, report: BuildReport) -> None:
        self._remove(Phase.DESTROY, runtime, report)
