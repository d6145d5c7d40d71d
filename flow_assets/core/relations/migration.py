"""Finds how an existing table differs from its declaration, and which DDL the migration strategy allows."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from flow_assets.common.errors import BuildError
from flow_assets.core.conversion.common_types import common_type
from loader.field_types import INTEGER_BITS, Column, FieldType
from loader.models import Choice

log = logging.getLogger(__name__)


class MigrationPolicy(Choice):
    RELAXED = "relaxed"
    STRICT = "strict"


class MigrationStrategy(Choice):
    NEVER = "never"
    FAIL = "fail"
    ALTER = "alter"
    ALTER_REPLACE = "alter_replace"
    REPLACE = "replace"


@dataclass(frozen=True)
class Ddl:
    statement: str
    loses_data: bool = False

    @classmethod
    def of_users(cls, statement: str) -> Ddl:
        """Wrap the project's own SQL, judging by its keywords whether it loses data."""
        return cls(statement.strip(), re.search(r"(?i)\b(drop|delete\s+from|truncate)\b", statement) is not None)


@dataclass(frozen=True)
class ColumnChange:
    """With no `old` the column is added, and with no `new` it is dropped."""

    old: Column | None
    new: Column | None

    @property
    def loses_data(self) -> bool:
        return self.old is not None and (self.new is None or not holds(self.new.type, self.old.type))

    def __str__(self) -> str:
        if self.old is None or self.new is None:
            column = self.old or self.new
            assert column is not None
            return f"the column '{column.name}' is {'not declared' if self.old else 'missing'}"
        if self.old.type != self.new.type:
            return f"the column '{self.old.name}' is {self.old.type}, not {self.new.type}"
        if self.old.nullable != self.new.nullable:
            return f"the column '{self.old.name}' is {'nullable' if self.old.nullable else 'NOT NULL'}"
        return f"the column '{self.old.name}' has another comment"


@dataclass(frozen=True)
class Difference:
    """One way in which a table or view is not as declared."""

    description: str
    ddl: Sequence[Ddl] | None
    """The statements that remove the difference, or None if ALTER cannot."""


def holds(wide: FieldType, narrow: FieldType) -> bool:
    """Whether every value of `narrow` is kept in `wide`."""
    if wide == narrow or narrow.name == "void":
        return True
    if wide.is_text:
        is_bounded = bool(wide.sizes)
        fits = narrow.is_text and bool(narrow.sizes) and narrow.sizes <= wide.sizes
        return fits if is_bounded else not (narrow.members or narrow.name == "binary")
    if wide.name in ("float", "double"):
        exact = ("tinyint", "smallint") if wide.name == "float" else ("tinyint", "smallint", "int", "float")
        return narrow.name in exact
    if {wide.name, narrow.name} <= {*INTEGER_BITS, "decimal"}:
        common = common_type(wide, narrow, "")
        # At 38 digits, the common type may itself be too small.
        return common == wide and (not narrow.sizes or _whole_digits(narrow) <= _whole_digits(wide))
    if wide.members and wide.name == narrow.name:
        ours = {member.name.lower(): member.type for member in wide.members}
        return all(m.name.lower() in ours and holds(ours[m.name.lower()], m.type) for m in narrow.members)
    return (wide.name, narrow.name) == ("timestamp", "date")


def _whole_digits(decimal: FieldType) -> int:
    return decimal.sizes[0] - decimal.sizes[1]


def column_changes(live: Sequence[Column], declared: Sequence[Column], policy: MigrationPolicy) -> list[ColumnChange]:
    """List the changes needed, matching names in any case and order. Even a `relaxed` one may lose data."""
    wanted, strict = {column.name.lower(): column for column in declared}, policy is MigrationPolicy.STRICT
    changes = []
    for old in live:
        if (new := wanted.pop(old.name.lower(), None)) is None:
            # Writes fill a surplus column with NULL, unless the database has a value for it.
            kept = old if old.default is not None else replace(old, nullable=True)
            changes.append(ColumnChange(old, None if strict else kept))
        elif strict:
            exact = replace(old, type=new.type, nullable=new.nullable, description=new.description or None)
            changes.append(ColumnChange(old, exact))
        else:
            wider = replace(old, type=_widened(old.type, new.type), nullable=old.nullable or new.nullable)
            changes.append(ColumnChange(old, wider))
    return [change for change in changes if change.old != change.new] + [ColumnChange(None, c) for c in wanted.values()]


def _widened(old: FieldType, new: FieldType) -> FieldType:
    if holds(old, new):
        return old
    if "decimal" in (old.name, new.name) and {old.name, new.name} <= {*INTEGER_BITS, "decimal"}:
        return common_type(old, new, "")
    return new


def planned(
    what: str, differences: Sequence[Difference], strategy: MigrationStrategy, replacing: Callable[[], Sequence[Ddl]]
) -> list[Ddl]:
    """Return the statements to run for an existing table or view. `replacing` drops and recreates it."""
    if not differences:
        return []
    if strategy is MigrationStrategy.NEVER:
        log.warning("%s is not as declared, and the migration strategy is never: %s", what, _listed(differences))
        return []
    if strategy is MigrationStrategy.FAIL:
        raise BuildError(
            f"{what} is not as declared, and the migration strategy is fail: {_listed(differences)}",
            hint="Change it yourself, or set 'migrationStrategy: alter'.",
        )
    unalterable = [difference for difference in differences if difference.ddl is None]
    if unalterable and strategy is MigrationStrategy.ALTER:
        raise BuildError(
            f"{what} cannot be altered to fit: {_listed(unalterable)}",
            hint="Change it yourself. Or set 'migrationStrategy: alter_replace', which drops it with all its rows.",
        )
    if unalterable or strategy is MigrationStrategy.REPLACE:
        return list(replacing())
    return [ddl for difference in differences for ddl in difference.ddl or ()]


def _listed(differences: Sequence[Difference]) -> str:
    return "; ".join(difference.description for difference in differences)
