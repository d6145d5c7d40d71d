"""Names of tables, and what the metastore says of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flow_assets.core.relations.table_resources import table_resource
from flow_assets.engines.spark import T
from flow_assets.engines.spark.types import columns_of
from loader.errors import ProjectError
from loader.field_types import Column, FieldType
from loader.partition_names import NULL_PARTITION, unescape_path_name
from loader.resources import Resource, normalize_uri
from loader.scalars import Key
from loader.sql import quote

DEFAULT_DATABASE = "default"
_LENGTH = "__CHAR_VARCHAR_TYPE_STRING"


def literal(text: str) -> str:
    """Quote text as a SQL literal. `${` is broken up, since Spark substitutes it anywhere in a statement."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("${", "$\\{") + "'"


def database_resource(name: str) -> Resource:
    return table_resource("hive-database", name.lower())


@dataclass(frozen=True)
class HiveTableName:
    database: str | None
    table: str

    @classmethod
    def parse(cls, text: str, database: str | None = None) -> HiveTableName:
        """Parse `table` or `database.table`."""
        above, _, table = text.strip().replace("`", "").rpartition(".")
        return cls(above.removeprefix("spark_catalog.") or database or None, table)

    @property
    def sql(self) -> str:
        return ".".join(map(quote, [*(self.database.split(".") if self.database else ()), self.table]))

    @property
    def qualified(self) -> HiveTableName:
        """The name with its database, so that no temporary view can shadow it."""
        return HiveTableName(self.database or DEFAULT_DATABASE, self.table)

    @property
    def resource(self) -> Resource:
        return table_resource("hive", (self.database or DEFAULT_DATABASE).lower(), self.table.lower())

    def __str__(self) -> str:
        return f"{self.database or DEFAULT_DATABASE}.{self.table}"


@dataclass(frozen=True)
class Partition:
    path: str
    """The path as Hive spells it: `key=value/key=value`."""

    @property
    def texts(self) -> list[tuple[str, str]]:
        pairs = (segment.partition("=") for segment in self.path.split("/"))
        return [(unescape_path_name(key), unescape_path_name(text)) for key, _, text in pairs]

    @property
    def sql(self) -> str:
        return f"PARTITION ({', '.join(f'{quote(key)} = {literal(text)}' for key, text in self.texts)})"

    def values(self, keys: Sequence[Key]) -> tuple[Any, ...]:
        """Return the values in the keys' types, so that `month=01` is month 1."""
        return tuple(_typed(key, text) for key, (_, text) in zip(keys, self.texts, strict=True))


def _typed(key: Key, text: str) -> Any:
    with suppress(ProjectError):
        return key.parse_exactly("" if text == NULL_PARTITION else text)
    return text


@dataclass(frozen=True)
class HiveTable:
    """A table or a view as the metastore describes it."""

    name: HiveTableName
    facts: Mapping[str, Any]
    """The result of `DESCRIBE ... AS JSON`, with a table's Spark schema under `schema`."""

    @property
    def is_view(self) -> bool:
        return self.facts.get("type") == "VIEW"

    @property
    def is_managed(self) -> bool:
        return self.facts.get("type") == "MANAGED"

    @property
    def view_text(self) -> str | None:
        return self.facts.get("view_text")

    @property
    def comment(self) -> str | None:
        return self.facts.get("comment") or None

    @property
    def location(self) -> str:
        return normalize_uri(self.facts["location"])

    @property
    def provider(self) -> str:
        return str(self.facts.get("provider", "hive")).lower()

    @property
    def serde(self) -> str:
        return str(self.facts.get("serde_library", ""))

    @property
    def properties(self) -> dict[str, str]:
        return dict(self.facts.get("table_properties", {}))

    @property
    def serde_properties(self) -> dict[str, str]:
        return dict(self.facts.get("storage_properties", {}))

    @property
    def why_not_plain_files(self) -> str | None:
        """The reason why its rows are not just the files in its folders, or None if they are."""
        if self.is_view:
            return "it is a view"
        if self.properties.get("transactional", "").lower() == "true":
            return "it is transactional"
        is_source = self.provider in ("hive", "parquet", "orc", "csv", "json", "text", "xml") or "avro" in self.provider
        is_handled = self.properties.keys() & {"storage_handler", "table_type"} or "location" not in self.facts
        if not is_source or is_handled or "Symlink" in self.facts.get("input_format", ""):
            return "its rows are not plain files"
        if self.key_columns and self.facts.get("partition_provider") != "Catalog":
            return "the metastore does not keep its partitions"
        return None

    @cached_property
    def _columns(self) -> list[Column]:
        schema = T.StructType.fromJson(self.facts.get("schema") or {"fields": []})
        return [
            Column(
                c.name, FieldType.parse(bounded) if c.type.is_text and bounded else c.type, True, c.description or None
            )
            for c, bounded in zip(columns_of(schema), (f.metadata.get(_LENGTH) for f in schema.fields), strict=True)
        ]

    @property
    def columns(self) -> list[Column]:
        """The columns that are not partition columns."""
        return [column for column in self._columns if column not in self.key_columns]

    @property
    def key_columns(self) -> list[Column]:
        names = self.facts.get("partition_columns", [])
        return [column for name in names for column in self._columns if column.name.lower() == name.lower()]
