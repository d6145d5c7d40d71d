"""Which partitions of another party's asset one partition of a target reads, when that asset writes a source."""

from loader.entities import Read, Relation, Target
from loader.errors import ProjectError
from loader.job_templates import TargetTemplate
from loader.partitioning import Dimension, Partitioning
from loader.templating.unknown import is_unknown
from loader.windows import Everything, Same, Shifted, Window, rendered_for


def source_window(reader: TargetTemplate, own: Partitioning, source: Relation) -> Window:
    """Infers the window from the source's paths, since the other asset's partitions are not known here."""
    places = [place for read in _reads(reader.target, source) for place in read.resources()]
    if own.calendar is None:
        return Same() if places and all(place.parameters & set(own.names) for place in places) else Everything()
    calendar = own.calendar
    # More than a year apart, so that an hour's reads of a yearly source are seen to move.
    counts = (40, 440 if calendar.step.years or calendar.step.months else 40_040)
    keys = [calendar.key_at(count) for count in counts]
    try:
        reads = [_reads(rendered_for(reader, own, key), source) for key in keys]
        if not reads[0] or any(a.resources() == b.resources() for a, b in zip(*reads, strict=False)):
            return Everything()
        spans = {_span(own.dimensions[0], key, found) for key, found in zip(keys, reads, strict=True)}
    except ProjectError:
        return Everything()
    if len(spans) > 1:
        return Everything()
    span = spans.pop()
    return Same() if span in (None, (0, 0)) else Shifted(*span)


def _reads(target: Target, source: Relation) -> list[Read]:
    return [read for read in target.reads() if read.relation.label == source.label]


def _span(dimension: Dimension, key: str, reads: list[Read]) -> tuple[int, int] | None:
    """The first and last window that is read, counted from `key`. None where the source has another calendar."""
    assert dimension.calendar is not None
    for column in reads[0].selection:
        values = [value for read in reads for value in read.selection.get(column, []) if not is_unknown(value)]
        try:
            offsets = [dimension.calendar.distance(key, dimension.key(value)) for value in values]
        except ProjectError:
            continue
        if offsets:
            return min(offsets), max(offsets)
    return None
