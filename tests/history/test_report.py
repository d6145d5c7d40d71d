import random
from datetime import timedelta

import pytest

from flow_assets.history.charts import round_up
from flow_assets.history.formatting import duration
from flow_assets.history.querying import open_tables
from flow_assets.history.report_page import render
from flow_assets.history.store import HistoryStore
from flow_assets.history.trends import ReportPeriod, summarize
from loader.secrets import remember
from tests.documentation.conftest import page  # noqa: F401
from tests.history.past import TODAY, outcome, past_run, write_past

SCRIPT = '<script>window.ran = true</script><img src="missing.png">'


def build(number, seconds=60, rows=1000, start=0, status="built", target="orders", phase="build", **more):
    """A run of one target, `number` minutes into today."""
    figures = {f"phase.{phase}.time": seconds + start, "phase.build.start.time": start, "records.out": rows}
    metrics = [(target, None, name, value) for name, value in figures.items()]
    metrics.append((target, "sink", "process.time.total", seconds / 2))
    started_at = more.pop("started_at", TODAY + timedelta(minutes=number))
    return past_run(f"{target}{number}", started_at, [outcome(target, status, phase)], metrics, **more)


def summary_of(tmp_path, runs, days=30):
    with open_tables(write_past(HistoryStore(tmp_path), runs)) as tables:
        return summarize(tables, "shop", ReportPeriod(TODAY.date(), days))


def jittery(count):
    dice = random.Random(1)
    return [{"seconds": 60 * dice.lognormvariate(0, 0.2), "rows": dice.gauss(1000, 100)} for _ in range(count)]


STEADY = [{}] * 8
SMALL, LARGE = {"partition_key": "small"}, {"partition_key": "large", "rows": 90_000}
CASES = {
    "slow, fast, many and none": (
        [*jittery(30), {"seconds": 200}, {"seconds": 5}, {"rows": 2000}, {"rows": 0}],
        {(30, "seconds"), (31, "seconds"), (32, "rows"), (33, "rows")},
    ),
    "jitter": (jittery(400), set()),
    "a short past": ([*STEADY[1:], {"seconds": 900}], set()),
    "just enough past": ([*STEADY, {"seconds": 900}], {(8, "seconds")}),
    "tiny amounts": ([*[{"seconds": 0.5, "rows": 1}] * 20, {"seconds": 8, "rows": 9}], set()),
    "a little off a constant": ([*STEADY, {"seconds": 100, "rows": 1400}], set()),
    "Spark's start-up": ([*STEADY, {"start": 300}], set()),
    "no real builds": ([*STEADY, {"status": "failed", "rows": 0}, {"status": "verified", "seconds": 1}], set()),
    "another project": ([*STEADY, {"project": "other", "rows": 0}], set()),
    "a check that never builds": (
        [{"phase": "verify", "status": "verified", "seconds": seconds} for seconds in [5] * 8 + [90]],
        {(8, "seconds")},
    ),
    "two sizes in turn": ([{}, {}, {"rows": 50_000}] * 20, set()),
    "an outlier hides no other": ([*jittery(30), {"rows": 1e9}, {"rows": 3000}], {(30, "rows"), (31, "rows")}),
    "a lasting change": (
        [*STEADY * 4, *[{"rows": 90_000}] * 30],
        {(32, "rows"), (33, "rows"), (34, "rows"), (35, "rows")},
    ),
    "its own partition": ([*[SMALL, LARGE] * 8, SMALL | {"rows": 90_000}], {(16, "rows")}),
    "a new partition": ([*({"partition_key": str(n)} for n in range(8)), LARGE], {(8, "rows")}),
    "a past before the period": ([*[{"started_at": TODAY - timedelta(90)}] * 8, {"rows": 0}], {(8, "rows")}),
}


@pytest.mark.parametrize(("builds", "unusual"), CASES.values(), ids=CASES)
def test_unusual_builds(tmp_path, builds, unusual):
    summary = summary_of(tmp_path, [build(number, **each) for number, each in enumerate(builds)])
    assert {(int(row["run_id"].removeprefix("orders")), row["figure"]) for row in summary.unusual} == unusual
    assert len(summary.points) <= 240


def test_a_kill_counts_against_the_target_that_it_cut_short(tmp_path):
    run = past_run("k", TODAY, [outcome("orders", "killed", error="gone"), outcome("sums", "not run")], status="killed")
    summary = summary_of(tmp_path, [run], days=7)
    assert [(row["target"], row["error"]) for row in summary.failures] == [("orders", "gone")]
    assert [(row["target"], row["failed"]) for row in summary.targets] == [("orders", 1), ("sums", 0)]


def test_failures_are_grouped_and_stages_compared_with_the_period_before(tmp_path):
    def failure(number, error):
        targets = [outcome("orders", "failed", error=error)]
        return past_run(f"f{number}", TODAY + timedelta(hours=number), targets, status="failed", error=error)

    runs = [failure(1, "3 rows fail\na"), failure(2, "no input"), failure(3, "41 rows fail\nb")]
    runs += [past_run("k", TODAY, status="killed"), past_run("c", TODAY, status="cancelled")]
    runs += [build(age, seconds, started_at=TODAY - timedelta(age)) for age, seconds in ((6, 80), (7, 40), (14, 2))]
    summary = summary_of(tmp_path, runs, days=7)
    assert [(row["run_id"], row["target"], row["times"], row["error"]) for row in summary.failures] == [
        ("f3", "orders", 2, "41 rows fail\nb"),
        ("f2", "orders", 1, "no input"),
        ("k", None, 1, None),
    ]
    assert [(day["runs"], day["failed"], day["cancelled"]) for day in summary.days] == [(1, 0, 0), (5, 4, 1)]
    assert [(row["usual"], row["earlier"]) for row in summary.stages] == [(40, 20)]
    assert "+100%" in render(summary)


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        ([], "There are no runs in this period"),
        ([build(0, seconds=0, rows=0)], 'class="dots" d="M300 100h0"'),
        ([build(0, seconds=float("nan"))], "Not measured"),
        ([past_run("k", TODAY, status="killed", job=None, ended_at=None)], "No error was recorded"),
        ([past_run("f", TODAY, status="failed", error="x" * 195 + "Zq7<k2&Lm9")], "x***<"),
    ],
)
def test_sparse_histories(tmp_path, runs, text):
    remember("Zq7<k2&Lm9")
    html = render(summary_of(tmp_path, runs))
    assert text in html
    assert "None" not in html


def test_round_numbers():
    assert [round_up(value) for value in (0, 1, 3, 5, 11, 1000, 1001, 45_000)] == [2, 2, 4, 6, 12, 1000, 1200, 50_000]
    seconds = (0.034, 0.999, 12.34, 59.97, 61, 3599.9, 5400)
    assert list(map(duration, seconds)) == ["0.03 s", "1 s", "12.3 s", "1 min", "1 min 1 s", "1 h", "1 h 30 min"]


def test_the_page_in_a_browser(shop, page, tmp_path):  # noqa: F811
    runs = [build(number, **each) for number, each in enumerate([*jittery(200), {"seconds": 600}])]
    runs += [build(0, target=f"mart_{number}") for number in range(300)] + [build(1, target=SCRIPT)]
    runs += [past_run("f", TODAY, [outcome(SCRIPT, "failed", error=f"{SCRIPT}\nmore")], status="failed", job=SCRIPT)]
    write_past(HistoryStore.of(shop.load()), runs)
    file = tmp_path / "new" / "report.html"
    assert shop.command("history", "report", "-o", file, "--days", "7").stdout == f"{file}\n"

    page.goto(file.as_uri())
    assert page.locator("nav b").all_inner_texts() == ["503", "1", "1", "302"]
    assert page.locator("#failures summary").inner_text() == SCRIPT
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 1, 0]
    assert "slower" in page.locator("#unusual tbody tr").inner_text()
    assert page.locator("#stages tbody tr:visible").count() == 10
    page.locator("#stages .more").click()
    assert page.locator("#stages tbody tr:visible").count() == 200

    page.get_by_label("Only with failures").check()
    assert page.locator("article:visible h3").all_inner_texts() == [SCRIPT, "orders"]
    page.get_by_placeholder("Filter by name").fill("SCRIPT")
    assert page.locator("article:visible").count() == 1
    page.locator("#unusual a").click()
    chart = page.locator("article:target .seconds svg")
    box, mark = chart.bounding_box(), chart.locator(".unusual").bounding_box()
    assert mark["x"] + mark["width"] / 2 == pytest.approx(box["x"] + box["width"], abs=5)
    assert mark["y"] + mark["height"] / 2 == pytest.approx(box["y"], abs=2)

    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
