import pytest

from loader.errors import FlowAssetsError
from tests.kinds.targets.people import with_people
from tests.support import contents


def exporting(shop, fields="", sql="SELECT * FROM people ORDER BY id DESC", filename="$data/out/people.csv"):
    with_people(
        shop,
        f"""
        mappings:
          rows: {{kind: sql, sql: "{sql}"}}
        targets:
          export: {{kind: local, mapping: rows, filename: '{filename}', {fields}}}
        """,
    )
    return shop.data / "out/people.csv"


def test_writes_one_file_in_order_through_every_phase(shop):
    file = exporting(shop)
    shop.config = {"flowman.default.target.outputMode": "append", "flowman.default.target.rebalance": "true"}
    assert shop.build(phase="create") == {}
    assert [shop.build()["export"] for _ in range(2)] == ["built", "skipped"]
    assert file.read_text() == 'id,name\n2,\n1,"O\'Hara, Zoë"\n'
    assert shop.build(phase="verify") == {"export": "verified"}
    assert shop.build(phase="destroy") == {"export": "destroyed"}
    assert file.parent.is_dir()
    assert contents(file.parent) == {}
    assert shop.build(phase="truncate") == shop.build(phase="destroy") == {"export": "skipped"}
    with pytest.raises(FlowAssetsError, match="nothing is published"):
        shop.build(phase="verify")


@pytest.mark.parametrize("encoding", ["windows-1252", "UTF-16LE"])
def test_its_own_dialect(shop, encoding):
    dialect = rf"""newline: "\r\n", delimiter: "\t", quote: "'", escape: "#", encoding: {encoding}"""
    file = exporting(shop, f"columns: [NAME, id], header: false, {dialect}")
    shop.build()
    assert file.read_bytes() == "\t2\r\n'O#'Hara, Zoë'\t1\r\n".encode(encoding)
    assert shop.run(phase="verify")["export"].rows == 2


def test_values_are_cast_to_text(shop):
    cells = "timestamp'2020-01-02 03:04:05' AS t, array(1, 2) AS a, '' AS `e.e`, concat('x', char(10), 'y') AS n"
    file = exporting(shop, sql=f"SELECT {cells}")
    shop.build()
    assert file.read_text() == 't,a,e.e,n\n2020-01-02 03:04:05,"[1, 2]","","x\ny"\n'


def test_a_file_with_backslashes_stays_until_it_is_built_again(shop):
    """The first release wrote as this one does with that `escape`."""
    file = exporting(shop, "escape: \\", sql="SELECT concat('a', char(34), ',b') AS t, 1 AS n")
    shop.build()
    shop.edit("escape: \\", "")
    assert (shop.build(), shop.build(phase="verify")) == ({"export": "skipped"}, {"export": "verified"})
    shop.build(force=True)
    assert file.read_text() == 't,n\n"a"",b",1\n'
    shop.edit("kind: local,", "kind: local, escape: \\,")
    assert (shop.build(), file.read_text()) == ({"export": "built"}, 't,n\n"a\\",b",1\n')


def test_a_lone_null_keeps_its_row(shop):
    file = exporting(shop, "columns: [name]")
    shop.build()
    assert file.read_text() == 'name\n""\n"O\'Hara, Zoë"\n'


def test_no_rows_leave_the_header(shop):
    file = exporting(shop, sql="SELECT * FROM nobody")
    assert shop.run()["export"].rows == 0
    assert file.read_text() == "id,name\n"


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"fields": "columns: [nam]"}, r"(?s)no column 'nam'.*'name'"),
        ({"fields": "quote: ab"}, "'quote' is 'ab', which is too long"),
        ({"fields": "delimiter: ''"}, "'delimiter' is empty"),
        ({"fields": "encoding: klingon"}, "klingon"),
        ({"filename": "s3://bucket/a.csv"}, "'filename' has to be on local disk"),
        ({"filename": "$data/out"}, "is a folder"),
    ],
)
def test_mistakes_are_explained(shop, definition, message):
    exporting(shop, **definition)
    shop.put("out/theirs", "kept")
    with pytest.raises(FlowAssetsError, match=message):
        shop.build()
    assert contents(shop.data / "out") == {"theirs": b"kept"}
