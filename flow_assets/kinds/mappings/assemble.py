from __future__ import annotations

from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Annotated, ClassVar, Literal

from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import UNKNOWN, Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.mapping import FilteredMapping, MappingRef
from flow_assets.engines.spark import sql
from flow_assets.kinds.mappings.naming import Naming
from flow_assets.kinds.mappings.paths import ColumnPart, flattened, selected, traced, unlisted
from loader.errors import located
from loader.models import Mark, Model
from loader.reading import Reader
from loader.yaml_reader import Node


class AssembleEntry(Model):
    """An entry that gives some columns of the result."""

    may_hold_logins: ClassVar[bool] = False

    def emitted(self, row: ColumnPart) -> list[ColumnPart]:
        raise NotImplementedError

    @classmethod
    def written_as(cls) -> object:
        return reduce(or_, ENTRIES.values())

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> AssembleEntry:
        entries = dict(node.entries())
        kind = str(entries.pop("kind", node).value)
        # As in Flowman, any other kind means `append`.
        kind = kind if kind in ENTRIES else "append"
        return reader.model(ENTRIES[kind], replace(node, value=entries), kind=kind)


class _Pruning(AssembleEntry):
    path: str = ""
    """A struct. By default, the whole row."""
    keep: list[str] = []
    """Paths below `path`, in the order that they get. By default, everything."""
    drop: list[str] = []
    """Paths below `path`, removed after `keep`."""

    def members(self, row: ColumnPart) -> list[ColumnPart]:
        found = row.find(self.path)
        return found.keep(self.keep).drop(self.drop).spread() if found else []


class Append(_Pruning):
    """Gives the members of `path`."""

    kind: Literal["append"] = "append"

    def emitted(self, row: ColumnPart) -> list[ColumnPart]:
        return self.members(row)


class Flatten(_Pruning):
    """Gives the members of `path`, with each struct replaced by its members."""

    kind: Literal["flatten"]
    prefix: Annotated[str, Mark.VERBATIM] = ""
    """The first segment of every name."""
    naming: Naming = Naming.SNAKE
    """How the parts of a path are joined."""

    def emitted(self, row: ColumnPart) -> list[ColumnPart]:
        return flattened(self.members(row), self.naming, self.prefix)


class Nest(_Pruning):
    """Gives `path` as one column."""

    kind: Literal["nest"]
    name: str
    """The new column."""

    def emitted(self, row: ColumnPart) -> list[ColumnPart]:
        pruned = row.get(self.path).keep(self.keep).drop(self.drop)
        if pruned.rebuilt == ():
            return []
        return [pruned.named(self.name) if pruned.source else ColumnPart.struct(self.name, pruned.members)]


class Lift(AssembleEntry):
    """Gives members of `path`, each under its own name."""

    kind: Literal["lift"]
    path: str = ""
    """The struct that `columns` start from. By default, the row."""
    columns: list[str] = []
    """Paths. Each becomes a column named as its last part."""

    def emitted(self, row: ColumnPart) -> list[ColumnPart]:
        start = row.get(self.path)
        return [found for path in self.columns if (found := start.find(path)) and found is not row]


class Rename(AssembleEntry):
    """Gives members of `path` under new names."""

    kind: Literal["rename"]
    path: str = ""
    """The struct that `columns` start from. By default, the row."""
    columns: dict[str, str] = {}
    """For each new name, the old path."""

    def emitted(self, row: ColumnPart) -> list[ColumnPart]:
        return row.get(self.path).copies(self.columns)


class Struct(AssembleEntry):
    """One column that holds what its own entries give. Their paths start at the row."""

    kind: Literal["struct"]
    name: str
    """The new column."""
    columns: list[AssembleEntry] = []
    """The entries that give its members. Their paths start from the row."""

    def emitted(self, row: ColumnPart) -> list[ColumnPart]:
        members = _emitted(self.columns, row)
        return [ColumnPart.struct(self.name, members)] if members else []


class Explode(AssembleEntry):
    """A row for each element of the array at `path`."""

    kind: Literal["explode"]
    path: str
    """The array."""
    name: str | None = None
    """The column of its elements. By default, the path's last part."""

    def emitted(self, row: ColumnPart) -> list[ColumnPart]:
        element = row.get(self.path).element()
        return [element.named(self.name or element.name)]


ENTRIES: dict[str, type[AssembleEntry]] = {
    "append": Append, "flatten": Flatten, "nest": Nest, "lift": Lift, "rename": Rename, "struct": Struct,
    "explode": Explode,
}  # fmt: skip


def _emitted(entries: list[AssembleEntry], row: ColumnPart) -> list[ColumnPart]:
    parts = []
    for entry in entries:
        with located(entry.origin.location):
            parts += entry.emitted(row)
    return parts


class AssembleMapping(FilteredMapping):
    """Builds new rows out of nested columns. The result has only what the entries give, in their order.

    | Entry `kind` | Keys | Gives |
    |---|---|---|
    | `append` (default) | `path`, `keep`, `drop` | The members of `path`. |
    | `flatten` | the same, `prefix`, `naming` | Those members, with each struct replaced by its own members. |
    | `lift` | `path`, `columns` | Each listed path under its last segment. |
    | `rename` | `path`, `columns` (new: old) | The listed paths under their new names. |
    | `nest` | `name`, `path`, `keep`, `drop` | `path` as one column. |
    | `struct` | `name`, `columns` (entries) | A struct of what those entries give. |
    | `explode` | `path`, `name` | A row for each element. A NULL or empty array loses its row. |

    `path` is by default the whole row, and other paths start at it. An unknown `path` gives nothing for `append` and
    `flatten`, and is an error for the others. `lift`, `rename` and `drop` skip unknown names; `keep` does not.

    ```yaml
    kind: assemble
    input: people
    columns:
      - {kind: append, keep: [id]}
      - {kind: nest, name: details, drop: [id]}
      - {kind: rename, columns: {town: city}}
    ```
    """

    kind: Literal["assemble"]
    input: MappingRef
    columns: list[AssembleEntry] = []
    """The entries, in the order of the columns that they give."""

    def transform(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.input)
        return selected(frame, _emitted(self.columns, ColumnPart.row(frame)))

    def lineage(self, tracer: Tracer) -> Columns:
        columns = tracer.columns(self.input)
        if columns.rest:
            return UNKNOWN
        return unlisted(traced(columns, _emitted(self.columns, ColumnPart.traced_row(columns))))
