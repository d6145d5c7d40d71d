"""A `file` relation at a URL."""

import bz2
import gzip
import io
import shutil

import pyarrow
import pyarrow.parquet
import pytest

from flow_assets import load_definitions
from flow_assets.common.errors import BuildError, MissingInput
from flow_assets.storage.stores import Stores
from flow_assets.watching.sources import source_of
from loader.entities import Read
from loader.errors import FlowAssetsError
from tests.connectors.http.server import Answer, Raw
from tests.core.parsing.packing import station, tarred, zipped
from tests.support import contents, without_java

MONDAY, TUESDAY = "Mon, 21 Jan 2013 10:00:00 GMT", "Tue, 22 Jan 2013 10:00:00 GMT"


def define(shop, location="$api/feed", keys="format: xml, options: {rowTag: obs}"):
    shop.define(f"""
        relations:
          feed: {{kind: file, location: "{location}", nameColumn: name, schema: {{fields: [{{name: id}}]}}, {keys}}}
          out: {{kind: file, format: parquet, location: $data/out}}
        mappings:
          feed: {{kind: relation, relation: feed}}
        targets:
          out: {{kind: relation, mapping: feed, relation: out}}
        """)


def feed(shop, **arguments):
    return shop.load().scope(None, arguments).entity("relation", "feed")


def fetched(shop, **arguments):
    snapshot = feed(shop, **arguments).snapshot({}, Stores(shop.load()))
    return snapshot.download.rewound().read()


class Served:
    """Answers conditional requests, and counts the bodies that it sends."""

    def __init__(self, body, **headers):
        self.body, self.headers, self.sent = body, {k.replace("_", "-"): v for k, v in headers.items()}, 0

    def __call__(self, asked):
        conditions = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
        if any(asked.headers[conditions.get(name, "")] == value for name, value in self.headers.items()):
            return Answer(status=304)
        self.sent += 1
        return Answer(self.body, headers=self.headers)


def test_an_unchanged_feed_is_neither_downloaded_nor_built_again(shop, api, tmp_path, caplog):
    api.on("/feed", first := Served(zipped({"a.xml": station("A"), "bad.xml": "<"}), ETag='"1"'))
    define(shop, "$api/feed?day=1&api_key=first-secret")
    assert (shop.build(), shop.stored("out")) == ({"out": "built"}, [("A", "a.xml")])
    assert api.asked[0].query == {"day": "1", "api_key": "first-secret"}
    shop.define("jobs: {main: {targets: [out]}}", "job")
    for words in (["plan"], ["job", "build", "main"]):
        done = shop.command(*words, env=without_java(tmp_path))
        assert (done.returncode, "up to date" in done.stdout + done.stderr) == (0, True), done.stderr
    assert first.sent == 1
    kept = b"".join([*contents(shop.data).values(), *contents(shop.folder / ".flow-assets").values()])
    assert (b"first-secret" in kept, "first-secret" in caplog.text) == (False, False)

    shutil.rmtree(shop.folder / ".flow-assets")
    assert shop.build() == {"out": "skipped"}
    shop.edit("first-secret", "second-secret")
    api.on("/feed", Served(first.body, ETag='"another server"'))
    assert shop.build() == {"out": "skipped"}

    api.on("/feed", Served(tarred({"b.xml": station("B")}), ETag='"2"'))
    assert shop.plan()["out"].reason == "the data of relation 'feed' changed: feed changed"
    assert (shop.build(), shop.stored("out")) == ({"out": "built"}, [("B", "b.xml")])


def test_a_feed_that_changes_with_every_request_is_built(shop, api):
    api.on("/planes.json", lambda _: b'{\n  "id": %d\n}' % len(api.asked))
    define(shop, "$api/planes.json", "format: json, options: {multiLine: true}")
    assert shop.build() == {"out": "built"}
    assert shop.stored("out") == [(str(len(api.asked)), "planes.json")]


@pytest.mark.parametrize(
    ("headers", "bodies"),
    [({"Last_Modified": MONDAY, "Date": TUESDAY}, 1), ({"Last_Modified": MONDAY, "Date": MONDAY}, 2), ({}, 2)],
    ids=["a date", "a date that may not be over", "nothing"],
)
def test_without_an_etag_the_date_or_else_the_content_decides(shop, api, headers, bodies):
    api.on("/feed", served := Served(b"same", **headers))
    define(shop)
    before, after = (feed(shop).snapshot({}, Stores(shop.load())).versions for _ in range(2))
    assert (after, served.sent) == (before, bodies)
    api.on("/feed", b"other")
    assert feed(shop).snapshot({}, Stores(shop.load())).versions != before


@pytest.mark.parametrize("name", ["body", "note.json"])
def test_a_damaged_copy_is_fetched_again(shop, api, name):
    api.on("/feed", Served(b"whole", ETag='"1"'))
    define(shop)
    fetched(shop)
    next(shop.folder.rglob(name)).write_text("who")
    assert fetched(shop) == b"whole"


def test_a_build_keeps_its_copy_when_another_fetches_a_newer_one(shop, api):
    api.on("/feed", Served(b"old", ETag='"1"'))
    define(shop)
    fetched(shop)
    held = feed(shop).snapshot({}, Stores(shop.load()))
    api.on("/feed", Served(b"new", ETag='"2"'))
    assert (fetched(shop), held.download.rewound().read()) == (b"new", b"old")


def test_an_etag_counts_only_where_it_came_from(shop, api):
    define(shop)
    for day in ("monday", "tuesday"):
        api.on("/feed", Answer(status=302, headers={"Location": f"/{day}"}))
        api.on(f"/{day}", Served(day.encode(), ETag='"1"'))
        assert fetched(shop) == day.encode()


def test_login_retries_and_the_size_limit_are_those_of_http(shop, api):
    api.on("/feed", Answer(status=503), Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut"), b"whole", b"x" * 2000)
    define(shop, keys="maxSize: 1kB, auth: {kind: bearer, token: open-sesame}")
    assert (fetched(shop), api.asked[-1].headers["Authorization"]) == (b"whole", "Bearer open-sesame")
    with pytest.raises(BuildError, match="gave more than 1,000 bytes"):
        fetched(shop)


def test_a_feed_that_is_not_there_is_a_missing_input(shop, api):
    define(shop, "$api/feed?sig=signed-secret")
    assert not feed(shop).exists(Stores(shop.load()))
    with pytest.raises(MissingInput, match=f"no data at {api.url}/feed: the server answered 404\n") as raised:
        shop.build()
    assert "signed-secret" not in str(raised.value)


def test_a_job_argument_stays_text_unless_it_is_the_whole_url(shop, api):
    api.on("/a%2Fb%3Fc.zip", b"part")
    api.on("/feed", b"whole")
    define(shop, "$api/${day}.zip")
    assert fetched(shop, day="a/b?c") == b"part"
    define(shop, "$url")
    assert fetched(shop, url=f"{api.url}/feed?day=$1") == b"whole"


@pytest.mark.parametrize(
    ("location", "keys", "message"),
    [("http://me:hush@127.0.0.1:1/", "", "holds a login"), ("$api/", "partitions: [{name: a}]", "has no partitions")],
)
def test_mistakes(shop, api, location, keys, message):
    define(shop, location, keys)
    with pytest.raises(FlowAssetsError, match=message):
        feed(shop)


def test_loading_asks_nothing_and_sensors_leave_a_url_alone(shop, api):
    define(shop)
    shop.define("jobs: {main: {targets: [out]}}", "job")
    assert load_definitions(shop.folder, environment=shop.environment).resolve_asset_graph().get_all_asset_keys()
    assert (source_of(Read(feed(shop), {}), []), api.asked) == (None, [])


def test_bzip2_of_any_block_size_is_unpacked(shop, api):
    api.on("/feed", bz2.compress(b"A\n", compresslevel=1))
    define(shop, keys="format: text")
    assert shop.rows("feed") == [("A", "feed")]


def test_other_formats_are_read_by_spark(shop, api):
    pyarrow.parquet.write_table(pyarrow.table({"id": ["A"]}), parquet := io.BytesIO())
    for format, body in {"csv": gzip.compress(b"A\n"), "text": b"A\n", "parquet": parquet.getvalue()}.items():
        api.on("/_a%20b", body)
        define(shop, "$api/_a%20b", f"format: {format}")
        assert shop.rows("feed") == [("A", "_a b")]
    for archive in (zipped({"a.csv": "A"}), tarred({"a.csv": "A"})):
        api.on("/feed", archive)
        define(shop, keys="format: csv")
        assert shop.rows("feed") == [("A", "a.csv")]
        define(shop, keys="format: text")
        with pytest.raises(BuildError, match="/feed is an archive, which cannot be read as text"):
            shop.rows("feed")
