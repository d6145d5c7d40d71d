"""Every scalar function, operator and cast of the table gives Spark's type and value on Sail.

DIFFERENTIAL_ROUNDS multiplies the number of cases, and DIFFERENTIAL_SEED draws other ones.
"""

import re
import time

import pytest

from flow_assets.engines.sail.casts import CASTS
from flow_assets.engines.sail.functions.dates import FIELDS
from flow_assets.engines.sail.functions.texts import CASED_ALIKE
from flow_assets.engines.spark.session import build_settings, temporary_settings
from tests.engines.sail.draws import ROUNDS, SEED
from tests.engines.sail.scalars import cases, random_cases
from tests.engines.sail.scalars.comparison import columns_in, differences, differences_in_filters, on_sail
from tests.engines.sail.scalars.edges import quoted
from tests.engines.sail.scalars.everyday import DELICATE, EVERYDAY

# The server that finds the hand-overs starts second, and shares the threads of the first.
pytestmark = pytest.mark.filterwarnings("ignore:changes to the environment variables are ignored")


@pytest.fixture(scope="module")
def compared(spark):
    """Runs expressions on both engines under the settings of a build, and returns Sail's outcomes."""

    def compare(expressions):
        outcomes = on_sail(expressions)
        if found := differences(spark, outcomes):
            pytest.fail("\n".join(found), pytrace=False)
        return {each.sql: each for each in outcomes}

    with temporary_settings(spark, build_settings({})):
        yield compare


def _is_shown(outcomes):
    """Whether Sail has answered a good part of the rows, so that hand-overs do not hide a wrong rewrite."""
    outcomes = [each for each in outcomes if columns_in(each.sql)] or outcomes
    return any(each.answer and 2 * len(each.rows) > len(each.left_out) for each in outcomes)


def test_each_function_gives_sparks_answer_on_edge_values(compared):
    entries = [each for each in cases.scalar_entries() if each.name not in cases.ONLY_FOR_GUARDS]
    calls = {
        (each.name, each.signature): cases.entry_cases(each, SEED, cases.share_of(each) * ROUNDS) for each in entries
    }
    outcomes = compared(sql for each in calls.values() for sql in each)
    assert [
        name for name, each in calls.items() if not _is_shown([outcomes[sql] for sql in each if sql in outcomes])
    ] == []


def test_each_cast_gives_sparks_answer_on_edge_values(compared):
    casts = {pair: cases.cast_cases(pair, SEED, ROUNDS) for pair in CASTS}
    outcomes = compared(sql for each in casts.values() for sql in each)
    assert [
        pair for pair, each in casts.items() if not _is_shown([outcomes[sql] for sql in each if sql in outcomes])
    ] == []


def test_the_clock_has_sparks_types_and_one_time_for_all_rows(shop, monkeypatch):
    calls = ", ".join(f"{name}() AS at_{name}" for name in cases.CLOCKS)
    shop.define(f"""
        mappings:
          times: {{kind: sql, sql: "SELECT {calls} FROM VALUES (1), (2)"}}
          seen:
            kind: sql
            sql: >
              SELECT DISTINCT *, at_now = at_current_timestamp AND at_curdate = at_current_date
                AND at_curdate = date(at_now) AS agree, unix_micros(at_now) / 1e6D AS seconds FROM times
    """)
    types = []
    for engine in ("sail", "spark"):
        monkeypatch.setenv("FLOW_ASSETS_ENGINE", engine)
        before = time.time()
        columns, ((*_, agree, seconds),) = shop.table("seen")
        assert agree
        assert before - 0.001 <= seconds <= time.time()
        types.append(columns)
    assert types[0] == types[1]


def test_everyday_expressions_stay_on_sail_for_ordinary_values(compared):
    outcomes = compared(EVERYDAY)
    assert [sql for sql in EVERYDAY if sql not in outcomes or outcomes[sql].left_out] == []


def test_what_sail_gets_wrong_on_its_own_is_rewritten(compared):
    outcomes = compared(DELICATE)
    assert [sql for sql in DELICATE if not _is_shown([outcomes[sql]])] == []


def test_each_letter_that_may_change_its_case_does_so_as_on_spark(compared):
    letters = [chr(code) for code in range(0x2000) if re.match(f"[{CASED_ALIKE}]", chr(code))]
    outcomes = compared(f"{name}({quoted(''.join(letters))})" for name in ("upper", "lower"))
    assert [bool(each.answer) for each in outcomes.values()] == [True, True]


def test_each_name_of_a_field_or_a_unit_means_what_it_does_on_spark(compared):
    fields = [f"extract({field} FROM moment_0)" for names in FIELDS.values() for field in names.split()]
    units = ("year", "month", "week", "day", "hour", "minute", "second")
    intervals = [f"date_0 - INTERVAL {each}" for unit in units for each in (f"'24 {unit}s'", f"-3 {unit}")]
    outcomes = compared(fields + intervals)
    assert [sql for sql in fields + intervals if outcomes[sql].left_out] == []


def test_the_examples_in_sparks_reference_give_sparks_answer(spark, compared):
    known = {row.function for row in spark.sql("SHOW SYSTEM FUNCTIONS").collect()}
    examples = []
    for name in sorted(known & {each.name for each in cases.scalar_entries()}):
        lines = spark.sql(f"DESCRIBE FUNCTION EXTENDED `{name}`").collect()
        examples += re.findall(r"> SELECT (.*);", "\n".join(line[0] for line in lines))
    assert sum(bool(each.answer) for each in compared(examples).values()) > len(examples) / 2


@pytest.mark.parametrize(
    ("expressions", "count"),
    [
        (random_cases.nested_expressions, 150),
        (random_cases.mixed_types, 100),
        (random_cases.identities, 60),
        (random_cases.formulas, 40),
        (random_cases.comparisons, 60),
        (random_cases.pattern_expressions, 15),
        (random_cases.format_expressions, 15),
    ],
)
def test_random_expressions_give_sparks_answer(compared, expressions, count):
    outcomes = compared(expressions(SEED, count * ROUNDS)).values()
    assert sum(bool(each.answer) for each in outcomes) > count * ROUNDS / 2
    assert differences_in_filters(outcomes) == []
