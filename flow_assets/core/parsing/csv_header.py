"""Matches the cells of a CSV header to columns."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from flow_assets.core.parsing.csv_syntax import Row
from flow_assets.core.parsing.limits import BadDocument
from flow_assets.core.parsing.value_parser import shown
from loader.errors import some
from loader.field_types import Column
from loader.similar_names import like_named

OF_HEADER = "the header in line"
"""Every message about a header that does not fit starts with this."""
_NO_NAMES = "To go by position whatever the header says, set 'detect: false'"
_NEIGHBOURS = 40
"""How far to look for a similar name. Comparing all with all would take minutes for thousands of columns."""
_VALUE = re.compile(r"[-+$€£]?[.,]?\d[-+\d.,:/ TZeE%]*|true|false", re.IGNORECASE)
_CODE = re.compile(r"[\d@]")
_NO_VALUE = ("", "na", "n/a", "nan", "null", "none", "-", "?", "\\n")


def tidy(name: str) -> str:
    return name.replace("\ufeff", "").strip()


@lru_cache(maxsize=1 << 14)
def normalized(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", tidy(name)).casefold())


def distinct_names(cells: Sequence[str]) -> list[str]:
    """Return the column names, renaming blank and repeated cells as Spark does."""
    names = list(map(tidy, cells))
    repeats = Counter(name.lower() for name in names)
    return [
        f"_c{at}" if not name else f"{name}{at}" if repeats[name.lower()] > 1 else name for at, name in enumerate(names)
    ]


def looks_like_header(first: Row, others: Sequence[Row]) -> bool:
    """Whether a row holds different words, one of them above nothing but numbers, dates or codes."""
    cells = list(map(tidy, first.cells))
    # pandas leaves its index without a name, and some programs end every row with a separator.
    names = [cell for at, cell in enumerate(cells) if cell or 0 < at < len(cells) - 1]
    if len(set(names)) < len(names) or any(name.lower() in _NO_VALUE for name in names):
        return False
    has_values = any(_VALUE.fullmatch(name) and not re.fullmatch(r"(19|20)\d\d", name) for name in names)
    for at, name in enumerate(cells if not has_values else ()):
        below = [cell for row in others if (cell := tidy("".join(row.cells[at : at + 1]))).lower() not in _NO_VALUE]
        is_above_values = not _VALUE.fullmatch(name) and all(map(_VALUE.fullmatch, below))
        if name and below and (is_above_values or (not _CODE.search(name) and all(map(_CODE.search, below)))):
            return True
    return False


@dataclass
class Header:
    """Compares a row that may be a header with the expected columns."""

    row: Row
    columns: Sequence[Column]
    is_declared: bool = True
    """Whether the options say that the file has a header."""

    @cached_property
    def _names(self) -> dict[str, Column]:
        return {normalized(each.name): each for each in self.columns}

    @cached_property
    def _cells(self) -> list[str]:
        """The normalized cells. Blank and repeated ones get the names that `distinct_names` gave their columns."""
        made = map(normalized, distinct_names(self.row.cells) if self.is_declared else self.row.cells)
        cells = zip(made, self.row.cells, strict=True)
        return [name if name in self._names else normalized(cell) for name, cell in cells]

    @cached_property
    def _lacking(self) -> list[Column]:
        cells = set(self._cells)
        return [each for name, each in self._names.items() if name not in cells]

    @cached_property
    def _unknown(self) -> list[str]:
        return [
            tidy(cell) for cell, key in zip(self.row.cells, self._cells, strict=True) if key and key not in self._names
        ]

    @property
    def matches(self) -> int:
        return len(self._names) - len(self._lacking)

    @cached_property
    def goes_by_name(self) -> bool:
        """Whether cells can be matched by name: only optional columns are missing, and none looks renamed."""
        if not self.matches or not all(each.optional for each in self._lacking):
            return False
        return not any(like_named(each.name, self._unknown) for each in self._lacking)

    @property
    def is_evident(self) -> bool:
        """Whether it is a header though no option says so."""
        has_only_names = self.matches == len(self.row.cells) > 1
        return has_only_names or (self.goes_by_name and not (self._lacking and len(self._unknown) >= self.matches))

    @property
    def is_likely(self) -> bool:
        lacking = [each.name for each in self._lacking]
        is_alike = self.matches > 0 and all(like_named(cell, lacking) for cell in self._unknown)
        return 2 * self.matches > len(self._names) or (is_alike and all(self._cells))

    def places_by_name(self, notes: set[str]) -> tuple[int | None, ...]:
        cells, exact = list(map(tidy, self.row.cells)), {each.name for each in self.columns}
        by_name: dict[str, list[int]] = {}
        for at, key in enumerate(self._cells):
            by_name.setdefault(key, []).append(at)
        places: list[int | None] = []
        for each in self.columns:
            alike = by_name.get(normalized(each.name), [])
            found = [at for at in alike if cells[at] == each.name]
            found = found or [at for at in alike if not (each.optional and cells[at] in exact)]
            if len(found) > 1:
                raise BadDocument(f"{OF_HEADER} {self.row.line} has '{each.name}' twice. {_NO_NAMES}")
            places.append(found[0] if found else None)
        taken = [at for at in places if at is not None]
        if taken != sorted(taken):
            notes.add("columns in another order")
        if others := [shown(cells[at]) for at in sorted(set(range(len(cells))) - set(taken)) if cells[at]]:
            notes.add(f"columns that are not read: {some(others)}")
        return tuple(places)

    def why_not_by_position(self, width: int) -> str | None:
        """Say why the cells cannot be matched by position, or return None. `width` is that of the rows below."""
        if misplaced := self._misplaced():
            fault = f", and has {misplaced}, so it fits neither by name nor by position"
        elif len(self.columns) not in (len(self.row.cells), width) and self._has_other_width():
            fault = ""
        else:
            return None
        lacking = [each for each in self._lacking if not each.optional or like_named(each.name, self._unknown)]
        pairs = [(each.name, similar) for each in lacking[:3] if (similar := like_named(each.name, self._unknown))]
        guess = "".join(f" Did you mean {shown(similar)} for '{name}'?" for name, similar in pairs)
        names = some([f"'{each.name}'" for each in lacking])
        remedy = "Name the fields as the header does, and give 'optional: true' to one that a file may lack"
        return f"{OF_HEADER} {self.row.line} lacks {names}{fault}.{guess} {remedy}" + (
            f". {_NO_NAMES}" if misplaced else ""
        )

    def _has_other_width(self) -> bool:
        """Whether the header has more or fewer cells than there are columns, ignoring separators at its end."""
        return len(self._cells) < len(self.columns) or any(self._cells[len(self.columns) :])

    def _misplaced(self) -> str | None:
        """Describe a cell whose name suggests another column than the one at its position."""
        names = [each.name for each in self.columns]
        keys = list(map(normalized, names))
        for index, key in enumerate(keys):
            if key in self._cells and self._cells[index : index + 1] != [key]:
                return f"'{names[index]}' in column {self._cells.index(key) + 1}, not {index + 1}"
        lacking = {each.name for each in self._lacking}
        for at, (cell, key, own) in enumerate(zip(self.row.cells, self._cells, names, strict=False)):
            if key and key != normalized(own):
                # `customer_id` does not point to a column `id` that has its own cell, while `tax_eur` does to `tax`.
                near = names[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS]
                candidates = [name for name in near if name in lacking or key.startswith(f"{normalized(name)}_")]
                meant = like_named(cell, [own, *candidates]) or _named_within(key, own, candidates)
                if (meant := meant or _abbreviated(key, [own, *candidates])) not in (None, own):
                    return f"{shown(tidy(cell))}, which points to '{meant}', in the place of '{own}'"
        return None


def _abbreviated(key: str, names: Sequence[str]) -> str | None:
    """Return the first name that abbreviates the key or the other way round, as `lng` does `longitude`."""

    def is_short_for(short: str, full: str) -> bool:
        letters = iter(full)
        is_contracted = len(short) == 3 and short[0] == full[0] and all(each in letters for each in short)
        return len(short) >= 3 and (full.startswith(short) or is_contracted)

    return next((name for name in names if is_short_for(*sorted((key, normalized(name)), key=len))), None)


def _named_within(key: str, own: str, names: Sequence[str]) -> str | None:
    """Return the first name whose words are all in the key, unless the key shares another word with `own`."""

    def words(name: str) -> set[str]:
        return set(re.findall(r"[^\W_]+", normalized(name)))

    found = [name for name in names if words(name) and words(name) <= words(key)]
    return None if own in found else next((name for name in found if not (words(own) - words(name)) & words(key)), None)
