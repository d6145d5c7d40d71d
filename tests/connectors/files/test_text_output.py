"""What the text formats hold, and what they count as lost."""

import json

import pytest

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.reading.own_output import DOUBLED_MARK


def writing(shop, sql, keys, mode="overwrite", kind="file"):
    shop.define(f"""
        relations:
          out: {{kind: {kind}, location: $data/out, {keys}}}
        mappings:
          rows: {{kind: sql, sql: {json.dumps(sql)}}}
        targets:
          out: {{kind: relation, mapping: rows, relation: out, mode: {mode}}}
        """)


def written(shop):
    return b"".join(path.read_bytes() for path in sorted((shop.data / "out").glob("part-*")))


@pytest.mark.parametrize("kind", ["file", "local"])
def test_an_append_to_what_has_backslashes_is_read_whole(shop, kind):
    """The first release wrote as this one does with that `escape`."""
    sql, value = r"""SELECT 1 AS n, 'a "b", \\\\c' AS t""", r'a "b", \\c'
    writing(shop, sql, r"options: {escape: \}, schema: {fields: [{name: n, type: int}, {name: t}]}", "append", kind)
    shop.build()
    shop.edit(r"options: {escape: \}, ", "")
    shop.edit("SELECT 1", "SELECT 2")
    shop.build(force=True)
    assert shop.stored("out") == [(1, value), (2, value)]
    if kind == "file":
        assert sorted(DOUBLED_MARK in path.name for path in (shop.data / "out").glob("part-*")) == [False, True]


def test_a_lone_null_keeps_its_row(shop):
    writing(shop, "SELECT explode(array('a', NULL, ' ')) AS t", "format: csv")
    shop.build()
    assert (written(shop), shop.stored("out")) == (b'a\n""\n \n', [(" ",), ("a",), (None,)])


def test_formulas_are_escaped_on_request(shop):
    sql = "SELECT '=1+1' AS `=a`, '-5' AS b, -5 AS c, '@x' AS d, concat('x', char(13), char(10), 'y') AS e"
    writing(shop, sql, r'options: {header: true, escapeFormulas: true, lineSep: "\r\n"}')
    shop.build()
    assert written(shop) == b"'=a,b,c,d,e\r\n'=1+1,-5,-5,'@x,\"x\r\ny\"\r\n"
    assert shop.stored("out") == [("=1+1", "-5", "-5", "@x", "x\r\ny")]


@pytest.mark.parametrize(
    ("values", "keys", "words"),
    [
        ("'Łódź' AS t, 'NA' AS u", "options: {encoding: ISO-8859-1, nullValue: NA}", ["'Łódź'", "another 'nullValue'"]),
        ("'' AS t", "format: csv", ["empty text is written like NULL"]),
        ("concat('a', char(10)) AS t", "format: text", ["a line of the format 'text'"]),
    ],
)
def test_what_a_format_cannot_hold_is_lost(shop, values, keys, words):
    writing(shop, f"SELECT {values}", keys)
    with pytest.raises(BuildError) as refusal:
        shop.build()
    assert [word for word in ["of t did not fit", *words] if word not in str(refusal.value)] == []


def test_a_lenient_build_counts_it(shop):
    writing(shop, "SELECT explode(array('Łódź', 'Oslo')) AS t", "options: {encoding: ISO-8859-1}")
    report = shop.run(lenient=True)["out"]
    assert ([each.failing for each in report.findings if not each.passed], report.rows) == ([1], 2)
    assert written(shop) == b"?\xf3d?\nOslo\n"


def test_our_own_headers_are_matched_by_name(shop):
    writing(shop, "SELECT 1 AS id, 2 AS net", "options: {header: true}", "append")
    shop.build()
    shop.edit("1 AS id, 2 AS net", "'x' AS note, 4 AS net, 3 AS id")
    shop.build(force=True)
    shop.define(
        "mappings: {back: {kind: project, input: all, columns: [id, net, note]}, all: {kind: relation, relation: out}}",
        "back",
    )
    assert shop.rows("back") == [("1", "2", None), ("3", "4", "x")]
    shop.edit("header: true}", "header: true}, schema: {fields: [{name: id, type: int}, {name: net}, {name: note}]}")
    with pytest.raises(BuildError, match=r"lacks 'note'.*'optional: true'"):
        shop.rows("back")
    shop.edit("{name: note}", "{name: note, optional: true}")
    assert shop.rows("back") == [(1, "2", None), (3, "4", "x")]
