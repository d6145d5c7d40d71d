"""Changes that are easy to miss, and would leave an output that no build from nothing gives."""

import os
import shutil
import time

import pytest

from flow_assets.build.fingerprint import fingerprint
from flow_assets.core.decision import Action
from flow_assets.core.execution import Inputs
from flow_assets.storage.local import LocalStore
from flow_assets.storage.stores import Stores
from loader.errors import FlowAssetsError
from tests.support import wait_for

OUT = "{kind: file, format: json, location: $data/out}"


def define(shop, mapping, relation=OUT):
    shop.define(f"""
        mappings:
          one: {{kind: sql, sql: "SELECT 1 AS a, 2 AS b"}}
          rows: {mapping}
        targets:
          out: {{kind: relation, mapping: rows, relation: {relation}}}
    """)


def fingerprint_now(shop):
    project = shop.load()
    return fingerprint(project.scope(None).entity("target", "out"), Inputs(Stores(project)))


def decided(shop):
    decision = shop.plan()["out"]
    return decision.reason if decision.action is Action.BUILD else None


def unit(sql):
    return f"{{kind: unit, mappings: {{main: {{kind: sql, sql: {sql}}}}}}}"


def source(options):
    return f"{{kind: relation, relation: {{kind: file, location: $data/raw, options: {{{options}}}}}}}"


@pytest.mark.parametrize(
    "mapping",
    [
        "{kind: sql, sql: \"SELECT 'https://example.org/?token=$x' AS link\"}",
        "{kind: values, columns: {link: string}, records: [['ftp://me:$x@example.org']]}",
        "{kind: assemble, input: one, columns: [{kind: rename, columns: {token: $x}}]}",
        "{kind: explode, input: one, array: a, outerColumns: {rename: {secret: $x}}}",
        "{kind: python, input: one, function: 'salt.py:salted', arguments: {secret: $x}}",
        f"{{kind: union, inputs: [{unit('SELECT $x')}, {unit('SELECT 1')}]}}",
        f"{{kind: union, inputs: [{unit('SELECT 1')}, {unit('SELECT $x')}]}}",
    ],
)
def test_whatever_reaches_the_rows_is_in_the_fingerprint(shop, mapping):
    shop.write("salt.py", "def salted(rows, secret): return rows")
    define(shop, mapping)
    shop.environment["x"] = "a"
    before = fingerprint_now(shop)
    shop.environment["x"] = "b"
    assert fingerprint_now(shop) != before


@pytest.mark.parametrize("options", ["password: $x", "url: 'ftp://me:$x@example.org'"])
def test_the_login_of_a_relation_inside_a_mapping_is_not(shop, options):
    shop.put("raw/a.csv", "1\n")
    define(shop, source(options))
    shop.environment["x"] = "a"
    before = fingerprint_now(shop)
    shop.environment["x"] = "b"
    assert fingerprint_now(shop) == before


def test_two_inputs_that_go_by_one_name_both_count(shop):
    shop.put("raw/a.csv", "1\n")
    define(shop, f"{{kind: union, inputs: [{source('recursiveFileLookup: true')}, {source('')}]}}")
    before = fingerprint_now(shop)
    shop.put("raw/deeper/b.csv", "2\n")
    assert fingerprint_now(shop) != before


@pytest.mark.parametrize("partitions", ["[]", "{name: a, type: int}"])
def test_our_own_files_are_not_adopted_once_their_manifests_are_gone(shop, partitions):
    define(shop, "{kind: alias, input: one}", f"{OUT[:-1]}, partitions: {partitions}}}")
    shop.build()
    for manifest in list(shop.data.rglob("_manifest*")):
        manifest.unlink()
    shop.edit("2 AS b", "3 AS b")
    assert decided(shop) == "the output was written by something else, or has lost its manifest"


def test_a_dynamic_write_of_no_rows_is_not_adopted_either(shop):
    define(shop, "{kind: alias, input: one}", f"{OUT[:-1]}, partitions: {{name: a, type: int}}}}")
    shop.put("out/_SUCCESS", "")
    assert decided(shop)


def test_sql_that_names_a_day_by_a_word_reads_the_clock(shop):
    define(shop, "{kind: alias, input: one}")
    shop.build()
    for sql in ("DATE 'today'", "timestamp'NOW'", "CAST('yesterday' AS date)", "'tomorrow'::date", "to_date('today')"):
        define(shop, f'{{kind: sql, sql: "SELECT {sql} AS day"}}')
        assert decided(shop) == "mapping 'rows' reads the clock", sql
    define(shop, "{kind: sql, sql: \"SELECT 'today' AS date, CAST('now' AS string)\"}")
    assert decided(shop) == "mapping 'rows' changed"


class TestRejects:
    @pytest.fixture
    def shop(self, shop):
        check = "{kind: expression, expression: a > 1, severity: reject}"
        define(shop, "{kind: alias, input: one}", f"{OUT[:-1]}, checks: {check}, rejects: bad}}")
        shop.define("relations: {bad: {kind: file, format: json, location: $data/bad}}", "bad")
        return shop

    def test_are_an_output_like_the_rows(self, shop):
        shop.build()
        shop.edit("json", "parquet", "model/bad.yml")
        assert decided(shop) == "relation 'bad' changed"
        shop.edit("parquet", "json", "model/bad.yml")
        assert decided(shop) is None
        next((shop.data / "bad").glob("part-*")).unlink()
        assert decided(shop).startswith("the rejects are not intact: missing or changed")
        shutil.rmtree(shop.data / "bad")
        assert decided(shop) == "the rejects are gone"
        shop.edit("a > 1", "a > year(current_date())")
        assert decided(shop) == "the check 'expression' reads the clock"

    def test_of_a_build_that_did_not_get_to_publish_its_rows_are_replaced(self, shop):
        shop.build()
        shutil.copytree(shop.data / "out", earlier := shop.data / "earlier")
        shop.edit("a > 1", "a > 0")
        shop.build()
        shutil.rmtree(shop.data / "out")
        earlier.rename(shop.data / "out")
        shop.edit("a > 0", "a > 1")
        assert decided(shop) == "the rejects are those of another build"

    def test_are_not_missed_beside_adopted_rows(self, shop):
        shop.put("out/part-00000.json", '{"a": 2}\n')
        shop.put("out/_SUCCESS", "")
        assert (shop.build(), decided(shop)) == ({"out": "verified"}, None)


def test_an_automatic_overwrite_has_to_keep_a_share_of_all_appended_rows(shop):
    define(shop, "{kind: alias, input: one}")
    shop.build()
    shop.edit("mapping: rows", "mapping: rows, mode: append")
    shop.build()
    shop.edit("append", "overwrite")
    with pytest.raises(FlowAssetsError, match="would shrink from 2 rows to 1"):
        shop.build(min_share=0.9)


@pytest.mark.parametrize("copies", [False, True])
def test_a_source_counts_by_its_content_and_is_read_again_only_once_it_may_differ(shop, monkeypatch, copies):
    file = shop.put("raw/a.csv", "1\n")
    define(shop, source(""))
    if copies:
        shop.define("targets: {out: {kind: copyFile, source: $data/raw, target: $data/out}}")
    shop.build()
    shutil.copy(file, copy := shop.data / "copy")
    os.utime(copy, (1, 1))
    copy.replace(file)
    assert decided(shop) is None
    # A file that has only just changed is not remembered.
    wait_for(lambda: time.time() > file.stat().st_ctime + 0.1, "the file to rest")
    decided(shop)
    with monkeypatch.context() as patched:
        patched.setattr(LocalStore, "chunks", lambda *_: pytest.fail("the file was read"))
        assert decided(shop) is None
    file.write_text("2\n")
    os.utime(file, (1, 1))
    assert "changed" in decided(shop)


def test_a_file_that_python_opens_counts_once_it_is_listed(shop):
    code = """
        from pathlib import Path
        RATE = int(Path(__file__).with_name("rate.txt").read_text())
        def rated(rows): return rows.selectExpr(f"a * {RATE} AS a")
    """
    shop.write("rates.py", code)
    define(shop, "{kind: python, input: one, function: 'rates.py:rated', reads: [rate.txt]}")
    for rate in (2, 3):
        shop.write("rate.txt", str(rate))
        assert [shop.build(), shop.build()] == [{"out": "built"}, {"out": "skipped"}]
        assert next((shop.data / "out").glob("part-*")).read_text() == f'{{"a":{rate}}}\n'
    shop.edit("* {RATE}", "* year(current_date())", "rates.py")
    assert decided(shop) == "mapping 'rows' reads the clock"


@pytest.mark.parametrize("newer", ["model/main.yml", "project.yml", "rows.sql"])
def test_output_that_is_older_than_a_definition_is_not_adopted(shop, newer):
    define(shop, "{kind: sql, file: rows.sql}")
    shop.write("rows.sql", "SELECT 1 AS a")
    shop.put("out/part-00000.json", '{"a": 2}\n')
    written = shop.put("out/_SUCCESS", "").stat().st_mtime
    assert shop.plan()["out"].action is Action.ADOPT
    os.utime(shop.folder / newer, (written + 1, written + 1))
    assert decided(shop) == f"{newer.rpartition('/')[2]} is newer than the output, which has no manifest"
