"""Which metastore a command uses."""

import json
import shutil

import pytest

from flow_assets.common.errors import BuildError
from flow_assets.engines.spark.hive_settings import DATABASE_URL, IMPLEMENTATION, SERVER_URIS
from flow_assets.engines.spark.start_settings import start_settings
from tests.support import contents, without_java

PROJECT = """
    relations:
      people:
        kind: hiveTable
        database: crm
        table: people
        format: parquet
        schema: {kind: mapping, mapping: people}
        partitions: [{name: year, type: int}]
      adults: {kind: hiveView, database: crm, view: adults, mapping: adults}
    mappings:
      people: {kind: values, columns: {id: int, age: int}, records: [[1, 30], [2, 17]]}
      adults: {kind: readHive, database: crm, table: people, filter: age >= 18}
      back: {kind: relation, relation: adults}
    targets:
      export: {kind: file, mapping: back, location: $data/export}
      adults: {kind: relation, relation: adults}
      people: {kind: relation, relation: people, mapping: people, partition: {year: 2020}}
      crm: {kind: hiveDatabase, database: crm}
    jobs:
      main: {targets: [export, adults, people, crm]}
"""


@pytest.fixture(autouse=True)
def own_spark(monkeypatch, spark):
    """A Connect client leaves this for child processes."""
    monkeypatch.delenv("SPARK_CONNECT_MODE_ENABLED", raising=False)


def test_the_default_metastore_lies_outside_the_state_and_an_idle_build_needs_no_java(shop):
    shop.define(PROJECT)
    built = shop.command("job", "build", "main")
    assert built.returncode == 0, built.stderr
    assert b"".join(path.read_bytes() for path in (shop.data / "export").glob("part*")) == b"1,30,2020\n"
    assert "crm.db/people/year=2020/_manifest.json" in contents(shop.folder / "spark-warehouse")
    assert (shop.folder / ".flow-assets/derby.log").exists()
    no_java = without_java(shop.data)
    idle, plan = shop.command("job", "build", "main", env=no_java), shop.command("plan", "--json", env=no_java)
    assert idle.returncode == 0, idle.stderr
    assert {entry["action"] for entry in json.loads(plan.stdout)} == {"skip"}
    # The notes are not believed of a metastore that has changed.
    shutil.rmtree(shop.folder / "metastore_db")
    assert "needs Java" in shop.command("job", "build", "main", env=no_java).stderr


def test_a_configured_metastore_is_used_and_derby_says_that_it_admits_one_process(shop, spark):
    spark.catalog.listDatabases()
    shop.define(PROJECT)
    shop.config[DATABASE_URL] = spark.conf.get(DATABASE_URL)
    refused = shop.command("job", "build", "main", env=without_java(shop.data))
    assert "another process has the embedded Hive metastore open" in refused.stderr
    assert (refused.returncode != 0, (shop.folder / "metastore_db").exists()) == (True, False)


def test_hive_is_on_only_where_it_is_used_and_a_given_metastore_is_left_alone(shop, monkeypatch):
    assert IMPLEMENTATION not in start_settings(shop.load())
    shop.define("targets: {t: {kind: count, mapping: {kind: readHive, table: t}}}")
    assert start_settings(shop.load())[IMPLEMENTATION] == "hive"
    shop.config = {"flowman.spark.enableHive": "false"}
    assert IMPLEMENTATION not in start_settings(shop.load())
    shop.config = {"hive.metastore.uris": "thrift://127.0.0.1:1"}
    assert start_settings(shop.load()).keys() & {SERVER_URIS, DATABASE_URL} == {SERVER_URIS}
    shop.config = {}
    site = shop.write("conf/hive-site.xml", "<name>hive.metastore.uris</name><name>hive.metastore.warehouse.dir</name>")
    monkeypatch.setenv("SPARK_CONF_DIR", str(site.parent))
    assert not start_settings(shop.load()).keys() & {DATABASE_URL, "spark.sql.warehouse.dir"}


def test_a_spark_without_hive_is_named(shop, spark, monkeypatch):
    shop.define(PROJECT)
    real = type(spark.conf).get
    monkeypatch.setattr(type(spark.conf), "get", lambda *a: "in-memory" if a[1] == IMPLEMENTATION else real(*a))
    with pytest.raises(BuildError, match="started without Hive support"):
        shop.build(phase="create")
