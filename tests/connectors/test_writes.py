"""What a write does wherever it goes: to local files, S3, PostgreSQL, MariaDB, Hive and the guide's connector."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest

from loader.errors import FlowAssetsError
from tests.connectors.hive.rig import hive  # noqa: F401
from tests.connectors.jdbc.servers import VENDORS
from tests.plugins import connector  # noqa: F401
from tests.support import Workshop, contents

# The source has its columns in another order and case, and one more.
PROJECT = """
    relations:
      raw:
        kind: file
        location: $data/raw.csv
        schema: {fields: [{name: year, type: int}, {name: CITY}, {name: id}, {name: unwanted}]}
      visits:
        <visits>
        partitions: {name: year, type: int}
        schema: {fields: [{name: id, type: int}, {name: city}], primaryKey: id}
        columns: {name: city, checks: {kind: length, maximum: $longest, severity: $severity}}
        rejects: refused
      refused:
        <refused>
        partitions: {name: year, type: int}
        schema: {fields: [{name: id, type: int}, {name: city}, {name: reject_reason}]}
    mappings:
      raw: {kind: relation, relation: raw}
    targets:
      visits: {kind: relation, mapping: raw, relation: visits, mode: $mode, partition: <partition>}
"""


@dataclass
class Sink:
    shop: Workshop
    fields: list[str]
    """Those that place a relation called `NAME`."""
    stored: Callable[[], dict]
    """All that is there by name, seen without the product."""

    def define(self, year=None, mode="overwrite"):
        text = PROJECT.replace("<partition>", f"{{year: {year}}}" if year else "{}")
        for name in ("visits", "refused"):
            text = text.replace(f"<{name}>", "\n        ".join(self.fields).replace("NAME", name))
        self.shop.define(text)
        self.shop.environment["mode"] = mode

    def write(self, rows, year=None, mode="overwrite", **options):
        """`rows` are `year,city,id`, with spaces between them. Without `year`, they name their partitions."""
        self.define(year, mode)
        self.shop.put("raw.csv", "".join(f"{row},x\n" for row in rows.split()))
        return self.run(**options)

    def run(self, **options):
        return self.shop.build(**options)["visits"]

    def rows(self):
        return self.shop.stored("visits")

    def refuses(self, message, *arguments):
        before = self.stored()
        with pytest.raises(FlowAssetsError, match=message):
            self.write(*arguments)
        assert self.stored() == before


def _place(name, shop, fixture):
    if name == "local":
        return ["kind: file", "format: parquet", "location: $data/out/NAME"], lambda: contents(shop.data / "out")
    if name == "plugin":
        fixture("connector")
        return ["kind: arrow", "location: $data/out/NAME.arrow"], lambda: contents(shop.data / "out")
    if name == "s3":
        bucket = fixture("bucket")
        return ["kind: file", "format: parquet", f"location: {bucket.url}/NAME"], bucket.contents
    if name == "hive":
        metastore = fixture("hive")
        fields = ["kind: hiveTable", "database: $db", "table: NAME", "format: parquet"]
        return fields, lambda: contents(shop.data / "db") | dict.fromkeys(metastore.tables())
    database = fixture("new_database")(name).connect(shop)
    fields = ["kind: jdbcTable", "connection: db", "table: NAME"]
    return fields, lambda: {table: set(database.run(f"SELECT * FROM {table}")) for table in database.tables()}


@pytest.fixture(params=["local", "s3", *VENDORS, "hive", "plugin"])
def sink(request, shop):
    sink = Sink(shop, *_place(request.param, shop, request.getfixturevalue))
    shop.environment |= {"longest": "5", "severity": "error"}
    yield sink
    assert not [name for name in sink.stored() if "staging" in name]


def create(sink):
    sink.define()
    sink.run(phase="create")


def test_a_static_overwrite_replaces_its_partition_when_the_input_changes(sink):
    create(sink)
    sink.write("0,Oslo,1 0,Bern,2", 2013)
    assert [sink.write("0,Lima,1", 2014), sink.run()] == ["built", "skipped"]
    assert sink.write("0,Rome,3", 2013) == "built"
    assert sink.rows() == [(1, "Lima", 2014), (3, "Rome", 2013)]

    sink.refuses("would lose its 1 row, since there is no record in", "", 2013)
    assert [sink.write("", 2013, allow_empty=True), sink.run()] == ["built", "skipped"]
    assert sink.rows() == [(1, "Lima", 2014)]


def test_a_dynamic_overwrite_replaces_all_partitions_or_those_named_and_truncate_and_destroy_remove(sink):
    create(sink)
    sink.write("2012,Oslo,1 2013,Bern,2")
    sink.write("2013,Rome,3 2014,Lima,4", mode="overwrite_dynamic")
    assert sink.rows() == [(1, "Oslo", 2012), (3, "Rome", 2013), (4, "Lima", 2014)]
    assert [sink.write("2014,Kyiv,5 2015,Riga,6"), sink.run()] == ["built", "skipped"]
    assert sink.rows() == [(5, "Kyiv", 2014), (6, "Riga", 2015)]

    sink.define(2014)
    assert sink.run(phase="truncate") == "truncated"
    assert sink.rows() == [(6, "Riga", 2015)]
    assert sink.run(phase="destroy") == "destroyed"
    assert sink.stored() == {}


def test_only_an_append_adds_to_a_partition_with_rows_and_once_for_each_input_and_key(sink):
    create(sink)
    assert [sink.write("0,Oslo,1", 2013, "error_if_exists"), sink.run()] == ["built", "skipped"]
    sink.refuses("holds data, and the mode is 'error'", "0,Bern,22", 2013, "error")
    assert sink.write("0,Bern,22", 2013, "ignore") == "skipped"
    assert [sink.write("0,Rome,3", 2013, "append"), sink.run()] == ["built", "skipped"]
    assert [sink.write("0,Riga,7", 2013, "append"), sink.write("0,Rome,3", 2013, "append")] == ["built", "skipped"]
    sink.refuses("primary_key: 1 repeated key", "0,Lima,1 0,Kyiv,4", 2013, "append")
    assert sink.write("0,Riga,1", 2014, "ignore") == "built"
    assert sink.rows() == [(1, "Oslo", 2013), (1, "Riga", 2014), (3, "Rome", 2013), (7, "Riga", 2013)]


def test_bad_rows_block_the_write_or_are_set_aside(sink):
    create(sink)
    sink.write("0,Oslo,1", 2013)
    sink.shop.environment["longest"] = "3"
    with pytest.raises(FlowAssetsError, match=r"city\.length: 1 failing row"):
        sink.run()
    sink.shop.environment["longest"] = "4"
    assert [sink.run(), sink.run()] == ["verified", "skipped"]

    sink.refuses(r"city\.length: 1 failing row", "0,Bern,2 0,Vaduz,3", 2013)
    sink.refuses("lossless", "0,Bern,2 0,Rome,3.5", 2013)

    sink.shop.environment["severity"] = "reject"
    create(sink)
    assert sink.write("0,Bern,2 0,Vaduz,3", 2013) == "built"
    assert sink.rows() == [(2, "Bern", 2013)]
    assert sink.shop.stored("refused") == [(3, "Vaduz", "city.length", 2013)]
