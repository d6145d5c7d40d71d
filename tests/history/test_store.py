import itertools
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from flow_assets.common.errors import StorageError
from flow_assets.common.file_locks import locked
from flow_assets.history import store as module
from flow_assets.history.store import HistoryStore
from tests.history.recorded import rows_in
from tests.support import wait_for

START = datetime(2024, 1, 1, tzinfo=UTC)


def add(store, number, project="shop", hours=1):
    run = {"run_id": str(number), "project": project, "started_at": START + timedelta(hours=number * hours)}
    store.add((run, [run | {"metric": name, "value": 1.0} for name in ("in", "out")]))


def numbers(store):
    """Of the runs, each of which has all of its metrics."""
    runs = [row["run_id"] for row in rows_in(store)]
    assert [row["run_id"] for row in rows_in(store, "run_metrics")] == [run for run in runs for _ in range(2)]
    return list(map(int, runs))


def files(store):
    return [len(list(day.iterdir())) for day in sorted(store.folder.glob("*/day=*"))]


def test_a_run_is_added_once_and_a_past_day_is_one_file(tmp_path):
    store = HistoryStore(tmp_path)
    for number in [*range(50), 3, 49]:
        add(store, number)
    assert numbers(store) == list(range(50))
    assert files(store) == [1, 1, 2] * 2


def test_a_reader_keeps_its_files_and_holds_up_no_run(tmp_path):
    store = HistoryStore(tmp_path)
    add(store, 0), add(store, 1)
    with store.reading() as held:
        add(store, 30)
        assert [file.exists() for file in held["runs"] + held["run_metrics"]] == [True] * 4
    add(store, 31)
    assert (numbers(store), files(store)) == ([0, 1, 30, 31], [1, 2] * 2)


def test_a_prune_that_waits_for_a_reader_holds_up_no_run(tmp_path, monkeypatch):
    store, asked = HistoryStore(tmp_path), []
    add(store, 0)
    monkeypatch.setattr(module, "locked", lambda file, *a, **k: asked.append(file.name) or locked(file, *a, **k))
    with ThreadPoolExecutor(2) as pool, store.reading():
        pruning = pool.submit(store.prune, "shop", START + timedelta(hours=1))
        wait_for(lambda: "readers.lock" in asked, "the prune")
        pool.submit(add, store, 2).result(timeout=60)
        assert not pruning.done()
    assert (pruning.result(), numbers(store)) == (1, [2])


def test_a_damaged_file_is_named_and_holds_up_only_its_own_day(tmp_path, caplog):
    store = HistoryStore(tmp_path)
    add(store, 0), add(store, 1)
    (damaged := tmp_path / "runs/day=2024-01-01/00000001.parquet").write_text("")
    advice = f"(?s)cannot read {re.escape(str(damaged))}: .*remove the folder {re.escape(str(damaged.parent))} and"
    with pytest.raises(StorageError, match=advice):
        add(store, 2)
    add(store, 30)
    assert re.search(advice, caplog.text)
    shutil.rmtree(damaged.parent)
    for number in (1, 0, 2):
        add(store, number)
    assert numbers(store) == [0, 1, 2, 30]


def test_reading_writes_nothing(tmp_path):
    assert numbers(HistoryStore(tmp_path / "absent")) == []
    assert list(tmp_path.iterdir()) == []


def test_a_prune_takes_only_the_old_runs_of_its_project(tmp_path):
    store, before = HistoryStore(tmp_path), START + timedelta(hours=35)
    for number in range(6):
        add(store, number, "other" if number == 3 else "shop", hours=10)
    assert (store.prune("shop", before, dry_run=True), len(numbers(store))) == (3, 6)
    assert (store.prune("shop", before), numbers(store)) == (3, [3, 4, 5])
    assert not list(tmp_path.glob("*/day=2024-01-01"))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("work", ["add", "prune"])
def test_a_kill_at_any_step_shows_no_run_twice_or_in_part(tmp_path, work):
    def act(store):
        add(store, 24) if work == "add" else store.prune("shop", START + timedelta(minutes=90))

    def die_at(step):
        steps = itertools.count()

        def deadly(real):
            return lambda *arguments: os._exit(9) if next(steps) == step else real(*arguments)

        Path.replace, Path.unlink = deadly(Path.replace), deadly(Path.unlink)

    done = [0, 1, 2, 24] if work == "add" else [2]
    for step in itertools.count():
        store = HistoryStore(tmp_path / str(step))
        add(store, 0), add(store, 1), add(store, 2)
        if not (child := os.fork()):
            try:
                die_at(step), act(store)
            finally:
                os._exit(0)
        was_killed = os.waitpid(child, 0)[1]
        assert numbers(store) in ([0, 1, 2], done)
        act(store)
        assert (numbers(store), set(files(store))) == (done, {1})
        if not was_killed:
            break
    assert step > 6


def test_runs_that_are_added_together_share_the_files_of_their_day_and_are_added_once(tmp_path):
    store = HistoryStore(tmp_path)
    add(store, 1)
    runs = [{"run_id": str(n), "project": "shop", "started_at": START + timedelta(hours=n)} for n in (1, 2, 3, 30, 31)]
    with store.reading():
        store.add(*((run, [run | {"metric": "in", "value": 1.0}]) for run in runs))
    assert [row["run_id"] for row in rows_in(store)] == ["1", "2", "3", "30", "31"]
    assert [row["run_id"] for row in rows_in(store, "run_metrics")] == ["1", "1", "2", "3", "30", "31"]
    assert len(list((tmp_path / "runs").rglob("*.parquet"))) == 3
