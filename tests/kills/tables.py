"""What is built in a database, and what has to hold there, seen without the product."""

import shutil
from dataclasses import dataclass

from tests.connectors.jdbc.servers import USER, Database
from tests.kills.scenarios import UNLESS_HELD, Scenario
from tests.support import Workshop, wait_for

OLD = [(1, "Bern", 2013), (2, "Oslo", 2013), (3, "Lima", 2013)]
WRITTEN = [(1, "-", 2013), (2, "Riga", 2013), (4, "Rome", 2013)]
OTHER_YEAR = (1, "Kyiv", 2012)
_STATIC = "kind: relation, partition: {year: 2013}, mode: "
# Made twice, the update would show.
_CLAUSES = """[{action: delete, condition: source.city = '-'}, {action: insert, condition: source.city <> '-'},
    {action: update, columns: {city: "concat(target.city, '+')"}}]""".replace("\n", "")
WRITES = {
    "partition": (_STATIC + "overwrite", WRITTEN),
    "append": (_STATIC + "append", OLD + WRITTEN),
    "repeated_append": (_STATIC + "append, buildPolicy: compat", OLD + WRITTEN),
    "upsert": (_STATIC + "upsert", [*WRITTEN, OLD[2]]),
    "merge": (f"kind: merge, clauses: {_CLAUSES}", [(2, "Oslo+", 2013), OLD[2], WRITTEN[2]]),
}
"""The target's fields, and the rows of 2013 afterwards."""
_MADE_TWICE = {"repeated_append": OLD + WRITTEN * 2}
_SETTLED = {"append": "this input has been appended", "merge": "this input has been merged"}
_SAVED = {"cities": "saved_rows", "flow_assets_manifests": "saved_manifests"}


@dataclass
class TableSite:
    """The table `cities` with the old rows published, and the new ones waiting."""

    scenario: Scenario
    shop: Workshop
    database: Database

    def prepare(self, can_hold=False):
        """With `can_hold`, Spark can be stopped with only some of the rows written."""
        target, rows = WRITES[self.scenario.name]
        self.database.connect(self.shop)
        self.shop.define(f"""
            relations:
              raw:
                kind: file
                location: $data/raw
                schema: {{fields: [{{name: id, type: int}}, {{name: city}}, {{name: year, type: int}}]}}
              out:
                kind: jdbcTable
                connection: db
                table: cities
                partitions: {{name: year, type: int}}
                schema:
                  fields: [{{name: id, type: int}}, {{name: city}}]
                  primaryKey: {"[]" if "append" in self.scenario.name else "id"}
                columns: {{name: city, checks: {{kind: notNull}}}}
            mappings:
              raw: {{kind: relation, relation: raw}}
              rows:
                kind: sql
                sql: SELECT * FROM raw WHERE city <> 'Rome' OR {UNLESS_HELD if can_hold else "true"}
            targets:
              out: {{mapping: rows, relation: out, {_STATIC}overwrite}}
        """)
        self._notes.parent.mkdir(exist_ok=True)
        self._feed(OLD)
        self.shop.build(phase="create")
        self.shop.build()
        self.shop.edit(f"{_STATIC}overwrite", target)
        self._feed(WRITTEN)
        copies = (f"CREATE TABLE {copy} AS SELECT * FROM {table}" for table, copy in _SAVED.items())
        self.database.run(f"INSERT INTO cities VALUES {OTHER_YEAR}", *copies)
        self.old, self.new = sorted([OTHER_YEAR, *OLD]), sorted([OTHER_YEAR, *rows])
        self.twice = sorted([OTHER_YEAR, *_MADE_TWICE.get(self.scenario.name, rows)])
        return self

    def _feed(self, rows):
        for number, row in enumerate(rows):
            self.shop.put(f"raw/{number}.csv", ",".join(map(str, row)))

    def reset(self):
        shutil.rmtree(self._notes, ignore_errors=True)
        statements = [f"DROP TABLE {table}" for table in self.staging_tables()]
        for table, copy in _SAVED.items():
            statements += [f"DELETE FROM {table}", f"INSERT INTO {table} SELECT * FROM {copy}"]
        self.database.run(*statements)

    @property
    def state(self):
        return self.shop.folder / ".flow-assets"

    @property
    def _notes(self):
        return self.state / "open-batches"

    def rows(self):
        return sorted(self.database.run("SELECT id, city, year FROM cities"))

    def staging_tables(self):
        return sorted(set(self.database.tables()) - {*_SAVED, *_SAVED.values()})

    def staged_rows(self):
        return sum(self.database.run(f"SELECT count(*) FROM {table}")[0][0] for table in self.staging_tables())

    def end_sessions(self):
        """The server ends the project's connections to this database, as a restart or an idle timeout does."""
        server, name = self.database.server, self.database.name
        listing, ending = {
            "postgresql": (
                f"SELECT pid FROM pg_stat_activity WHERE datname = '{name}' AND usename = '{USER}'",
                "SELECT pg_terminate_backend({})",
            ),
            "mariadb": (
                f"SELECT id FROM information_schema.processlist WHERE db = '{name}' AND user = '{USER}'",
                "KILL {}",
            ),
        }[server.vendor]
        # One that has just been closed may still be listed.
        ((session,),) = wait_for(lambda: len(found := server.run(listing)) == 1 and found, "the writer's session alone")
        server.run(ending.format(session))
        wait_for(lambda: not server.run(listing), "the session to end")

    def leftovers(self):
        noted = self.database.run("SELECT writer FROM flow_assets_manifests WHERE writer LIKE 'open %'")
        return [*self.staging_tables(), *map(str, self._notes.glob("*")), *(writer for (writer,) in noted)]

    def assert_whole(self):
        assert (rows := self.rows()) in (self.old, self.new), f"the table holds {rows}"

    def assert_settled(self, rows):
        assert self.rows() == rows, f"the table holds {self.rows()}, not {rows}"
        assert not (left := self.leftovers()), f"left behind: {left}"
        if self.scenario.name not in _MADE_TWICE:
            decision = self.shop.plan()["out"]
            reason = _SETTLED.get(self.scenario.name, "up to date")
            assert (decision.reason, decision.needs_sweep) == (reason, False), decision.reason

    def assert_recovers(self, rows):
        """`rows` are those that the table has to hold before the next run."""
        assert self.rows() == rows, f"the table holds {self.rows()}, not {rows}"
        self.shop.build()
        self.assert_settled(self.new)
