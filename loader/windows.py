"""Which partitions of an upstream asset one partition of a target reads."""

import re
from dataclasses import dataclass

from loader.entities import Target
from loader.errors import ProjectError
from loader.job_templates import TargetTemplate
from loader.jobs import Arguments
from loader.partition_names import unescape_path_name
from loader.partitioning import Dimension, Partitioning
from loader.resources import Resource, has_glob
from loader.templating.unknown import PLACEHOLDER, placeholder


@dataclass(frozen=True)
class Same:
    """The upstream partitions with the same values of shared parameters, or that overlap in time."""


@dataclass(frozen=True)
class Shifted:
    """A run of windows, counted from the target's own."""

    first: int
    last: int


@dataclass(frozen=True)
class Fixed:
    keys: tuple[str, ...]


@dataclass(frozen=True)
class Everything:
    """All upstream partitions. It is also the fallback when nothing narrower can be shown."""


Window = Same | Shifted | Fixed | Everything


def window_between(reader: TargetTemplate, own: Partitioning, writer: TargetTemplate, upstream: Partitioning) -> Window:
    if not upstream.dimensions:
        return Everything()
    pairs = [(r, w) for r in reader.target.requires() for w in writer.target.provides() if r.overlaps(w)]
    shared = set(own.dimensions) & set(upstream.dimensions)
    comparable = own == upstream or (shared and not own.is_composite and not upstream.is_composite)
    if comparable and all(_agree(read, written, {dimension.name for dimension in shared}) for read, written in pairs):
        return Same()
    if upstream.calendar is None or not pairs:
        return Everything()
    try:
        return _probe(reader, own, writer, upstream.dimensions[0])
    except ProjectError:
        return Everything()


def rendered_for(template: TargetTemplate, partitioning: Partitioning, key: str) -> Target:
    """The target, with the values of one partition in place of placeholders."""
    scope = template.target.scope.with_values(partitioning.arguments(key, template.job.parameters))
    target: Target = scope.entity("target", template.target.name)
    return target


def _agree(read: Resource, written: Resource, names: set[str]) -> bool:
    """Whether the read spells each of the parameters just where and how the write does."""
    return all(
        read.segments[index : index + 1] == [segment]
        for index, segment in enumerate(written.segments)
        if Resource(segment).parameters & names
    )


def _probe(reader: TargetTemplate, own: Partitioning, writer: TargetTemplate, upstream: Dimension) -> Window:
    """Render the reader for two of its partitions, and see how the keys that it reads move."""
    theirs, ours = upstream.calendar, own.calendar
    assert theirs is not None
    if ours is None:
        keys = _keys_read(reader.target, writer, upstream)
        return Fixed(tuple(key for key in keys if theirs.holds(key))) if keys else Everything()
    samples = [ours.key_at(index) for index in (40, 440)]
    reads = [_keys_read(rendered_for(reader, own, key), writer, upstream) for key in samples]
    if not all(reads):
        return Everything()
    # Two hours can lie in one year, so equal reads count only if no parameter is in the path.
    if reads[0] == reads[1] and _keys_read(reader.target, writer, upstream):
        return Fixed(tuple(key for key in reads[0] if theirs.holds(key)))
    if ours.cron == theirs.cron:
        spans = {
            (min(offsets), max(offsets))
            for key, keys in zip(samples, reads, strict=True)
            for offsets in [[theirs.distance(ours.start_of(key).strftime(theirs.format), other) for other in keys]]
        }
        return Shifted(*spans.pop()) if len(spans) == 1 else Everything()
    overlap = all(
        theirs.start_of(other) < ours.start_of(key) + ours.step
        and ours.start_of(key) < theirs.start_of(other) + theirs.step
        for key, keys in zip(samples, reads, strict=True)
        for other in keys
    )
    return Same() if overlap else Everything()


def _keys_read(target: Target, writer: TargetTemplate, dimension: Dimension) -> list[str]:
    """Returns the upstream keys that the target reads, or none if a path leaves the partition open."""
    keys = set()
    for written in writer.target.provides():
        for read in filter(written.overlaps, target.requires()):
            text = _value_in(read, written, dimension.name)
            if text is None:
                return []
            keys.add(dimension.key(writer.job.parameters[dimension.name].parse(text)))
    return sorted(keys)


def arguments_at(place: Resource, writer: TargetTemplate) -> Arguments | None:
    """Returns the arguments that make the target write to the path, or None if it does not give them all."""
    for written in filter(place.overlaps, writer.target.provides()):
        texts = {name: text for name in writer.partitioned_by if (text := _value_in(place, written, name))}
        if texts.keys() == writer.partitioned_by:
            return writer.job.parse_arguments(texts)
    return None


def _value_in(read: Resource, written: Resource, name: str) -> str | None:
    for theirs, ours in zip(written.segments, read.segments, strict=False):
        head, found, tail = theirs.partition(placeholder(name))
        if found and not has_glob(ours) and not PLACEHOLDER.search(ours):
            match = re.fullmatch(f"{re.escape(head)}(.+){re.escape(tail)}", ours)
            return unescape_path_name(match[1]) if match else None
    return None
