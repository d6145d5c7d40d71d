"""After failed runs against real servers, no password is anywhere."""

import gzip
import json
import os
import sqlite3
import subprocess
import zlib
from contextlib import closing, suppress
from urllib.parse import quote_plus

import psutil
import pyarrow as pa
import pytest
from pyarrow import parquet

from flow_assets.common.output_redaction import redacted_output
from flow_assets.engines.spark.errors import explain
from loader.secrets import redact, remember, remember_if_secret
from tests.connectors.http.server import Answer, running_server
from tests.connectors.jdbc.servers import PASSWORD
from tests.minio import SECRET_KEY
from tests.support import FLOW_ASSETS, wait_for
from tests.trust.searching import leaks, texts_below

TOKEN, ARGUMENT, SETTING, IN_URL = "http-t0ken+/=", 'arg-"s3cret"-ü', "spark s3cret=\\ü: #1", "url-s3cret-77"
SECRETS = [PASSWORD, SECRET_KEY, TOKEN, ARGUMENT, SETTING, IN_URL]
# Each target fails in a way that quotes a secret.
FAILING = """
    config:
      - spark.hadoop.fs.s3a.secret.key=$System.getenv('S3')
      - spark.hadoop.fs.s3a.access.key=$System.getenv('AWS_ACCESS_KEY_ID')
      - spark.shop.passphrase=$System.getenv('SETTING')
      - spark.shop.url=jdbc:postgresql://127.0.0.1/shop?password=$System.getenv('IN_URL')
    connections:
      db: {url: $url, username: builder, password: $System.getenv('DB')}
    relations:
      logins: {kind: jdbcQuery, connection: db, sql: SELECT CAST(word AS int) AS n FROM logins}
      api: {kind: http, url: $api/r, auth: {kind: bearer, token: $System.getenv('API')}, schema: {fields: {name: a}}}
      checked: {kind: file, format: parquet, location: $bucket/checked, checks: {kind: expression, expression: a = ''}}
    mappings:
      logins: {kind: relation, relation: logins}
      api: {kind: relation, relation: api}
      setting: {kind: sql, sql: "SELECT raise_error('no way into $api_key') AS a"}
      keys: {kind: values, columns: {a: string}, records: [[$api_key]]}
    targets:
      database: {kind: file, format: parquet, mapping: logins, location: $data/logins}
      web: {kind: file, format: parquet, mapping: api, location: $data/api}
      setting: {kind: file, format: parquet, mapping: setting, location: $data/setting}
      checked: {kind: relation, mapping: keys, relation: checked}
    jobs:
      main:
        parameters: {name: api_key}
        targets: [database, web, setting, checked]
        hooks: {kind: report, location: $data/report.txt}
"""


@pytest.fixture
def failing(shop, new_database, bucket, tmp_path):
    """Runs a command on that project. Gives its output, and the command lines of all processes below it."""
    database = new_database("postgresql")
    database.run("CREATE TABLE logins (word text)", f"INSERT INTO logins VALUES ('{ARGUMENT}')")
    shop.define(FAILING)
    (tmp_path / "tmp").mkdir()
    given = {"DB": PASSWORD, "S3": SECRET_KEY, "API": TOKEN, "SETTING": SETTING, "IN_URL": IN_URL}
    environment = os.environ | given | {"TMPDIR": str(tmp_path / "tmp"), "no_proxy": "*"}

    def run(*words):
        seen = set()
        with (tmp_path / "output").open("w+") as output:
            process = psutil.Popen(
                [*FLOW_ASSETS, *shop.options(), *words], env=environment, stdout=output, stderr=output
            )
            while process.poll() is None:
                with suppress(psutil.Error):
                    seen |= {" ".join(child.cmdline()) for child in process.children(recursive=True)}
                    process.wait(0.3)
        return (tmp_path / "output").read_text(), "\n".join(seen)

    with running_server() as api:
        api.on("/r", lambda asked: Answer(f"who is {asked.headers['Authorization']}?".encode(), 403))
        shop.environment |= {"url": database.url, "api": api.url, "bucket": bucket.url}
        yield run


def test_a_failed_run_with_a_spark_of_its_own_leaves_no_secret_and_no_trace(shop, failing, bucket, tmp_path):
    events = tmp_path / "events"
    events.mkdir()
    shop.config |= {"spark.eventLog.enabled": "true", "spark.eventLog.dir": str(events)}
    said, commands = failing("job", "build", "main", f"api_key={ARGUMENT}", "-k")
    for quoted in ('type integer: "***"', "who is Bearer ***", "no way into ***"):
        assert quoted in said
    assert "1 failing row" in said
    assert not [sign for sign in ("Traceback", "\tat ", "Exception") if sign in said]
    assert "SparkSubmit" in commands
    assert shop.command("history", "report").returncode == 0
    kept = texts_below(shop.folder / ".flow-assets") | texts_below(shop.data) | texts_below(tmp_path / "tmp")
    kept |= {key: content.decode(errors="replace") for key, content in bucket.contents().items()}
    for stored in (".log", ".err", ".db", ".parquet", ".html", "report.txt"):
        assert any(path.endswith(stored) and "***" in text for path, text in kept.items()), stored
    assert leaks(kept | {"output": said, "command lines": commands}, SECRETS) == {}
    # The settings have reached Spark's start. Its plans and errors quote SQL and rows, and so the argument.
    assert any('"spark.shop.passphrase":"****' in text for text in texts_below(events).values())
    assert leaks(texts_below(events), set(SECRETS) - {ARGUMENT}) == {}


def test_the_traces_of_verbose_hold_no_secret(shop, failing, connect_url):
    said, _ = failing("-X", "--spark-master", connect_url, "job", "build", "main", f"api_key={ARGUMENT}", "-k")
    assert "Traceback" in said
    assert 'type integer: "***"' in said
    assert leaks(texts_below(shop.folder / ".flow-assets") | {"output": said}, SECRETS) == {}


def test_the_search_sees_into_what_is_packed(tmp_path):
    content = json.dumps({"a": f"{ARGUMENT} " * 50}).encode()
    (tmp_path / "gzip").write_bytes(gzip.compress(content))
    (tmp_path / "zstd").write_bytes(pa.compress(content, "zstd", asbytes=True))
    parquet.write_table(pa.table({"a": [content.decode()]}), tmp_path / "parquet", compression="gzip")
    with closing(sqlite3.connect(tmp_path / "sqlite")) as database, database:
        database.execute("CREATE TABLE t AS SELECT ? AS a", [zlib.compress(content)])
    assert len(leaks(texts_below(tmp_path), [ARGUMENT])) == 4


def test_what_a_child_prints_is_masked_also_after_the_block(capfd):
    remember(key := "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nAQEFAASCBKcwggSjAgEAAoIB")
    with redacted_output():
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, text=True)
        os.write(2, f"{key}\nno end".encode())
    assert capfd.readouterr().err == "***\n***\n***\nno end"
    child.communicate(f"later {key}")
    # Polling with `readouterr` would lose a line that comes between its read and its truncate.
    wait_for(lambda: os.fstat(1).st_size >= len("later ***\n***\n***"), "the child's lines")
    assert capfd.readouterr().out == "later ***\n***\n***"


@pytest.mark.parametrize(
    "spell", [json.dumps, repr, lambda text: f"({quote_plus(text)})", lambda text: f"({text.replace('ü', '?')})"]
)
def test_a_secret_is_masked_however_it_is_spelled(spell):
    remember(secret := 'o\'x "ü" \\ 4711/')
    assert redact(spell(secret))[1:-1] == "***"


@pytest.mark.parametrize(
    ("name", "is_secret"),
    [
        ("apiToken", True),
        ("DB_PWD", True),
        ("spark.hadoop.fs.azure.account.key.shop.dfs.core.windows.net", True),
        ("PWD", False),
        ("pageToken", False),
    ],
)
def test_names_tell_what_is_secret(name, is_secret):
    assert (redact(remember_if_secret(name, f"value of {name}")) == "***") is is_secret


def test_a_switch_is_no_secret():
    assert redact(remember_if_secret("use_password", "false")) == "false"


@pytest.mark.parametrize("url", ["https://h/a?sv=1&sig=<>", "https://h/?access_token=<>&a=1", "jdbc:x://h;PWD=<>;a=1"])
def test_other_credentials_in_urls_are_masked(url):
    assert redact(url.replace("<>", "unheard-of")) == url.replace("<>", "***")


def test_a_message_that_is_cut_shows_no_half_of_a_secret():
    remember(secret := "first-half-second-half")
    assert "first" not in str(explain(ValueError("x" * 390 + secret)))
