import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from google.cloud.bigquery import SchemaField, Table

from flow_assets.common.errors import BuildError, ChecksFailed, ForeignData, MissingInput, StorageError
from flow_assets.connectors.bigquery import table as calls
from flow_assets.connectors.bigquery.types import field_of, widened
from flow_assets.core.relations.destination import Mode
from flow_assets.storage.stores import Stores
from loader.errors import ProjectError
from loader.field_types import STRING, Column, FieldType
from tests.connectors.bigquery.emulator import PROJECT, failure

PLACE = f"kind: bigquery, project: {PROJECT}, dataset: $dataset, endpoint: $endpoint, table: visits"
SCHEMA = "schema: {fields: [{name: id, type: int, nullable: false}, {name: city}], primaryKey: id}"
DAYS = "partitions: [{name: day, type: date}]"


def define(shop, query, relation=SCHEMA, target=""):
    shop.define(f"""
        relations:
          visits: {{{PLACE}, {relation}}}
        mappings:
          given: {{kind: sql, sql: "{" ".join(query.split())}"}}
        targets:
          fill: {{kind: relation, mapping: given, relation: visits, {target}}}
    """)


def write(shop, rows, relation=SCHEMA, target="", **options):
    define(shop, f"SELECT * FROM VALUES {rows or '(0, 0)'} AS t(id, city) WHERE {bool(rows)}", relation, target)
    (status,) = shop.build(**options).values()
    return status


def held(shop, client):
    return sorted(row.values() for row in client.list_rows(f"{shop.environment['dataset']}.visits"))


def published(shop):
    project = shop.load()
    return project.scope().entity("relation", "visits").destination({}, Mode.APPEND, "", Stores(project)).published()


def tables(shop, client):
    return sorted(table.table_id for table in client.list_tables(shop.environment["dataset"]))


def test_a_table_goes_through_its_life_on_the_emulator_itself(shop, client):
    relation = f"{SCHEMA}, clusterBy: city"
    assert [write(shop, "(1, 'Oslo'), (2, 'Bern')", relation), shop.build()["fill"]] == ["built", "skipped"]
    assert client.get_table(f"{shop.environment['dataset']}.visits").clustering_fields == ["city"]
    assert write(shop, "(3, 'Rome')") == "built"
    with pytest.raises(ChecksFailed, match="1 repeated key"):
        write(shop, "(3, 'Lima')", target="mode: append")
    appended = [write(shop, "(4, 'Kyiv')", target="mode: append", batch="a") for _ in range(2)]
    assert (appended, held(shop, client)) == (["built", "skipped"], [(3, "Rome"), (4, "Kyiv")])
    assert shop.build(phase="verify") == {"fill": "verified"}
    assert [write(shop, ""), shop.build()["fill"], held(shop, client)] == ["built", "skipped", []]
    assert shop.build(phase="truncate", force=True) == {"fill": "truncated"}
    assert tables(shop, client) == ["visits"]
    assert [shop.build(phase="destroy")["fill"], tables(shop, client)] == ["destroyed", []]
    assert [shop.build(phase="create")["fill"], tables(shop, client)] == ["created", ["visits"]]
    assert list((shop.folder / ".flow-assets").rglob("*.parquet")) == []


def test_a_table_that_is_read_is_a_stage(shop, client):
    write(shop, "(1, 'Oslo'), (2, 'Bern')")
    reading = "{mappings: {read: {kind: relation, relation: visits}}, targets: {use: {kind: blackhole, mapping: read}}}"
    shop.define(reading, "read")
    figures = shop.run()["use"].stages["visits"]
    assert [figures[f"records.{name}"] for name in ("in", "out", "error")] == [2, 2, 0]
    assert "process.time.total" in figures


def test_all_types_in_many_files_are_one_load_job_and_come_back(shop, client, front, bucket, monkeypatch):
    monkeypatch.setattr(calls, "_ROWS_PER_PAGE", 2)
    query = """
        SELECT /*+ REPARTITION(3) */ int(id) AS id, -12.34 AS price, float(1.5) AS share,
        true AS ok, X'00ff' AS raw, DATE '1500-01-02' AS born, TIMESTAMP '2024-03-01 10:00:00.123456+02:00' AS seen,
        TIMESTAMP_NTZ '2024-03-01 10:00:00' AS wall, array('a', 'ü') AS tags, map('k', 1) AS counts,
        array(named_struct('n', 1, 'days', array(DATE '2024-01-01'))) AS stops, string(NULL) AS nothing FROM range(3)
    """
    define(shop, query, f"schema: {{kind: mapping, mapping: given}}, staging: '{bucket.url}/tmp'")
    assert shop.run()["fill"].files == 3
    load, _ = front.loads
    assert (load["writeDisposition"], load["parquetOptions"]) == ("WRITE_TRUNCATE", {"enableListInference": True})
    assert [field["type"] for field in load["schema"]["fields"]][:3] == ["INTEGER", "NUMERIC", "FLOAT"]
    assert held(shop, client)[0] == (
        *(0, Decimal("-12.34"), 1.5, True, b"\x00\xff", date(1500, 1, 2)),
        *(datetime(2024, 3, 1, 8, 0, 0, 123456, UTC), datetime(2024, 3, 1, 10), ["a", "ü"]),
        *([{"key": "k", "value": 1}], [{"n": 1, "days": [date(2024, 1, 1)]}], None),
    )
    shop.define("mappings: {read: {kind: relation, relation: visits}}", "read")
    assert shop.table("read") == shop.table("given")
    assert bucket.list() == []

    shop.edit("array('a', 'ü')", "array('a', NULL)")
    with pytest.raises(BuildError, match="an array in the column 'tags' holds NULL"):
        shop.build()
    assert len(held(shop, client)) == 3


def test_a_day_is_written_read_and_removed_alone(shop, client, front):
    def day(number, rows):
        return write(shop, rows, f"{SCHEMA}, {DAYS}", f"partition: {{day: 2024-01-0{number}}}")

    assert [day(1, "(1, 'Oslo')"), day(2, "(2, 'Bern')"), day(1, "(1, 'Oslo')")] == ["built", "built", "skipped"]
    assert day(1, "(3, 'Rome'), (4, 'Lima')") == "built"
    first, second = date(2024, 1, 1), date(2024, 1, 2)
    assert held(shop, client) == [(2, "Bern", second), (3, "Rome", first), (4, "Lima", first)]
    assert shop.stored("visits", day=first) == [(3, "Rome", first), (4, "Lima", first)]
    with pytest.raises(MissingInput, match="has no rows of 2024-01-03"):
        shop.stored("visits", day="2024-01-03")

    client.query(f"DELETE FROM `{PROJECT}.{shop.environment['dataset']}.visits` WHERE id = 3").result()
    assert [plan.reason for plan in shop.plan().values()] == [
        "the output is not intact: the table has changed since it was built"
    ]
    assert list(shop.build(phase="truncate").values()) == ["truncated"]
    assert held(shop, client) == [(2, "Bern", second)]
    assert [day(2, ""), shop.stored("visits", day=second), held(shop, client)] == ["built", [], []]


def test_an_append_lands_once_whatever_fails(shop, client, front, monkeypatch, caplog):
    monkeypatch.setattr(calls, "_ATTEMPTS", 2)
    monkeypatch.setattr(calls, "_FIRST_PAUSE", 0)
    errors = [{"reason": "invalid", "message": "no good"}, {"reason": "backendError"}]
    refused = {"reason": "quotaExceeded", "message": "too many"}
    # Nothing is recorded once the rows have landed, as if the writer died then.
    front.intercept = lambda method, table, _: (
        method == "LOAD" and (errors and errors.pop(0) if table == "visits" else held(shop, client) and refused)
    )
    with pytest.raises(StorageError, match=r"job flow_assets_\w+_0 failed .*: no good"):
        write(shop, "(1, 'Oslo')", "", "mode: append", batch="a")
    front.loses_replies = True
    assert [shop.build(batch="a")["fill"] for _ in range(2)] == ["built", "skipped"]
    assert held(shop, client) == [(1, "Oslo")]
    assert "the rows are published, but not the record of their build" in caplog.text
    assert (published(shop).record.rows, [batch[:2] for batch in published(shop).batches]) == (1, ["a/"])
    front.intercept = lambda *_: failure(403, "accessDenied")
    with pytest.raises(StorageError, match=r"BigQuery failed for the table .*visits: .*accessDenied"):
        shop.build()


def test_another_tools_table_is_read_until_it_rests_and_gains_columns(shop, client, front):
    name = f"{PROJECT}.{client.create_dataset(shop.environment['dataset']).dataset_id}.visits"
    fields = {"CITY": "STRING", "opens": "TIME", "id": "INT64"}
    client.create_table(Table(name, [SchemaField(*pair) for pair in fields.items()]))
    client.insert_rows_json(name, [{"CITY": "Oslo", "opens": "08:30:00", "id": 2**40}])
    shop.define(f"""
        relations:
          visits: {{{PLACE}}}
          narrow: {{{PLACE}, {SCHEMA}}}
          daily: {{{PLACE}, {DAYS}}}
          copy: {{kind: file, format: parquet, location: $data/copy}}
        mappings: {{visits: {{kind: relation, relation: visits}}}}
        targets: {{copy: {{kind: relation, mapping: visits, relation: copy}}}}
    """)
    assert [shop.build()["copy"], shop.build()["copy"]] == ["built", "skipped"]
    assert shop.stored("copy") == [("Oslo", "08:30:00", 2**40)]
    with pytest.raises(BuildError, match="1 value of id did not fit int, such as '1099511627776' in the table"):
        shop.stored("narrow")
    with pytest.raises(BuildError, match="not partitioned by day on a DATE column 'day'"):
        shop.stored("daily")
    client.insert_rows_json(name, [{"id": 1}])
    assert "the data of relation 'visits' changed" in shop.plan()["copy"].reason
    streaming = client.get_table(name).to_api_repr() | {"streamingBuffer": {"estimatedRows": "1"}}
    front.intercept = lambda _, path, __: path.endswith("/visits") and (200, streaming)
    assert shop.plan()["copy"].reason == "changes to relation 'visits' cannot be seen"

    front.intercept = lambda *_: None
    with pytest.raises(BuildError, match="the column 'id' is INTEGER in BigQuery, and STRING here"):
        write(shop, "('x', 'Oslo')", "")
    define(shop, "SELECT 1", "schema: {fields: [{name: city}, {name: age, type: int}]}")
    assert [shop.build(phase="create")["fill"] for _ in range(2)] == ["created", "skipped"]
    assert [field.name for field in client.get_table(name).schema] == [*fields, "age"]


def test_types_that_would_lose_values_are_refused():
    def cost(text):
        return [field_of(Column("order", FieldType("struct", members=(Column("cost", FieldType.parse(text)),))))]

    kinds = [cost(f"decimal({digits})")[0].fields[0].field_type for digits in ("38,9", "30,0", "12,10")]
    assert kinds == ["NUMERIC", "BIGNUMERIC", "BIGNUMERIC"]
    assert widened(cost("decimal(10,2)"), cost("decimal(5,1)")) == cost("decimal(10,2)")
    with pytest.raises(BuildError, match=r"'order.cost' is NUMERIC\(10, 2\) in BigQuery, and NUMERIC\(10, 3\) here"):
        widened(cost("decimal(10,2)"), cost("decimal(10,3)"))
    with pytest.raises(BuildError, match="'grid' is an array of arrays"):
        field_of(Column("grid", FieldType.array(FieldType.array(STRING))))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("table: 'a`b'", "'a`b' cannot be the name of a BigQuery table"),
        ("table: t, partitions: [{name: year, type: int}]", "one partition column, of type date"),
        (f"table: t, {SCHEMA}, clusterBy: town", "'clusterBy' names 'town', which is no column"),
        ("table: t, endpoint: 'http://127.0.0.1:1', keyFile: key.json", "reached without credentials"),
        (f"table: t, {DAYS}", "cannot be written in the mode 'overwrite_dynamic'"),
    ],
)
def test_mistakes_are_named(shop, keys, message):
    shop.define(f"relations: {{visits: {{kind: bigquery, project: p, dataset: d, {keys}}}}}")
    project = shop.load()
    with pytest.raises(ProjectError, match=message):
        project.scope().entity("relation", "visits").destination({}, Mode.OVERWRITE_DYNAMIC, "", Stores(project))


def test_check_and_definitions_contact_nothing(shop, front):
    from flow_assets import load_definitions

    define(shop, "SELECT 1 AS id", f"{SCHEMA}, {DAYS}", "partition: {day: $day}")
    shop.define("jobs: {main: {parameters: [{name: day, type: date}], targets: fill}}", "job")
    checked = shop.command("check")
    assert (checked.returncode, checked.stderr) == (0, "")
    assert load_definitions(shop.folder, environment=shop.environment).resolve_all_asset_specs()
    assert front.calls == 0


def test_missing_credentials_or_client_say_what_to_do(shop, monkeypatch):
    def relation(keys=""):
        shop.define(f"relations: {{visits: {{kind: bigquery, project: p, dataset: d, table: t, {keys}}}}}")
        return shop.load().scope().entity("relation", "visits")

    shop.write("key.json", '{"private_key": "qq-7-zz"}')
    with pytest.raises(BuildError, match=r"main.yml:1.*key.json: it is not the JSON key of a service account"):
        _ = relation("keyFile: key.json").remote
    with pytest.raises(BuildError, match="no usable credentials for BigQuery"):
        _ = relation().remote
    monkeypatch.setitem(sys.modules, "google.cloud.bigquery", None)
    with pytest.raises(ProjectError, match=r"pip install 'flow-assets\[bigquery\]'"):
        _ = relation().remote


def test_appends_are_remembered_for_as_long_as_their_rows_are_there(shop, client, front):
    name = f"{PROJECT}.{shop.environment['dataset']}.visits"

    def append(number):
        write(shop, f"({number}, 'Oslo')", "", "mode: append", batch=str(number), force=True)
        return list(published(shop).batches)

    assert [append(1), append(2)] == [["1/fill"], ["1/fill", "2/fill"]]
    client.query(f"TRUNCATE TABLE `{name}`").result()
    assert [list(published(shop).batches), append(3)] == [[], ["3/fill"]]
    schema = client.get_table(name).schema
    client.delete_table(name)
    client.insert_rows_json(client.create_table(Table(name, schema)), [{"id": 9}])
    assert (published(shop).record, list(published(shop).batches)) == (None, [])


@pytest.mark.parametrize(("theirs", "ours"), [(False, False), (False, True), (True, False)])
def test_another_projects_rows_are_replaced_or_removed_only_knowingly(shop, client, front, theirs, ours):
    def build(number, by_day, **options):
        query = f"SELECT {number} AS id, DATE '2024-01-01' AS day"
        define(shop, query, DAYS, "partition: {day: 2024-01-01}" if by_day else "")
        return list(shop.build(**options).values())

    build(1, theirs)
    shop.edit("name: shop", "name: other", "project.yml")
    for phase in ("build", "truncate", "destroy"):
        with pytest.raises(ForeignData, match=r"(?s)visits.* the project 'shop'.*--take-over"):
            build(2, ours, phase=phase)
    assert held(shop, client) == [(1, date(2024, 1, 1))]
    assert [build(2, ours, take_over=True), build(3, ours)] == [["built"], ["built"]]
    assert build(3, ours, phase="truncate") == ["truncated"]


def test_a_read_of_a_day_has_the_rows_in_the_streaming_buffer(shop, client, front):
    write(shop, "(1, 'Oslo')", f"{SCHEMA}, {DAYS}", "partition: {day: 2024-01-01}")
    name = f"{PROJECT}.{shop.environment['dataset']}.visits"
    client.insert_rows_json(name, [{"id": 2, "city": "Bern", "day": "2024-01-02"}])
    streaming = client.get_table(name).to_api_repr() | {"streamingBuffer": {"estimatedRows": "1"}}
    replies = {"visits": (200, streaming), "visits$20240102/data": (200, {})}
    front.intercept = lambda _, path, __: replies.get(path.rpartition("/tables/")[2])
    assert shop.stored("visits", day="2024-01-02") == [(2, "Bern", date(2024, 1, 2))]


def test_a_running_total_has_its_record_although_the_writer_dies_after_the_load(shop, client, front):
    define(shop, "SELECT int(count(*)) + 1 AS id, 'Oslo' AS city FROM before")
    shop.define("mappings: {before: {kind: previous, relation: visits}}", "before")
    refused = {"reason": "quotaExceeded", "message": "too many"}
    front.intercept = lambda method, table, _: method == "LOAD" and table != "visits" and held(shop, client) and refused
    assert shop.build() == {"fill": "built"}
    assert (published(shop).record.rows, published(shop).damage, held(shop, client)) == (1, None, [(1, "Oslo")])
