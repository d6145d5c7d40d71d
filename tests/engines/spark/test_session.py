import pyarrow as pa
import pytest
from pyarrow import parquet

from flow_assets.engines.spark.session import build_settings

EXCLUDED = "spark.sql.optimizer.excludedRules"


@pytest.mark.parametrize("engine", ["spark", "sail"])
@pytest.mark.parametrize(("end", "ids"), [("LIMIT 2", [8, 9]), ("LIMIT 2 OFFSET 1", [7, 8])])
def test_a_subquery_beside_sorted_and_limited_rows_keeps_their_sort(shop, monkeypatch, engine, end, ids):
    monkeypatch.setenv("FLOW_ASSETS_ENGINE", engine)
    parquet.write_table(pa.table({"id": range(10), "k": [1, 2] * 5}), shop.data / "runs.parquet")
    shop.define(f"""
        mappings:
          runs: {{kind: relation, relation: {{kind: file, format: parquet, location: $data/runs.parquet}}}}
          m:
            kind: sql
            sql: >
              SELECT id, (SELECT count(*) FROM runs u WHERE u.k = x.k) AS c
              FROM (SELECT id, k FROM runs ORDER BY id DESC {end}) x
        """)
    assert shop.rows("m") == [(each, 5) for each in ids]


def test_the_rules_that_a_project_excludes_join_ours():
    assert build_settings({EXCLUDED: "a.B"})[EXCLUDED] == f"{build_settings({})[EXCLUDED]},a.B"
