"""The figures of sources, mappings and sinks."""

import gzip
from importlib.metadata import version

import pytest

from flow_assets.core.metrics.figures import metrics_of
from flow_assets.engines.spark.event_log import EventLog

TIMES = {f"process.time.{name}" for name in ("total", "avg", "min", "max", "stddev")}
PROJECT = """
    relations:
      orders:
        kind: file
        location: $data/in put
        schema: {kind: inline, fields: [{name: id, type: int}, {name: shop, type: string}]}
      shops: {kind: file, location: $data/shops.csv, options: {header: true, inferSchema: true}}
      sales:
        kind: file
        format: parquet
        location: $data/sales
        columns: [{name: id, checks: [{kind: expression, expression: id < 90, severity: reject}]}]
    mappings:
      orders: {kind: relation, relation: orders}
      shop_list: {kind: relation, relation: shops}
      large: {kind: filter, input: orders, condition: id >= 40}
      none: {kind: filter, input: orders, condition: id % 1000 = 999}
      joined:
        kind: sql
        sql: >-
          SELECT a.id, city FROM large a JOIN large b USING (id) JOIN shop_list s ON s.shop = a.shop
          UNION ALL SELECT id, shop FROM none
      sorted: {kind: sort, input: joined, columns: [id: desc]}
    targets:
      out: {kind: relation, mapping: sorted, relation: sales}
"""


@pytest.fixture
def sales(shop):
    for name, ids in {"a": range(50), "b": range(50, 100)}.items():
        shop.put(f"in put/{name}.csv.gz", gzip.compress("".join(f"{id},s{id % 2}\n" for id in ids).encode()))
    shop.put("shops.csv", "shop,city\ns0,Oslo\ns1,Bern\ns2,Riga\n")
    shop.define(PROJECT)
    return shop


def built(shop, target="out", **options):
    report = shop.run(**options)[target]
    stages = {}
    for each in metrics_of(report):
        assert each.metric not in stages.setdefault(each.stage, {})
        stages[each.stage][each.metric] = each.value
    return report, stages


def flow(figures):
    return tuple(figures.get(f"records.{name}") for name in ("in", "out", "error"))


def size(folder, glob):
    return sum(file.stat().st_size for file in folder.glob(glob))


def test_sources_and_sinks_count_each_row_once_through_a_self_join_and_a_sort(sales, spark):
    report, stages = built(sales)
    assert {stage: flow(figures) for stage, figures in stages.items()} == {
        None: (None, 50, None),
        "orders": (100, 100, 0),
        "shops": (3, 3, 0),
        "sales": (60, 50, 10),
        "sales_rejects": (10, 10, 0),
    }
    assert stages["orders"]["bytes"] == size(sales.data / "in put", "*.gz")
    assert stages["sales"]["bytes"] == size(sales.data / "sales", "*.parquet")
    for figures in stages.values():
        assert 0 <= figures["process.time.min"] <= figures["process.time.avg"] <= figures["process.time.max"]
        assert figures["process.time.stddev"] <= figures["process.time.max"] <= figures["process.time.total"]
    assert 0 < stages["sales"]["process.time.total"] < stages[None]["process.time.total"]
    assert (stages["sales"]["check.id.expression.passed"], stages["sales"]["check.id.expression.failing"]) == (0, 10)
    assert stages[None]["phase.build.time"] >= stages[None]["phase.build.stage.time"] > 0
    engines = {"spark": (spark.version, "local[2]", 1), "sail": (version("pysail"), None, None)}
    assert (report.engine.version, report.engine.master, report.engine.executors) == engines[report.engine.name]
    assert built(sales)[1] == {}, "a skip measures nothing"


def test_the_switch_counts_every_mapping_and_changes_no_row(sales):
    sales.write("assets.yml", "metrics: {countMappings: true}")
    stages = built(sales)[1]
    assert {stage: flow(figures) for stage, figures in stages.items() if stage and "sales" not in stage} == {
        "orders": (100, 100, 0),
        "mapping:orders": (100, 100, 0),
        "shops": (3, 3, 0),
        "shop_list": (3, 3, 0),
        "large": (100, 60, 0),
        "none": (100, 0, 0),
        "joined": (63, 60, 0),
        "sorted": (60, 60, 0),
    }
    assert all(figures.keys() >= TIMES for figures in stages.values())
    assert sales.stored("sales") == [(id, ["Oslo", "Bern"][id % 2]) for id in range(40, 90)]


@pytest.mark.on_spark
def test_without_an_event_log_what_is_unknown_is_left_out(sales, monkeypatch):
    monkeypatch.setattr(EventLog, "of", lambda spark: None)
    report, stages = built(sales)
    assert stages["orders"].keys() == {"bytes"}
    assert flow(stages["sales"]) == (60, 50, 10)
    assert not any(TIMES & figures.keys() for figures in stages.values())
    assert report.engine.executors is None


def test_a_blocked_build_has_its_figures_and_nothing_out(sales):
    sales.edit(", severity: reject", "")
    report, stages = built(sales)
    assert report.error
    assert (flow(stages["orders"]), flow(stages["sales"])) == ((100, 100, 0), (60, 0, None))
    assert stages["sales"]["check.id.expression.failing"] == 10


def test_observing_and_counting_scan_the_source_once(shop, spark):
    shop.put("in/a.txt", "a\nbb\nccc\n")
    shop.write("assets.yml", "metrics: {countMappings: true}")
    shop.define("""
        mappings:
          lines: {kind: relation, relation: {kind: file, format: text, location: $data/in}}
          seen: {kind: observe, input: lines, measures: {longest: max(length(value))}}
        targets:
          out: {kind: relation, mapping: seen, relation: {kind: file, format: json, location: $data/out}}
    """)
    log = EventLog.of(spark)
    stages = built(shop)[1]
    assert stages["seen"]["measure.longest"] == 3
    assert stages.keys() == {None, "lines", "mapping:lines", "seen", "out"}
    events = log.events()

    def scans(node):
        own = [m["accumulatorId"] for m in node["metrics"] if m["name"] == "number of output rows"]
        return (own if "Scan text" in node["nodeName"] else []) + [
            id for each in node["children"] for id in scans(each)
        ]

    counters = {id for event in events if "sparkPlanInfo" in event for id in scans(event["sparkPlanInfo"])}
    updates = [each for event in events for each in event.get("Task Info", {}).get("Accumulables", [])]
    assert sum(int(each["Update"]) for each in updates if each["ID"] in counters) == 3


def test_tables_are_stages_too(shop, new_database):
    new_database("postgresql").connect(shop)
    shop.define("""
        relations:
          given: {kind: values, columns: {id: int}, records: [1, 2, 3]}
          in_database: {kind: jdbcTable, connection: db, table: t, schema: {kind: relation, relation: given}}
          in_hive: {kind: hiveTable, table: metered, format: parquet, schema: {kind: relation, relation: given}}
        mappings:
          a: {kind: relation, relation: given}
          b: {kind: relation, relation: in_database}
          c: {kind: relation, relation: in_hive}
        targets:
          first: {kind: relation, mapping: a, relation: in_database}
          second: {kind: relation, mapping: b, relation: in_hive}
          third: {kind: blackhole, mapping: c}
    """)
    shop.build(phase="create")
    reports = shop.run()
    shop.build(phase="destroy")
    found = {
        (name, stage): (figures["records.out"], figures.keys() >= TIMES)
        for name, report in reports.items()
        for stage, figures in report.stages.items()
        if stage
    }
    assert found == {
        ("first", "given"): (3, False),
        ("first", "in_database"): (3, True),
        ("second", "in_database"): (3, True),
        ("second", "in_hive"): (3, True),
        ("third", "in_hive"): (3, True),
    }


def test_a_measure_is_named_with_the_labels_from_its_row(sales):
    sales.define(
        """
        targets:
          census: {kind: measure, measures: {by: {kind: sql, query: "SELECT city AS name, 1 AS n FROM shop_list"}}}
        """,
        "measures",
    )
    stages = built(sales, "census", phase="verify", only=["census"])[1]
    assert stages["by"] == {f"measure.n{{name={city}}}": 1 for city in ("Oslo", "Bern", "Riga")}
    assert stages[None]["phase.verify.time"] > 0
