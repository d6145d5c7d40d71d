"""Digests of what decides a target's rows, and of what decides whether they may be published."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from flow_assets.common.errors import BuildError
from flow_assets.core.digests import by_label, code_digests, definition_digests, digest
from flow_assets.core.execution import Inputs
from flow_assets.core.user_code.installed import plugin_of
from flow_assets.core.user_code.names import PythonName
from flow_assets.engines.spark.session import result_settings
from flow_assets.engines.spark.types import required_columns
from flow_assets.storage.build_record import Fingerprint, InputState, Severity
from loader import entities
from loader.entities import Read, Target, definitions_behind
from loader.errors import some
from loader.kinds import Entity
from loader.models import fingerprint_of, walk
from loader.partition_names import partition_text
from loader.secrets import is_secret_name, redact
from loader.sql import Sql
from loader.templating import to_text

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget
    from flow_assets.core.checks.rules import Rule

_ENTRIES_KEPT = 2000


def recorded_arguments(target: Target) -> dict[str, Any]:
    """The `job` and `arguments` of a record."""
    run = target.scope.run
    texts = {name: to_text(value) for name, value in sorted(run.arguments.items())}
    arguments = {name: text for name, text in texts.items() if not is_secret_name(name) and redact(text) == text}
    return {"job": run.job.name if run.job else None, "arguments": arguments}


def rejecting_rules(target: WritingTarget) -> list[Rule]:
    """Checks of severity `reject` decide the rows as a mapping does, so they are part of the fingerprint."""
    return [rule for rule in target.sink.rules() if rule.severity is Severity.REJECT]


def deciding_reads(target: WritingTarget) -> list[Read]:
    other_sides = (read for rule in rejecting_rules(target) for read in rule.check.reads())
    return target.reads() + [read for read in other_sides if read.relation is not target.sink]


def deciding_definitions(target: WritingTarget) -> dict[str, str]:
    unforced: WritingTarget = target.scope.unforced().entity("target", target.name)
    named_rejects = [rejects.relation] if unforced.sink.rejects and (rejects := unforced.rejects()) else []
    definitions = definition_digests(unforced, *named_rejects) | {"the output mode": digest(unforced.output_mode)}
    if rejecting := rejecting_rules(unforced):
        definitions["the rejecting checks"] = digest([_rules(rejecting), list(map(str, unforced.provides()))])
        definitions |= code_digests([rule.check for rule in rejecting])
    return definitions


def fingerprint(target: WritingTarget, inputs: Inputs) -> Fingerprint:
    return _fingerprint(target, deciding_definitions(target), deciding_reads(target), inputs)


def fingerprint_of_reading(target: Target, reads: list[Read], inputs: Inputs) -> Fingerprint:
    """The fingerprint of a target that writes nothing."""
    return _fingerprint(target, definition_digests(target), reads, inputs)


def _fingerprint(target: Target, definitions: dict[str, str], reads: list[Read], inputs: Inputs) -> Fingerprint:
    settings = result_settings(target.scope.project.config)
    return Fingerprint(
        definitions=definitions,
        inputs=by_label((label_of(read), input_state(inputs.versions(read))) for read in reads),
        settings={key: digest(value) for key, value in settings.items() if not is_secret_name(key)},
    )


def checks_digest(target: WritingTarget, inputs: Inputs, lenient: bool, with_code: bool = True) -> str:
    sink, checks = target.sink, [rule.check for rule in target.all_rules()]
    code = code_digests([*checks, *definitions_behind(checks)]) if with_code else {}
    return digest(
        {
            "rules": _rules(target.all_rules()),
            "not null": required_columns(sink.declared_columns() or ()),
            "key": sink.key_columns(),
            "pandera": fingerprint_of(sink.pandera),
            "other sides": by_label((label_of(read), _versions_if_any(read, inputs)) for read in target.check_reads()),
            "lenient": lenient,
        }
        | code
    )


def _rules(rules: Iterable[Rule]) -> list[object]:
    return [[rule.fingerprint(), [entity.fingerprint() for entity in definitions_behind(rule.check)]] for rule in rules]


def _versions_if_any(read: Read, inputs: Inputs) -> object:
    try:
        return inputs.versions(read)
    except BuildError:
        # The check will say so, with its own severity.
        return None


def label_of(read: Read) -> str:
    relation = read.relation
    label = relation.label if relation.name else f"the relation at {some(list(map(str, relation.resources({}))))}"
    picks = [f"{key}={_span(list(map(partition_text, values)))}" for key, values in read.selection.items()]
    return redact(" ".join([label, *picks]))


def _span(values: list[str]) -> str:
    return ",".join(values) if len(values) < 4 else f"{values[0]},..,{values[-1]}~{digest(values)[:4]}"


def input_state(versions: Mapping[str, str] | None) -> InputState:
    small = versions is not None and len(versions) <= _ENTRIES_KEPT
    entries = {name: digest(version)[:8] for name, version in (versions or {}).items()} if small else None
    return InputState(digest=digest(versions), entries=entries)


def why_unknowable(target: Target, inputs: Inputs) -> str | None:
    """What keeps a fingerprint from telling whether the rows would be the same."""
    return _why_unknowable(target.reads(), [(target.label, target)], inputs)


def why_output_unknowable(target: WritingTarget, inputs: Inputs) -> str | None:
    checks = [(f"the check '{rule.name}'", rule.check) for rule in rejecting_rules(target)]
    return _why_unknowable(deciding_reads(target), [(target.label, target), *checks], inputs)


def _why_unknowable(reads: list[Read], roots: list[tuple[str, Entity]], inputs: Inputs) -> str | None:
    behind = [(entity.label, entity) for _, root in roots for entity in definitions_behind(root)]
    for label, entity in [*roots, *behind]:
        if any(map(_reads_clock, walk(entity))):
            return f"{label} reads the clock"
        if any(isinstance(part, entities.Mapping) and part.reads_catalog for part in walk(entity)):
            return f"changes to the table of {label} cannot be seen"
    for read in reads:
        if inputs.snapshot(read).versions is None:
            return f"changes to {read.relation.label} cannot be seen"
    return None


def _reads_clock(part: object) -> bool:
    if isinstance(part, Sql | PythonName):
        return part.reads_clock
    return (plugin := plugin_of(part)) is not None and plugin.reads_clock(type(part).__name__)


def difference(old: Fingerprint, new: Fingerprint) -> str | None:
    """Says what differs, in a user's words. None if nothing does."""
    if changed := _changed(old.definitions, new.definitions):
        return f"{some([name for name in changed if name in new.definitions] or changed)} changed"
    if changed := _changed(old.settings, new.settings):
        return f"the setting {some(changed)} changed"
    for label in _changed({k: v.digest for k, v in old.inputs.items()}, {k: v.digest for k, v in new.inputs.items()}):
        before, now = (side[label].entries if label in side else None for side in (old.inputs, new.inputs))
        if before is None or now is None:
            return f"the data of {label} changed"
        verbs = {(True, True): "changed", (False, True): "new", (True, False): "gone"}
        details = [f"{name.rpartition('/')[2]} {verbs[name in before, name in now]}" for name in _changed(before, now)]
        return f"the data of {label} changed" + (f": {some(details)}" if details else "")
    return None


def _changed(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return [name for name in {**new, **old} if old.get(name) != new.get(name)]
