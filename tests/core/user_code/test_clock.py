import pytest

from flow_assets.core.user_code.clock import reads_clock


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def f(rows): return rows.withColumn('d', F.current_date())", True),
        ("def f(rows): return rows.selectExpr('*', 'now() AS at')", True),
        ("def f(row): return g()\ndef g(): return datetime.now(UTC)", True),
        ("TODAY = date.today()\ndef f(row): return TODAY", True),
        ("import time\ndef f(row): return time.time()", True),
        ("from time import time\ndef f(row): return time()", True),
        ("from pyspark.sql.functions import current_date as day\ndef f(rows): return day()", True),
        ("def f(row): return time.strftime('%Y')", True),
        ("def f(row): return row\ndef other(): return date.today()", False),
        ("def f(row):\n 'Not as of current_date.'\n return row['at'].time(), time.gmtime(0)", False),
        ("def f(rows, now): return F.unix_timestamp(rows.today), now", False),
    ],
)
def test_only_what_the_function_reaches_counts(code, expected):
    assert reads_clock((code,), "f") is expected
