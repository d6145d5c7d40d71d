"""Each aggregate and window function of the table gives Spark's answer for each type that it takes."""

import pytest

from flow_assets.engines.fallback import NeedsSpark
from flow_assets.engines.sail.functions import TABLE, Role
from flow_assets.engines.spark import F
from tests.engines.sail.whole_queries import TYPED

ALL = [name for name in TYPED.column_names if name.startswith("c_")]
PLAIN = [name for name in ALL if name not in ("c_array", "c_struct")]
EXACT = ["c_byte", "c_short", "c_int", "c_long", "c_money", "c_wide"]
NUMBERS = [*EXACT, "c_float", "c_double", "c_digits"]
RANKED = [name for name in NUMBERS if name != "c_double"]
LIMITS = ["limit_long", "limit_double", "limit_wide", "null"]
SUM_DIGITS = 13
"""The last bits of a floating-point sum may differ."""

# By name and signature: the arguments, with `{}` for a column, and the columns that Sail has to answer for.
AGGREGATES = {
    ("count", "any"): ("{}", [*ALL, *LIMITS]),
    ("count", "plain plain plain*"): ("{}, g", [name for name in PLAIN if name not in ("c_float", "c_double")]),
    ("count_if", "boolean"): ("{}", ["c_boolean", "null"]),
    ("sum", "number"): ("{}", [*NUMBERS, "limit_long", "limit_double"]),
    ("try_sum", "number"): ("{}", NUMBERS),
    **{(name, "number"): ("{}", [*NUMBERS, "limit_double"]) for name in ("avg", "mean")},
    **{(name, "plain"): ("{}", [*PLAIN, "limit_long", "limit_wide"]) for name in ("min", "max")},
    **{(name, "plain plain"): ("{0}, id", PLAIN) for name in ("min_by", "max_by")},
    **{(name, "plain =boolean?"): ("if(id % 4 = 0, {}, null), true", PLAIN) for name in ("first", "last", "any_value")},
    ("median", "number"): ("{}", [*RANKED, "limit_long", "limit_wide"]),
    ("percentile", "number plain"): ("{}, 0.3", [*RANKED, "limit_long", "limit_wide"]),
    **{(name, "number plain"): ("{}, 0.5", RANKED[:5]) for name in ("percentile_approx", "approx_percentile")},
    **{(name, "boolean"): ("{}", ["c_boolean"]) for name in ("bool_and", "every", "bool_or", "any", "some")},
    **{
        (name, "double"): ("{}", NUMBERS)
        for name in ("var_samp", "variance", "var_pop", "stddev_samp", "stddev", "std", "stddev_pop")
    },
}
WINDOW_FUNCTIONS = {
    **{(name, ""): [""] for name in ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist")},
    ("ntile", "=int"): ["1", "2", "3", "5", "20"],
    **{
        (name, "plain =int? plain?"): [
            *PLAIN,
            "limit_double",
            "c_long, 2, -1",
            "c_money, 1, 0",
            "c_byte, 1, 300",
            "c_text, 1, 'x'",
            "id, 9, null",
        ]
        for name in ("lag", "lead")
    },
    **{(name, "plain =boolean?"): [*PLAIN, "c_int, true", "c_text, false"] for name in ("first_value", "last_value")},
}
TESTED_APART = {
    ("first", "any =boolean"),
    ("only_value", "any"),
    ("collect_list", "any"),
    ("collect_sorted", "plain =boolean?"),
}
FRAMES = [
    "partition by g",
    "order by g",
    "partition by g order by id rows unbounded preceding",
    "order by id rows between 2 preceding and 1 following",
    "order by id desc rows between 2 preceding and 1 preceding",
    "order by id rows between 1 following and 1 following",
    "order by id rows between 1 following and unbounded following",
    "order by id range between 2 preceding and 1 following",
    "order by g desc range between 2 preceding and 1 preceding",
    "order by g nulls last range between unbounded preceding and 1 following",
    "order by g range between current row and unbounded following",
]


def listed(calls):
    return ", ".join(f"{call} AS r{at}" for at, call in enumerate(calls))


def calls_of(key, pattern="{name}({arguments})"):
    arguments, columns = AGGREGATES[key]
    return [pattern.format(name=key[0], arguments=arguments.format(column)) for column in columns]


def test_each_entry_has_a_case():
    entries = {(each.name, each.signature) for name in TABLE for each in TABLE[name] if each.role is not Role.SCALAR}
    assert entries == {*AGGREGATES, *WINDOW_FUNCTIONS, *TESTED_APART}


@pytest.mark.slow
@pytest.mark.parametrize("key", AGGREGATES, ids=" ".join)
def test_an_aggregate_of_groups_of_all_rows_and_of_none(engines, key):
    items = listed(calls_of(key))
    filtered = listed(calls_of(key, "{name}({arguments}) filter (where id % 3 <> 1)"))
    parts = [f"g, {items} from typed group by g", f"-1, {items} from typed where id < 0"]
    if "=boolean" not in key[1]:
        parts += [f"-2, {items} from typed", f"-3, {filtered} from typed"]
    engines.assert_answered(" union all ".join(f"select {part}" for part in parts), digits=SUM_DIGITS)


@pytest.mark.slow
@pytest.mark.parametrize("key", AGGREGATES, ids=" ".join)
def test_an_aggregate_of_any_other_column_is_the_same_or_left_to_spark(engines, key):
    arguments, columns = AGGREGATES[key]
    # The average of `limit_long` is all rounding error, and so depends on the order of the rows.
    for column in sorted({*ALL, *LIMITS} - {*columns} - {"limit_long" if key[0] in ("avg", "mean") else ""}):
        query = f"select g, {key[0]}({arguments.format(column)}) r from typed group by g"
        engines.is_same_or_left_to_spark(query, digits=SUM_DIGITS)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("count", [*ALL, "limit_double", "c_text, g", "c_int, c_date"]),
        ("sum", [*NUMBERS, "limit_long"]),
        ("try_sum", NUMBERS),
        ("avg", [name for name in NUMBERS if name != "c_long"]),
        ("max", ["c_int", "c_double"]),
    ],
)
def test_distinct(engines, name, arguments):
    calls = [f"{name}(distinct {each})" for each in arguments]
    engines.assert_answered(f"select g, {listed(calls)} from typed group by g", digits=SUM_DIGITS)
    engines.assert_answered(f"select {listed(calls)}, {calls[0]} filter (where g = 2) f from typed", digits=SUM_DIGITS)
    engines.assert_answered(f"select {calls[2 % len(calls)]} r from typed", digits=SUM_DIGITS)


@pytest.mark.parametrize("name", ["min_by", "max_by"])
def test_the_value_at_an_extreme_of_each_type(engines, name):
    calls = [f"{name}({column}, {column})" for column in PLAIN]
    engines.assert_answered(f"select g, {listed(calls)} from typed group by g")


@pytest.mark.slow
@pytest.mark.parametrize("frame", FRAMES)
def test_aggregates_over_a_frame(engines, frame):
    is_open = frame.endswith("unbounded following") or "range between 2" in frame
    calls = [f"{name}({column})" for name in ("count", "min", "max") for column in PLAIN]
    calls += [f"{name}({column})" for name in ("sum", "avg") for column in (EXACT[:2] if is_open else NUMBERS)]
    calls += ["count(*)", "sum(c_money)", "avg(c_wide)", "sum(limit_long)", "try_sum(c_int)", "count_if(c_boolean)"]
    calls += ["every(c_boolean)", "some(c_boolean)"]
    items = listed(f"{call} over w" for call in calls)
    engines.assert_answered(f"select id, {items} from typed window w as ({frame})", digits=SUM_DIGITS)
    for call in ("sum(c_double)", "sum(limit_double)", "stddev(c_int)", "max_by(c_int, id)", "max(limit_double)"):
        engines.is_same_or_left_to_spark(f"select id, {call} over ({frame}) r from typed", digits=SUM_DIGITS)


@pytest.mark.parametrize("key", WINDOW_FUNCTIONS, ids=" ".join)
def test_a_window_function(engines, key):
    windows = ["partition by g order by id desc", "order by limit_double, id"]
    calls = [f"{key[0]}({arguments}) over ({window})" for arguments in WINDOW_FUNCTIONS[key] for window in windows]
    engines.assert_answered(f"select id, {listed(calls)} from typed")


def test_ranks_of_rows_that_tie_in_each_type(engines):
    calls = [f"rank() over (order by {column} desc)" for column in [*PLAIN, "limit_double"] if column != "c_binary"]
    calls += [f"{name}() over (order by g)" for name in ("dense_rank", "percent_rank", "cume_dist")]
    engines.assert_answered(f"select id, {listed(calls)} from typed")


@pytest.mark.parametrize("frame", FRAMES[2:-3])
def test_the_ends_of_a_frame(engines, frame):
    calls = [f"{name}(c_int) {nulls} over ({frame})" for name in ("first", "last") for nulls in ("", "ignore nulls")]
    calls += ["lag(limit_double) ignore nulls over (order by id)", "last(c_text, true) over (order by id desc)"]
    engines.assert_answered(f"select id, {listed(calls)} from typed")


def test_percentiles_at_each_share(engines):
    calls = [
        f"{name}({column}, {share})"
        for name in ("percentile", "percentile_approx")
        for column in ("c_float", "id * id")
        for share in (0, 0.00001, 0.1, 0.25, "0.7d", 0.99995, 1)
    ]
    calls += ["percentile_cont(0.9) within group (order by c_money)", "median(c_double + 1)"]
    engines.assert_answered(f"select g, {listed(calls)} from typed group by rollup(g)")
    engines.assert_answered("select id, median(c_money) over (partition by g) r from typed")


def test_the_approximate_percentile_is_exact_for_small_groups_only(engines):
    def percentiles(rows):
        shares = [f"percentile_approx(id * 7919 % 10007, {each / 7}) r{each}" for each in range(8)]
        return lambda session: session.range(rows).repartition(3).selectExpr(*shares)

    engines.assert_answered(percentiles(4999))
    engines.assert_left_to_spark(percentiles(5000))


def test_collected_values_whose_order_does_not_show(engines):
    columns = [name for name in PLAIN if name not in ("c_float", "c_double", "c_binary")]
    calls = [f"sort_array(collect_{sort}({column}))" for sort in ("list", "set") for column in columns]
    calls += ["size(collect_set(c_int))", "array_sort(collect_list(distinct g))", "sort_array(collect_set(g), false)"]
    calls += ["array_contains(collect_list(id) filter (where id > 2), 2)"]
    parts = [f"select g, {listed(calls)} from typed group by g", f"select -1, {listed(calls)} from typed where id < 0"]
    engines.assert_answered(" union all ".join(parts))
    engines.assert_answered("select g, sort_array(collect_set(c_int)) r from typed group by g")


def test_our_own_code_can_collect_values_of_each_type(engines):
    def collected(session):
        lists = [F.collect_list(column).alias(column) for column in ALL]
        return session.table("typed").where("id in (1, 2, 11)").groupBy("g").agg(*lists)

    engines.assert_answered(collected)


def test_a_subquery_gives_its_only_value_of_each_type(engines):
    engines.assert_answered(f"select {listed(f'(select {column} from typed where id = 3)' for column in ALL)}")


def test_our_own_code_can_pick_an_example_of_each_type(engines):
    def examples(session):
        picks = [F.first(column, ignorenulls=True).alias(column) for column in ALL]
        return session.table("typed").where("id in (1, 2, 11)").agg(*picks)

    engines.assert_answered(examples)
    with pytest.raises(NeedsSpark):
        engines.on_sail("select first(id, true) r from typed")
