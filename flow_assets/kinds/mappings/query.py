"""The base class of mappings that hold an SQL query."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

from flow_assets.core.mapping import Mapping, MappingRef
from loader.models import AlsoSpelled
from loader.references import ProjectFile
from loader.sql import Sql


class QueryMapping(Mapping):
    sql: Sql | None = None
    """The query. Its tables are mappings."""
    file: ProjectFile | None = None
    """A file that holds the query. It is not rendered as a template."""
    url: Annotated[ProjectFile | None, AlsoSpelled("uri")] = None
    """The same as `file`, which takes precedence."""

    @cached_property
    def query(self) -> Sql:
        if self.sql:
            return self.sql
        if not (source := self.file or self.url):
            raise self.error("the mapping needs 'sql', 'file' or 'url'")
        return Sql(source.content.strip(), source.origin)

    def validate_definition(self) -> None:
        _ = self.query

    def leading_inputs(self) -> list[MappingRef]:
        return self.query.leading_tables

    def parts(self) -> Iterator[object]:
        return iter([*(part for part in super().parts() if not isinstance(part, ProjectFile)), self.query])

    def fingerprint(self) -> object:
        fields = super().fingerprint()
        assert isinstance(fields, dict)
        return {k: v for k, v in fields.items() if k not in ("file", "url")} | {"sql": self.query.fingerprint()}
