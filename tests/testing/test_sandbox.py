"""Tests never touch real data."""

import socket
import tempfile

import pytest

from flow_assets.testing.runner import AssertionOutcome
from tests.support import contents

HOLDS = "assertions: {holds: {kind: sql, query: SELECT 1, expected: 1}}"


@pytest.fixture
def unvisited_server(shop, monkeypatch):
    """Stands for S3, and at `$port` for any other server. Nobody may connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        shop.environment["port"] = str(port := server.getsockname()[1])
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        yield
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.fixture
def untouched(shop, run_tests, unvisited_server, tmp_path, monkeypatch):
    """Runs a test, and proves that no file has changed, come or gone."""
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def run(body):
        yaml = "tests:\n  it:\n    environment: [year=2020]\n" + "".join(f"    {line}\n" for line in body)
        shop.define(yaml, "tests")
        before = (
            contents(shop.data),
            contents(shop.folder),
            sorted(shop.data.rglob("*")),
            sorted(shop.folder.rglob("*")),
        )
        result = run_tests(yaml)["it"]
        after = contents(shop.data), contents(shop.folder), sorted(shop.data.rglob("*")), sorted(shop.folder.rglob("*"))
        assert after == before
        assert not list(scratch.glob("flow-assets-test-*"))
        return result

    return run


def assert_passed(result):
    assert ([str(e) for e in result.errors], [v.message for v in result.verdicts if not v.passed]) == ([], [])
    assert result.outcome is AssertionOutcome.PASSED


def test_writes_move_reads_follow_and_sources_stay(shop, untouched):
    shop.build()
    shop.put("people/b.csv", "3,60\n")
    shop.define(
        """
        relations:
          one_year: {kind: file, format: parquet, location: $data/adults/year=2020}
          by_pattern: {kind: file, format: parquet, location: $data, pattern: adults/year=$y, partitions: [{name: y}]}
        mappings:
          one_year: {kind: relation, relation: one_year}
          by_pattern: {kind: relation, relation: by_pattern, partitions: {y: 2020}}
        """,
        "views",
    )
    query = " UNION ALL ".join(f"SELECT id FROM {name}" for name in ("stored", "one_year", "by_pattern"))
    sound = "sound: {kind: verify, assertions: {key: {kind: uniqueKey, mapping: stored, key: id}}}"
    assertion = f"assertions: {{new: {{kind: sql, query: {query}, expected: [1, 3, 1, 3, 1, 3]}}}}"
    assert_passed(untouched(["targets: adults", f"fixtures: {{{sound}}}", assertion]))


def test_a_fixture_that_fills_a_source_runs_first_and_fills_a_copy(untouched):
    body = [
        "targets: adults",
        "overrideMappings: {made_up: {kind: sql, sql: 'SELECT 9 AS id, 99 AS age'}}",
        "fixtures: {fill: {kind: relation, mapping: made_up, relation: people, mode: append}}",
        "assertions: {new: {kind: sql, query: SELECT id FROM stored, expected: 9}}",
    ]
    assert_passed(untouched(body))


@pytest.mark.parametrize(
    "fixture",
    [
        "{kind: truncate, relation: people}",
        "{kind: drop, relation: people}",
        "{kind: deleteFile, location: $data/people}",
        "{kind: deleteFile, location: $data/people/a.csv}",
        "{kind: copyFile, source: $data/note.txt, target: $data/people/a.csv}",
        "{kind: mergeFiles, source: $data/people, target: $data/note.txt}",
        "{kind: file, mapping: adults, location: $data/export}",
        "{kind: local, mapping: adults, filename: $data/note.txt}",
        "{kind: schema, schema: {fields: [{name: a}]}, file: $data/note.txt}",
        "{kind: copy, source: {kind: mapping, mapping: adults}, target: {kind: file, location: $data/x, format: csv}}",
        "{kind: relation, relation: {kind: file, location: $data/new, schema: {fields: [{name: a}]}}}",
        "{kind: relation, mapping: adults, relation: {kind: file, location: 's3://bucket/out'}}",
        "{kind: documentation}",
    ],
)
def test_no_kind_of_target_changes_real_files(shop, untouched, fixture):
    shop.put("note.txt", "real")
    # Since the assertion names the source, nothing but the target itself says that it has to move.
    names_source = (
        "assertions: {holds: {kind: sql, query: SELECT 1, expected: 1}, reads: {kind: columns, mapping: people}}"
    )
    result = untouched([f"fixtures: {{it: {fixture}}}", names_source])
    assert result.errors == []
    assert result.verdicts[0].passed


@pytest.mark.parametrize(
    ("fixture", "reason"),
    [
        ("{kind: relation, mapping: adults, relation: {kind: generic, format: noop}}", "is of kind 'generic'"),
        ("{kind: drop, relation: {kind: generic, format: csv, options: {path: $data/people}}}", "is of kind 'generic'"),
        (
            "{kind: sftpUpload, source: $data, target: /in, connection: {kind: ssh, host: 127.0.0.1, port: $port}}",
            "upload",
        ),
        (
            "{kind: relation, mapping: adults, partition: {p: 1}, relation: "
            f"{{kind: file, location: $data/out, pattern: {'../' * 30}$data/x$p, partitions: [{{name: p}}]}}}}",
            "",
        ),
    ],
)
def test_what_cannot_be_moved_is_refused_before_anything_runs(untouched, fixture, reason):
    result = untouched(["targets: adults", f"fixtures: {{it: {fixture}}}", HOLDS])
    assert (result.outcome, result.reports) == (AssertionOutcome.FAILED, [])
    assert "tests.yml:5: target 'it': " in str(result.errors[0])
    assert reason in str(result.errors[0])


def test_mocks_of_remote_sources_need_no_server(shop, untouched):
    shop.edit("$data/people", "s3a://bucket/people")
    shop.edit("$data/adults", "s3a://bucket/adults")
    grown = "assertions: {a: {kind: sql, query: SELECT id FROM stored, expected: 5}}"
    for override in ("overrideMappings", "overrideRelations"):
        mock = f"{override}: {{people: {{kind: mock, records: [{{id: 5, age: $year}}, {{id: 6}}]}}}}"
        assert_passed(untouched(["targets: adults", mock, grown]))


def test_a_pattern_below_a_shared_folder_moves_alone(shop, untouched):
    shop.edit("location: $data/adults", "location: $data\n    pattern: adults/$year")
    assert_passed(
        untouched(["targets: adults", "assertions: {a: {kind: sql, query: SELECT id FROM stored, expected: 1}}"])
    )
    shop.edit("location: $data/people", "location: $data\n    pattern: $of\n    partitions: [{name: of}]")
    shop.edit("relation: people}", "relation: people, partitions: {of: people}}")
    assert "shares its location" in str(untouched(["targets: adults", HOLDS]).errors[0])
