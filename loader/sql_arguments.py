"""Keeps a job's arguments from becoming code in the project's SQL."""

import re
from collections.abc import Callable, Mapping

from loader import secrets
from loader.errors import ProjectError
from loader.sql_dialects import SPARK, SPARK_WITHOUT_ESCAPES, Dialect, Enclosure
from loader.templating.marks import ArgumentSource, pieces_of, plain, source_of
from loader.templating.unknown import is_unknown

_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?"
_PLAIN = re.compile(rf"{_NUMBER}|{_DATE}|\w+(\.\w+)*")
_LONGEST_EXAMPLE = 80


def spark_dialect(config: Mapping[str, str]) -> Dialect:
    keeps_backslashes = config.get("spark.sql.parser.escapedStringLiterals", "").strip().lower() == "true"
    return SPARK_WITHOUT_ESCAPES if keeps_backslashes else SPARK


def with_arguments_as_text(marked: str, dialect_at_hand: Callable[[], Dialect]) -> str:
    """Escapes each argument for the quotes that it stands in. The dialect is asked for only if there is one."""
    if not source_of(marked):
        return plain(marked)
    dialect, sql, position, read = dialect_at_hand(), "", 0, 0
    for text, source in pieces_of(marked):
        read += len(text)
        if source and not is_unknown(text):
            enclosure, position = dialect.open_at_end(sql, position)
            before = sql[position:] if enclosure else sql[-1:]
            text = _written(dialect, enclosure, before, text, marked[read : read + 1], source)
        sql += text
    return sql


def _written(
    dialect: Dialect, enclosure: Enclosure | None, before: str, value: str, after: str, source: ArgumentSource
) -> str:
    if enclosure is None:
        return _outside_quotes(before[-1:], value, after, source)
    if (escaped := enclosure.escape(before, value, after)) is None:
        raise _refusal(source, value, f"cannot be written inside {enclosure.what}", "Put it in plain single quotes")
    if enclosure.holds_code:
        code = before.split("$", 2)[2]
        inner, start = dialect.open_at_end(code)
        return _written(dialect, inner, code[start:] if inner else code, value, after, source)
    if escaped != value and (secrets.is_secret_name(source.name) or secrets.is_known_secret(value)):
        secrets.remember(escaped)
    return escaped


def _outside_quotes(before: str, value: str, after: str, source: ArgumentSource) -> str:
    ends_a_name = not value and re.search(r"\w", before + after)
    if not (_PLAIN.fullmatch(value) or ends_a_name or source.is_default):
        problem = "stands outside quotes, and is no number, date or plain name"
        raise _refusal(source, value, problem, "Put it in single quotes")
    # Two minus signs would start a comment.
    return f" {value}" if before == "-" and value.startswith("-") else value


def _refusal(source: ArgumentSource, value: str, problem: str, remedy: str) -> ProjectError:
    shown = secrets.MASK if secrets.is_secret_name(source.name) else secrets.redact(value)[:_LONGEST_EXAMPLE]
    name = source.name if source.name.isidentifier() else "name"
    return ProjectError(
        f"in the SQL, the value {shown!r} of the argument '{source.name}' {problem}",
        hint=f"{remedy}, as in '${name}'. If it is meant as SQL and you trust it, write $Sql.raw(${name}).",
    )
