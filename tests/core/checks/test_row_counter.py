import json

import pytest

from flow_assets.core.checks.row_counter import CheckVerdict, count_failures
from flow_assets.engines.spark import F


def test_each_flag_has_its_count_and_its_own_first_rows(spark):
    rows = spark.range(0, 9000, numPartitions=3).selectExpr("id", "map('a', 1) AS tags")
    flags = [F.col("id") >= 2998, F.col("id") == 8000, F.col("id") < 0, F.lit(None).cast("boolean")]
    common, rare, *passed = count_failures(rows, flags)
    assert (common.failing, [json.loads(sample)["id"] for sample in common.samples]) == (6002, [*range(2998, 3003)])
    assert rare == CheckVerdict(False, 1, ['{"id":8000,"tags":{"a":1}}'])
    assert passed == [CheckVerdict(True, 0)] * 2


def test_hundreds_of_flags_share_the_pass(spark):
    verdicts = count_failures(spark.range(300), [F.col("id") < number for number in range(300)])
    assert [verdict.failing for verdict in verdicts] == list(range(300))
    assert [len(verdict.samples) for verdict in verdicts] == [min(number, 5) for number in range(300)]


@pytest.mark.parametrize("many", [20, 150])
@pytest.mark.parametrize(("rows", "queries"), [("id < 0", 1), ("id = 7", 2), ("true", 3)])
def test_the_number_of_queries_does_not_grow_with_the_flags_that_fail(spark, monkeypatch, many, rows, queries):
    frame, collected = spark.range(200 * many), []
    collect = type(frame).collect
    monkeypatch.setattr(type(frame), "collect", lambda self: collected.append(self) or collect(self))
    verdicts = count_failures(frame, [F.expr(f"{rows} AND id DIV 200 = {number}") for number in range(many)])
    assert len(collected) == queries
    for number, verdict in enumerate(verdicts):
        assert [json.loads(sample)["id"] // 200 for sample in verdict.samples] == [number] * min(verdict.failing, 5)


def test_a_flag_may_hold_a_window_function(spark):
    flag = F.expr("lag(id) OVER (ORDER BY id) = 1")
    assert count_failures(spark.range(4), [flag]) == [CheckVerdict(False, 1, ['{"id":2}'])]
