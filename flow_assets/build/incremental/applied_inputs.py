"""Remembers what has been applied to an output that accumulates, so that no input counts twice."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from flow_assets.build.fingerprint import fingerprint, recorded_arguments
from flow_assets.common.errors import AlreadyAppended
from flow_assets.core.digests import digest
from flow_assets.core.execution import Inputs
from flow_assets.core.relations.destination import Mode, Published
from flow_assets.storage.build_record import Application, Fingerprint
from flow_assets.storage.digests import version_of_head
from loader.entities import Read, leading_reads
from loader.errors import some

if TYPE_CHECKING:
    from flow_assets.build.writing_target import WritingTarget

_ORIGINS_KEPT = 2000


def accumulates(target: WritingTarget) -> bool:
    """Whether a second build from the same input may count it twice."""
    return target.output_mode is Mode.APPEND or target.reads_own_output


def applied(target: WritingTarget, published: Published) -> list[Application]:
    """The applied inputs, of any target, whose rows the destination holds and will keep."""
    is_there = bool(published.batches) if target.output_mode is Mode.APPEND else target.reads_own_output
    return published.record.applications if published.record and is_there else []


def application_of(target: WritingTarget, state: Fingerprint, sources: Mapping[str, str]) -> Application:
    return Application(
        target=target.name,
        arguments=recorded_arguments(target)["arguments"],
        definitions=digest([state.definitions, state.settings]),
        inputs=digest({label: each.digest for label, each in state.inputs.items()}),
        sources={} if target.reads_own_output else dict(sources),
    )


def with_this_build(target: WritingTarget, published: Published, inputs: Inputs, rows: int) -> list[Application]:
    """The applied inputs to record for a build whose input has a fingerprint."""
    this = application_of(target, fingerprint(target, inputs), sources_of(target, inputs) if rows else {})

    def is_replaced(other: Application) -> bool:
        is_alike = (other.target, other.arguments) == (this.target, this.arguments)
        return is_alike and (target.reads_own_output or other == this)

    return [*(other for other in applied(target, published) if not is_replaced(other)), this]


def is_applied(target: WritingTarget, published: Published, inputs: Inputs) -> bool:
    """Whether this input has been appended or, if the target reads its own output, was the last one applied."""
    now = application_of(target, fingerprint(target, inputs), {})
    return any(
        (each.definitions, each.inputs) == (now.definitions, now.inputs) for each in _like(now, target, published)
    )


def has_same_input(target: WritingTarget, published: Published, inputs: Inputs) -> bool:
    """Like `is_applied`, whatever the definitions. False for a target that reads nothing but its own output."""
    now = application_of(target, fingerprint(target, inputs), {})
    earlier = (each for each in _like(now, target, published) if now.arguments.items() <= each.arguments.items())
    return any(map(inputs.versions, target.reads())) and any(each.inputs == now.inputs for each in earlier)


def _like(now: Application, target: WritingTarget, published: Published) -> list[Application]:
    """The earlier applications whose arguments agree. A run may lack some, as for an unpartitioned asset."""
    earlier = [
        other
        for other in _own(target, published)
        if all(other.arguments.get(name, value) == value for name, value in now.arguments.items())
    ]
    return earlier[-1:] if target.reads_own_output else earlier


def repetition(target: WritingTarget, published: Published, inputs: Inputs) -> AlreadyAppended | None:
    """The error for an append that would add rows of its sources a second time."""
    now = application_of(target, fingerprint(target, inputs), {})
    earlier = [
        other
        for other in _own(target, published)
        if now.arguments.items() <= other.arguments.items()
        or (other.definitions == now.definitions and other.inputs != now.inputs)
    ]
    if not (appended := {key: name for other in earlier for key, name in other.sources.items()}):
        return None
    again = [name for key, name in sources_of(target, inputs).items() if key in appended]
    if not (again := again or _grown(target, appended, inputs)):
        return None
    if any(other.inputs == now.inputs for other in earlier):
        return AlreadyAppended(
            "the definitions have changed and the input has not, so the same source rows would be appended again",
            hint="To append them again, build with --force. To replace them, truncate the target first.",
        )
    return AlreadyAppended(
        f"the rows of {some(sorted(set(again)))} have been appended before, and would be appended again",
        hint="Move what has been appended out of the source, or overwrite in place of appending. "
        "To append all of it again, build with --force.",
    )


def _own(target: WritingTarget, published: Published) -> list[Application]:
    """The target's applications, and those of removed targets, since one may be this one under its former name."""
    known = target.scope.project.top.definitions["target"]
    return [
        other
        for other in applied(target, published)
        if other.target == target.name or not (other.target in known or "/" in other.target)
    ]


def sources_of(target: WritingTarget, inputs: Inputs) -> dict[str, str]:
    """The files that the rows come from, each by its content, with a name for messages. Lookups are left out."""
    return _sources(leading_reads(target), inputs) or _sources(target.reads(), inputs)


def _sources(reads: Iterable[Read], inputs: Inputs) -> dict[str, str]:
    sources: dict[str, str] = {}
    for read in reads:
        snapshot, versions = inputs.snapshot(read), inputs.versions(read) or {}
        sources |= {versions[name]: name for name, file in snapshot.files.items() if file.size}
        for manifest in snapshot.manifests:
            origins = manifest.build.origins if manifest.build and manifest.files else None
            sources |= dict.fromkeys(origins or map(digest, manifest.files.items()), read.relation.label)
        if versions and not (snapshot.files or snapshot.manifests):
            sources[digest(versions)] = read.relation.label
    return sources


def origins_of(target: WritingTarget, inputs: Inputs) -> Sequence[str]:
    """What stands for the rows of an overwrite downstream, since its files get new names with every build."""
    sources, arguments = sources_of(target, inputs), recorded_arguments(target)["arguments"]
    return sorted(digest([key, arguments])[:16] for key in sources) if len(sources) <= _ORIGINS_KEPT else []


def _grown(target: WritingTarget, appended: Mapping[str, str], inputs: Inputs) -> list[str]:
    """The files that begin with all that they held when they were last appended."""
    last = {name: key for key, name in appended.items()}
    return [
        name
        for read in leading_reads(target)
        for name, file in inputs.snapshot(read).files.items()
        if (size := last.get(name, "").partition("/")[0]).isdecimal()
        and int(size) < file.size
        and version_of_head(file, int(size), inputs.stores) == last[name]
    ]
