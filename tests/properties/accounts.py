"""A project whose outputs accumulate, and what each has to hold, worked out without Spark.

raw/<day> ──> total (each day adds to the day before)
inbox ──────> log (an append) and balance (its previous output plus the inbox)
"""

import itertools
import json
import os
import shutil

from tests.build import commands

DAYS = (1, 2, 3)
PROJECT = """
    relations:
      raw:
        kind: file
        location: $data/raw
        pattern: $day
        partitions: &days {name: day, type: int}
        schema: &columns {fields: {name: n, type: long}}
      inbox: {kind: file, location: $data/inbox, schema: *columns}
      total: {kind: file, format: json, location: $data/total, partitions: *days, schema: *columns}
      log: {kind: file, format: json, location: $data/log, schema: *columns}
      balance: {kind: file, format: json, location: $data/balance, schema: *columns}
    mappings:
      raw: {kind: relation, relation: raw, partitions: {day: $day}}
      before: {kind: relation, relation: total, partitions: {day: "#set($d = $day - 1)$d"}, ifMissing: empty}
      total: {kind: sql, sql: "SELECT sum(n) AS n FROM (SELECT n FROM before UNION ALL SELECT n FROM raw)"}
      inbox: {kind: relation, relation: inbox}
      earlier: {kind: previous, relation: balance}
      balance: {kind: sql, sql: "SELECT sum(n) AS n FROM (SELECT n FROM earlier UNION ALL SELECT n FROM inbox)"}
    targets:
      total: {kind: relation, mapping: total, relation: total, partition: {day: $day}}
      log: {kind: relation, mapping: inbox, relation: log, mode: append}
      balance: {kind: relation, mapping: balance, relation: balance}
    jobs:
      main: {parameters: *days, targets: [total]}
      post: {targets: [log, balance]}
"""


class Accounts:
    """Each method is a step. The numbers in all files differ, so a row that is lost or doubled shows."""

    def __init__(self, shop):
        self.shop, self._numbers = shop, (2**power for power in itertools.count())
        self.raw, self.inbox, self.deliveries, self.foreign = {day: [] for day in DAYS}, {}, [], set()
        self.logged, self.log, self.balance, self.balanced = [], [], 0, None
        shop.define(PROJECT)
        for day in DAYS:
            self.arrive(day)
        self.deliver(keeps=False)

    def arrive(self, day):
        self.raw[day].append(number := next(self._numbers))
        self.shop.put(f"raw/{day}/{number}.csv", f"{number}\n")

    def deliver(self, keeps):
        number = next(self._numbers)
        self._fill_inbox((self.inbox if keeps else {}) | {f"{number}.csv": number})

    def deliver_again(self, index):
        self._fill_inbox(self.deliveries[index % len(self.deliveries)])

    def _fill_inbox(self, files):
        shutil.rmtree(self.shop.data / "inbox", ignore_errors=True)
        for name, number in files.items():
            self.shop.put(f"inbox/{name}", f"{number}\n")
        self.inbox = files
        self.deliveries.append(files)

    def touch(self):
        for file in self.shop.data.rglob("*.csv"):
            os.utime(file)

    def lose_state(self):
        shutil.rmtree(self.shop.folder / ".flow-assets", ignore_errors=True)

    def leave_foreign_file(self, day):
        self.foreign.add(self.shop.put(f"total/day={day}/notes.txt", "mine"))

    def take_foreign_files_back(self):
        while self.foreign:
            self.foreign.pop().unlink()

    def build(self, day):
        decisions = commands.plan(self.shop, f"day={day}")
        reports = commands.run(self.shop, f"day={day}")
        assert any(report.error for report in reports) == any(decision.refusal for _, decision in decisions)
        if any(report.error for report in reports):
            assert self.foreign, [str(report.error) for report in reports]
        else:
            assert commands.built(reports) == commands.due(decisions)
            assert self._rows(f"total/day={day}") == [self._total(day)]

    def post(self):
        numbers = set(self.inbox.values())
        is_refused = self.inbox not in self.logged and not numbers.isdisjoint(self.log)
        if not (is_refused or self.inbox in self.logged):
            self.logged.append(self.inbox)
            self.log += numbers
        if self.inbox != self.balanced:
            self.balance, self.balanced = self.balance + sum(numbers), self.inbox
        reports = commands.run(self.shop, "post", keep_going=True)
        assert [report.target for report in reports if report.error] == ["log"] * is_refused

    def check(self):
        assert all(file.read_text() == "mine" for file in self.foreign)
        assert self._rows("log") == sorted(self.log)
        assert self._rows("balance") == [self.balance] * (self.balanced is not None)
        for day in DAYS:
            if not commands.due(commands.plan(self.shop, f"day={day}")):
                assert self._rows(f"total/day={day}") == [self._total(day)], f"day {day} is called up to date"

    def _total(self, day):
        return sum(number for earlier in DAYS[:day] for number in self.raw[earlier])

    def _rows(self, folder):
        files = (self.shop.data / folder).glob("part-*")
        return sorted(json.loads(line)["n"] for file in files for line in file.read_text().splitlines())
