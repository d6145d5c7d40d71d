import json
import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import FLOW_ASSETS, free_port, is_alive, processes_below, program, wait_for

PATIENCE_MS = 90_000


class Server:
    """Dagster's UI and daemon."""

    def __init__(self, process, port):
        self.process, self.url = process, f"http://127.0.0.1:{port}"

    def ask(self, query):
        request = Request(
            f"{self.url}/graphql", json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
        )
        with urlopen(request) as reply:
            return json.load(reply)["data"]

    def is_ready(self):
        assert self.process.poll() is None
        with suppress(OSError):
            return self.ask("{assetNodes {id}}")["assetNodes"]

    def runs(self):
        """Oldest first."""
        found = self.ask(
            "{runsOrError {... on Runs {results {id status startTime endTime tags {key value} assetSelection {path}}}}}"
        )
        runs = reversed(found["runsOrError"]["results"])
        return [run | {"tags": {tag["key"]: tag["value"] for tag in run["tags"]}} for run in runs]

    def wait_for_runs(self, count):
        def ended():
            runs = self.runs()
            return len(runs) >= count and all(run["status"] in ("SUCCESS", "FAILURE") for run in runs) and runs

        return wait_for(ended, f"{count} runs to end", seconds=600)

    def wait_for_backfill(self):
        def ended():
            found = self.ask("{partitionBackfillsOrError {... on PartitionBackfills {results {status}}}}")
            statuses = [backfill["status"] for backfill in found["partitionBackfillsOrError"]["results"]]
            return statuses and all(status.startswith(("COMPLETED", "FAILED")) for status in statuses)

        wait_for(ended, "the backfill to end", seconds=900)

    def stop(self):
        if self.process.poll() is None:
            children = processes_below(self.process.pid)
            self.process.send_signal(signal.SIGINT)
            self.process.wait(180)
            wait_for(lambda: not any(map(is_alive, children)), "Dagster's processes to end")


@contextmanager
def _serving(words, **options):
    port = free_port()
    process = subprocess.Popen(
        [*words, "-p", str(port)], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options
    )
    server = Server(process, port)
    try:
        wait_for(server.is_ready, "Dagster to load the project")
        yield server
    finally:
        server.stop()


@pytest.fixture
def serve(shop, connect_url):
    """Starts `flow-assets ui`, or another command. Its runs use the tests' Spark."""
    with ExitStack() as servers:

        def start(words=None, env=None, **options):
            environment = os.environ | {"SPARK_REMOTE": connect_url} | (env or {})
            return servers.enter_context(
                _serving(words or [*FLOW_ASSETS, *shop.options(), "ui"], env=environment, **options)
            )

        yield start


@pytest.fixture
def page():
    chromium = program("chromium", "sudo apt install chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1500, "height": 900})
        page.set_default_timeout(PATIENCE_MS)
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        yield page
        browser.close()
