"""The project's SQL and our own conversions either keep Flowman's value and type, or stop."""

import json
from itertools import cycle

import pytest

from flow_assets.common.errors import ChecksFailed, LostValue
from flow_assets.core.sql_guards.planning import ANSI_MODE

ROW = """SELECT 3000000 AS n, 9223372036854775807 AS most, -2147483648 AS least, 0 AS zero, '12 EUR' AS junk,
  ' ' AS blank, 'A' AS code, '007' AS bond, '7.9' AS fraction, '2023-02-30' AS feb, DATE '2024-01-31' AS day,
  1e300D AS huge, CAST(repeat('9', 38) AS decimal(38,0)) AS wide, array(1) AS xs, map('a', 1) AS m, 5 AS end,
  CAST(NULL AS int) AS nothing, TIMESTAMP '2024-01-31 10:00:00' AS moment FROM range(2)"""
OTHER_IN_ANSI_MODE = [
    "code = 1", "CAST(blank AS int)", "n / zero", "n % zero", "xs[5]", "element_at(xs, 5)", "coalesce(bond, 1)",
    "size(CAST(NULL AS array<int>))", "if(true, bond, 1)", "bond + 1", "CAST('7.0' AS int)", "to_date(blank)",
    "fraction = 7", "n + 1F",
]  # fmt: skip
KEPT = [
    *OTHER_IN_ANSI_MODE, "m['b']", "n div zero", "blank * 2", "year(blank)", "nothing + n", "CAST(n AS bigint) * 1000",
    "CAST(7.9 AS int)", "try_cast(junk AS int)", "-n", "- - n * -2", "end - 1", "CASE WHEN n > 0 THEN end * 2 END",
    "CASE WHEN code <> 'A' THEN int(code) END", "day + 1", "day - day", "moment - INTERVAL '1' DAY", "bond::int + 1",
    "CAST(moment - day AS bigint)", "day + INTERVAL -1 YEAR 2 MONTHS", "extract(year FROM day) + 1", "huge * huge",
    "datediff(DAY, day, moment)", "transform(xs, x -> x * 2)", "1.5 * n", "wide * 1", "n + 1 || 'it\\'s'", "abs(-n)",
    "CAST(array('1', '', NULL) AS array<int>)", "CAST(struct(bond, blank) AS struct<a:int,b:int>)", "ln(zero)",
    "sum(n) OVER (ORDER BY n + 1 ROWS BETWEEN 2 - 1 PRECEDING AND CURRENT ROW)", "lag(n, 1 + 1) OVER (ORDER BY n)",
    "n /* a * b */ + 1", "day > '2024-1-5'", "bond = '007'", "CAST(NOT n > 1 AS int)",
    "CAST(CAST(n AS string COLLATE utf8_lcase) AS int)", "string(day) - INTERVAL 1 DAY", "string(day) - day",
    "CASE WHEN(n)*2>0 THEN-n END", "day NOT BETWEEN '2024-1-5' AND '2024-2'",
    "round(n, -1)", "floor(fraction)", "ceil(n / 7)", "substring(bond FROM zero + 1 FOR bond)", "date(string(moment))",
    "date_add(day, end)", "date_sub(string(day), -end)", "date_add(moment, nothing)", "date_add(day, '3')",
    "CAST(n AS decimal(10, 2))", "round(bond, 1)", "CAST(bond AS int)", "timestamp(feb RLIKE 'x' AND true)",
]  # fmt: skip
LOST = {
    "CAST(junk AS int)": "'12 EUR'", "junk::double": "'12 EUR'", "decimal(junk)": "'12 EUR'", "boolean(code)": "'A'",
    "CAST(fraction AS int)": "'7.9'", "CAST(n AS smallint)": "'3000000'", "CAST(huge AS bigint)": "'1.0E300'",
    "float(huge)": "'1.0E300'", "CAST(n AS decimal(5,2))": "'3000000'", "n * 1000": "'3000000'", "wide + wide": "'999",
    "1 + (most - 0)": "'9223372036854775807'", "-least": "'-2147483648'", "abs(least)": "'-2147483648'",
    "3000000 * 1000": "", "junk + 1": "'12 EUR'", "n / junk": "'12 EUR'", "to_date(feb)": "'2023-02-30'",
    "to_timestamp(feb, 'yyyy-MM-dd')": "'2023-02-30'", "make_date(2023, 2, end * 6)": "'30'", "year(feb)": "'2023",
    "day < '2023-02-30'": "", "sum(most)": "", "sum(wide)": "", "sum(most) OVER ()": "", "avg(junk)": "'12 EUR'",
    "round(2147483647 + zero, -1)": "'2147483647'", "ceil(huge)": "'1.0E300'", "substr(code, junk)": "'12 EUR'",
    "double(bond || 'e999')": "'007e999'", "date(day || ' x')": "'2024-01-31 x'",
    "date_add(day, 2147483647)": "'2024-01-31'", "date_sub(day, least + 1)": "'2024-01-31'",
    "round(junk)": "'12 EUR'", "wide * 1.5 * 10": "'999", "n * 1000 * 1.5": "'3000000'",
    "CAST(array(junk) AS array<int>)": "12 EUR", "CAST(struct(junk) AS struct<a:int>)": "12",
}  # fmt: skip


def ask(shop, query, lenient=False):
    mappings = {"t": {"kind": "sql", "sql": ROW}, "m": {"kind": "sql", "sql": query}}
    shop.define(json.dumps({"mappings": mappings}))
    return shop.table("m", lenient)


def test_what_loses_nothing_keeps_its_value_type_and_name(shop, monkeypatch):
    monkeypatch.delattr("flow_assets.core.sql_guards.planning._try_in_ansi_mode")
    queries = [
        f"SELECT {', '.join(KEPT)} FROM t",
        f"SELECT {', '.join(KEPT)}, (SELECT max(n) * 2 FROM t) FROM t",
        "SELECT n * 2 AS huge FROM (SELECT bond AS n FROM t)",
        "SELECT int(bond) + 1, sum(n) FILTER (WHERE true), avg(DISTINCT n) FROM t GROUP BY int(bond) HAVING sum(n) > 1",
        "SELECT bond FROM (SELECT CAST(bond AS int) FROM t) LIMIT 2 - 1",
        "SELECT * FROM VALUES (CAST('2024-01-31' AS date), 1 + int('2')) AS v(day, n)",
        "SELECT * FROM (SELECT code, n FROM t) PIVOT (sum(n * 2) FOR code IN ('A'))",
        "SELECT a.n FROM t a JOIN t b ON a.n + 1 = b.n + 1 WHERE EXISTS (SELECT * FROM t c WHERE c.n = a.n * 1)",
    ]
    ours = [ask(shop, query) for query in queries]
    shop.config[ANSI_MODE] = "false"
    assert ours == [ask(shop, query) for query in queries]


def test_ansi_mode_alone_would_fail_on_those_or_change_them(shop):
    def outcome(expression):
        try:
            types, rows = ask(shop, f"SELECT {expression} AS v FROM t")
        except Exception as error:
            return type(error)
        return types, rows[0]

    types, rows = ask(shop, f"SELECT {', '.join(f'{each} AS v' for each in OTHER_IN_ANSI_MODE)} FROM t")
    shop.config[ANSI_MODE] = "true"
    same = [
        e for e, *ours in zip(OTHER_IN_ANSI_MODE, types, rows[0], strict=True) if outcome(e) == ([ours[0]], (ours[1],))
    ]
    assert same == []


def test_a_lost_value_stops_the_query_and_is_named(shop):
    for (expression, example), source in zip(LOST.items(), cycle(["t", "(SELECT * FROM t)"])):
        with pytest.raises(LostValue) as caught:
            pytest.fail(f"{expression} gave {ask(shop, f'SELECT {expression} FROM {source}')}")
        for part in ("main.yml:1: mapping 'm'", f"{expression} loses a value", example, "try_cast", "--lenient"):
            assert part in str(caught.value)


def test_sql_that_spark_does_not_take_with_guards_loses_nothing_either(shop):
    long_sum = " + ".join(["n"] * 400)
    assert ask(shop, f"SELECT DISTINCT {long_sum} FROM t")[1] == [(1_200_000_000,)]
    for query in (f"SELECT {long_sum} + 1000000000 FROM t", "SELECT CAST(day AS int) FROM t"):
        with pytest.raises(LostValue, match=r"(?s)mapping 'm'.*may lose a value.*try_cast"):
            ask(shop, query)
    assert ask(shop, "SELECT DISTINCT CAST(day AS int) FROM t", lenient=True)[1] == [(None,)]


def test_a_loss_inside_another_guard_is_not_swallowed(shop):
    for expression in ("int(double(junk))", "int(junk) + 1", "bigint(n * 1000)", "sum(int(junk))", "abs(int(junk))"):
        # Behind a subquery, the types of the columns are left to Spark.
        for source in ("t", "(SELECT * FROM t)"):
            with pytest.raises(LostValue):
                ask(shop, f"SELECT {expression} FROM {source}")


def test_a_constant_stops_the_query_only_where_it_is_used(shop):
    assert ask(shop, "SELECT DISTINCT if(n < 0, int('x'), 1) FROM t")[1] == [(1,)]
    for query in ("SELECT if(n > 0, int('x'), 1) FROM t", "SELECT * FROM VALUES (int('x'))"):
        with pytest.raises(LostValue, match=r"int\('x'\) loses a value"):
            ask(shop, query)


def sink(shop, mapping, relation=""):
    shop.define(
        f"""
        mappings:
          src:
            kind: sql
            sql: SELECT * FROM VALUES (1, '10', 19.99), (2, '12 EUR', 5.00), (3, '7.9', 1.00) t(id, v, price)
          m: {{{mapping}}}
        targets:
          out: {{kind: relation, mapping: m, relation: out}}
        relations:
          out: {{kind: file, format: parquet, location: $data/out, {relation}}}
        """
    )


@pytest.mark.parametrize(
    "mapping",
    [
        "kind: select, input: src, columns: {v: int(v)}",
        "kind: extend, input: src, columns: {w: v * 2}",
        "kind: filter, input: src, condition: int(v) > 0",
        "kind: aggregate, input: src, aggregations: {v: sum(v)}",
        "kind: join, inputs: [src, people], condition: int(src.v) = people.id",
        "kind: cast, input: src, columns: {v: int}",
        "kind: schema, input: src, columns: {v: int}",
        "kind: conform, input: src, types: {string: int}",
        "kind: project, input: src, columns: [{column: v, type: int}]",
        "kind: union, inputs: [src], columns: {v: int}",
    ],
)
def test_every_mapping_stops_at_a_lost_value(shop, mapping):
    sink(shop, mapping)
    with pytest.raises(LostValue, match=r"mapping 'm'.*'(12 EUR|7.9)'"):
        shop.rows("m")


@pytest.mark.parametrize(
    ("mapping", "said"),
    [
        ("kind: select, input: src, columns: {v: int(v)}", "int(v) loses a value for '"),
        ("kind: schema, input: src, columns: {v: int}", "2 values of v did not fit int, such as '"),
    ],
)
def test_a_lenient_build_gives_flowmans_rows_and_a_warning(shop, mapping, said):
    sink(shop, mapping)
    error = shop.run()["out"].error
    assert said in str(error)
    assert not list(shop.data.glob("out/*.parquet"))
    (finding,) = (each for each in shop.run(lenient=True)["out"].findings if not each.passed)
    assert (finding.name, finding.blocks, said in finding.message) == ("lossless", False, True)
    assert shop.stored("out") == [(7,), (10,), (None,)]


def test_a_decimal_without_places_does_not_round(shop):
    sink(shop, "kind: alias, input: src", "schema: {fields: [{name: price, type: decimal}]}")
    with pytest.raises(ChecksFailed, match=r"1 value of price did not fit decimal\(10,0\), such as '19.99'"):
        shop.build()


def test_a_column_is_not_filled_with_null_in_silence(shop, caplog):
    sink(shop, "kind: alias, input: src", "schema: {fields: [{name: price_eur}, {name: note}]}")
    with pytest.raises(ChecksFailed, match="'price' is dropped and 'price_eur' filled with NULL"):
        shop.build()
    assert "the rows lack note, which is filled with NULL" in caplog.text
    shop.edit("price_eur}", "price_eur, optional: true}")
    assert shop.build() == {"out": "built"}


def test_nan_and_an_overflow_fail_a_checks_comparison(shop):
    checks = ["v >= 0", "NOT v < 0", "v <> 1", "v BETWEEN 0 AND double('inf')", "v NOT IN (1, 3)", "n * 1000 <> 0"]
    checks += [
        "isnan(v) OR v >= 0",
        "n > 0",
        "sum(n) OVER (ORDER BY n ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) > 0",
    ]
    declared = ", ".join(f'{{kind: expression, severity: warn, expression: "{each}"}}' for each in checks)
    rows = "SELECT * FROM VALUES (2.5D, 1), (double('NaN'), 3000000) t(v, n)"
    sink(shop, f'kind: sql, sql: "{rows}"', f"checks: [{declared}]")
    findings = [each for each in shop.run()["out"].findings if "expression" in each.name]
    assert [each.failing for each in findings] == [1] * 6 + [0] * 3
