"""A project's files as people, editors and operating systems save them."""

import codecs
import json

import pytest

from tests.loader.mistakes import mistakes
from tests.support import Workshop

QUERY = "SELECT 'Größe\n€' AS n"
FILES = {
    "project.yml": "name: shop\ndescription: Größe\nmodules: [model]\n",
    "assets.yml": "labels:\n  team: Größe\n",
    "model/main.yml": """\
environment:
  - named=$project.filename.withName('q.sql').read()
  - opened=$File.read("${project.basedir}/q.sql")
mappings:
  m: {kind: sql, file: q.sql}
relations:
  r:
    kind: empty
    description: |
      Größe
      €
    schema: {kind: avro, file: s.avsc}
""",
    "q.sql": QUERY,
    "s.avsc": '{"type": "record", "name": "r",\n"fields": [{"name": "Größe", "type": "int"}]}',
}


def save(shop, encoding="utf-8", newline="\n", mark=b"", only=FILES):
    for name, text in FILES.items():
        content = mark + text.replace("\n", newline).encode(encoding) if name in only else text.encode()
        shop.write(name, "").write_bytes(content)


@pytest.mark.parametrize(
    ("encoding", "newline", "mark"),
    [
        ("utf-8", "\r\n", codecs.BOM_UTF8),
        ("utf-8", "\r", b""),
        ("utf-16-le", "\r\n", codecs.BOM_UTF16_LE),
        ("utf-16-be", "\n", codecs.BOM_UTF16_BE),
        ("utf-32", "\n", b""),
    ],
)
def test_every_file_reads_the_same_in_any_form_of_unicode(shop, encoding, newline, mark):
    save(shop, encoding, newline, mark)
    scope = (project := shop.load()).scope()
    relation = scope.entity("relation", "r")
    assert (project.description, project.settings.labels) == ("Größe", {"team": "Größe"})
    assert (relation.description, relation.declared_columns()[0].name) == ("Größe\n€", "Größe")
    assert [scope.entity("mapping", "m").query.text, scope.render("$named"), scope.render("$opened")] == [QUERY] * 3


@pytest.mark.parametrize(("name", "line"), [("assets.yml", 2), ("model/main.yml", 10), ("q.sql", 1), ("s.avsc", 2)])
def test_windows_1252_is_refused_at_the_first_byte_that_would_need_a_guess(shop, name, line):
    save(shop, "cp1252", "\r\n", only=[name])
    found = mistakes(shop)
    # The query is read by a mapping and by two variables.
    assert len(found) == (3 if name == "q.sql" else 1)
    for each in found:
        assert each.startswith(f"{name.rpartition('/')[2]}:{line}: ")
        assert each.endswith("not a text file in UTF-8: it has the byte 0xF6")


def test_utf_16_without_a_mark_is_refused(shop):
    save(shop, "utf-16-le", "\n", only=["q.sql"])
    assert "not a text file in UTF-8: its zero bytes do not fit that" in mistakes(shop)[0]


def test_a_cut_utf_16_file_is_refused_at_its_end(shop):
    shop.define("").write_bytes("jobs:\n  a: {}\n  b: {}".encode("utf-16")[:-1])
    assert mistakes(shop) == ["main.yml:3: None: not a text file in UTF-16: it has the byte 0x7D"]


def test_tabs_may_stand_anywhere_but_in_the_indentation(shop):
    shop.define("mappings:\t\n  m:\t{kind:\tsql,\tsql: 'SELECT\t1'}\t# one\n")
    assert shop.load().scope().entity("mapping", "m").query.text == "SELECT\t1"


def test_stray_files_in_a_module_folder_are_passed_over(shop, caplog):
    shop.define("jobs: {main: {}}")
    silent = [".DS_Store", "._main.yml", ".main.yml.swp", "main.yml~", "#main.yml#", "main.yml.bak", "~$main.yml"]
    for name in [*silent, "main.yml.orig", "Thumbs.db", "Other.YML", "other.yml.txt"]:
        shop.write(f"model/{name}", "\0\5\26\7")
    shop.write("model/new.yml", "")
    (shop.folder / "model/.#main.yml").symlink_to("someone@somewhere.123")
    assert list(shop.load().definitions["job"]) == ["main"]
    assert [record.message.rpartition("/")[2] for record in caplog.records] == [
        "Other.YML:1: the file is left out, since its name does not end in .yml",
        "new.yml:1: the file is left out, since it is empty",
        "other.yml.txt:1: the file is left out, since its name does not end in .yml",
    ]


def test_a_module_that_links_to_nowhere_is_an_error(shop):
    (shop.folder / "model/gone.yml").symlink_to("nowhere.yml")
    assert mistakes(shop) == ["gone.yml:1: None: cannot read the file: No such file or directory"]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("jobs: {a: {}}\n---\njobs: {b: {}}", "main.yml:3: only the file's first YAML document is read"),
        ("jobs:\n  a: {description: !important words}", "main.yml:2: the tag '!important' is dropped"),
        ("---\njobs: {a: {description: !!str 1}}\n---\n# the end\n", None),
    ],
)
def test_nothing_in_a_file_is_dropped_in_silence(shop, caplog, text, warning):
    shop.define(text)
    assert list(shop.load().definitions["job"]) == ["a"]
    assert warning in caplog.text if warning else not caplog.text


def test_paths_may_hold_spaces_accents_and_signs(tmp_path, spark):
    (root := tmp_path / "Zoë's café #1 (100% neu)").mkdir()
    shop = Workshop(root, lambda: spark)
    shop.write("project.yml", "name: shop\nmodules: [mes modèles]\nimports: {project: b, location: à côté}")
    shop.write("à côté/project.yml", "name: b")
    shop.write("mes requêtes/tout ça.sql", "SELECT * FROM source")
    shop.write("mes schémas/é.json", json.dumps({"properties": {"n": {"type": "integer"}}}))
    shop.write("mes données/entrée 1.csv", "1\n2\n")
    shop.write(
        "mes modèles/été 2024.yml",
        """
        relations:
          source:
            kind: file
            format: csv
            location: ${project.basedir}/mes données
            schema: {kind: json, url: "file://${project.basedir}/mes schémas/é.json"}
          out: {kind: file, format: parquet, location: $data/à la sortie}
        mappings:
          source: {kind: relation, relation: source}
          all: {kind: sql, file: mes requêtes/tout ça.sql}
        targets:
          out: {kind: relation, mapping: all, relation: out}
        """,
    )
    assert mistakes(shop) == []
    assert shop.build() == {"out": "built"}
    assert (shop.stored("out"), shop.build()) == ([(1,), (2,)], {"out": "skipped"})
    assert list((shop.data / "à la sortie").glob("*.parquet"))
