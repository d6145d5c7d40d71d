import pytest

from flow_assets.build.engine_comparison import compare_engines
from flow_assets.common.errors import BuildError
from flow_assets.testing.runner import AssertionOutcome, Runner
from tests.connectors.http.server import Answer

PROJECT = """
relations:
  people:
    kind: http
    url: $api/people
    paging: link
    schema: {fields: [{name: id, type: int}, {name: city}]}
  out: {kind: file, format: parquet, location: $data/out, schema: {kind: mapping, mapping: both}}
mappings:
  one: {kind: relation, relation: people}
  two: {kind: relation, relation: people}
  both: {kind: union, inputs: [one, two]}
targets:
  out: {kind: relation, mapping: both, relation: out}
"""
SCHEMA = "schema: {fields: [{name: id, type: int}, {name: city}]}"


def test_each_build_fetches_once_even_to_infer_and_planning_never(shop, api):
    shop.define(PROJECT.replace(SCHEMA, ""))
    api.on("/people", Answer([{"id": 1}], headers={"Link": "</more>; rel=next"}))
    api.on("/more", [{"id": 2, "city": "Tromsø"}])
    assert (shop.plan()["out"].reason, api.asked) == ("not built yet", [])
    assert shop.build() == {"out": "built"}
    assert shop.plan()["out"].reason == "changes to relation 'people' cannot be seen"
    assert [asked.path for asked in api.asked] == ["/people", "/more"]
    assert shop.stored("out") == [("Tromsø", 2)] * 2 + [(None, 1)] * 2


def test_comparing_the_engines_gives_both_one_reply(shop, api, spark):
    shop.define(PROJECT)
    api.on("/people", [{"id": 1, "city": "Oslo"}], [{"id": 2, "city": "Lima"}])
    found = compare_engines((project := shop.load()).scope().entity("target", "out"), shop.runtime(project))
    # Before 4.2, PySpark has no way to hand JSON to Sail.
    assert found.agreement == ("not compared" if spark.version.startswith("4.1.") else "same")
    assert len(api.asked) <= 1


def test_a_misfit_blocks_unless_lenient(shop, api):
    shop.define(PROJECT)
    api.on("/people", [{"id": 1, "city": "Oslo"}, {"id": "x", "city": "Lima"}, {"id": 2**40, "city": "Rio"}])
    with pytest.raises(BuildError, match=r"""main.yml:3: .*2 rows .* did not fit .*"id":"x".*\n.*--lenient"""):
        shop.build()
    report = shop.run(lenient=True)["out"]
    assert [figures["records.out"] for stage, figures in report.stages.items() if stage] == [3, 6]
    assert (report.status, [found.failing for found in report.findings if not found.passed]) == ("built", [2])
    assert set(shop.stored("out")) == {(1, "Oslo"), (None, "Lima"), (None, "Rio")}


@pytest.mark.parametrize(("declared", "value"), [("byte", 200), ("date", 20130123), ("timestamp", "10:30")])
def test_a_value_that_spark_would_guess_does_not_fit(shop, api, declared, value):
    shop.define(PROJECT.replace("type: int", f"type: {declared}"))
    api.on("/people", [{"id": value, "city": "Oslo"}])
    with pytest.raises(BuildError, match=f"1 row .* did not fit .*{value}"):
        shop.rows("one")


def test_keys_and_places_follow_the_rules_of_files(shop, api):
    shop.define(PROJECT)
    api.on("/people", [{"id": 1, "city": "Oslo"}, {"id": 2, "City": "Lima"}])
    assert shop.rows("one") == [(1, "Oslo"), (2, "Lima")]
    shop.edit(SCHEMA, "")
    assert shop.rows("one") == [("Lima", 2), ("Oslo", 1)]
    shop.define(PROJECT.replace("type: int", "type: decimal"))
    api.on("/people", [{"id": 1.5, "city_name": "Oslo"}])
    with pytest.raises(BuildError, match=r"no record has the key 'city'\. Did you mean 'city_name'"):
        shop.rows("one")
    shop.edit("{name: city}", "{name: city, optional: true}")
    with pytest.raises(BuildError, match=r"of id did not fit decimal\(10,0\), such as '1.5"):
        shop.build()


def test_an_empty_reply_needs_a_schema(shop, api):
    shop.define(PROJECT)
    api.on("/people", Answer(status=204))
    assert shop.table("one") == ([("id", "int"), ("city", "string")], [])
    shop.edit(SCHEMA, "")
    with pytest.raises(BuildError, match="no records to take the columns from"):
        shop.rows("one")


def test_text_goes_to_extract_json_and_bare_values_get_a_column(shop, api):
    shop.define("""
        mappings:
          text: {kind: relation, relation: {kind: http, url: $api/people, format: text}}
          parsed: {kind: extractJson, input: text, column: body}
          names: {kind: relation, relation: {kind: http, url: $api/people, records: "$[*].city"}}
    """)
    api.on("/people", b'[{"city": "Oslo"},\n {"city": "Lima"}]')
    assert shop.table("parsed") == ([("city", "string")], [("Lima",), ("Oslo",)])
    assert shop.table("names") == ([("value", "string")], [("Lima",), ("Oslo",)])


def test_a_mock_and_a_description_send_nothing(shop, api):
    shop.define(PROJECT)
    shop.define(
        """
        tests:
          mocked:
            targets: out
            overrideRelations: {people: {kind: mock, records: [[1, Oslo]]}}
            assertions: {rows: {kind: sql, query: SELECT count(*) FROM both, expected: 2}}
        """,
        "tests",
    )
    (result,) = Runner(shop.runtime(shop.load())).run_all(["mocked"], 1)
    assert (result.outcome, api.asked) == (AssertionOutcome.PASSED, [])
