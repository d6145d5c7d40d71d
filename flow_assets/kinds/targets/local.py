from __future__ import annotations

from functools import cached_property
from typing import Annotated, Literal, cast

from flow_assets.build.writing_target import WritingTarget
from flow_assets.connectors.files.kinds.local import LocalRelation
from flow_assets.core.execution import Execution
from flow_assets.core.lineage.columns import Columns
from flow_assets.core.lineage.tracer import Tracer
from flow_assets.core.metrics.report import BuildReport
from flow_assets.core.relations.destination import Mode
from flow_assets.core.relations.implied import implied_by
from flow_assets.core.runtime import Runtime
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.types import column
from loader.entities import Mapping, Read
from loader.errors import suggest
from loader.models import Mark
from loader.phases import Phase
from loader.references import Ref
from loader.resources import normalize_uri
from loader.templating.unknown import is_unknown


class LocalTarget(WritingTarget):
    """Writes a mapping's rows, in their order, to one CSV file on local disk.

    Each value is written as Spark casts it to text. NULL is nothing; empty text, and a NULL that is its row's only
    value, is a pair of quotes.

    ```yaml
    kind: local
    mapping: people
    filename: $basedir/export/people.csv
    columns: [city, age]
    delimiter: ";"
    ```
    """

    kind: Literal["local"]
    mapping: Ref[Mapping]
    filename: Annotated[str, Mark.PATH]
    """A relative path starts at the working directory."""
    format: Literal["csv"] = "csv"
    columns: list[str] = []
    """By default, all."""
    header: bool = True
    """Whether the column names come first."""
    encoding: str = "UTF-8"
    """By Java's name. A value with a character that it lacks is lost."""
    newline: str = "\n"
    """Ends each row."""
    delimiter: str = ","
    """Separates the cells."""
    quote: str = '"'
    """Surrounds a value that holds the delimiter, a quote or a line break."""
    escape: str | None = None
    """Comes before a quote inside a value. By default that quote is doubled, as in RFC 4180."""
    escape_formulas: bool = False
    """Whether an apostrophe comes before each text that a spreadsheet would take for a formula."""

    def fingerprint(self) -> object:
        # The first release left a backslash out, as its default. The file's manifest knows how its quotes are escaped.
        plain = cast("dict[str, object]", super().fingerprint())
        return {key: value for key, value in plain.items() if (key, value) != ("escape", "\\")}

    def validate_definition(self) -> None:
        for key in ("filename", "delimiter", "newline", "quote", "escape"):
            if (self.filename.strip() if key == "filename" else getattr(self, key)) == "":
                raise self.error(f"'{key}' is empty")
        if not normalize_uri(self.filename.strip()).startswith("/"):
            raise self.error(f"'filename' has to be on local disk, and {self.filename} is not", "Use the kind 'file'.")
        for key, text, longest in (("quote", self.quote, 1), ("escape", self.escape, 1), ("newline", self.newline, 2)):
            if text and len(text) > longest and not is_unknown(text):
                raise self.error(
                    f"'{key}' is {text!r}, which is too long",
                    f'Give at most {longest} character{"s" * (longest > 1)}. YAML reads a backslash only in "..".',
                )

    @cached_property
    def _file(self) -> LocalRelation:
        options = {
            "header": str(self.header).lower(),
            "encoding": self.encoding,
            "lineSep": self.newline,
            # Spark reads escapes in this option, such as \t.
            "sep": self.delimiter * 2 if self.delimiter == "\\" else self.delimiter,
            "quote": self.quote,
            "escapeFormulas": str(self.escape_formulas).lower(),
        } | ({"escape": self.escape} if self.escape else {})
        return implied_by(self, LocalRelation(kind="local", location=self.filename, options=options))

    def phases(self) -> set[Phase]:
        return super().phases() - {Phase.CREATE}

    @property
    def output_mode(self) -> Mode:
        """The project's default mode is for relations."""
        return self.mode or Mode.OVERWRITE

    def sized(self, frame: sql.DataFrame, input_bytes: int) -> sql.DataFrame:
        """A rebalance would lose the order."""
        return frame

    def output(self) -> Read:
        return Read(self._file, {})

    def rows(self, execution: Execution) -> sql.DataFrame:
        frame = execution.frame(self.mapping)
        for name in self.columns:
            if name.lower() not in map(str.lower, frame.columns) and "." not in name:
                raise self.error(f"the mapping has no column '{name}'", suggest(name, frame.columns))
        wanted = [(name, column(name) if name in frame.columns else frame[name]) for name in self.columns]
        wanted = wanted or [(name, column(name)) for name in frame.columns]
        texts = [(name, values.cast("string")) for name, values in wanted]
        # Alone in a row, empty text and NULL are both a pair of quotes.
        return frame.select(
            *((F.nullif(text, F.lit("")) if len(texts) == 1 else text).alias(name) for name, text in texts)
        )

    def lineage(self, tracer: Tracer) -> Columns:
        traced = tracer.columns(self.mapping)
        return Columns(tuple(traced.get(name).named(name) for name in self.columns)) if self.columns else traced

    def why_needless(self, phase: Phase, runtime: Runtime) -> str | None:
        if phase.removes and self.sink.is_empty({}, runtime.stores):
            return "it does not exist"
        return None

    def destroy(self, runtime: Runtime, report: BuildReport) -> None:
        """The folder stays."""
        self.truncate(runtime, report)
