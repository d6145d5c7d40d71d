import pytest

from loader.errors import FlowAssetsError


def test_the_query_runs_until_the_rows_settle(shop):
    shop.define("""
        mappings:
          m: &m
            kind: iterativeSql
            input: people
            sql: SELECT id, if(age > 20, age - 20, age) age, map(1, 2) m FROM __this__
          none: {<<: *m, input: nobody}
    """)
    assert shop.rows("m") == [(1, 10, {1: 2}), (2, None, {1: 2}), (3, 10, {1: 2}), (4, 20, {1: 2})]
    assert shop.rows("none") == []


def test_rows_that_keep_changing_fail(shop):
    shop.define(
        "mappings: {m: {kind: iterativeSql, input: people, maxIterations: 2, sql: SELECT -id id FROM __this__}}"
    )
    with pytest.raises(FlowAssetsError, match="still changes"):
        shop.rows("m")
