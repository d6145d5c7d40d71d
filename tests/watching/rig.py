"""A sensor without Dagster, on a clock that the test moves."""

import itertools
from collections import defaultdict

from flow_assets.storage.stores import Stores
from flow_assets.watching.cursor import Cursor
from flow_assets.watching.job_graph import JobGraph
from flow_assets.watching.run_queue import RunOutcome, RunState
from flow_assets.watching.tick import Budget, Tick
from loader.catalog import Catalog
from loader.settings import SensorSettings

YEARS = """
    relations:
      raw: {kind: file, location: $data/raw, pattern: $year, partitions: {name: year, type: int}}
      list: {kind: file, location: $data/list.csv}
      facts: {kind: file, location: $data/facts, partitions: {name: year, type: int}}
      places: {kind: file, location: $data/places}
      sums: {kind: file, location: $data/sums, partitions: {name: year, type: int}}
    mappings:
      raw: {kind: relation, relation: raw, partitions: {year: $year}}
      list: {kind: relation, relation: list}
      facts: {kind: relation, relation: facts, partitions: {year: $year}}
      places: {kind: relation, relation: places}
      sums: {kind: sql, sql: "SELECT * FROM facts, places"}
    targets:
      facts: {kind: relation, mapping: raw, relation: facts, partition: {year: $year}}
      places: {kind: relation, mapping: list, relation: places}
      sums: {kind: relation, mapping: sums, relation: sums, partition: {year: $year}}
    jobs:
      main: {targets: [sums, facts, places], parameters: {name: year, type: int}}
"""


class Rig:
    """Each tick starts from the stored cursor and a freshly loaded project, as after a restart."""

    def __init__(self, shop):
        self.shop, self.cursor, self.now = shop, None, 1_000_000.0
        self.outcomes, self.partitions, self.flights, self.warnings = {}, defaultdict(set), [], []
        self.budget = Budget(clock=lambda: self.now)
        self.partitions["places"].add("")
        self._contents = itertools.count()

    def start(self, yaml=YEARS, more="", **settings):
        self.shop.define(yaml)
        entries = ", ".join(f"{name}: {value}" for name, value in ({"quiet": "0s"} | settings).items())
        self.shop.write("assets.yml", f"sensors: {{main: {{{entries}}}}}\n{more}")
        return self.tick()

    def put(self, *names):
        """Each with a new content, of a new size: the file system's clock is coarse."""
        for name in names:
            self.shop.put(name, "x" * next(self._contents))

    def outcome(self, run_key):
        return self.outcomes.get(run_key, RunOutcome(RunState.ABSENT))

    def built(self, asset):
        return self.partitions[asset]

    def tick(self, after=0, submit=True):
        """The runs asked for, each as `key: assets`."""
        self.now += after
        project = self.shop.load()
        settings = project.settings.sensors.get("main", SensorSettings())
        network = JobGraph(Catalog(project), project.job("main"), settings.parameters)
        tick, cursor = Tick(network, settings, Stores(project), self, self.budget), Cursor.decode(self.cursor)
        self.asked = tick.run(cursor)
        self.cursor, self.warnings = cursor.encode(), tick.warnings
        for flight in self.asked if submit else ():
            assert flight.run_key not in self.outcomes
            self.outcomes[flight.run_key] = RunOutcome(RunState.UNDER_WAY, started=self.now)
            self.flights.append(flight)
        return [f"{flight.key}: {' '.join(flight.assets)}".removeprefix(": ") for flight in self.asked]

    def finish(self, state=RunState.SUCCEEDED, built=(), key=None):
        for flight in [flight for flight in self.flights if key in (None, flight.key)]:
            self.flights.remove(flight)
            assets = flight.assets if state is RunState.SUCCEEDED else built
            self.outcomes[flight.run_key] = RunOutcome(state, assets)
            for asset in assets:
                self.partitions[asset].add(flight.key)

    def waves(self):
        """The runs of each tick until there are none. All succeed."""
        waves = []
        while runs := self.tick():
            waves.append(runs)
            self.finish()
            assert len(waves) < 20
        return waves
