import pytest

from tests.loader.mistakes import mistakes

PROJECT = """
    environment: [least=0]
    mappings:
      numbers: {kind: sql, sql: "SELECT * FROM VALUES (1), (2), (NULL) AS t(n) WHERE n IS NULL OR n > $least"}
      large: {kind: sql, sql: SELECT 99 AS n}
      group:
        kind: unit
        environment: least=1
        mappings:
          all: {kind: sql, sql: SELECT * FROM numbers}
          large: {kind: filter, input: all, condition: n > $least}
          inner:
            kind: unit
            mappings:
              none: {kind: filter, input: large, condition: n < 0}
          main: {kind: sql, sql: "SELECT n FROM large UNION ALL SELECT n FROM `inner:none`"}
      both: {kind: sql, sql: "SELECT n FROM large UNION ALL SELECT n FROM `group:all`"}
    targets:
      out: {kind: relation, mapping: both, relation: {kind: file, format: parquet, location: $data/out}}
"""


@pytest.fixture
def shop(shop):
    shop.define(PROJECT)
    return shop


def test_inner_names_and_variables_hold_only_inside(shop):
    assert mistakes(shop) == []
    assert shop.load().scope().entity("mapping", "group").outputs() == ["all", "large", "main"]
    assert shop.rows("group") == [(2,)]
    assert shop.rows("both") == [(1,), (2,), (99,), (None,)]


def test_a_fingerprint_tells_the_inner_mapping_from_the_one_that_it_hides(shop):
    shop.build()
    shop.edit("environment: [least=0]", "# A comment moves every line.\nenvironment: [least=0]")
    assert shop.build() == {"out": "skipped"}
    shop.edit("least=1", "least=2")
    assert shop.plan()["out"].reason == "mapping 'group:large' changed"


@pytest.mark.parametrize(
    ("old", "new", "mistake"),
    [
        ("group:all", "group:inner", "main.yml:17: mapping 'both': mapping 'group' has no output 'inner'"),
        ("input: all", "inptu: all", "main.yml:11: mapping 'group:large': unknown key 'inptu'"),
        ("input: all", "input: large", "mappings form a cycle: group:large -> group:large"),
    ],
)
def test_mistakes(shop, old, new, mistake):
    shop.edit(old, new)
    [found] = mistakes(shop)
    assert mistake in found
