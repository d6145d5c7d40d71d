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
from flow_assets.core.parsing.json_keys import RENAMED_HINT, KeyCensus
from flow_assets.core.parsing.limits import BadArchive, BadDocument
from flow_assets.core.parsing.records import Parser
from loader.errors import some
from loader.field_types import Column


@dataclass(frozen=True)
class AbsentKeys:
    parser: Parser
    execution: Execution
    minds_case: Callable[[InputFile], bool]
    """Whether a key of the file finds its column in any case."""

    def mind(self, sources: Sequence[InputFile], columns: Sequence[Column]) -> None:
        """Reads only until every key has been seen, which in clean input is the first record."""
        renamed = self._renamed(sources, columns, opener_of_starts(sources, self.execution))
        if renamed and self.execution.files.is_far(sources[0].file.uri):
            renamed = self._renamed(sources, columns, opener_of(sources, self.execution))
        if renamed:
            places = some([source.place for source in sources])
            refuse_unless_lenient(f"{places}: {' '.join(renamed)}", RENAMED_HINT, self.execution)

    def _renamed(self, sources: Sequence[InputFile], columns: Sequence[Column], opened: Opener) -> list[str]:
        census = KeyCensus(columns)
        # Spark leaves out the key of a NULL.
        census.see(dict.fromkeys(each.name for each in recorded_columns(sources)), in_any_case=False)
        for source in takewhile(lambda _: not census.has_seen_all, sources):
            in_any_case = self.minds_case(source)
            with suppress(BadArchive), opened(source) as file:
                for record in self._records(source, file):
                    census.see(record, in_any_case)
                    if census.has_seen_all:
                        break
        return list(census.renamed())

    def _records(self, source: InputFile, file: IO[bytes]) -> Iterator[object]:
        """What is wrong with a document is said when it is read."""
        for document in self.parser.documents(source.name, source.place, file):
            with suppress(BadDocument, RecursionError):
                yield from self.parser.keys_in(document)
