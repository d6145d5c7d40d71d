"""What is built: a way of writing, on a store, with the rows before and after."""

import json
import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass

from tests.kills import checks
from tests.kills.places import S3, Disk
from tests.support import Workshop

HOLD = f"kills.hold.{os.getpid()}"
"""While the JVM has this property, the task that writes the rows stands still."""
UNLESS_HELD = (
    f"exists(sequence(1, 6000), i -> IF(reflect('java.lang.System', 'getProperty', '{HOLD}', '') = '',"
    " true, reflect('java.lang.Thread', 'sleep', 50L) = 'never'))"
)


@contextmanager
def holding(spark):
    # Over VALUES it is no task, for which the held ones would leave no core.
    spark.sql(f"SELECT reflect('java.lang.System', 'setProperty', '{HOLD}', 'yes') FROM VALUES (1)").collect()
    try:
        yield
    finally:
        spark.sql(f"SELECT reflect('java.lang.System', 'clearProperty', '{HOLD}') FROM VALUES (1)").collect()


@dataclass(frozen=True)
class Write:
    mode: str
    folders: str
    """`one` partition, the `whole` of an unpartitioned location, or the `many` that the rows name."""
    policy: str | None = None

    @property
    def inputs(self):
        """The old rows and the new. Each row is a file, so that half a version shows."""
        years = (2012, 2013, 2013, 2014) if self.folders == "many" else (2013,) * 4
        rows = list(zip(("Bern", "Oslo", "Riga", "Rome"), years, strict=True))
        return rows[:2], rows[2:]

    def result(self, before, written):
        years = {year for _, year in written}
        kept = {"append": before, "overwrite_dynamic": [row for row in before if row[1] not in years]}
        return sorted([*kept.get(self.mode, []), *written])


WRITES = {
    "partition": Write("overwrite", "one"),
    "location": Write("overwrite", "whole"),
    "dynamic": Write("overwrite_dynamic", "many"),
    "append": Write("append", "one"),
    "all_partitions": Write("overwrite", "many"),
    "location_append": Write("append", "whole"),
    "dynamic_append": Write("append", "many"),
    # Under a policy the same input is appended again, so only a note tells a retry from a new run.
    "repeated_append": Write("append", "one", "compat"),
}


@dataclass(frozen=True)
class Scenario:
    store: str
    """`disk`, `s3`, `nfs` (a disk that cannot exchange folders), or the vendor of a database."""
    name: str
    is_first: bool = False

    def __str__(self):
        return f"{self.store}-{self.name}{'-first' * self.is_first}"

    @property
    def write(self):
        return WRITES[self.name]


@dataclass
class Site:
    """A scenario's project and data, with the old rows published and the new ones waiting.

    `old`, `new` and `twice` are the rows before the build, after it, and after another.
    """

    scenario: Scenario
    shop: Workshop
    place: Disk | S3

    def prepare(self, can_hold=False):
        write = self.scenario.write
        columns = "city" if write.folders == "one" else "*"
        self.shop.environment["data"] = self.place.url
        self.shop.define(f"""
            relations:
              raw: {{kind: file, location: $data/raw, schema: {{fields: [{{name: city}}, {{name: year, type: int}}]}}}}
              out:
                kind: file
                format: parquet
                location: $data/out
                partitions: {"[]" if write.folders == "whole" else "{name: year, type: int}"}
                columns: {{name: city, checks: {{kind: notNull}}}}
            mappings:
              raw: {{kind: relation, relation: raw}}
              rows:
                kind: sql
                sql: SELECT {columns} FROM raw WHERE {UNLESS_HELD if can_hold else "true"}
            targets:
              out:
                kind: relation
                mapping: rows
                relation: out
                mode: {write.mode}
                buildPolicy: {write.policy or "null"}
                partition: {"{year: 2013}" if write.folders == "one" else "{}"}
            jobs:
              main: {{targets: [out]}}
        """)
        old, new = write.inputs
        self.old = [] if self.scenario.is_first else old
        self.new = write.result(self.old, new)
        self.twice = write.result(self.new, new) if write.policy else self.new
        if self.old:
            self.feed(old)
            self.shop.build()
        self.feed(new)
        self.save()
        self.reset()
        return self

    def feed(self, rows):
        for number, (city, year) in enumerate(rows):
            self.place.put(f"raw/{number}.csv", f"{city},{year}\n".encode())

    def save(self):
        self.state.mkdir(exist_ok=True)
        shutil.rmtree(self.state / "s3-cache", ignore_errors=True)
        self._saved = [(place, place.save()) for place in (self.place, Disk(self.state))]

    def reset(self):
        for place, saved in self._saved:
            place.restore(saved)

    @property
    def state(self):
        return self.shop.folder / ".flow-assets"

    def rows(self):
        return checks.our_rows(self)

    def leftovers(self):
        return checks.leftovers(self)

    def assert_whole(self):
        checks.assert_whole(self)

    def assert_settled(self, rows):
        checks.assert_settled(self, rows)

    def end_leases(self):
        for name in self.place.names():
            if name.endswith(".lock"):
                self.place.put(name, json.dumps(json.loads(self.place.get(name)) | {"seconds": -60}).encode())

    def spark_output(self, name):
        """Files or folders of that name among those that Spark stages."""
        return [
            *self.shop.data.glob(f"out/_staging/*/rows/{name}"),
            *self.state.glob(f"s3-cache/*/work/*/*/rows/{name}"),
        ]
