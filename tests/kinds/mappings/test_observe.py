import pytest


@pytest.mark.parametrize(
    ("source", "query", "values"),
    [
        ("people", "SELECT a.id FROM seen a JOIN seen b USING (id) ORDER BY id", {"n": 4, "oldest": 50}),
        ("people", "SELECT * FROM seen WHERE false", {"n": 4, "oldest": 50}),
        ("nobody", "SELECT * FROM seen", {"n": 0, "oldest": 0}),
    ],
)
def test_a_build_reports_the_measures_whatever_becomes_of_the_rows(shop, source, query, values):
    shop.define(f"""
        mappings:
          seen: {{kind: observe, input: {source}, measures: {{n: count(*), oldest: max(age), text: max(city)}}}}
          m: {{kind: sql, sql: "{query}"}}
        targets:
          out: {{kind: relation, mapping: m, relation: {{kind: file, format: json, location: $data/out}}}}
    """)
    measurements = shop.run()["out"].measurements
    assert {each.name: each.value for each in measurements} == values
    assert measurements[0].labels == {"category": "mapping", "kind": "observe", "name": "seen"}
    assert shop.rows("seen") == shop.rows(source)
