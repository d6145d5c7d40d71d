"""Runs that Dagster's UI and daemon start, against the first release."""

import json
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from benchmarks.bench import Bench
from benchmarks.processes import CaseError, environment
from benchmarks.programs import RELEASE, Version, Workspace
from benchmarks.report import Ratio, at_least
from benchmarks.rows import require_same_rows
from flow_assets.common.ports import HOST, free_port

PATIENCE = 600
RUNS = "{runsOrError {... on Runs {results {status creationTime startTime endTime assetSelection {path}}}}}"
TICKS = "{repositoriesOrError {... on RepositoryConnection {nodes {sensors {name sensorState {ticks {status}}}}}}}"
REPOSITORIES = "{repositoriesOrError {... on RepositoryConnection {nodes {name location {name}}}}}"
LAUNCH = "mutation($run: ExecutionParams!) {launchRun(executionParams: $run) {__typename ... on Error {message}}}"


@dataclass(frozen=True)
class Run:
    seconds: float
    """From the request to the end."""
    working: float
    """Without the wait in Dagster's queue and the start of the run's process."""


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int
    log: Path

    def ask(self, query: str, **variables: object) -> Any:
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = Request(f"http://{HOST}:{self.port}/graphql", body, {"Content-Type": "application/json"})
        with urlopen(request, timeout=PATIENCE) as reply:
            (answer,) = json.load(reply)["data"].values()
        return answer

    def wait_for(self, condition: Callable[[], Any], what: str) -> Any:
        """Asks only once a second, since answering takes time from the run. Times come from Dagster's records."""
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise CaseError(f"gave up waiting for {what}:\n{self.log.read_text()[-3000:]}")
            time.sleep(1)
        return found

    def has_listed_sources(self) -> bool:
        sensors = (sensor for node in self.ask(TICKS)["nodes"] for sensor in node["sensors"])
        ticks = (
            tick for each in sensors if each["name"].endswith("main__sensor") for tick in each["sensorState"]["ticks"]
        )
        return any(tick["status"] == "SKIPPED" for tick in ticks)

    def builds(self) -> list[dict[str, Any]]:
        """The runs that build the aggregates, latest first."""
        aggregates = {"path": ["weather", "aggregates"]}
        return [run for run in self.ask(RUNS)["results"] if aggregates in (run["assetSelection"] or ())]

    def time_run(self, cause: Callable[[], object]) -> Run:
        def ended() -> dict[str, Any] | None:
            runs = self.builds()
            return runs[0] if len(runs) > before and runs[0]["status"] in ("SUCCESS", "FAILURE", "CANCELED") else None

        before = len(self.builds())
        cause()
        if (run := self.wait_for(ended, "a run to end"))["status"] != "SUCCESS":
            raise CaseError(f"a run ended with {run['status']}")
        return Run(run["endTime"] - run["creationTime"], run["endTime"] - run["startTime"])

    def materialize(self, year: int) -> None:
        """Sends what the button Materialize sends."""
        (repository,) = self.ask(REPOSITORIES)["nodes"]
        selector = {
            "repositoryLocationName": repository["location"]["name"],
            "repositoryName": repository["name"],
            "jobName": "__ASSET_JOB",
            "assetSelection": [{"path": ["weather", name]} for name in ("measurements", "stations", "aggregates")],
        }
        tags = [{"key": "dagster/partition", "value": str(year)}]
        answer = self.ask(LAUNCH, run={"selector": selector, "executionMetadata": {"tags": tags}})
        if answer["__typename"] != "LaunchRunSuccess":
            raise CaseError(f"Dagster did not start the run: {answer}")


@contextmanager
def _serving(space: Workspace) -> Iterator[Server]:
    port, log = free_port(), space.home / ".ui.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [*space.words, "ui", "-p", str(port)],
            cwd=space.home,
            env=environment(**space.version.variables(space.home)),
            stdout=output,
            stderr=output,
        ) as process,
    ):
        try:
            server = Server(process, port, log)
            server.wait_for(lambda: f"http://{HOST}:{port}" in log.read_text(), "the UI to start")
            server.wait_for(server.has_listed_sources, "the sensor's first tick")
            yield server
        finally:
            process.send_signal(signal.SIGINT)


def _three_runs(bench: Bench, version: Version) -> tuple[Path, list[Run]]:
    """Materializes two years, and lets the sensor find a third. Returns the output and the runs."""
    folder = bench.fresh()
    project = shutil.copytree(version.weather_project, folder / "project", ignore=shutil.ignore_patterns("data", ".*"))
    (project / "assets.yml").write_text("sensors: {main: {interval: 10s, quiet: 1s}}\n")
    source = shutil.copytree(bench.inputs.demo(), folder / "isd")
    late = (source / "2015").rename(folder / "2015")
    with _serving(space := bench.workspace(project, version, srcdir=source)) as server:
        causes = [partial(server.materialize, year) for year in (2013, 2014)] + [partial(late.rename, source / "2015")]
        return space.home, list(map(server.time_run, causes))


def ui(bench: Bench) -> Iterator[Ratio]:
    """Materialize in the UI and a sensor's run, on 20,000 rows each."""
    (old, before), (new, runs) = bench.in_turns(*(partial(_three_runs, bench, v) for v in bench.release_and_current()))
    require_same_rows(new, old)
    for name, then, now in zip(("First Materialize", "Second Materialize", "Sensor's run"), before, runs, strict=True):
        note = f"from the run's start {then.working:.1f} / {now.working:.1f}"
        yield Ratio(f"{name}, {RELEASE} / now", then.seconds, now.seconds, at_least(3), note)


CASES = (ui,)
