"""Runs the example of every kind."""

import re
from contextlib import ExitStack

import asyncssh
import pytest

from flow_assets.build.lifecycle.hook_dispatcher import HookDispatcher
from flow_assets.build.lifecycle.job_run import JobRun
from flow_assets.build.lifecycle.phases import run_phase
from loader.catalog import Catalog
from loader.phases import Phase
from tests.build.lifecycle.conftest import listener  # noqa: F401
from tests.connectors.http.conftest import api  # noqa: F401
from tests.documentation.reference.examples import EXAMPLES, PLACES, for_each
from tests.sftp import PASSPHRASE, running_sftp
from tests.support import contents

PEOPLE = "1,Oslo,30\n2,Lima,17\n3,Oslo,\n"
GIVEN = """
relations:
  people_file:
    kind: file
    location: $basedir/input/people.csv
    schema: {fields: [{name: id, type: int}, {name: city}, {name: age, type: int}]}
mappings:
  people: {kind: relation, relation: people_file}
  cities: {kind: values, columns: {country: string, city: string}, records: [[NO, Oslo], [PE, Lima]]}
"""


@pytest.fixture
def sftp(shop, tmp_path, monkeypatch):
    """Starts a server that takes the examples' key, and gives a text that leads there in place of `localhost`."""
    with ExitStack() as stack:

        def redirect(text):
            server = stack.enter_context(running_sftp(tmp_path / "sftp"))
            asyncssh.read_private_key(server.key_file, PASSPHRASE).write_private_key(shop.data / "id_ed25519")
            shop.put("known_hosts", server.known_hosts.read_text())
            shop.put(".ssh/known_hosts", server.known_hosts.read_text())
            monkeypatch.setenv("HOME", str(shop.data))
            shop.put("outbox/part-0.csv", PEOPLE)
            return re.sub(r"host: localhost(,?\s+)", rf"host: 127.0.0.1\1port: {server.port}\1", text)

        yield redirect


@pytest.fixture
def project(shop, example, request):
    """The shop, with what the reference says that examples may use."""
    shop.environment["basedir"] = str(shop.data)
    shop.put("input/people.csv", PEOPLE)
    shop.define(GIVEN, module="given")
    for index, text in enumerate(example.more_modules):
        shop.define(text, module=f"more{index}")
    if example.file == "module":
        shop.define(request.getfixturevalue("sftp")(example.text) if "kind: ssh" in example.text else example.text)
    if example.code:
        shop.write(re.search(r"(\w+\.py):", example.text)[1], example.code)
    if example.kind == "bigquery":
        endpoint = request.getfixturevalue("bigquery_emulator")
        shop.define(re.sub(r"( *)kind: bigquery\n", rf"\g<0>\1endpoint: {endpoint}\n", example.text))
    if example.kind == "http":
        (server := request.getfixturevalue("api")).on("/v1/people", {"items": [{"id": 1, "city": "Oslo"}]})
        shop.define(re.sub(r"https://[^/\s]+", server.url, example.text))
    if example.kind == "pulsar":
        shop.define(example.text.replace("pulsar://localhost:6650", request.getfixturevalue("pulsar_url")))
    if "shop_db" in example.text:
        database = request.getfixturevalue("new_database")("postgresql").connect(shop, "shop_db")
        tables = ["orders (id int, total int)", "job_log (job text, phase text, status text)"]
        database.run(*(f"CREATE TABLE {table}" for table in tables), "INSERT INTO orders VALUES (1, 200)")
        log = "flowman_metrics" if example.category == "sink" else "job_log"
        shop.heard = lambda: database.run(f"SELECT * FROM {log}")
    if uses_view := "table: visits" in example.text:
        spark = request.getfixturevalue("spark")
        spark.range(3).createOrReplaceTempView("visits")
    yield shop
    if uses_view:
        spark.catalog.dropTempView("visits")


def test_every_category_has_a_place():
    assert {example.category for example in EXAMPLES} == set(PLACES)


@for_each("mapping")
def test_a_mapping_gives_rows(project, example):
    outputs = project.load().scope().entity("mapping", "example").outputs()
    rows = [row for output in outputs for row in project.rows(f"example:{output}")]
    assert bool(rows) == (example.kind != "empty")


@for_each("relation", "schema")
def test_a_relation_is_read_after_filling_it_if_it_has_a_new_folder(project, example):
    relation = project.load().scope().entity("relation", "example")
    if relation.structure():
        relation.create(project.runtime(project.load()))
    is_derived = relation.kind.endswith(("View", "Query", "http"))
    if not is_derived and any("/input/" not in place.uri for place in relation.resources({})):
        partition = ", ".join(f"{key.name}: 2020" for key in relation.partition_keys())
        fill = f"{{kind: relation, mapping: people, relation: example, partition: {{{partition}}}}}"
        project.define(f"targets: {{fill: {fill}}}", module="fill")
        assert list(project.build(only=["fill"]).values()) == ["built"]
    project.define("mappings: {read: {kind: relation, relation: example}}", module="read")
    columns, rows = project.table("read")
    assert (bool(columns), bool(rows)) == (True, relation.kind != "empty")


@for_each("column check", "schema check")
def test_a_check_passes(project, example):
    project.define("targets: {fill: {kind: relation, mapping: people, relation: checked}}", module="fill")
    report = project.run()["fill"]
    assert (report.error, report.status) == (None, "built")
    assert [found.passed for found in report.findings if found.name.endswith(example.kind)] == [True]


@for_each("target", "dataset", "assertion", "measure")
def test_a_target_goes_through_its_phases(project, example):
    project.define("jobs: {main: {targets: example}}", module="job")
    phases = project.load().scope().entity("target", "example").phases()
    for phase in (phase for phase in Phase if phase in phases):
        (status,) = project.build(phase=phase).values()
        assert status.name != "WITH_ERRORS"
    assert (project.data / "input/people.csv").read_text() == PEOPLE


@for_each("connection")
def test_a_connection_loads_and_one_for_sftp_logs_in(project, example):
    connection = project.load().scope().entity("connection", "example")
    assert connection.kind == example.kind
    if example.kind == "ssh":
        with connection.sftp("the example") as session:
            assert session.listdir() == []


@for_each("hook", "sink")
def test_a_hook_or_sink_hears_of_a_job(project, example, listener, monkeypatch, caplog, capsys):  # noqa: F811
    project.write("conf/default-namespace.yml", re.sub(r"https?://[^/\s]+", listener.url, example.text))
    monkeypatch.setenv("FLOWMAN_CONF_DIR", str(project.folder / "conf"))
    project.define("""
        targets:
          failing: {kind: verify, assertions: {few: {kind: expression, mapping: people, expected: id < 2}}}
        jobs:
          main: {targets: failing, metrics: {metrics: {selector: {name: job_runtime}}}}
    """)
    loaded, before = project.load(), contents(project.data)
    run, runtime = JobRun(Catalog(loaded), loaded.job("main"), {}), project.runtime(loaded)
    dispatcher, (step,) = HookDispatcher(run.scope, runtime), run.steps(Phase.VERIFY)
    dispatcher.enter(step.phase)
    with dispatcher.target(step.target, report := step.report()):
        run_phase(step.target, step.phase, runtime, report)
    dispatcher.close()
    assert [record.message for record in caplog.records if record.name.startswith("flow_assets")] == []
    has_told = listener.paths or contents(project.data) != before or "job_runtime" in capsys.readouterr().out
    assert bool(project.heard() if example.kind == "jdbc" else has_told) == (example.kind != "none")
