"""Hands what was fetched to Spark. It travels with the plan, since executors cannot see this machine's disk."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from flow_assets.common.errors import BuildError
from flow_assets.common.http.redaction import excerpt
from flow_assets.core.checks.row_counter import SAMPLES, count_failures
from flow_assets.core.checks.rules import LOSSLESS
from flow_assets.core.execution import Execution
from flow_assets.core.parsing.exact_numbers import read_unrounded
from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.core.parsing.json_coercions import JsonCoercions
from flow_assets.core.parsing.json_keys import KeysDiffer, inferred_columns
from flow_assets.core.parsing.json_texts import check_renamed_keys, with_keys_respelled
from flow_assets.core.parsing.limits import BadDocument
from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.errors import LENIENT_HINT
from flow_assets.engines.spark.text_reader import read_texts
from flow_assets.engines.spark.types import column, empty_frame, spark_schema
from flow_assets.storage.build_record import Finding, Severity
from loader.errors import counted
from loader.field_types import STRING, Column

if TYPE_CHECKING:
    from flow_assets.core.relations.base import Relation


def text_frame(spark: sql.SparkSession, name: str, texts: Sequence[bytes]) -> sql.DataFrame:
    import pyarrow

    if not texts:
        return empty_frame(spark, [Column(name, STRING)])
    # From Arrow, createDataFrame starts no Python workers.
    return spark.createDataFrame(pyarrow.table({name: pyarrow.array(texts, pyarrow.string())}))


def json_frame(
    texts: Sequence[bytes],
    columns: list[Column] | None,
    source: FormatOptions,
    relation: Relation,
    execution: Execution,
) -> sql.DataFrame:
    """Parses records as JSON files are parsed. Bad records are counted at once, so that the error names the source."""
    if not texts:
        if columns is None:
            raise BuildError("the reply holds no records to take the columns from", hint="Add a 'schema'.")
        return empty_frame(execution.spark, columns)
    spark, label = execution.spark, relation.label
    if columns is not None:
        check_renamed_keys(texts, columns, label, execution)
    else:
        lines = text_frame(spark, "value", texts)
        try:
            found = inferred_columns(spark, lambda: read_texts(lines, "json", source.options))
            return read_texts(lines, "json", source.options, spark_schema(found))
        except KeysDiffer as differing:
            columns = differing.columns
    try:
        lines = text_frame(spark, "value", with_keys_respelled(texts, columns))
    except BadDocument as error:
        raise BuildError(f"in a record of {label}, {error}", hint="Declare a 'schema' with one of them.") from None

    def parsed(wanted: list[Column]) -> sql.DataFrame:
        return read_texts(lines, "json", source.options, spark_schema(wanted))

    unparsed = source.option("columnNameOfCorruptRecord") or "_corrupt_record"
    if source.option("mode") is None and all(each.name != unparsed for each in columns):
        rows = parsed([*columns, Column(unparsed, STRING)])
        # Spark parses only the columns that a filter needs, unless it cannot be pushed to the reader.
        verdict = count_failures(rows, [F.struct("*").isNotNull() & column(unparsed).isNotNull()])[0]
        if verdict.failing:
            _report_bad_records(verdict.failing, _bad_records(rows, unparsed, len(verdict.samples)), label, execution)

    def unguessed(wanted: list[Column]) -> sql.DataFrame:
        guesses = JsonCoercions(source.options)
        if source.option("mode") is None and guesses.may_be_in(wanted):
            guessed = lines.where(guesses.found_in(F.col("value"), wanted))
            if samples := [text for (text,) in guessed.take(SAMPLES)]:
                _report_bad_records(guessed.count(), samples, label, execution)
        return parsed(wanted)

    return read_unrounded(unguessed, columns, relation.origin, execution)


def _report_bad_records(count: int, originals: Sequence[str], label: str, execution: Execution) -> None:
    samples, message = list(map(excerpt, originals)), f"{counted(count, 'row')} of {label} did not fit its schema"
    if not execution.lenient:
        raise BuildError(f"{message}, such as {samples[0]}", hint=LENIENT_HINT)
    finding = Finding(name=LOSSLESS, severity=Severity.WARN, passed=False, failing=count, message=message)
    execution.parse_losses.append(finding.model_copy(update={"samples": samples}))


def _bad_records(rows: sql.DataFrame, unparsed: str, count: int) -> list[str]:
    """Returns the bad records whole, since a secret that is cut in two cannot be masked."""
    return [row[unparsed] for row in rows.where(column(unparsed).isNotNull()).take(count)]
