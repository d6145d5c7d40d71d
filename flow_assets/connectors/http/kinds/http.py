from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, Literal

from flow_assets.common.http.access import WebAccess
from flow_assets.common.http.messages import Request, with_query
from flow_assets.common.http.redaction import shown
from flow_assets.common.http.templates import JsonBody, TextBody, Url
from flow_assets.connectors.http.page import JsonPath, ReplyPage, as_json
from flow_assets.connectors.http.paging import Paging
from flow_assets.connectors.http.rows import json_frame, text_frame
from flow_assets.core.execution import Execution
from flow_assets.core.metrics.sources import note_source
from flow_assets.core.parsing.format_options import FormatOptions
from flow_assets.core.relations.base import Removal, SchemaRelation, Snapshot
from flow_assets.engines.spark import sql
from loader.entities import Selection
from loader.field_types import STRING, Column
from loader.models import Choice
from loader.resources import Resource
from loader.secrets import redact, remember

_BODY = Column("body", STRING)
_VALUE = "value"


class Method(Choice):
    GET = "GET"
    POST = "POST"


class HttpRelation(SchemaRelation, WebAccess):
    """The records that a web API answers with, for reading only.

    Its changes cannot be seen, so a target that reads it always builds. With a `schema`, only reading its rows sends a
    request.

    ```yaml
    kind: http
    url: https://api.example.com/v1/people
    params: {city: Oslo}
    records: $.items
    paging: {kind: cursor, next: $.next, param: after}
    schema:
      fields: [{name: id, type: int}, {name: city}]
    ```
    """

    removal: ClassVar[Removal] = Removal.NOTHING

    kind: Literal["http"]
    url: Url
    """Job arguments in it are percent-encoded."""
    method: Method | None = None
    """By default POST where there is a body, and else GET."""
    params: dict[str, list[str]] = {}
    """Added to the URL's query, escaped. A list repeats the parameter."""
    json_: JsonBody | None = None
    """A JSON body, written as YAML."""
    body: TextBody | None = None
    """In place of `json`: a body as text."""
    format: Literal["json", "text"] = "json"
    """`text` gives a row for each page, with the column `body`."""
    records: JsonPath | None = None
    """Where a reply holds the records. By default it is an array of them, or one."""
    paging: Paging | None = None
    """By `link`, `cursor` or `offset`. Without it, there is one request."""
    options: dict[str, str] = {}
    """For Spark's JSON reader, such as `timestampFormat`; and `encoding`, for replies that name no charset."""

    def validate_definition(self) -> None:
        for secret in self.request.credentials():
            remember(secret)
        self.validate_access()
        if self.json_ and self.body:
            raise self.error("both 'json' and 'body' are given", "Remove one.")
        if self.request.method == Method.GET and self.request.body is not None:
            raise self.error("a GET request has no body", "Use 'method: POST', or 'params'.")
        if self.paging and self.paging.field and not self.json_:
            raise self.paging.error("'field' needs a 'json' body", "Add one, or use 'param'.")
        if self.format == "text" and self.schema_:
            raise self.error("the format 'text' has the one column 'body'", "Give the schema to an 'extractJson'.")
        super().validate_definition()

    @cached_property
    def request(self) -> Request:
        """For the first page."""
        given = {name.lower(): value for name, value in self.headers.items()}
        defaults, body = {"Accept": "application/json"} if self.format == "json" else {}, None
        if self.json_:
            defaults["Content-Type"], body = "application/json", as_json(self.json_.data)
        elif self.body:
            defaults["Content-Type"] = given.get("content-type", self.body.likely_type)
            body = self.body.escaped(defaults["Content-Type"]).encode()
        headers = {name: value for name, value in defaults.items() if name.lower() not in given}
        headers |= {name: value.strip() for name, value in self.headers.items()}
        url = with_query(self.url, [(name, value) for name, values in self.params.items() for value in values])
        return Request(url, str(self.method or (Method.GET if body is None else Method.POST)), headers, body, self.auth)

    def fingerprint(self) -> object:
        # A credential may stand anywhere in a request, and a new one changes no row.
        return redact(json.dumps(super().fingerprint(), ensure_ascii=False))

    def technologies(self) -> set[str]:
        return {"http"}

    def resources(self, selection: Selection) -> list[Resource]:
        return [Resource(shown(self.url))]

    def declared_columns(self) -> list[Column] | None:
        return [_BODY] if self.format == "text" else super().declared_columns()

    def data_columns(self, execution: Execution) -> list[Column] | None:
        return [_BODY] if self.format == "text" else super().data_columns(execution)

    def pages(self) -> Iterator[ReplyPage]:
        encoding = FormatOptions("json", self.options).option("encoding")
        with self.client() as client:
            if self.paging:
                yield from self.paging.pages(client, self.request, self.records, encoding)
            else:
                yield ReplyPage(*client.fetch(self.request), encoding)

    def read(self, snapshot: Snapshot, execution: Execution) -> sql.DataFrame:
        columns = self.data_columns(execution)
        if id(self) not in execution.fetched:
            execution.fetched[id(self)] = self, self._texts(columns)
        _, texts = execution.fetched[id(self)]
        note_source(rows=len(texts), bytes=sum(map(len, texts)))
        if self.format == "text":
            return text_frame(execution.spark, _BODY.name, texts)
        # The texts are in UTF-8 by now.
        options = {name: value for name, value in self.options.items() if name.lower() != "encoding"}
        frame = json_frame(texts, columns, FormatOptions("json", options), self, execution)
        return self.as_input(frame, execution)

    def _texts(self, columns: list[Column] | None) -> list[bytes]:
        if self.format == "text":
            return [page.text.encode() for page in self.pages() if page.text]
        # Under any other schema, a record that is no object is a misfit.
        takes_values = columns is None or [column.name for column in columns] == [_VALUE]
        return [
            as_json({_VALUE: record} if takes_values and not isinstance(record, dict) else record)
            for page in self.pages()
            for record in page.records(self.records)
        ]
