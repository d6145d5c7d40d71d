"""Sends records to Spark, which parses them. They go in batches, so executors need not see this disk."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from flow_assets.core.parsing.csv_records import SYNTAX_OPTIONS
from flow_assets.core.parsing.iso_dates import patterns_with_iso
from flow_assets.core.parsing.json_coercions import JsonCoercions
from flow_assets.core.parsing.json_keys import inferred_columns
from flow_assets.core.parsing.records import Parser
from flow_assets.core.parsing.value_parser import FORMAT_OPTIONS
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.text_reader import read_texts
from flow_assets.engines.spark.types import columns_of, empty_frame, spark_schema
from loader.field_types import STRING, Column, FieldType

BATCH_SIZE = 1 << 24
_ROW_OVERHEAD = 200
_UNPARSED, _LEADING = "_unparsed_row", Column("_leading_cell", STRING)
_VALUE_OPTIONS = (
    "dateFormat", "timestampFormat", "timestampNTZFormat", "timeZone", "locale", "allowNonNumericNumbers",
    "prefersDecimal", "primitivesAsString", "inferTimestamp", "dropFieldIfAllNull", "preferDate",
    "nullValue", "emptyValue", "nanValue", "positiveInf", "negativeInf", "enableDateTimeParsingFallback",
)  # fmt: skip

Texts = tuple[str | None, ...]


def frame_of_texts(spark: sql.SparkSession, names: Sequence[str], rows: Iterable[Texts]) -> sql.DataFrame:
    import pyarrow

    frames = []
    for batch in _batches(rows):
        cells = {name: [_encoded(row[index]) for row in batch] for index, name in enumerate(names)}
        table = pyarrow.table(cells, pyarrow.schema([(name, pyarrow.string()) for name in names]))
        # From Arrow, no Python worker starts. The checkpoint moves the batch from the plan to the executors.
        frames.append(spark.createDataFrame(table).localCheckpoint())
    return union_all(frames) if frames else empty_frame(spark, [Column(name, STRING) for name in names])


def union_all(frames: Sequence[sql.DataFrame]) -> sql.DataFrame:
    """Unite frames in halves, since a long chain is slow to plan, and Spark Connect limits a plan's depth."""
    half = len(frames) // 2
    return union_all(frames[:half]).union(union_all(frames[half:])) if half else frames[0]


@dataclass(frozen=True)
class RecordParser:
    """Has Spark parse a frame of records with the columns `text`, `reason` and `original`."""

    parser: Parser
    infers_types: bool = False

    @property
    def _is_csv(self) -> bool:
        return self.parser.file_format.is_a("csv")

    def _options(self, infers: bool = False) -> dict[str, str]:
        given = {name: value for name in _VALUE_OPTIONS if (value := self.parser.file_format.option(name)) is not None}
        given |= patterns_with_iso(self.parser.file_format) if self.parser.detects and not infers else {}
        return given | (SYNTAX_OPTIONS if self._is_csv else {})

    def inferred(self, records: sql.DataFrame, named: list[Column] | None) -> list[Column]:
        """Infer the columns from the records. For CSV, `named` has the names, and only the types are inferred."""
        texts = records.where(F.col("reason").isNull()).select(F.col("text").alias("value"))
        options = self._options(infers=True)
        if named is None:
            return inferred_columns(records.sparkSession, lambda: read_texts(texts, "json", options))
        found = columns_of(read_texts(texts, "csv", options | {"inferSchema": "true"}).schema)[1:] or named
        return [replace(each, type=typed.type) for each, typed in zip(named, found, strict=True)]

    def parsed(self, records: sql.DataFrame, columns: list[Column]) -> sql.DataFrame:
        """Adds `row` and `is_bad`. Only bad records keep their text."""
        text, row, is_bad = F.col("text"), F.col("row"), F.col("is_bad")
        records = records.withColumn("row", self._parse(text, columns))
        records = records.withColumn("is_bad", F.col("reason").isNotNull() | self._does_not_fit(text, row, columns))
        kept = {"original": F.when(is_bad, F.coalesce("original", text)), "text": F.when(is_bad, text)}
        return records.withColumns(kept).localCheckpoint()

    def reason(self, columns: list[Column]) -> sql.Column:
        """Say why a record is bad. Spark checks what Python could not, such as a date against its pattern."""
        text = F.col("text")
        texts = self._parse(text, [replace(each, type=STRING) for each in columns])
        found = []
        for each in columns:
            value = texts.getField(each.name)
            if self._is_csv:
                does_not_fit = F.col("row").getField(each.name).isNull() & (value != "")
            else:
                does_not_fit = self._does_not_fit(text, self._parse(text, [each]), [each])
            words = (F.lit(f"'{each.name}' is '"), F.substring(value, 1, 100), F.lit(f"', which {self._fault(each)}"))
            found += [] if each.type.is_text else [F.when(does_not_fit, F.concat(*words))]
        faults = [F.nullif(F.concat_ws("; ", *found), F.lit(""))] if found else []
        return F.coalesce("reason", *faults, F.lit("it does not fit the schema"))

    def _fault(self, column: Column) -> str:
        option = FORMAT_OPTIONS.get(column.type.name, "")
        declared = self.parser.file_format.option(option)
        return f"is no {column.type}" + (f" by the option '{option}', {declared}" if declared else "")

    def _parse(self, text: sql.Column, columns: list[Column]) -> sql.Column:
        columns = [*columns, Column(_UNPARSED, STRING)]
        options = self._options() | {"columnNameOfCorruptRecord": _UNPARSED}
        if self._is_csv:
            return F.from_csv(text, FieldType("struct", members=(_LEADING, *columns)).ddl(), options)
        return F.from_json(text, spark_schema(columns), options)

    def _does_not_fit(self, text: sql.Column, row: sql.Column, columns: list[Column]) -> sql.Column:
        does_not_fit = row.isNull() | row[_UNPARSED].isNotNull()
        is_rewritten = (self.parser.detects and not self.infers_types) or not self.parser.file_format.is_a("json")
        return does_not_fit if is_rewritten else does_not_fit | JsonCoercions(self._options()).found_in(text, columns)


def _batches(rows: Iterable[Texts]) -> Iterator[list[Texts]]:
    batch: list[Texts] = []
    size = 0
    for row in rows:
        if size >= BATCH_SIZE:
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += _ROW_OVERHEAD + sum(map(len, filter(None, row)))
    if batch:
        yield batch


def _encoded(text: str | None) -> bytes | None:
    """Encode text as UTF-8, escaping the surrogates that a file name in another encoding has."""
    return None if text is None else text.encode(errors="backslashreplace")
