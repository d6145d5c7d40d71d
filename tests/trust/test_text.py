"""Values and names from outside stay text: in templates, in SQL that we compose, in URLs, on pages and terminals."""

import json
import shlex
from datetime import UTC, datetime
from html import escape
from urllib.parse import quote

import dagster as dg
import pexpect
import pytest

from flow_assets.core.hook import Event, Hook
from flow_assets.history.store import HistoryStore
from flow_assets.orchestration.events import check_result
from flow_assets.storage.build_record import Finding, Severity
from loader.errors import ProjectError
from loader.reading import Reader
from tests.cli.scripts import answers
from tests.connectors.hive.rig import hive  # noqa: F401
from tests.connectors.http.server import running_server
from tests.history.past import past_run
from tests.support import FLOW_ASSETS

TEMPLATES = "$x #set($y = 1) ${env:HOME} ${spark.app.name}"
SCRIPT = "<script>alert(1)</script>"


def test_an_argument_is_no_template_for_us_or_for_spark(shop):
    shop.define("""
        environment: [copy=$name]
        mappings:
          rows: {kind: sql, sql: "SELECT '$copy' AS a, '#[[${spark.sql.session.timeZone}]]#' AS b"}
          more: {kind: extend, input: rows, columns: {c: "'$name'"}, filter: "length('$name') = length(a)"}
        relations:
          out: {kind: file, format: json, location: $data/out, pattern: $key, partitions: {name: key}}
        targets:
          out: {kind: relation, mapping: more, relation: out, partition: {key: $name}}
        jobs:
          main: {parameters: {name: name}, targets: out}
    """)
    shop.build(f"name={TEMPLATES}")
    (file,) = (shop.data / "out" / TEMPLATES).glob("part*")
    assert json.loads(file.read_text()).items() >= {"a": TEMPLATES, "b": "UTC", "c": TEMPLATES}.items()


def test_column_names_from_a_file_pass_through_mappings_checks_and_a_write(shop):
    row = {"id": 1, "a`b": "1", "it's": "2", 'c"d': "3", "e.f": "4", "${env:HOME}": "5", "$x #set": "6", "g\\": "7"}
    shop.put("in/a.json", json.dumps(row))
    shop.define("""
        relations:
          in: {kind: file, format: json, location: $data/in}
          out: {kind: file, format: parquet, location: $data/out, schema: {kind: mapping, mapping: last},
                checks: {kind: expression, expression: id = 1}}
        mappings:
          in: {kind: relation, relation: in}
          both: {kind: union, inputs: [in, in]}
          one: {kind: deduplicate, input: both}
          typed: {kind: conform, input: one, types: {long: int}}
          last: {kind: latest, input: typed, keyColumns: id, versionColumns: id}
        targets:
          out: {kind: relation, mapping: last, relation: out}
    """)
    assert shop.build() == {"out": "built"}
    assert shop.stored("out") == [tuple(value for _, value in sorted(row.items()))]


def test_values_from_rows_stay_text_in_a_database(shop, database):
    values = ["'); DROP TABLE t; --", '`a` "b" \\', "%s :name ?", TEMPLATES]
    shop.put("in/a.json", "\n".join(json.dumps({"id": index, "name": name}) for index, name in enumerate(values)))
    shop.define("""
        relations:
          in: {kind: file, format: json, location: $data/in}
          t: {kind: jdbcTable, connection: db, table: t, partitions: {name: name},
              schema: {fields: {name: id, type: long}}}
        mappings:
          in: {kind: relation, relation: in}
        targets:
          t: {kind: relation, mapping: in, relation: t, mode: overwrite_dynamic}
    """)
    shop.build(phase="create")
    for _ in range(2):
        shop.build(force=True)
    assert sorted(database.run("SELECT id, name FROM t")) == list(enumerate(values))


def test_values_from_rows_stay_text_in_hive(shop, hive):  # noqa: F811
    values = ["') LOCATION '/x", '`a` "b" \\', "../x", TEMPLATES]
    shop.put("in/a.json", "\n".join(json.dumps({"id": index, "name": name}) for index, name in enumerate(values)))
    shop.define("""
        relations:
          in: {kind: file, format: json, location: $data/in}
          t: {kind: hiveTable, database: $db, table: t, format: parquet, location: $data/t, partitions: {name: name},
              schema: {fields: {name: id, type: long}}}
        mappings:
          in: {kind: relation, relation: in}
        targets:
          t: {kind: relation, mapping: in, relation: t}
    """)
    shop.build(phase="create"), shop.build()
    assert shop.stored("t") == list(enumerate(values))
    assert shop.stored("t", name=TEMPLATES) == [(3, TEMPLATES)]
    assert sorted(path.name for path in shop.data.iterdir()) == ["db", "in", "t"]


@pytest.mark.parametrize("key", ["project", "dataset", "table"])
def test_an_argument_cannot_close_the_quotes_of_a_bigquery_name(shop, key):
    names = {"project": "p", "dataset": "d", "table": "t", key: "$name"}
    shop.define(f"relations: {{r: {json.dumps({'kind': 'bigquery', **names})}}}")
    with pytest.raises(ProjectError, match=f"cannot be the name of a BigQuery {key}"):
        shop.load().scope(None, {"name": "t`; drop table `u"}).entity("relation", "r")


def test_the_history_is_searched_for_an_argument_as_text(shop, monkeypatch):
    monkeypatch.setenv("FLOW_ASSETS_HOME", str(shop.folder / "it's `state`"))
    store, odd = HistoryStore.of(shop.load()), "x' OR '1'='1"
    for run_id, value in (("plain", "x"), ("quoted", odd)):
        store.add(past_run(run_id, datetime(2024, 1, 1, tzinfo=UTC), parameters={"name": value}))
    (found,) = answers(shop.options(), f'history job search -a "name={odd}"').values()
    assert ("quoted" in found, "plain" in found) == (True, False)


@pytest.mark.parametrize("hook", ["{kind: web, jobStart: '%s'}", "{kind: rest, url: '%s'}"])
def test_an_argument_stays_text_in_the_url_of_a_hook(shop, monkeypatch, hook):
    monkeypatch.setenv("no_proxy", "*")

    def notify(url, name):
        shop.define(f"jobs: {{main: {{hooks: {hook % url}}}}}")
        project = shop.load()
        reader = Reader(project.kinds, project.scope(None, {"text": name}))
        reader.model(Hook, project.job("main").hooks[0]).notify(Event({"category": "job"}), None)

    with running_server() as server:
        odd = "a/../b?c&admin=1#d%20"
        path = "/" + quote(odd, safe="")
        server.on(path, b""), server.on("/whole", b"")
        notify(f"{server.url}/$text?a=$text&b=$URL.encode($text)", odd)
        notify("$text", f"{server.url}/whole")
        with pytest.raises(ProjectError, match="would lead elsewhere"):
            notify(f"{server.url}/a/$text/b", "..")
    assert [(asked.path, asked.query) for asked in server.asked] == [(path, {"a": odd, "b": odd}), ("/whole", {})]


def test_data_and_arguments_stay_text_in_the_documentation(shop):
    shop.put("in/name=" + quote(SCRIPT, safe="<>()") + "/a.json", json.dumps({"id": SCRIPT, SCRIPT: 1}))
    shop.define("""
        relations:
          in: {kind: file, format: json, location: $data/in, partitions: {name: name},
               documentation: {checks: {kind: expression, expression: raise_error(id) IS NULL}}}
        mappings:
          in: {kind: relation, relation: in, partitions: {name: $name}, filter: "id = '$name'"}
        targets:
          rows: {kind: blackhole, mapping: in}
          manual: {kind: documentation, generators: {kind: file, location: $data/site},
                   collectors: [{kind: relations}, {kind: mappings}, {kind: checks}]}
        jobs:
          main: {parameters: {name: name}, targets: [rows, manual]}
    """)
    shop.build(f"name={SCRIPT}", phase="verify", only=["manual"])
    pages = {path.name: path.read_text() for path in (shop.data / "site").glob("*.html")}
    assert not [name for name, page in pages.items() if "<script>alert" in page]
    assert all(escape(SCRIPT) in pages[name] for name in ("relation.in.html", "mapping.in.html", "checks.html"))


def test_data_in_a_failed_check_is_no_markdown_for_dagster():
    text = f"{SCRIPT} ![](http://127.0.0.1/a.png)"
    finding = Finding(name="c", severity=Severity.ERROR, passed=False, message=text, samples=[json.dumps({"a": text})])
    result = check_result(dg.AssetKey("a"), finding)
    assert result.description == r"\<script>alert(1)\</script> !\[\](http://127.0.0.1/a.png)"
    assert result.metadata["failing_rows"].records[0].data == {"a": text}
    assert not any(isinstance(value, dg.MarkdownMetadataValue) for value in result.metadata.values())


def test_data_and_arguments_do_not_steer_a_terminal(shop, connect_url):
    odd, shown = "[red]a[/] :smile: \x1b]0;b\x07\x9b\u202e", r"[red]a[/] :smile: \x1b]0;b\x07\x9b\u202e"
    shop.put("in/a.json", json.dumps({odd: odd}))
    shop.define("""
        mappings:
          in: {kind: relation, relation: {kind: file, format: json, location: $data/in}}
          bad: {kind: sql, sql: "SELECT raise_error(concat(*)) FROM `in`"}
    """)
    script = shop.write("script", f"mapping show in\nmapping show in -c\nmapping show bad\njob build main '--{odd}'\n")
    words = shlex.join([*FLOW_ASSETS, *shop.options(), "-X", "--spark-master", connect_url, "shell"])
    printed = pexpect.spawn("sh", ["-c", f"{words} < {script}"], timeout=300, dimensions=(50, 300)).read().decode()
    assert printed.count(shown) >= 5
    assert not [sign for sign in ("\x1b]", "\x07", "\x9b", "\u202e") if sign in printed]
