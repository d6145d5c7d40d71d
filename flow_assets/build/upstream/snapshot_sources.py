"""Finds the sources that a partitioned target takes a snapshot of, such as one file that is replaced every day.

What such a source held for an earlier partition is gone, so building that partition again would cost history.
"""

import json
import re
from collections.abc import Set

from loader.entities import Mapping, leading_reads, mappings_named_in, upstream_mappings
from loader.job_templates import TargetTemplate
from loader.models import Mark, fingerprint_of
from loader.sql import Sql
from loader.templating.unknown import parameters_in

_CONDITION = re.compile(r"\b(where|on|having|qualify)\b.*", re.IGNORECASE | re.DOTALL)


def snapshot_sources(template: TargetTemplate) -> set[str]:
    """The labels of the relations whose rows go into every partition, whichever it is."""
    parameters, mappings = template.partitioned_by, upstream_mappings(mappings_named_in(template.target))
    if not parameters or any(_picks_rows(mapping, parameters) for mapping in mappings):
        return set()
    return {
        read.relation.label
        for read in leading_reads(template.target)
        if not any(place.parameters & parameters for place in read.resources())
    }


def _picks_rows(mapping: Mapping, parameters: Set[str]) -> bool:
    """Whether it uses a parameter for more than a column's value or the place that it reads."""
    for name, value in mapping.fields_without(Mark.COSMETIC, Mark.VERIFIES).items():
        if name == "sql" and isinstance(value, Sql):
            text = "".join(match[0] for match in _CONDITION.finditer(value.text))
        elif name in ("columns", "relation", "partitions"):
            continue
        else:
            text = json.dumps(fingerprint_of(value), ensure_ascii=False)
        if parameters_in(text) & parameters:
            return True
    return False
