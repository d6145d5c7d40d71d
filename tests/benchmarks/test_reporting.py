import sys

import pytest

from benchmarks.processes import CaseError, Timing, run
from benchmarks.programs import engines
from benchmarks.report import Ratio, at_least, at_most, table


@pytest.mark.parametrize(
    ("goal", "verdict"),
    [
        (at_most(2), "<= 2 met"),
        (at_most(1.9), "<= 1.9 MISSED"),
        (at_least(2), ">= 2 met"),
        (at_least(3), ">= 3 MISSED"),
    ],
)
def test_the_median_of_the_rounds_ratios_is_held_against_the_goal(goal, verdict):
    rounds = [Ratio("build", ours, theirs, goal) for ours, theirs in ((9, 1), (4, 2), (5, 5))]
    _, build, failed = (" ".join(line.split()) for line in table(rounds, failed=["ui"]).splitlines())
    assert (build, failed) == (f"build 5.0 2.0 2.00 1.00 9.00 {verdict}", "ui FAILED")


def test_engines_are_counted_from_the_closing_table():
    output = (
        "target      partition  status  engine                      rows   time\n"
        "sail_boats  -          built   spark (bround at x.yml:1)      3  9.0 s\n"
        "orders      year=2013  built   sail                       1,000  0.1 s\n"
        "spark       year=2013  built   sail                           7  0.1 s\n"
    )
    assert engines(Timing(0, 0, output)) == {"sail": 2, "spark": 1}
    with pytest.raises(CaseError, match="names no engine"):
        engines(Timing(0, 0, output.replace("engine", "      ")))


def test_a_program_that_fails_gives_its_message_and_no_time(tmp_path):
    with pytest.raises(CaseError, match=r"ended with 1:\nno 2"):
        run(sys.executable, "-c", "raise SystemExit(f'no {1 + 1}')", folder=tmp_path)


def test_the_callers_choice_of_engine_does_not_reach_a_program(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOW_ASSETS_ENGINE", "spark")
    program = "import os; print(os.environ.get('FLOW_ASSETS_ENGINE'), os.environ['FLOW_ASSETS_HOME'])"
    assert run(sys.executable, "-c", program, folder=tmp_path, FLOW_ASSETS_HOME="here").output == "None here\n"
