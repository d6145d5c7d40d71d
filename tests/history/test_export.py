"""From runs of every outcome to their observation and their rows."""

import getpass
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import pytest

from flow_assets.core.metrics.meter import Meter
from flow_assets.history.pending import PendingRuns
from flow_assets.orchestration import sqlite_pool
from flow_assets.orchestration.cli_instance import open_instance
from flow_assets.orchestration.exporting import Exporter
from flow_assets.orchestration.history_catch_up import catch_up
from flow_assets.orchestration.run_log import trigger_of
from flow_assets.storage.commit_protocols import WHOLE
from flow_assets.storage.local import LocalStore
from flow_assets.storage.locking import Locks
from tests.history.recorded import COPYING, conclusions, definitions_of, materialize, stored
from tests.support import FLOW_ASSETS, contents


@pytest.fixture
def copying(shop):
    shop.define(COPYING)
    shop.put("raw/2020/a.csv", "Oslo\nLima\n")
    return shop


def test_the_command_line_records_a_kill_a_success_and_a_failure(copying, connect_url):
    shop = copying
    shop.config["spark.remote"], shop.profiles = connect_url, ["night"]
    shop.write("assets.yml", "labels: {team: data, tier: gold}")
    labels = ["--label", "tier=silver", "--label", "api_key=zq81-vvk2", "--label", "note=by k3x9-77qa"]
    words = [*FLOW_ASSETS, *shop.options(), *labels, "job", "build", "main", "year=2020"]
    with (
        Locks(LocalStore(), str(shop.data / "out")).hold(WHOLE),
        subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            assert any("waiting for another writer" in line for line in process.stderr)
            catch_up(shop.load())
            assert stored(shop) == []
        finally:
            process.kill()

    years = ["year:start=2020", "year:end=2022", "token=k3x9-77qa"]
    assert shop.command(*labels, "job", "build", "main", *years, "-j", "2", "-k").returncode == 3
    killed, *later = stored(shop)
    good, bad = sorted(later, key=lambda run: run["partition_key"])
    assert [run["status"] for run in (killed, good, bad)] == ["killed", "success", "failed"]
    for run in (killed, good, bad):
        about = [run[name] for name in ("project", "job", "phase", "trigger", "user", "profiles")]
        assert about == ["shop", "main", "build", "cli", getpass.getuser(), ["night"]]
        assert dict(run["parameters"]) == {"year": run["partition_key"], "token": "***"}
        assert dict(run["labels"]).items() >= {"team": "data", "tier": "silver", "api_key": "***"}.items()
        assert run["started_at"] < run["targets"][0]["started_at"] <= run["ended_at"]
    assert killed["ended_at"] < good["started_at"]
    assert [(t["target"], t["status"], t["rows"]) for run in (killed, good, bad) for t in run["targets"]] == [
        ("out", "killed", None),
        ("out", "built", 2),
        ("out", "failed", None),
    ]
    assert (good["error"], "raw/2021" in bad["error"], good["spark_version"][:2]) == (None, True, "4.")
    metrics = [row for row in stored(shop, "run_metrics") if row["run_id"] == good["run_id"]]
    assert {(row["target"], row["partition_key"], row["started_at"]) for row in metrics} == {
        ("out", "2020", good["started_at"])
    }
    assert 2 in [row["value"] for row in metrics if row["metric"] == "records.out"]
    with open_instance(shop.load()) as instance:
        assert instance.get_run_by_id(killed["run_id"]).is_failure
    # Closing them deletes the write-ahead logs, which must not happen between listing and reading.
    sqlite_pool._pool.close_idle()
    state = contents(shop.folder / ".flow-assets" / "dagster")
    assert [name for name, data in state.items() if b"zq81-vvk2" in data] == []
    assert dict(good["labels"])["note"] == "by ***"

    idle = shop.command("job", "build", "main", "year=2020", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (idle.returncode, " dagster\n" in idle.stderr, " click\n" in idle.stderr) == (0, False, True)

    assert shop.command("job", "truncate", "main", "year=2020").returncode == 0
    tables = stored(shop), stored(shop, "run_metrics")
    assert (tables[0][-1]["phase"], tables[0][-1]["status"]) == ("truncate", "success")
    shutil.rmtree(shop.folder / ".flow-assets" / "history")
    assert shop.command("history", "refill").stdout == "Went through 4 runs of shop.\n"
    assert (stored(shop), stored(shop, "run_metrics")) == tables
    assert sorted(conclusions(shop)) == sorted(run["run_id"] for run in tables[0])


def test_the_first_build_of_a_run_from_dagster_is_measured_apart_from_the_validation_before_it(copying):
    copying.edit("targets: out,", "targets: [out, ready],")
    assertion = "{kind: sql, query: SELECT count(*) FROM raw, expected: 2}"
    copying.define(f"targets: {{ready: {{kind: validate, assertions: {{two: {assertion}}}}}}}", "ready")
    with open_instance(copying.load()) as instance:
        materialize(definitions_of(copying), instance, 2020)
    catch_up(copying.load())
    (run,) = stored(copying)
    outcomes = {(t["target"], t["phase"]): t for t in run["targets"]}
    assert outcomes["ready", "validate"]["ended_at"] <= outcomes["out", "build"]["started_at"]
    figures = {(m["target"], m["stage"], m["metric"]): m["value"] for m in stored(copying, "run_metrics")}
    assert [figures["out", stage, "records.out"] for stage in ("raw", "out")] == [2, 2]
    assert ("out", "out", "process.time.total") in figures


def test_a_cancelled_run_names_its_spark_and_the_targets_that_it_never_began(copying, monkeypatch):
    later = """
        relations: {copy: {kind: file, location: $data/copy, partitions: {name: year, type: int}}}
        mappings: {out: {kind: relation, relation: out, partitions: {year: $year}}}
        targets: {a copy: {kind: relation, mapping: out, relation: copy, partition: {year: $year}}}
    """
    copying.edit("targets: out,", "targets: [out, a copy],")
    copying.define(later, "later")

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Meter, "staged", interrupted)
    with open_instance(copying.load()) as instance:
        materialize(definitions_of(copying), instance, 2020)
    catch_up(copying.load())
    (run,) = stored(copying)
    assert (run["status"], run["spark_version"][:2]) == ("cancelled", "4.")
    assert [(t["target"], t["partition_key"], t["status"]) for t in run["targets"]] == [
        ("out", "2020", "cancelled"),
        ("a copy", "2020", "not run"),
    ]


def test_a_failed_export_warns_and_is_made_up_for_once(copying, caplog):
    project, definitions = copying.load(), definitions_of(copying)
    with open_instance(project) as instance:
        run_id = materialize(definitions, instance, 2020, tags={"ticket": "7", "dagster/priority": "1"})
        (obstacle := copying.folder / ".flow-assets" / "history").touch()
        catch_up(project)
        assert f"the history lacks the run {run_id} for now" in caplog.text
        obstacle.unlink()
        with dg.build_sensor_context(instance) as context:
            tick = definitions.resolve_sensor_def("shop__history__catch_up").evaluate_tick(context)
        assert (tick.skip_message, len(stored(copying))) == ("The history is up to date", 1)

        racing = materialize(definitions, instance, 2020)
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(Exporter(project, instance).export, [racing] * 4)) == [[]] * 4
    assert [run["run_id"] for run in stored(copying)] == conclusions(copying) == [run_id, racing]
    assert (stored(copying)[0]["trigger"], stored(copying)[0]["labels"]) == ("api", [("ticket", "7")])
    assert list(PendingRuns.of(project).outstanding()) == []


def test_the_sensors_take_this_projects_runs_that_never_reached_a_step(copying):
    @dg.job
    def theirs(): ...

    definitions = definitions_of(copying)
    ours = definitions.resolve_job_def("shop_main")
    with open_instance(copying.load()) as instance:
        for job, name in [(ours, "failure"), (theirs, "failure"), (ours, "canceled")]:
            run = instance.create_run_for_job(job, tags={**job.run_tags, "dagster/partition": "2020"})
            event = (
                instance.report_run_failed(run, "No room.") if name == "failure" else instance.report_run_canceled(run)
            )
            sensor = definitions.resolve_sensor_def(f"shop__history__{name}")
            sensor(dg.build_run_status_sensor_context(sensor.name, event, instance, run))
    assert [(run["status"], run["error"], run["job"]) for run in stored(copying)] == [
        ("failed", "No room.", "main"),
        ("cancelled", None, "main"),
    ]
    assert [(t["target"], t["status"]) for run in stored(copying) for t in run["targets"]] == [("out", "not run")] * 2


def test_a_run_whose_steps_are_processes_is_not_taken_for_dead_between_them(copying):
    project = copying.load()
    with open_instance(project) as instance:
        job = definitions_of(copying).resolve_job_def("shop_main")
        run = instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED, tags={"dagster/partition": "2020"})
        PendingRuns.of(project).write(run.run_id, None, is_watched=False).close()
        catch_up(project)
        assert (instance.get_run_by_id(run.run_id).is_finished, stored(copying)) == (False, [])


@pytest.mark.parametrize(
    ("tags", "parent", "trigger"),
    [
        ({"dagster/backfill": "abc"}, None, "backfill"),
        ({"dagster/schedule_name": "theirs"}, None, "schedule"),
        ({"dagster/sensor_name": "theirs"}, None, "sensor"),
        ({"flow_assets/trigger": "schedule", "dagster/retry_number": "1"}, "first", "schedule"),
        ({"flow_assets/trigger": "cli"}, "first", "api"),
    ],
)
def test_triggers(tags, parent, trigger):
    assert trigger_of(dg.DagsterRun("job", tags=tags, parent_run_id=parent, root_run_id=parent)) == trigger
