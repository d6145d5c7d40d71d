import pytest

from tests.loader.mistakes import mistakes

PROJECT = """
    mappings:
      rows: {kind: sql, sql: "SELECT * FROM VALUES (1), (NULL) AS t(n)"}
    relations:
      export: {kind: file, format: parquet, location: $data/$region, description: Any region}
      north: {kind: template, relation: export, environment: region=north}
      again: {kind: template, relation: north, description: Once more}
    targets:
      out: {kind: relation, mapping: rows, relation: north}
"""


@pytest.fixture
def shop(shop):
    shop.define(PROJECT)
    return shop


def test_a_copy_is_written_and_read_like_the_original(shop):
    assert mistakes(shop) == []
    shop.build()
    assert (shop.data / "north" / "_SUCCESS").exists()
    assert shop.stored("again") == [(1,), (None,)]
    scope = shop.load().scope()
    assert [scope.entity("relation", name).summary for name in ("north", "again")] == ["Any region", "Once more"]
    shop.edit("AS t(n)", "AS t(n) WHERE false")
    shop.build()
    assert shop.stored("north") == []


def test_its_own_checks_count(shop):
    shop.edit("region=north", "region=north, columns: {name: n, checks: {kind: notNull}}")
    assert shop.run()["out"].error
    assert not (shop.data / "north" / "_SUCCESS").exists()


def test_an_unknown_original(shop):
    shop.edit("relation: export", "relation: exprt")
    assert "main.yml:6: relation 'north': there is no relation 'exprt'" in mistakes(shop)
