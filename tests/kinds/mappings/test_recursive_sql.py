import pytest

from loader.errors import FlowAssetsError


def test_the_query_runs_until_the_count_settles(shop):
    shop.define("""
        mappings:
          m:
            kind: recursiveSql
            sql: |
              WITH first AS (SELECT id, city FROM people WHERE id = 2 UNION SELECT id, city FROM nobody)
              SELECT * FROM first -- the seed
              UNION ALL
              SELECT p.id, p.city FROM __this__ t JOIN people p ON p.id = t.id + 1
          none: {kind: recursiveSql, sql: (SELECT id FROM nobody UNION SELECT id + 1 FROM __this__)}
    """)
    assert shop.rows("m") == [(2, "Oslo"), (3, "Rome"), (4, None)]
    assert shop.rows("none") == []


def test_a_query_without_end_fails(shop):
    shop.define(
        "mappings: {m: {kind: recursiveSql, maxIterations: 2, sql: SELECT 1 n UNION SELECT n + 1 FROM __this__}}"
    )
    with pytest.raises(FlowAssetsError, match="mapping 'm': the result still changes after 2 iterations"):
        shop.rows("m")


def test_a_mistake_is_refused_without_spark(early_refusal):
    assert "no UNION" in early_refusal("kind: recursiveSql, sql: SELECT 1")
    assert "first branch" in early_refusal("kind: recursiveSql, sql: SELECT * FROM __this__ UNION SELECT 1")
