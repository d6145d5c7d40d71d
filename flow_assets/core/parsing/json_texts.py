"""Applies the rules for keys to JSON records that are held in memory: messages, and the replies of servers."""

import io
import json
from collections.abc import Sequence

from flow_assets.core.execution import Execution
from flow_assets.core.parsing.fast_path_patterns import key_pattern
from flow_assets.core.parsing.input_errors import refuse_unless_lenient
from flow_assets.core.parsing.json_keys import RENAMED_HINT, RenamedKeyFinder
from flow_assets.core.parsing.json_values import with_declared_keys
from loader.field_types import Column


def has_odd_keys(texts: Sequence[bytes], columns: Sequence[Column]) -> bool:
    """Whether a key may be a column's in another case, or padded."""
    return not key_pattern(columns).passes(b"\n".join(texts).decode(errors="replace"), io.StringIO())


def with_keys_respelled(texts: Sequence[bytes], columns: Sequence[Column]) -> list[bytes]:
    if not has_odd_keys(texts, columns):
        return list(texts)
    return [with_declared_keys(text.decode(), columns).encode(errors="backslashreplace") for text in texts]


def check_renamed_keys(texts: Sequence[bytes], columns: Sequence[Column], label: str, execution: Execution) -> None:
    finder = RenamedKeyFinder(columns)
    for text in texts:
        finder.see(json.loads(text))
        if finder.has_seen_all:
            return
    if renamed := list(finder.renamed()):
        refuse_unless_lenient(f"in {label}, {' '.join(renamed)}", RENAMED_HINT, execution)
