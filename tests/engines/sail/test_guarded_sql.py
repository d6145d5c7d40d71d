"""A project's SQL, with the guards against lost values that a build puts around it."""

from functools import reduce

import pyarrow as pa
import pytest
from pyarrow import parquet

from flow_assets.common.errors import LostValue
from loader.errors import FlowAssetsError
from tests.support import without_java

FIELDS = '{name: id, type: int}, {name: qty}, {name: price, type: "decimal(10,2)"}, {name: day, type: date}'
JOINED = "SELECT a.q FROM (SELECT id, CAST(qty AS INT) AS q FROM sales) a JOIN (SELECT 3 AS k) b ON a.id = b.k"


def define(shop, query):
    shop.put("sales.csv", "1,5,1.50,2020-01-31\n2,n/a,2.25,\n3,7,,1969-12-31\n2147483647,1,0,2024-02-29\n")
    shop.define(f"""
        relations:
          sales: {{kind: file, format: csv, location: $data/sales.csv, schema: {{fields: [{FIELDS}]}}}}
        mappings:
          sales: {{kind: relation, relation: sales}}
          query: {{kind: sql, sql: "{query}"}}
    """)


def nested(template, innermost, depth):
    return reduce(lambda inner, _: template.format(inner), range(depth), innermost)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM sales WHERE qty = 'n/a' OR CAST(qty AS INT) > 5",
        "SELECT id FROM sales WHERE id <> 2147483647 AND id + 1 > 2",
        "SELECT qty <> 'n/a' AND qty * 2 > 10 AS a, CASE WHEN qty <> 'n/a' THEN int(qty) > 5 ELSE FALSE END AS b, "
        "if(qty = 'n/a', TRUE, int(qty) > 5) AS c FROM sales",
        "SELECT count(*) + 1 AS a, count(*) * 100 / 3 AS b, floor(sum(0.5D)) AS c FROM sales",
        "SELECT day + 1 AS a, 1 + day AS b, day - 1 + INTERVAL 2 DAYS AS c, INTERVAL 1 MONTH + day AS d, "
        "timestamp(day) - INTERVAL 3 HOURS AS e FROM sales",
        f"SELECT {nested('round(coalesce({} * 1.1, 0), 2)', 'price', 8)} AS a FROM sales",
        f"SELECT {nested('nullif({}, 3)', 'id', 14)} AS a FROM sales",
        "SELECT id, k FROM VALUES (5), (9) b(k) LEFT JOIN sales ON qty <> 'n/a' AND int(qty) > 1 AND int(qty) = k",
    ],
    ids=["or", "and", "branches", "counts", "dates", "nested coalesce", "nested nullif", "join"],
)
def test_it_stays_on_sail_and_gives_sparks_rows(shop, on_both, query):
    define(shop, query)
    assert on_both(lambda: shop.table("query"))[1]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT sum(id), avg(price), max(day), count(*), mean(id), stddev(id), min(qty) AS least FROM sales",
        "SELECT SUM(ID), Avg(s.Price), sum(DISTINCT s.id), MEAN(DISTINCT id), sum( `price` ), sum((id)) FROM sales s",
        "SELECT day, sum(price), round(avg(id), 1), count(*) * 2 FROM sales GROUP BY day HAVING sum(id) > 1 ORDER BY 2",
        "SELECT * FROM (SELECT sum(`a b.c`), avg(`É`) FROM (SELECT id AS `a b.c`, price AS `É` FROM sales))",
        "SELECT sum(id) FROM sales UNION ALL SELECT avg(id) FROM sales",
        "SELECT id - 1, price * 2, abs(id), year(day) FROM sales",
    ],
    ids=["plain", "spellings", "groups", "subquery", "union", "scalars"],
)
def test_a_guarded_column_without_an_alias_has_sparks_name(shop, on_both, query):
    define(shop, query)
    assert "IF(" not in str(on_both(lambda: shop.table("query")))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT if(id > 1, 1, 2) FROM sales",
        "SELECT sum(id) FILTER (WHERE id > 1) FROM sales",
        "SELECT struct(*) AS a FROM (SELECT sum(id) FROM sales)",
        "SELECT * FROM (SELECT sum(id) FROM sales) NATURAL JOIN (SELECT sum(id) FROM sales WHERE id = 1)",
    ],
)
def test_a_name_that_is_not_sure_is_left_to_spark(shop, monkeypatch, query):
    monkeypatch.setenv("FLOW_ASSETS_ENGINE", "sail")
    define(shop, query)
    with pytest.raises(FlowAssetsError, match="name"):
        shop.rows("query")


@pytest.mark.parametrize(
    ("query", "rows"),
    [(JOINED, [(7,)]), ("SELECT nullif(id, 2) + int(qty) AS a FROM sales WHERE id < 3", [(6,), (None,)])],
)
def test_a_lost_value_that_spark_never_comes_to_stops_no_build(shop, monkeypatch, query, rows):
    monkeypatch.setenv("FLOW_ASSETS_ENGINE", "auto")
    define(shop, query)
    assert shop.rows("query") == rows


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id FROM sales WHERE int(qty) > 5 AND id <> 2",
        "SELECT id FROM (SELECT * FROM sales WHERE int(qty) > 5) WHERE id <> 2",
        "SELECT id FROM sales WHERE id IN (SELECT 3) AND int(qty) > 5",
        "SELECT id FROM sales WHERE int(qty) > (SELECT min(id) FROM sales) AND id <> 2",
        "SELECT id FROM sales JOIN VALUES (1), (3) b(k) ON id = k AND int(qty) > 5",
        "SELECT id FROM sales LEFT JOIN VALUES (1, 5), (3, 7) b(k, q) ON id = k AND int(qty) = q",
        "SELECT k FROM VALUES (1, 5), (3, 7) b(k, q) WHERE EXISTS (SELECT 1 FROM sales WHERE id = k AND int(qty) = q)",
    ],
    ids=["later condition", "later filter", "earlier IN", "scalar subquery", "join", "key", "EXISTS"],
)
def test_a_lost_value_stops_both_engines_though_its_row_is_dropped_later(shop, on_both, query):
    def message():
        with pytest.raises(LostValue, match="loses a value for 'n/a'") as raised:
            shop.rows("query")
        return raised.value.message

    define(shop, query)
    on_both(message)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [("CAST(struct(id) AS STRUCT<a: BIGINT>)", "a cast to struct<a:bigint>"), ("qty LIKE ANY ('1%')", "`LIKE ANY`")],
)
def test_the_reason_for_spark_names_what_was_written(shop, monkeypatch, expression, reason):
    monkeypatch.setenv("FLOW_ASSETS_ENGINE", "sail")
    define(shop, f"SELECT {expression} AS a FROM sales")
    with pytest.raises(FlowAssetsError, match=reason):
        shop.rows("query")


def test_without_java_sail_reports_a_lost_value(shop, monkeypatch, tmp_path):
    for name, value in {"FLOW_ASSETS_ENGINE": "auto", **without_java(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    shop.start_spark = lambda: pytest.fail("Spark was asked")
    define(shop, "SELECT CAST(qty AS INT) AS a FROM sales")
    with pytest.raises(LostValue, match="loses a value for 'n/a'"):
        shop.rows("query")


def test_a_struct_hides_the_key_of_a_table_of_its_name(shop, monkeypatch):
    define(shop, "SELECT l.id FROM sales LEFT JOIN (SELECT 1 AS id, named_struct('id', 99) AS l) l USING (id)")
    monkeypatch.setenv("FLOW_ASSETS_ENGINE", "auto")
    assert shop.rows("query")[0] == (99,)
    monkeypatch.setenv("FLOW_ASSETS_ENGINE", "sail")
    with pytest.raises(FlowAssetsError, match="of a table and of a column"):
        shop.rows("query")


def test_a_long_condition_on_parquet_stays_on_sail(shop, on_both):
    parquet.write_table(pa.table({"day": ["2020-01-02", "2021-03-04", None]}), shop.data / "in.parquet")
    shop.define("""
        relations: {days: {kind: file, format: parquet, location: $data/in.parquet}}
        mappings: {found: {kind: relation, relation: days, filter: "year(try_cast(day AS DATE)) = 2021"}}
    """)
    assert on_both(lambda: shop.rows("found")) == [("2021-03-04",)]


@pytest.mark.parametrize("kind", [pa.float32(), pa.float64()], ids=str)
@pytest.mark.parametrize(("odd", "condition"), [("nan", "v > 100"), ("-0.0", "v = 0")])
def test_a_filter_finds_what_parquets_statistics_leave_out(shop, on_both, kind, odd, condition):
    parquet.write_table(pa.table({"v": pa.array([1.0, float(odd), 1.0, 2.0], kind)}), shop.data / "in.parquet")
    shop.define(f"""
        relations: {{numbers: {{kind: file, format: parquet, location: $data/in.parquet}}}}
        mappings: {{found: {{kind: relation, relation: numbers, filter: {condition}}}}}
    """)
    assert on_both(lambda: repr(shop.table("found"))).endswith(f"')], [({odd},)])")
