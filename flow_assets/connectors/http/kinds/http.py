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

    In Dagster the relation is an external asset. Dagster and all messages show its URL without the query.

    ## The request

    | A job argument in | Is |
    |---|---|
    | `url` | Percent-encoded, so `a/b?c#d` stays one segment. A segment `.` or `..` is an error. |
    | `params` | Percent-encoded, like everything else there |
    | `headers` | Refused if it holds a line break |
    | `json` | One value |
    | `body` | Escaped for JSON, a form or XML, according to `Content-Type` |

    Variables from `environment`, a profile or `-D` go into the URL as they are.

    In `json`, `10` is a number, `true` is a boolean, and anything in quotes is text. A template gives text, except for
    a lone typed parameter (`$year`) or a conversion (`$Integer.parse($size)`). A `body` without a `Content-Type` is
    sent as JSON if it starts with `{` or `[`, as XML if it starts with `<`, and else as plain text.

    ## The reply

    `records` is a JSONPath, not a template. An array there gives a row for each element, and an object gives one row.

    - Status 204, an empty body, `{}`, `[]`, and `null` or `[]` at the path give no rows. Without a `schema` that is an
      error, since there are no columns.
    - Nothing at the path is an error, so that a refusal with status 200 does not empty a table. If the server leaves
      out an empty list, write `$..items`.
    - Numbers or texts in place of objects give the column `value`.
    - A value that does not fit the `schema` is an error. With `--lenient` it is NULL, and is counted in a warning.
    - Without a `schema`, the columns are inferred from all pages.

    A reply is decoded by the first of these that it has: a byte-order mark, a `charset` in its `Content-Type`, an XML
    declaration, the option `encoding`, and UTF-8. Bytes that do not fit are an error, even with `--lenient`.

    ## Further pages

    Pages are fetched one after another, and a link is requested with the same method and body. It is an error if a link
    or cursor leads to an earlier page, or if an offset gives the same page again.

    A first page that lacks `next` or `header` is an error if there is a sign of more pages:

    | Sign | Example | Also for a `$..` path |
    |---|---|---|
    | Another field or header tells of them | A similar name, `nextToken`, `has_more` | No |
    | The reply states a larger total | `total`, `X-Total-Count` | Yes |
    | The page is as large as the request or the reply says | `limit`, `per_page`, `pageSize` | Yes |
    | Neither names a size, and the page has a common one | A multiple of 10 or 25 | No |

    A page does not count as full if its total equals its own count, or if it says `has_more: false`.

    ## Logins, redirects and retries

    An OAuth2 token is renewed shortly before it expires, and once for each request that is answered with 401. Tokens
    that the server hands out are masked too, and all relations in the process share a new refresh token. `~/.netrc` is
    not read, and cookies are not kept.

    A redirect or paging link to another host or port, or from https to http, is followed without the login and without
    your headers, except `Accept`, `Accept-Language` and `User-Agent`. It is refused if it would carry the request's
    body, or if its URL holds one of your credentials. At most 10 redirects are followed. As in a browser, 301, 302 and
    303 turn a POST into a GET without a body.

    The wait before a retry starts at up to a second and doubles up to 30 seconds, or follows `Retry-After`. If that
    asks for more than five minutes, the build fails at once. A POST is retried too, so it must only read.

    `REQUESTS_CA_BUNDLE` works like `caFile`. `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` are passed to `requests`, but
    no proxy has been tried. Spark's executors need neither the network nor the credentials.
    """

    removal: ClassVar[Removal] = Removal.NOTHING

    kind: Literal["http"]
    url: Url
    """An `http` or `https` URL. Job arguments in it are percent-encoded."""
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
    """The JSONPath of the records in a reply. By default, the whole reply is an array of records, or one record."""
    paging: Paging | None = None
    """How to get further pages: by `link`, `cursor` or `offset`. Without it, there is one request."""
    options: dict[str, str] = {}
    """Options for Spark's JSON reader, such as `timestampFormat`, and `encoding` for replies without a charset."""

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
        """The request for the first page."""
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
        # Under any other schema, a record that is not an object does not fit.
        takes_values = columns is None or [column.name for column in columns] == [_VALUE]
        return [
            as_json({_VALUE: record} if takes_values and not isinstance(record, dict) else record)
            for page in self.pages()
            for record in page.records(self.records)
        ]
