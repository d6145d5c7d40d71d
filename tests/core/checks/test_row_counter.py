import json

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
