"""Spark SQL as a field value: which mappings it names, and whether it reads the clock."""

import itertools
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

from loader.models import Mark, Origin, Value
from loader.reading import Reader
from loader.references import Ref
from loader.templating.unknown import PLACEHOLDER, branches_of
from loader.yaml_reader import Node

if TYPE_CHECKING:
    from sqlglot.tokenizer_core import Token

THIS = "__this__"
_CLOCK_WORDS = {"current_date", "current_timestamp", "current_time", "localtimestamp"}
_CLOCK_CALLS = {"now", "curdate", "getdate", "unix_timestamp"}
# Spark takes these texts for times, as in `DATE 'today'`, `to_date('today')`, `'today'::date` and a CAST.
_MOMENT = r"""['"] *(now|today|tomorrow|yesterday) *['"]"""
_TIME_TYPE = r"(date|timestamp)(_ltz|_ntz)?\b"
_CLOCK_TEXT = re.compile(rf"\b(to_)?{_TIME_TYPE} (\( )?{_MOMENT}|{_MOMENT} (:: {_TIME_TYPE}|as {_TIME_TYPE} \))")
# sqlglot logs a warning for each statement that it only half understands; Spark is the judge.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


@dataclass(frozen=True)
class _Table:
    name: str
    start: int
    end: int
    aliased: bool


@dataclass(frozen=True, eq=False)
class Sql(Value):
    """An expression or a query. The tables that it names are mappings."""

    text: str
    origin: Origin

    @classmethod
    def written_as(cls, *type_arguments: Any) -> object:
        return str

    @classmethod
    def from_yaml(cls, node: Node, reader: Reader) -> Self | None:
        text = reader.marked([Mark.SPARK_SQL]).text(node).strip()
        return cls(text, reader.origin(node)) if text else None

    @cached_property
    def tables(self) -> dict[str, Ref[Any]]:
        names = (table.name for text in branches_of(self.text) for table in _find_tables(text) if table.name != THIS)
        return {name: Ref("mapping", name, self.origin) for name in names}

    @property
    def leading_tables(self) -> list[Ref[Any]]:
        """The first table of each query whose rows reach the result. Where that cannot be told, all."""
        names = _leading_names(self.text) if len(self.tables) > 1 else ()
        return [ref for name, ref in self.tables.items() if name in names] or list(self.tables.values())

    def with_tables(self, view_of: Callable[[str], str]) -> str:
        """The same text, with each table replaced by a view that goes by the table's name."""
        return self.with_sources(view_of, str)

    def with_sources(self, source_of: Callable[[str], str | None], alias_of: Callable[[str], str]) -> str:
        """The same text, with each table replaced for which there is another source."""
        text = self.text
        for table in sorted(_find_tables(text), key=lambda table: -table.start):
            if source := source_of(table.name):
                alias = "" if table.aliased else f" AS {quote(alias_of(table.name))}"
                text = text[: table.start] + source + alias + text[table.end + 1 :]
        return text

    @property
    def words(self) -> list[str]:
        """The tokens as written, so without comments and spacing."""
        return [self.text[token.start : token.end + 1] for token in tokenize(self.text)] or [self.text]

    @property
    def reads_clock(self) -> bool:
        return reads_clock(self.text)

    @property
    def syntax_doubt(self) -> str | None:
        """Where sqlglot cannot parse it. Spark knows syntax that sqlglot lacks, so this is no verdict."""
        import sqlglot

        try:
            sqlglot.parse_one(PLACEHOLDER.sub("1", self.text), read="spark")
        except RecursionError:
            return None
        except sqlglot.errors.SqlglotError as error:
            details = getattr(error, "errors", None)
            return f"near '{details[0]['highlight']}'" if details else "a quote or a comment is not closed"
        return None

    def parts(self) -> Iterator[object]:
        return iter(self.tables.values())

    def fingerprint(self) -> object:
        return self.words


class Expression(Sql):
    """An expression whose subqueries name tables of Spark's catalog, not mappings."""

    @cached_property
    def tables(self) -> dict[str, Ref[Any]]:
        return {}

    def with_tables(self, view_of: Callable[[str], str]) -> str:
        return self.text

    @property
    def column_names(self) -> set[str]:
        """The words that may be columns: names that are neither called, nor members of something."""
        words = ["", *self.words, ""]
        return {
            word.strip("`")
            for before, word, after in zip(words, words[1:], words[2:], strict=False)
            if before != "." and after != "(" and word[0] not in "'\""
        }


def reads_clock(text: str) -> bool:
    words = [text[token.start : token.end + 1].lower() for token in tokenize(text)]
    return bool(_CLOCK_TEXT.search(" ".join(words))) or any(
        word in _CLOCK_WORDS or (word in _CLOCK_CALLS and words[i + 1 : i + 3] == ["(", ")"])
        for i, word in enumerate(words)
    )


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


@lru_cache(maxsize=20_000)
def tokenize(text: str) -> "list[Token]":
    """Empty for text that is no SQL. The list is shared: do not change it."""
    import sqlglot

    try:
        return sqlglot.tokenize(text, read="spark")
    except sqlglot.errors.TokenError:
        return []


@lru_cache(maxsize=20_000)
def _find_tables(text: str) -> list[_Table]:
    if "from" not in text.lower() and "table" not in text.lower():
        return []
    import sqlglot
    from sqlglot import exp

    # Same lengths, so that positions hold. sqlglot lacks Spark's `TABLE t`, but reads `FROM t` alike.
    plain, after_table = PLACEHOLDER.sub(lambda match: "1" * len(match[0]), text), set()
    tokens = tokenize(text) if "table" in text.lower() else []
    for keyword, name in itertools.pairwise(tokens):
        if keyword.token_type.name == "TABLE" and name.token_type.name != "L_PAREN" and _starts_query(keyword, tokens):
            plain = plain[: keyword.start] + "FROM " + plain[keyword.end + 1 :]
            after_table.add(name.start)
    try:
        tree = sqlglot.parse_one(plain, read="spark")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return _guess_tables(text)
    if isinstance(tree, exp.Command):
        return _guess_tables(text)
    tables = []
    for table in tree.find_all(exp.Table):
        if isinstance(table.this, exp.Identifier) and not table.find_ancestor(exp.Hint) and not _is_cte(table):
            start, end = table.parts[0].meta["start"], table.this.meta["end"]
            aliased = bool(table.alias or table.args.get("sample") or table.args.get("pivots") or start in after_table)
            tables.append(_Table(text[start : end + 1].replace("`", ""), start, end, aliased))
    return sorted(tables, key=lambda table: table.start)


@lru_cache(maxsize=20_000)
def _leading_names(text: str) -> frozenset[str]:
    import sqlglot
    from sqlglot import exp

    def leading(node: Any, ctes: dict[str, Any]) -> Iterator[str]:
        ctes = ctes | {cte.alias.lower(): cte.this for cte in getattr(node, "ctes", ())}
        if isinstance(node, exp.SetOperation):
            for side in (node.left, node.right) if isinstance(node, exp.Union) else (node.left,):
                yield from leading(side, ctes)
        elif isinstance(node, exp.Select):
            first = [each.this for each in node.iter_expressions() if isinstance(each, exp.From)]
            for join in node.args.get("joins") or ():
                first = {"RIGHT": [join.this], "FULL": [*first, join.this]}.get(join.side, first)
            yield from (name for source in first for name in leading(source, ctes))
        elif isinstance(node, exp.Subquery):
            yield from leading(node.this, ctes)
        elif isinstance(node, exp.Table):
            yield from leading(cte, ctes) if (cte := ctes.pop(node.name.lower(), None)) else [node.name]

    try:
        return frozenset(leading(sqlglot.parse_one(text, read="spark"), {}))
    except (sqlglot.errors.SqlglotError, RecursionError):
        return frozenset()


def _starts_query(token: "Token", tokens: "list[Token]") -> bool:
    """Whether a query may start here; elsewhere `table` is a column's name."""
    index = tokens.index(token)
    before, after = tokens[index - 1].token_type.name, tokens[index + 1].token_type.name
    starts = ("L_PAREN", "R_PAREN", "UNION", "ALL", "DISTINCT", "EXCEPT", "INTERSECT")
    return (index == 0 or before in starts) and after in ("VAR", "IDENTIFIER")


def _is_cte(table: Any) -> bool:
    """Whether a WITH clause in sight defines the name. A CTE sees only those before it, unless recursive."""
    from sqlglot import exp

    inner, node = table, table.parent
    while node is not None:
        if isinstance(node, exp.With):
            visible = node.expressions if node.recursive else node.expressions[: inner.index]
        else:
            visible = [] if isinstance(inner, exp.With) else getattr(node, "ctes", [])
        if not table.db and any(cte.alias.lower() == table.name.lower() for cte in visible):
            return True
        inner, node = node, node.parent
    return False


def _guess_tables(text: str) -> list[_Table]:
    """For Spark syntax that sqlglot lacks: names after a query's FROM or JOIN that no CTE defines."""
    tokens = tokenize(text)
    kinds = [token.token_type.name for token in tokens] + ["", ""]
    ctes = {token.text.lower() for i, token in enumerate(tokens) if kinds[i + 1 : i + 3] == ["ALIAS", "L_PAREN"]}
    tables, in_query = [], [True]
    for i, token in enumerate(tokens):
        if kinds[i] == "L_PAREN":
            in_query.append(kinds[i + 1] in ("SELECT", "WITH", "FROM"))
        elif kinds[i] == "R_PAREN" and len(in_query) > 1:
            in_query.pop()
        elif (
            in_query[-1]
            and kinds[i - 1] in ("FROM", "JOIN")
            and kinds[i - 2] != "DISTINCT"
            and kinds[i + 1] != "L_PAREN"
            and token.text.lower() not in ctes
        ):
            tables.append(_Table(token.text, token.start, token.end, kinds[i + 1] in ("ALIAS", "VAR", "IDENTIFIER")))
    return tables
