"""Whether a partition has to be built, and why."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, cast

from flow_assets.build.adoption import newer_than
from flow_assets.build.fingerprint import checks_digest, difference, fingerprint, why_output_unknowable
from flow_assets.build.incremental.applied_inputs import is_applied, repetition
from flow_assets.build.messages.message_batch import backlog, topics_of
from flow_assets.build.record_migration import upgraded
from flow_assets.common.errors import AlreadyAppended, ForeignData, MissingInput
from flow_assets.core.decision import Action, Decision
from flow_assets.core.execution import Inputs
from flow_assets.core.relations.destination import Destination, Mode, Published
from flow_assets.core.relations.subscription import is_topic
from flow_assets.core.runtime import Runtime
from flow_assets.core.target import Target
from flow_assets.storage.build_record import BuildRecord
from loader.models import Choice

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget
    from flow_assets.core.relations.base import Relation

_APPLIED = "up to date: this input has been applied"


class BuildPolicy(Choice):
    COMPAT = "compat"
    SMART = "smart"
    ALWAYS = "always"
    IF_EMPTY = "if_empty"
    IF_TAINTED = "if_tainted"


def decide(target: WritingTarget, destination: Destination, runtime: Runtime, inputs: Inputs | None = None) -> Decision:
    """Finds the action: by the mode `ignore`, by waiting messages, or else by the stored record and the fingerprint."""
    published, inputs = destination.published(), inputs or Inputs(runtime.stores)
    stored, refusal = published.record, None
    is_final = has_repeats = is_by_applied_inputs = False
    try:
        if target.output_mode is Mode.IGNORE and published.loaded:
            action, reason, is_final = Action.SKIP, "it holds data, and the mode is ignore", True
        elif topics := topics_of(target, runtime):
            # Nothing else is a reason to build, not even force: an empty batch must not replace rows.
            waiting = backlog(target, topics, destination, inputs)
            is_final, has_repeats = bool(waiting.reason), waiting.has_repeats
            action, reason = (
                (Action.BUILD, waiting.reason) if waiting.reason else (Action.SKIP, "no message is waiting")
            )
        else:
            published = replace(published, record=stored and _current_record(stored, target, runtime, inputs))
            is_final = bool(always := _why_always_built(target, published, inputs))
            is_by_applied_inputs = target.output_mode is Mode.APPEND and not (is_final or target.policy)
            action, reason = (Action.BUILD, always) if always else _by_state(target, published, runtime, inputs)
            is_by_applied_inputs |= reason == _APPLIED
        may_recheck = action is Action.SKIP and not is_final and destination.keeps_rows
        if may_recheck and _checks_changed(target, published, runtime, inputs):
            action, reason = Action.RECHECK, "the checks changed, so the published rows are verified again"
    except MissingInput as missing:
        # The build fails and names the path, unless an earlier target fills it.
        action, reason = Action.BUILD, f"an input is missing: {missing.message}"
    except AlreadyAppended as repeated:
        action, reason, refusal = Action.BUILD, repeated.message, repeated
    try:
        if action in (Action.BUILD, Action.ADOPT) and not runtime.take_over:
            destination.refuse_foreign(target.scope.project.name, published)
    except ForeignData as foreign:
        return Decision(Action.BUILD, foreign.message, published, refusal=foreign)
    ignores = target.output_mode is Mode.IGNORE and not (is_final and action is Action.BUILD)
    is_kept = not is_final and _is_kept_by_policy(target, runtime)
    never_builds = is_kept and target.policy is BuildPolicy.IF_TAINTED
    needs_upgrade = published.record != stored and not (is_final or target.policy)
    return Decision(
        action,
        reason,
        published,
        needs_sweep=has_repeats or needs_upgrade or destination.needs_sweep(),
        needs_upgrade=needs_upgrade,
        is_by_applied_inputs=is_by_applied_inputs,
        is_final=is_final or never_builds,
        keeps_any_output=ignores or (is_kept and not never_builds),
        renews_version=action is Action.ADOPT and destination.is_read_by_commit,
        refusal=refusal,
    )


def _current_record(record: BuildRecord, target: WritingTarget, runtime: Runtime, inputs: Inputs) -> BuildRecord:
    """Migrates a record of an earlier release. With `take_over`, it becomes ours, so no append is repeated."""
    record = upgraded(record, target, inputs, runtime.lenient)
    is_taken = runtime.take_over and record.project is not None
    return record.model_copy(update={"project": target.scope.project.name}) if is_taken else record


def _why_always_built(target: WritingTarget, published: Published, inputs: Inputs) -> str | None:
    if not (target.sink.has_known_state or published.batches):
        return f"the state of a {target.sink.kind} relation cannot be known"
    appends = target.output_mode is Mode.APPEND
    if target.policy is BuildPolicy.ALWAYS or (appends and target.policy in (BuildPolicy.COMPAT, BuildPolicy.SMART)):
        return f"the build policy is {target.policy}{_again(target, published)}"
    if target.policy is None and published.loaded and (reason := why_output_unknowable(target, inputs)):
        return reason + _again(target, published)
    return None


def _again(target: WritingTarget, published: Published) -> str:
    """The end of the reason for an append that ignores what has been appended before."""
    appends = target.output_mode is Mode.APPEND and not target.is_merge
    return ", so it appends even if this input was appended before" if appends and published.loaded else ""


def _by_state(target: WritingTarget, published: Published, runtime: Runtime, inputs: Inputs) -> tuple[Action, str]:
    record, reason = published.record, None
    if record and record.project not in (None, target.scope.project.name):
        return Action.BUILD, f"the output was written by the project '{record.project}'"
    if target.scope.force and not _built_since(published, runtime.forced_since):
        reason = f"forced{_again(target, published)}"
    elif target.policy:
        reason = _due_by_policy(target, target.policy, published, runtime)
    elif target.output_mode is Mode.APPEND:
        return _by_applied_inputs(target, published, inputs)
    else:
        reason = why_not_own_output(target, published, record.target if record else None)
        if not (reason or record) and published.adoptable_since is None:
            reason = "the output was written by something else, or has lost its manifest"
        if not reason and target.reads_own_output and is_applied(target, published, inputs):
            return Action.SKIP, _APPLIED
        if not reason and record is None:
            return _adopt(target, published, inputs)
        if not reason and record:
            reason = difference(record.fingerprint, fingerprint(target, inputs))
            reason = reason or _rejects_not_whole(target, record, runtime)
    if reason:
        return Action.BUILD, reason
    return Action.SKIP, f"the build policy is {target.policy}" if target.policy else "up to date"


def _by_applied_inputs(target: WritingTarget, published: Published, inputs: Inputs) -> tuple[Action, str]:
    if not (published.loaded or published.batches):
        return Action.BUILD, "not built yet"
    verb = "merged" if target.is_merge else "appended"
    if not is_applied(target, published, inputs):
        if not target.reads_own_output and (repeated := repetition(target, published, inputs)):
            raise repeated
        return Action.BUILD, f"this input has not been {verb} yet"
    # To apply it again would double the rows that are left.
    damage = f", though the output is not intact: {published.damage}" if published.damage else ""
    return Action.SKIP, f"this input has been {verb}{damage}"


def _checks_changed(target: WritingTarget, published: Published, runtime: Runtime, inputs: Inputs) -> bool:
    if (record := published.record) is None or record.target != target.name:
        return False
    return record.checks_digest != checks_digest(target, inputs, runtime.lenient)


def _built_since(published: Published, moment: float | None) -> bool:
    record = published.record
    return bool(moment and record and datetime.fromisoformat(record.created).timestamp() > moment)


def why_due(target: Target, published: Published, writer: str | None, change: Callable[[], str | None]) -> str | None:
    """The decision for a target without rows. `change` names what differs from the inputs of its last run."""
    return "forced" if target.scope.force else why_not_own_output(target, published, writer) or change()


def why_not_own_output(target: Target, published: Published, writer: str | None) -> str | None:
    """`writer` is the target that the output's record names."""
    if published.damage:
        return f"the output is not intact: {published.damage}"
    if not published.loaded:
        return "not built yet"
    return None if writer in (None, target.name) else f"the output was written by target '{writer}'"


def _rejects_not_whole(target: WritingTarget, record: BuildRecord, runtime: Runtime) -> str | None:
    if not (record.has_rejects and (rejects := target.rejects())):
        return None
    relation = cast("Relation", rejects.relation)
    destination = relation.destination(rejects.selection, Mode.OVERWRITE, target.name, runtime.stores)
    if is_topic(rejects) or not (relation.has_known_state and destination.keeps_rows):
        return None
    kept = destination.published()
    # Each writer of some partitions writes the rejects of the others anew.
    if kept.damage and (rejects.selection or target.output_mode is not Mode.OVERWRITE_DYNAMIC):
        return f"the rejects are not intact: {kept.damage}"
    if kept.record is None:
        return "the rejects are gone"
    # They are published first, so a build that died has left them ahead of the rows.
    is_ahead = kept.record.target == target.name and kept.record.fingerprint != record.fingerprint
    return "the rejects are those of another build" if is_ahead else None


def _adopt(target: WritingTarget, published: Published, inputs: Inputs) -> tuple[Action, str]:
    if newer := newer_than(published.adoptable_since or 0.0, target, inputs):
        return Action.BUILD, f"{newer} is newer than the output, which has no manifest"
    return Action.ADOPT, "the output has no manifest, so it is verified and adopted"


def _is_kept_by_policy(target: WritingTarget, runtime: Runtime) -> bool:
    """Whether the build policy skips the target as long as something is published."""
    if not target.policy or target.scope.force:
        return False
    return _due_by_policy(target, target.policy, Published(loaded=True), runtime) is None


def _due_by_policy(target: WritingTarget, policy: BuildPolicy, published: Published, runtime: Runtime) -> str | None:
    """Flowman's rules, which look at neither definitions nor inputs."""
    if not published.loaded and policy is not BuildPolicy.IF_TAINTED:
        return "not built yet"
    if policy is BuildPolicy.SMART and (target.output_mode is Mode.UPDATE or not target.output().selection):
        return "the build policy is smart"
    upstream = runtime.rebuilt_upstream(target)
    return f"target '{upstream[-1]}' is rebuilt" if upstream else None
