import pytest

from loader.errors import Location
from loader.models import Origin
from loader.sql import Sql


def sql(text):
    return Sql(text, Origin(Location("test", 1), None, None))


@pytest.mark.parametrize(
    ("text", "tables"),
    [
        ("SELECT * FROM a, b x LEFT ANTI JOIN c ON true;", "a b c"),
        ("SELECT (SELECT 1 FROM a) FROM (FROM b SELECT *) WHERE EXISTS (SELECT 1 FROM c)", "a b c"),
        ("id IN (SELECT id FROM a)", "a"),
        ("WITH x AS (SELECT * FROM a), y AS (SELECT * FROM X) SELECT * FROM y", "a"),
        ("WITH a AS (SELECT * FROM a) SELECT * FROM a", "a"),
        ("WITH x AS (SELECT * FROM a) SELECT * FROM x UNION ALL SELECT * FROM x", "a"),
        ("SELECT * FROM (WITH x AS (SELECT 1) SELECT * FROM x) JOIN x", "x"),
        ("WITH RECURSIVE r AS (SELECT * FROM a UNION ALL SELECT * FROM r) SELECT * FROM r", "a"),
        ("WITH x AS (SELECT 1) SELECT * FROM db.x", "db.x"),
        ("SELECT /*+ BROADCAST(x) */ * FROM a x", "a"),
        ("SELECT * FROM `a-b` JOIN `shop/c:main`", "a-b shop/c:main"),
        ("SELECT 'FROM x' /* FROM y */ FROM a -- JOIN z", "a"),
        ("SELECT extract(year FROM d), trim(BOTH 'x' FROM s), p IS DISTINCT FROM q FROM a", "a"),
        ("SELECT * FROM a LATERAL VIEW explode(xs) t AS x", "a"),
        ("SELECT * FROM range(3) JOIN VALUES (1) AS v(x)", ""),
        ("SELECT * FROM __this__", ""),
        ("TABLE a", "a"),
        ("SELECT count(table) FROM a", "a"),
        ("WITH w AS (FROM a) SELECT extract(day FROM d) FROM w JOIN b SYNTAX THAT SQLGLOT LACKS", "a b"),
        ("SELECT * FROM a UNION ALL TABLE b", "a b"),
        ("id IN (TABLE a)", "a"),
        ("SELECT TRANSFORM(x, y) USING 'cat' AS (p, q) FROM a, b x, c ORDER BY p, q", "a b c"),
        ("WITH w(x) AS (SELECT x FROM a) SELECT TRANSFORM(x) USING 'cat' AS (p) FROM w JOIN VALUES 1", "a"),
    ],
)
def test_tables_are_the_names_that_no_cte_defines(text, tables):
    assert list(sql(text).tables) == tables.split()


@pytest.mark.parametrize(
    ("text", "rewritten"),
    [
        ("SELECT 'ü😀', a.x FROM a JOIN `b` y", "SELECT 'ü😀', a.x FROM v_a AS `a` JOIN v_b y"),
        ("SELECT /*+ BROADCAST(a) */ 1\r\nFROM a", "SELECT /*+ BROADCAST(a) */ 1\r\nFROM v_a AS `a`"),
        ("WITH a AS (SELECT 1 FROM a) SELECT 1 FROM a", "WITH a AS (SELECT 1 FROM v_a AS `a`) SELECT 1 FROM a"),
        ("SELECT * FROM a TABLESAMPLE (5 ROWS)", "SELECT * FROM v_a TABLESAMPLE (5 ROWS)"),
        ("TABLE a", "TABLE v_a"),
    ],
)
def test_with_tables_changes_nothing_but_the_tables(text, rewritten):
    assert sql(text).with_tables(lambda name: f"v_{name}") == rewritten


@pytest.mark.parametrize("text", ["CURRENT_DATE", "current_timestamp()", "now ( )", "1 + unix_timestamp()"])
def test_clock_functions_are_noticed(text):
    assert sql(text).reads_clock


@pytest.mark.parametrize("text", ["now", "unix_timestamp(t)", "'now()'", "`current_date`", "1 -- current_date"])
def test_lookalikes_are_no_clock(text):
    assert not sql(text).reads_clock


def test_the_fingerprint_ignores_only_comments_and_spacing():
    assert sql("SELECT  'a' -- note\nFROM t").fingerprint() == sql("SELECT 'a' FROM t").fingerprint()
    assert sql("SELECT 'a '").fingerprint() != sql("SELECT 'a'").fingerprint()
