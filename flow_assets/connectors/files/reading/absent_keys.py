"""Looks through JSON and XML files for a declared key that they have under another name."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import IO

from flow_assets.connectors.files.reading.encoding_check import opener_of_starts
from flow_assets.connectors.files.reading.input_files import InputFile, Opener, opener_of
from flow_assets.connectors.files.reading.own_output import recorded_columns
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.input_errors import refuse_unless_lenient
from flow_assets.core.parsing.json_keys import RENAMED_HINT, RenamedKeyFinder
from flow_assets.core.parsing.limits import BadArchive, BadDocument
from flow_assets.core.parsing.records import Parser
from loader.errors import some
from loader.field_types import Column


@dataclass(frozen=True)
class AbsentKeys:
    parser: Parser
    execution: Execution
    ignores_case: Callable[[InputFile], bool]
    """Tells whether a file's keys are matched to columns in any case."""

    def check(self, files: Sequence[InputFile], columns: Sequence[Column]) -> None:
        """Refuse a renamed key. Reads until every key is seen, which in clean input is the first record."""
        renamed = self._renamed(files, columns, opener_of_starts(files, self.execution))
        if renamed and self.execution.files.is_remote(files[0].stored.uri):
            renamed = self._renamed(files, columns, opener_of(files, self.execution))
        if renamed:
            places = some([file.place for file in files])
            refuse_unless_lenient(f"{places}: {' '.join(renamed)}", RENAMED_HINT, self.execution)

    def _renamed(self, files: Sequence[InputFile], columns: Sequence[Column], opened: Opener) -> list[str]:
        finder = RenamedKeyFinder(columns)
        # Spark leaves out the key of a NULL.
        finder.see(dict.fromkeys(each.name for each in recorded_columns(files)), in_any_case=False)
        for file in takewhile(lambda _: not finder.has_seen_all, files):
            in_any_case = self.ignores_case(file)
            with suppress(BadArchive), opened(file) as handle:
                for record in self._records(file, handle):
                    finder.see(record, in_any_case)
                    if finder.has_seen_all:
                        break
        return list(finder.renamed())

    def _records(self, file: InputFile, handle: IO[bytes]) -> Iterator[object]:
        """Yield the records, skipping bad documents. The read itself reports those."""
        for document in self.parser.documents(file.name, file.place, handle):
            with suppress(BadDocument, RecursionError):
                yield from self.parser.keys_in(document)
