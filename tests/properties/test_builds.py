"""After any changes, damage and builds: what is up to date equals a build from nothing, and the plan is what runs.

`PROPERTY_SEED` gives other sequences and `PROPERTY_SCALE` more of them; see docs/development.md.
"""

import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, example, given, seed, settings
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir

from flow_assets.common.errors import Damaged
from flow_assets.core.decision import Action
from flow_assets.core.metrics.report import Status
from tests.build import commands
from tests.properties.accounts import DAYS, Accounts
from tests.properties.travels import ALL_YEARS, FOLDERS, OUTPUTS, SETTINGS, YEARS, Travels, with_readers
from tests.support import Workshop, contents

set_hypothesis_home_dir(Path(tempfile.gettempdir()) / f"hypothesis-{os.getuid()}")
SEED, SCALE = int(os.environ.get("PROPERTY_SEED", "0")), int(os.environ.get("PROPERTY_SCALE", "1"))


@dataclass(frozen=True)
class Build:
    words: tuple = ALL_YEARS
    options: dict = field(default_factory=dict)

    @property
    def is_whole(self):
        return self.words == ALL_YEARS and not self.options.get("only")


def call(name, *arguments):
    return st.tuples(st.just(name), *arguments)


def files_in(*folders):
    return st.sampled_from([f"{folder}/{name}.csv" for folder in folders for name in "abc"])


def rows_of(*cells):
    return st.lists(st.tuples(st.sampled_from(["Oslo", "Bern", "Rome"]), *cells), min_size=1, max_size=2)


raw_files, city_files, digits = files_in("raw/2013", "raw/2014"), files_in("cities"), st.sampled_from(range(1, 10))
edits = call("edit", st.sampled_from(list(SETTINGS)), st.sampled_from([1, 2, 3]))
input_changes = st.one_of(
    call("put", raw_files, rows_of(digits, digits)),
    call("put", city_files, rows_of(st.sampled_from(["NO", "CH", "IT"]))),
    call("remove", raw_files | city_files),
    call("touch", raw_files | city_files),
    call("rename", raw_files, raw_files),
    call("empty", st.sampled_from(list(FOLDERS))),
)
deleted = st.sampled_from(["a file", "the manifests", "a partition", "the folder"])
damage = call("delete", st.sampled_from(OUTPUTS), deleted, st.booleans())
# `one_of` would flatten the nested ones, and give input changes most of the turns.
kinds = [edits, edits, input_changes, input_changes, damage, call("revert"), edits, damage, call("lose_state")]
changes = st.sampled_from(kinds).flatmap(lambda kind: kind)
targets = st.lists(st.sampled_from(["visits", "lands", "total"]), min_size=1, max_size=2, unique=True)
builds = st.builds(
    Build,
    st.sampled_from([ALL_YEARS, ALL_YEARS, *((f"year={year}",) for year in YEARS)]),
    st.one_of(
        st.fixed_dictionaries({"keep_going": st.booleans()}),
        st.fixed_dictionaries({"only": targets}, optional={"force": st.booleans()}),
        st.fixed_dictionaries({"dirty": targets}),
    ),
)


def sequences(examples):
    """Shrinking a sequence of builds takes hours, and a failure names the steps up to its own."""
    chosen = settings(
        max_examples=examples * SCALE,
        deadline=None,
        database=None,
        phases=[Phase.explicit, Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: seed(SEED)(chosen(test))


class Trial:
    """Takes steps, and after each holds the outputs and the plan against a build from nothing."""

    def __init__(self, travels):
        self.travels, self.shop, self.story = travels, travels.shop, []
        self.due = self._checked_plan()

    def _checked_plan(self):
        decisions, expected = commands.plan(self.shop, *ALL_YEARS), self.travels.from_nothing()
        assert sorted(label for label, _ in decisions) == sorted(OUTPUTS)
        for output, decision in decisions:
            if decision.action is not Action.BUILD:
                assert self.travels.stored(output) == expected[output].rows, f"{output} is stale: {decision.reason}"
                assert expected[output].passes or decision.action is Action.RECHECK, f"{output} fails its check"
        return set(commands.due(decisions))

    def take(self, step):
        self.story.append(repr(step))
        try:
            self._take(step)
        except Exception as error:
            error.add_note("\n".join(["After these steps:", *self.story]))
            raise

    def _take(self, step):
        touched = self._build(step) if isinstance(step, Build) else getattr(self.travels, step[0])(*step[1:])
        before, self.due = self.due, self._checked_plan()
        assert self.due - before <= with_readers(touched), "due for no reason"

    def _build(self, build):
        files = contents(self.shop.data)
        try:
            decisions = commands.plan(self.shop, *build.words, **build.options)
        except Damaged:
            assert not build.is_whole, "a whole build mends any damage"
            assert any(report.error for report in commands.run(self.shop, *build.words, **build.options))
            return OUTPUTS
        reports = commands.run(self.shop, *build.words, **build.options)
        errors = [str(report.error) for report in reports if report.error]
        self.story.append(f"  {[f'{report.label}: {report.status}' for report in reports]} {errors}")
        _assert_ran_as_planned(decisions, reports, has_failed=bool(errors))
        if not (built := commands.built(reports)):
            assert _rows_only(contents(self.shop.data)) == _rows_only(files)
        if build.is_whole:
            assert bool(errors) != all(each.passes for each in self.travels.from_nothing().values())
            assert errors or {d.action for _, d in commands.plan(self.shop, *ALL_YEARS)} == {Action.SKIP}
        return with_readers(built) - set(built)


def _assert_ran_as_planned(decisions, reports, has_failed):
    statuses = {Action.BUILD: Status.BUILT, Action.RECHECK: Status.VERIFIED, Action.SKIP: Status.SKIPPED}
    planned = {label: statuses.get(decision.action) for label, decision in decisions}
    ran = [(report.label, report.status) for report in reports]
    if not has_failed:
        assert sorted(ran) == sorted((label, planned[label]) for label, _ in decisions)
    for label, status in ran:
        if status is not Status.NOT_RUN:
            assert status is planned[label] or (status is Status.FAILED and planned[label] is not Status.SKIPPED)


def _rows_only(files):
    return {name: content for name, content in files.items() if "/part-" in name}


@pytest.fixture(scope="module")
def new_trial(tmp_path_factory, spark):
    """Each starts from a copy of one build from nothing, put back at the same place."""
    root, saved = tmp_path_factory.mktemp("travels"), tmp_path_factory.mktemp("saved")
    Trial(Travels(Workshop(root, lambda: spark)).start()).take(Build())
    shutil.copytree(root, saved, dirs_exist_ok=True)

    def new_trial():
        shutil.rmtree(root)
        root.mkdir()
        shop = Workshop(root, lambda: spark)
        shutil.copytree(saved, root, dirs_exist_ok=True)
        trial = Trial(Travels(shop).start())
        assert not trial.due
        return trial

    return new_trial


@sequences(examples=20)
@given(steps=st.lists(changes, min_size=1, max_size=4))
@example(steps=[("put", "raw/2013/b.csv", [("Rome", 6, 3)])])  # Of the same size.
@example(steps=[("rename", "raw/2013/b.csv", "raw/2014/c.csv")])
@example(steps=[("remove", "cities/b.csv")])
@example(steps=[("delete", "visits 2014", "the folder", True)])
@example(steps=[("delete", "total", "the manifests"), ("edit", "total_type")])
def test_no_change_leaves_a_stale_output_up_to_date(new_trial, steps):
    """Without builds, sequences are cheap. They are short, since a change hides those after it."""
    trial = new_trial()
    for step in steps:
        trial.take(step)


@pytest.mark.parametrize("setting", SETTINGS)
def test_an_edit_that_is_reverted_leaves_nothing_to_do(new_trial, setting):
    trial = new_trial()
    trial.take(("edit", setting))
    trial.take(("revert",))
    assert not trial.due


@sequences(examples=3)
@given(rounds=st.lists(st.tuples(st.lists(changes, min_size=1, max_size=3), builds), min_size=4, max_size=4))
@example(
    rounds=[
        ([("edit", "severity"), ("edit", "format"), ("delete", "visits 2014", "a file")], Build()),
        ([("revert",), ("revert",), ("lose_state",)], Build(("year=2013",), {"only": ["visits"]})),
    ]
)
def test_builds_do_what_was_planned_and_end_as_a_build_from_nothing(new_trial, rounds):
    trial = new_trial()
    for steps, build in [*rounds, ([("mend",)], Build())]:
        for step in [*steps, build]:
            trial.take(step)
    assert not trial.due


days = st.sampled_from(DAYS)
bookings = st.one_of(
    call("arrive", days),
    call("deliver", st.booleans()),
    call("deliver_again", st.integers(0, 3)),
    call("touch"),
    call("lose_state"),
    call("leave_foreign_file", days),
    call("take_foreign_files_back"),
)


@sequences(examples=4)
@given(rounds=st.lists(st.tuples(st.lists(bookings, min_size=1, max_size=3), days), min_size=4, max_size=4))
@example(
    rounds=[
        ([("touch",), ("lose_state",)], 3),
        ([("arrive", 1), ("deliver", True), ("leave_foreign_file", 2)], 3),
        ([("deliver", False), ("take_foreign_files_back",)], 3),
        ([("deliver_again", 0), ("arrive", 2)], 1),
    ]
)
def test_what_accumulates_is_never_lost_doubled_or_wrongly_up_to_date(tmp_path_factory, spark, rounds):
    accounts = Accounts(Workshop(tmp_path_factory.mktemp("accounts"), lambda: spark))
    steps = [*(("build", day) for day in DAYS), ("post",)]
    for name, *arguments in steps + [step for changes, day in rounds for step in [*changes, ("build", day), ("post",)]]:
        getattr(accounts, name)(*arguments)
        accounts.check()
