"""What a shared or remote Spark does, and a fresh local one does not."""

import pytest

from flow_assets.common.errors import BuildError
from flow_assets.engines.selection import start_spark
from flow_assets.engines.spark import sql
from flow_assets.engines.spark.session import temporary_settings
from loader.errors import FlowAssetsError
from tests.cli.scripts import answers


def define(shop, source):
    shop.define(f"""
        relations:
          out: {{kind: file, format: parquet, location: $data/out, schema: {{fields: {{name: id, type: int}}}}}}
        mappings: {{given: {source}}}
        targets: {{out: {{kind: relation, mapping: given, relation: out}}}}
    """)


def test_a_clusters_own_defaults_skip_no_file(shop, spark):
    schema = "schema: {fields: {name: id, type: int}}"
    define(shop, f"{{kind: relation, relation: {{kind: file, format: orc, location: $data/in, {schema}}}}}")
    shop.put("in/cut.orc", "ORC, and no more")
    skipping = [f"spark.sql.files.ignore{kind}Files" for kind in ("Corrupt", "Missing")]
    with temporary_settings(spark, dict.fromkeys(skipping, "true")):
        with shop.runtime(shop.load()).execution() as execution:
            assert list(map(execution.spark.conf.get, skipping)) == ["false", "false"]
        with pytest.raises(FlowAssetsError, match=r"cut\.orc"):
            shop.build()


@pytest.mark.on_spark
def test_rows_whose_counts_never_arrive_are_not_published(shop, spark, monkeypatch):
    # Through Connect, an observation that the server does not send reads as empty.
    monkeypatch.setattr(type(sql.Observation()), "get", {})
    define(shop, "{kind: sql, sql: \"SELECT 'lost in the cast' AS id\"}")
    with pytest.raises(BuildError, match="Spark wrote rows, and did not report its counts"):
        shop.build()
    assert list(shop.data.rglob("*.parquet")) == []


def test_the_shell_outlives_its_connect_session(shop, connect_url, monkeypatch):
    monkeypatch.setenv("SPARK_REMOTE", connect_url)
    # As the server does after an hour without a request.
    shop.write("own.py", "def expire(rows):\n    rows.sparkSession.client.release_session()\n    return rows\n")
    shop.define("""
        mappings:
          ids: {kind: sql, sql: SELECT * FROM range(3)}
          expire: {kind: python, input: ids, function: "own.py:expire"}
    """)
    said = answers(shop.options(), "mapping cache ids\nmapping count expire\nmapping count ids")
    assert "the Spark Connect server has closed the session" in said["mapping count expire"]
    warning, count = said["mapping count ids"].splitlines()
    assert ("no mapping is cached any more" in warning, "3" in count) == (True, True)


def test_a_spark_that_is_running_keeps_its_master_and_its_event_log(shop, spark):
    keys = ["spark.master", "spark.eventLog.dir"]
    before = list(map(spark.conf.get, keys))
    assert list(map(start_spark(shop.load()).conf.get, keys)) == before
