"""Lineage from YAML, with no Spark. `a.x b.y` spells the columns that one column comes from."""

import json
from typing import Literal

import pytest

from flow_assets.cli.main import run
from flow_assets.core.lineage.assets import AssetLineage
from flow_assets.core.mapping import Mapping, MappingRef
from flow_assets.kinds.mappings.select import SelectMapping
from flow_assets.kinds.mappings.sql import SqlMapping
from loader.catalog import Catalog
from tests.core.lineage.cases import AFTER_A_BUILD, MAPPINGS, QUERIES, define


def lineage(shop, asset="out", written=()):
    catalog = Catalog(shop.load())
    found = AssetLineage(catalog).of(catalog.assets[asset], catalog.assets[asset].target, written)
    return {name: " ".join(f"{asset}.{column}" for asset, column in sources) for name, sources in found.items()}


def traced(expected):
    return {name: sources for name, sources in expected.items() if sources}


@pytest.mark.parametrize("case", QUERIES)
def test_a_querys_columns_lead_to_their_sources(shop, case):
    query, expected = QUERIES[case]
    define(shop, {"out": {"kind": "sql", "sql": query}})
    assert lineage(shop) == traced(expected)


@pytest.mark.parametrize("case", MAPPINGS)
def test_a_mappings_columns_lead_to_their_sources(shop, case):
    mappings, expected = MAPPINGS[case]
    define(shop, mappings)
    assert lineage(shop) == traced(expected)


@pytest.mark.parametrize("case", AFTER_A_BUILD)
def test_the_written_columns_lead_to_their_sources(shop, case):
    mappings, expected = AFTER_A_BUILD[case]
    define(shop, mappings)
    assert lineage(shop, written=list(expected)) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT upper(p) AS v, s.f, _metadata.file_name AS n FROM loose", {"v": "loose.p", "f": "loose.s"}),
        ("SELECT x, p FROM a JOIN loose USING (id)", {"x": "a.x", "p": "loose.p"}),
        ("SELECT p, l.q, id FROM loose l JOIN vague USING (id)", {"q": "loose.q", "id": "loose.id"}),
        ("SELECT p AS v, v + 1 AS w FROM loose", {"v": "loose.p"}),
        ("SELECT (SELECT max(x) FROM loose) AS v, (SELECT max(p) FROM loose) AS w FROM a", {"w": "loose.p"}),
        ("SELECT p FROM loose UNION SELECT * FROM vague", {"p": "loose.p"}),
        ("SELECT * FROM loose t(one, two)", {}),
        ("SELECT p, col FROM loose LATERAL VIEW explode(q) e", {}),
    ],
)
def test_without_a_schema_only_what_is_certain_is_claimed(shop, query, expected):
    define(shop, {"out": {"kind": "sql", "sql": query}})
    assert lineage(shop) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT p, '$word' AS c FROM loose WHERE q = $word", {"p": "loose.p"}),
        ("SELECT p_$word AS v, q AS w_$word, id FROM loose", {"id": "loose.id"}),
        ("SELECT #if($word == 'a') x #else y #end AS v FROM a", {}),
        ("SELECT x, id FROM a PIVOT (sum(y) FOR id IN (1 AS id))", {}),
        ("SELECT x AS v FROM a ORDER BY (((", {}),
    ],
)
def test_open_parameters_and_unknown_syntax_give_less_lineage_and_no_error(shop, query, expected):
    jobs = {"main": {"targets": ["out"], "parameters": [{"name": "word"}]}}
    define(shop, {"out": {"kind": "sql", "sql": query}}, jobs=jobs)
    assert lineage(shop) == expected


def test_the_sinks_schema_names_the_columns_and_a_static_partition_has_no_source(shop):
    sink = {"schema": {"fields": [{"name": "P"}]}, "partitions": [{"name": "q"}]}
    query = {"out": {"kind": "sql", "sql": "SELECT * FROM loose"}}
    define(shop, query, sink)
    assert lineage(shop) == {"P": "loose.P", "q": "loose.q"}
    define(shop, query, sink, partition={"q": "1"})
    assert lineage(shop) == {"P": "loose.P"}


def test_a_schema_of_kind_mapping_tells_its_readers_the_columns(shop):
    define(
        shop, {"out": {"kind": "sql", "sql": "SELECT x AS v FROM a"}}, {"schema": {"kind": "mapping", "mapping": "out"}}
    )
    shop.define(
        """
        mappings:
          again: {kind: relation, relation: out}
          both: {kind: join, inputs: [again, loose]}
        targets:
          next: {kind: relation, mapping: both, relation: {kind: file, location: $data/next}}
        """,
        "next",
    )
    assert lineage(shop, "next") == {"v": "out.v"}


def test_each_read_leads_to_the_target_that_writes_its_partition(shop):
    days = {day: {"kind": "relation", "relation": "out", "partitions": {"day": day}} for day in ("mon", "tue")}
    writers = {day: {"kind": "relation", "mapping": "a", "relation": "out", "partition": {"day": day}} for day in days}
    query = {"kind": "sql", "sql": "SELECT mon.x AS first, tue.x AS second FROM mon, tue"}
    reader = {"kind": "relation", "mapping": query, "relation": {"kind": "file", "location": "$data/next"}}
    define(shop, days, {"partitions": [{"name": "day"}]}, targets=writers | {"out": reader})
    assert lineage(shop) == {"first": "mon.x", "second": "tue.x"}


def test_a_column_that_the_writer_of_the_place_lacks_has_no_source(shop):
    other = {
        "kind": "relation",
        "relation": {"kind": "file", "location": "$data/out"},
        "columns": {"X": "int", "v": "int"},
    }
    reader = {"kind": "relation", "mapping": other, "relation": {"kind": "file", "location": "$data/next"}}
    writer = {"kind": "relation", "mapping": "a", "relation": "out"}
    define(shop, {}, {"schema": {"fields": [{"name": "x"}]}}, targets={"first": writer, "out": reader})
    assert lineage(shop) == {"X": "first.x"}


def test_a_long_chain_and_a_long_sum_are_traced(shop):
    chain = {f"m{i}": {"kind": "filter", "input": f"m{i - 1}" if i else "a", "condition": "true"} for i in range(198)}
    define(shop, chain | {"out": {"kind": "select", "input": "m197", "columns": {"v": "y" + " + x" * 1200}}})
    assert lineage(shop) == {"v": "a.x a.y"}


class Silent(Mapping):
    kind: Literal["silent"]
    input: MappingRef
    columns: dict[str, str]


class Swapping(SelectMapping):
    kind: Literal["swapping"]

    def transform(self, execution):
        return super().transform(execution).toDF("y", "x")


class Broken(Silent):
    kind: Literal["broken"]

    def lineage(self, tracer):
        raise RuntimeError("a plug-in's bug")


@pytest.mark.parametrize("model", [Silent, Swapping, Broken])
def test_a_plug_in_that_states_no_lineage_of_its_own_yields_none(shop, monkeypatch, model):
    (kind,) = model.spellings()
    monkeypatch.setitem(shop.load().kinds.of("mapping"), kind, model)
    plug_in = {"kind": kind, "input": "a", "columns": {"x": "x", "y": "y"}}
    define(shop, {"odd": plug_in, "out": {"kind": "sql", "sql": "SELECT x, y, z FROM odd, b"}})
    assert lineage(shop) == {"z": "b.z"}


def test_a_mapping_that_targets_share_is_traced_once(shop, monkeypatch):
    calls, original = [], SqlMapping.lineage
    monkeypatch.setattr(SqlMapping, "lineage", lambda self, tracer: calls.append(self.name) or original(self, tracer))
    sinks = {name: {"kind": "file", "location": f"$data/{name}"} for name in ("one", "two")}
    targets = {name: {"kind": "relation", "mapping": "out", "relation": sink} for name, sink in sinks.items()}
    define(
        shop, {"out": {"kind": "sql", "sql": "SELECT x FROM a"}}, targets=targets, jobs={"main": {"targets": [*sinks]}}
    )
    catalog = Catalog(shop.load())
    tracing = AssetLineage(catalog)
    assert [list(tracing.declared(asset)) for asset in catalog.assets.values()] == [["x"], ["x"]]
    assert calls == ["out"]


def test_check_finds_nothing_against_any_kind_and_needs_no_java(shop, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(shop.data))
    for mappings, _ in [*MAPPINGS.values(), *AFTER_A_BUILD.values()]:
        define(shop, mappings)
        assert run([*shop.options(), "check"]) == 0, json.dumps(mappings)


def test_the_cases_have_the_columns_that_spark_gives(shop):
    """Guards the cases themselves against SQL that Spark would refuse, or name otherwise."""
    cases = [({"out": {"kind": "sql", "sql": query}}, expected) for query, expected in QUERIES.values()]
    for mappings, expected in [*cases, *MAPPINGS.values(), *AFTER_A_BUILD.values()]:
        define(shop, mappings)
        project = shop.load()
        with shop.runtime(project).execution() as execution:
            columns = execution.describe(project.scope(None, {}).entity("target", "out").mapping)
        assert [column.name for column in columns] == list(expected), json.dumps(mappings)
