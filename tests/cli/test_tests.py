from xml.etree import ElementTree

from tests.support import without_java

PROJECT = r"""
mappings:
  numbers: {kind: sql, sql: "SELECT $n AS n, '<b>\u0001' AS text"}
targets:
  tally: {kind: count, mapping: numbers}
tests:
  base:
    environment: [n=1, db_password=hunter2hunter2]
    targets: tally
  good:
    description: One is one.
    extends: base
    assertions:
      one: {kind: sql, query: SELECT n FROM numbers, expected: 1}
  bad:
    extends: base
    assertions:
      two: {kind: sql, query: SELECT * FROM numbers, expected: [[2, a]]}
      later: {kind: uniqueKey, mapping: numbers, key: n}
""".replace(r"\u0001", r"\\u0001")


def test_run_shows_a_diff_and_writes_junit(shop, connect_url, tmp_path):
    shop.define(PROJECT)
    shop.config["spark.remote"] = connect_url
    done = shop.command("test", "run", "--junit", tmp_path / "reports/junit.xml")
    assert done.returncode == 3, done.stderr
    assert "main.yml:18: test 'bad': assertion 'two' failed: expected 1 row" in done.stdout
    assert ["-", "2", '"a"'] in [line.split() for line in done.stdout.splitlines()]
    assert done.stdout.endswith("  skip  later\nTests: 1 passed, 1 failed\n")
    root = ElementTree.parse(tmp_path / "reports/junit.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["3", "1", "0", "1"]
    assert "<b>" in root.find("testsuite[@name='shop.bad']/testcase[@name='two']/failure").text


def test_looking_at_tests_needs_no_spark(shop, tmp_path):
    shop.define(PROJECT)

    def command(*words):
        return shop.command(*words, env=without_java(tmp_path))

    assert command("test", "list").stdout.split() == ["bad", "base", "good"]
    shown = command("test", "inspect", "good").stdout
    assert "One is one." in shown
    assert "targets:\n- tally" in shown
    assert "hunter2" not in shown
    dry = command("test", "run", "good", "--dry-run")
    assert (dry.returncode, dry.stdout.splitlines()[:3]) == (0, ["good: would run", "  build tally", "  assert one"])
    unknown = command("test", "run", "god")
    assert (unknown.returncode, "Did you mean 'good'?" in unknown.stderr) == (3, True)


def test_check_finds_mistakes_in_tests(shop):
    shop.define(PROJECT)
    shop.define(
        """
        tests:
          key: {assertion: {}}
          kind: {overrideMappings: {m: {kind: mok}}}
          circle: {extends: circle}
          names:
            targets: taly
            assertions: {a: {kind: sql, query: SELECT * FROM number}}
        """,
        "wrong",
    )
    done = shop.command("check")
    lines = [line.rpartition("wrong.yml:")[2] for line in done.stderr.splitlines() if line.startswith("error")]
    assert (done.returncode, lines) == (
        5,
        [
            "3: test 'key': unknown key 'assertion'",
            "4: mapping 'm': the mapping kind 'mok' is not supported",
            "5: test 'circle': tests form a cycle: circle -> circle",
            "7: test 'names': there is no target 'taly'",
            "8: test 'names': there is no mapping 'number'",
        ],
    )
