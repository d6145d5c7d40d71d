import pytest

from loader.errors import FlowAssetsError

COMMAND = """
    targets:
      log:
        kind: jdbcCommand
        connection: db
        create: {sql: CREATE TABLE log (note varchar(9)), condition: SELECT -count(*) FROM log}
        build:
          sql: ["INSERT INTO log VALUES ('100% :a')", SECOND]
          condition: SELECT 1 - count(*) FROM log
          transactional: true
        destroy: {sql: DROP TABLE log}
"""


def test_runs_in_its_phases_while_its_condition_holds_or_fails(shop, database):
    shop.start_spark = None
    shop.define(COMMAND)
    assert [shop.build(phase="create")["log"] for _ in range(2)] == ["created", "skipped"]
    with pytest.raises(FlowAssetsError, match=r"the database says: .*SECOND"):
        shop.build()
    assert database.run("SELECT * FROM log") == []
    shop.edit("transactional: true", "transactional: false")
    with pytest.raises(FlowAssetsError):
        shop.build()
    assert (database.run("SELECT * FROM log"), shop.build(force=True)) == ([("100% :a",)], {"log": "skipped"})
    assert (shop.build(phase="verify"), shop.build(phase="destroy"), database.tables()) == (
        {},
        {"log": "destroyed"},
        [],
    )


def test_a_hook_runs_sql_too(shop, database):
    database.run("CREATE TABLE heard (what varchar(40))")
    shop.define("""
        targets:
          idle: {kind: jdbcCommand, connection: db, build: {sql: SELECT 1}}
        jobs:
          main:
            targets: idle
            hooks:
              kind: jdbc
              connection: db
              targetSuccess: INSERT INTO heard VALUES ('$target $phase')
              jobStart: BAD
    """)
    result = shop.command("job", "build")
    assert (result.returncode, "BAD" in result.stderr) == (0, True), result.stderr
    assert database.run("SELECT * FROM heard") == [("idle BUILD",)]
