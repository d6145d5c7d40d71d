"""Takes a test from YAML to rows."""

import os
import shutil
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from flow_assets.build.lifecycle.job_run import JobRun, RunOptions
from flow_assets.build.lifecycle.phases import run_phase
from flow_assets.build.plan import Planner
from flow_assets.core.runtime import Runtime
from flow_assets.kinds.registry import open_project
from flow_assets.storage.stores import Stores
from loader.catalog import Catalog, JobRuns
from loader.entities import Read
from loader.errors import Location
from loader.jobs import Job
from loader.models import Origin
from loader.phases import Phase
from loader.project import Overrides
from loader.references import Ref

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".tools"
FLOW_ASSETS = [sys.executable, "-m", "flow_assets"]


def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the real NOAA files are not at {folder}")
    return folder


def program(name, install):
    return shutil.which(name, path=f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}") or pytest.skip(
        f"{name} is not on the PATH. Run: {install}"
    )


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=300):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


@contextmanager
def killed_at_end(process, is_ready, what):
    """For a server that has nothing to save."""
    try:
        wait_for(is_ready, f"{what} to start")
        yield
    finally:
        process.kill()
        process.wait()


def processes_below(pid):
    return psutil.Process(pid).children(recursive=True)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def contents(folder):
    """Every file below a folder, hidden ones too, byte for byte."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def in_order(rows):
    return sorted(map(tuple, rows), key=lambda row: [(cell is None, str(type(cell)), cell) for cell in row])


def without_java(folder):
    """An environment in which starting Spark fails."""
    return {"JAVA_HOME": str(Path(folder) / "no-java")}


def command(*words, env=None, cwd=None):
    """Runs `flow-assets` as a process of its own."""
    return subprocess.run(
        [*FLOW_ASSETS, *map(str, words)], env=os.environ | (env or {}), cwd=cwd, capture_output=True, text=True
    )


class Workshop:
    """A project in `folder`, and a place for its data in `data`, which YAML knows as `$data`."""

    def __init__(self, root, start_spark):
        self.folder, self.data, self.start_spark = root / "project", root / "data", start_spark
        self.environment, self.config, self.profiles = {"data": str(self.data)}, {}, []
        self.data.mkdir()
        self.write("project.yml", "name: shop\nmodules: [model]\n")
        (self.folder / "model").mkdir()

    def write(self, name, text):
        """A file of the project."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def define(self, yaml, module="main"):
        return self.write(f"model/{module}.yml", yaml)

    def edit(self, old, new, name="model/main.yml"):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def put(self, name, content):
        """A file of data."""
        path = self.data / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def load(self):
        return open_project(self.folder, Overrides(self.environment, self.config, self.profiles))

    def runtime(self, project, lenient=False):
        return Runtime(project, Stores(project), self.start_spark, lenient)

    def _collect(self, frame_of, lenient):
        project = self.load()
        job = project.job("main") if "main" in project.definitions["job"] else None
        runtime = self.runtime(project, lenient)

        def collect():
            with runtime.execution() as execution:
                frame = frame_of(project.scope(job, job.defaults() if job else {}), execution)
                return frame.dtypes, in_order(frame.collect())

        return runtime.computed(collect)

    def table(self, mapping, lenient=False):
        """A mapping's column names with their types, and its rows in sorted order."""
        return self._collect(
            lambda scope, execution: execution.frame(Ref("mapping", mapping, Origin(Location("test", 1), None, scope))),
            lenient,
        )

    def rows(self, mapping, lenient=False):
        return self.table(mapping, lenient)[1]

    def stored(self, relation, **partitions):
        """A relation's rows, in sorted order."""

        def read(scope, execution):
            entity = scope.entity("relation", relation)
            return execution.read(Read(entity, entity.select({key: str(value) for key, value in partitions.items()})))

        return self._collect(read, lenient=False)[1]

    def _steps(self, project, arguments, force, only, phase="build", name="main"):
        jobs = project.definitions["job"]
        job = project.job(name) if jobs else Job(targets=dict.fromkeys(project.definitions["target"]))
        wanted = JobRuns(job, job.expand(arguments))
        catalog = Catalog(project, wanted)
        runs = (JobRun(catalog, job, each, RunOptions(force, only=only)) for each in wanted.runs)
        return [step for run in runs for step in run.steps(Phase(phase))]

    def run(self, *arguments, force=False, lenient=False, only=(), phase="build", job="main", **settings):
        """Builds the job, or without jobs every target, up to the first failure. Leaves Dagster out."""
        project = self.load()
        runtime, reports = replace(self.runtime(project, lenient), **settings), {}
        for step in self._steps(project, arguments, force, only, phase, job):
            run_phase(step.target, step.phase, runtime, report := step.report())
            reports[report.label] = report
            if report.error:
                break
        return reports

    def build(self, *arguments, **options):
        """The status of each `target` or `target partition`. Raises the error of one that fails."""
        reports = self.run(*arguments, **options)
        for report in reports.values():
            if report.error:
                raise report.error
        return {label: report.status for label, report in reports.items()}

    def plan(self, *arguments, force=False, lenient=False):
        """The decision for each `target` or `target partition`."""
        project = self.load()
        planner = Planner(self.runtime(project, lenient))
        decisions = ((step, planner.decide(step)) for step in self._steps(project, arguments, force, ()))
        return {step.report().label: decision for step, decision in decisions if decision}

    def options(self):
        """The command line's way to this project."""
        settings = [("-D", self.environment), ("--conf", self.config)]
        pairs = [
            word for flag, values in settings for key, value in values.items() for word in (flag, f"{key}={value}")
        ]
        return ["-f", str(self.folder), *pairs, *(word for name in self.profiles for word in ("-P", name))]

    def command(self, *words, env=None):
        return command(*self.options(), *words, env=env)

    def use_weather_project(self, srcdir):
        shutil.rmtree(self.folder)
        shutil.copytree(ROOT / "weather_project", self.folder, ignore=shutil.ignore_patterns("data", ".*", "__*"))
        self.environment = {"srcdir": str(srcdir), "basedir": str(self.data / "out"), "poll": "false"}

    def use_live_weather(self, feed, aircraft):
        self.use_weather_project(self.data / "absent")
        self.environment |= {"feed": str(feed), "aircraft": str(aircraft)}
