"""CSV as people save it, without Spark."""

import csv
import io

import pytest

from flow_assets.core.parsing import decoding
from flow_assets.core.parsing.csv_header import looks_like_header
from flow_assets.core.parsing.csv_syntax import Syntax
from loader.field_types import STRING, Column, FieldType
from tests.core.parsing.packing import records

COLUMNS = [Column("id", FieldType("int")), Column("city", STRING), Column("price", FieldType("double"))]
ROWS = [["1", "Zürich", "1.5"], ["2", "Oslo", "20"]]


def read(content, columns=COLUMNS, **options):
    """The cells of each row, or why it is bad; and what was detected."""
    found, notes = records(content, format="csv", columns=columns, **{"header": "true"} | options)
    return [record.reason or next(csv.reader(io.StringIO(record.text)))[1:] for _, record in found], notes


@pytest.mark.parametrize(
    ("text", "options", "detected"),
    [
        ("id,city,price\n1,Zürich,1.5\n2,Oslo,20", {}, []),
        ("ID , City,\xa0PRICE\r1,Zürich, 1.5\r\r2,Oslo,20\r", {}, []),
        ("id,Town,Cost\n1,Zürich,1.5\n2,Oslo,20\n", {}, []),
        ("id|city|price\n1|Zürich|1.5\n2|Oslo|20\n", {"sep": ";"}, ["the separator '|'"]),
        ("id\tcity\tprice\n1\tZürich\t1.5\n2\tOslo\t20\n", {"sep": "\\t"}, []),
        ("Nr;Ort;Preis\n1;Zürich;1,5\n2;Oslo;20\n", {}, ["decimal commas", "the separator ';'"]),
        ("1;Zürich;1,5\n2;Oslo;20\n", {"header": None}, ["decimal commas", "the separator ';'"]),
        ("sep=:\nid:city:price\n1:Zürich:1.5\n2:Oslo:20\n", {}, ["a 'sep=' line", "the separator ':'"]),
        ("Prices\nAs of,today\n,,\nid,city,price\n1,Zürich,1.5\n2,Oslo,20\n", {}, ["2 title rows above the header"]),
        ("Prices,,\n\nNr,Ort,Preis\n1,Zürich,1.5\n2,Oslo,20\n", {}, ["1 title row above the header"]),
        ("id,city,price\n1,Zürich,1.5\n2,Oslo,20\n", {"header": None}, ["a header"]),
        ("id,city,price,\n1,Zürich,1.5,\n2,Oslo,20,\n", {}, []),
        ("id,city,price\n1,Zürich,1.5,\n2,Oslo,20,\n", {}, ["a separator at the end of each row"]),
        ('id,city,price\n1,Zürich,1.5\n,"",\n2,Oslo,20\n', {}, ["rows of empty cells, which are left out"]),
        ('id, "city", price\n1, "Zürich", 1.5\n2,"Oslo", 20\n', {}, ["a space after each separator"]),
        ("# a, b\nid,city,price\n1,Zürich,1.5\n#\n2,Oslo,20\n", {"comment": "#"}, []),
        (
            "price,note,city,id\n1.5,x,Zürich,1\n20,,Oslo,2\n",
            {},
            ["columns in another order", "columns that are not read: 'note'"],
        ),
    ],
)
def test_each_layout_gives_the_same_rows_and_says_what_it_took(text, options, detected):
    assert read(text, **options) == (ROWS, set(detected))


@pytest.mark.parametrize(
    ("actual", "declared", "detected"),
    [
        ("utf-8-sig", "windows-1252", "a byte-order mark"),
        ("utf-16", "UTF-8", "the encoding UTF-16"),
        ("utf-16", "UTF-16", None),
        ("utf-32", None, "the encoding UTF-32"),
        ("utf-16-be", "UTF-16", None),
        ("utf-32-le", "UTF-32LE", None),
        ("cp1252", "Cp1252", None),
        ("cp850", "IBM850", None),
        ("cp037", "IBM037", None),
        ("mac-roman", "mac-roman", None),
    ],
)
def test_a_mark_decides_and_else_the_declared_encoding(actual, declared, detected, monkeypatch):
    monkeypatch.setattr(decoding, "_CHUNK", 7)
    content = "id,city,price\r\n1,Zürich,1.5\r\n2,Oslo,20\r\n".encode(actual)
    assert read(content, encoding=declared) == (ROWS, {detected} - {None})


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        ("id,city,price,City\n1,a,2,b\n".replace("city", "CITY"), {}, "has 'city' twice"),
        ("Prices\n1,Oslo,2\n2,Bern,3\n", {}, "neither line 1 nor line 2 is the schema's header"),
        ("id,city,price\n1,Москва,2\n".encode("cp1251"), {}, "line 2 is not in the encoding UTF-8"),
        ("id,city,price\n1,Zürich,2\n".encode() + b"2,Z\xfcrich,3\n", {}, "line 3 is not in the encoding UTF-8"),
    ],
)
def test_a_file_that_would_need_a_guess_is_refused_whole(content, options, reason):
    ([why], notes) = read(content, **options)
    assert reason in why
    assert notes == set()


def test_where_two_separators_fit_the_types_decide_or_else_the_option():
    texts = [Column("a", STRING), Column("b", STRING)]
    assert read("x;1,5\n", [texts[0], COLUMNS[2]], header=None, sep=",")[0] == [["x;1", "5"]]
    assert read("1,a;b\n", [COLUMNS[0], texts[1]], header=None)[0] == [["1", "a;b"]]
    assert read("x;1,5\n", texts, header=None)[0] == ["line 1 splits on ',' and ';' alike; set the option 'sep'"]


@pytest.mark.parametrize(
    ("cells", "options", "cities"),
    [
        (['"a ""b"", c"', '"C:\\\\x\\"'], {}, ['a "b", c', "C:\\\\x\\"]),
        (['"a \\"b\\", c"', '"C:\\\\x\\y"'], {}, ['a "b", c', "C:\\x\\y"]),
        (
            ['"one\r\n\r\ntwo"', '5" pipe', '"Big" Joe', "C:\\x"],
            {},
            ["one\r\n\r\ntwo", '5" pipe', '"Big" Joe', "C:\\x"],
        ),
        (['"\\\\host\\a,b"'], {}, ["\\\\host\\a,b"]),
        (['"open', "'a,b'"], {"quote": "'"}, ['"open', "a,b"]),
        ([' "a,b" ', " c "], {"ignoreLeadingWhiteSpace": "true"}, ["a,b", "c "]),
    ],
)
def test_quotes(cells, options, cities):
    rows, _ = read("id,city,price\n" + "".join(f"1,{cell},2\n" for cell in cells), **options)
    assert [row[1] for row in rows] == cities


def test_a_bad_row_costs_no_other_and_knows_its_line():
    text = 'id,city,price\n1,"two\nlines",1\n2,"open,1\n3,Oslo,1\n4,Oslo\n5,Doe, John,\nsix,Oslo,NA\n7,"Bern",1\n'
    found, _ = records(text, format="csv", columns=COLUMNS, header="true")
    null = "; if it stands for NULL, set the option 'nullValue'"
    assert [(record.line, record.reason) for _, record in found] == [
        (2, None),
        (4, "its quotes do not match; check the options 'quote' and 'escape'"),
        (5, None),
        (6, "it has 2 cells, not 3"),
        (7, "it has 4 cells, not 3"),
        (8, f"'id' is 'six', which is no int{null}; 'price' is 'NA', which is no double{null}"),
        (9, None),
    ]
    assert found[1][1].original == '2,"open,1'


def named(*names):
    """A name that ends in `?` is optional."""
    return [Column(name.rstrip("?"), STRING, optional=name.endswith("?")) for name in names]


@pytest.mark.parametrize(
    ("text", "columns", "options", "rows"),
    [
        ("sku\nA1\nsku\n", named("sku"), {"header": None}, [["A1"], ["sku"]]),
        ("net,id\n5,1\n", named("id", "tax?", "net"), {"header": None}, [["1", "", "5"]]),
        ("id,note\n1,x\n", named("id", "tax?"), {}, [["1", ""]]),
        ("id,tax_eur\n1,2\n", named("id", "tax?"), {}, [["1", "2"]]),
        ("id,customer_id\n1,2\n", named("id", "client"), {}, [["1", "2"]]),
        ("id,net_eur,tax_eur\n1,2,3\n", named("id", "net", "tax"), {}, [["1", "2", "3"]]),
        ("id,tax_eur,net_eur\n1,2,3\n", named("id", "net", "tax"), {"detects": False}, [["1", "2", "3"]]),
        ("a, b\n" + "1, x\n" * 300 + "1,y\n", named("a", "b"), {}, [["1", " x"]] * 300 + [["1", "y"]]),
        ("a,b\n1, x\n", named("a", "b"), {}, [["1", " x"]]),
        ("a;b\n1.234;0.5\n", [Column(name, FieldType("double")) for name in "ab"], {"sep": ";"}, [["1.234", "0.5"]]),
        ("a\n19.50\n", [Column("a", FieldType.parse("decimal(4,1)"))], {}, [["19.50"]]),
    ],
)
def test_cells_find_their_columns(text, columns, options, rows):
    assert read(text, columns, **options)[0] == rows


@pytest.mark.parametrize(
    ("text", "columns", "options", "reason"),
    [
        ("city,id,cost\nOslo,1,2\n", COLUMNS, {}, "lacks 'price', and has 'id' in column 2, not 1, so it fits neither"),
        (
            "id,tax_eur,net_eur\n1,2,3\n",
            named("id", "net", "tax"),
            {},
            "'tax_eur', which points to 'tax', in the place",
        ),
        ("Tax in EUR,Net in EUR\n2,3\n", named("net", "tax"), {}, "points to 'tax', in the place of 'net'"),
        ("id,net\n1,2\n", named("id", "net", "tax"), {}, "lacks 'tax'. Name the fields as the header does, and give"),
        ("id,amout,x\n1,2,3\n", named("id", "amount"), {}, "lacks 'amount'. Did you mean 'amout' for 'amount'?"),
        ("id,nme\n", named("id", "name"), {"header": None}, "looks like a header; set the option 'header'"),
        ("id;city;price\n1;a;1.234\n", COLUMNS, {"sep": ";"}, "'1.234', which may or may not have thousands"),
        ("id;city;price\n1.234;a;1\n", COLUMNS, {}, "'1.234', which may or may not have thousands"),
        ("a;b\n1;1.234\n", named("a", "b"), {"inferSchema": "true"}, "'1.234', which may or may not have thousands"),
        ("a\n1e-2\n", [Column("a", FieldType.parse("decimal(4,1)"))], {}, "'1e-2', which decimal(4,1) would round"),
    ],
)
def test_a_row_that_would_need_a_guess_does_not_fit(text, columns, options, reason):
    ([why], _) = read(text, columns, **options)
    assert reason in why


@pytest.mark.parametrize(
    ("text", "is_header"),
    [
        ("year,orders\n2023,10", True),
        ("sku,city\nA1,Oslo\nB2,Bern", True),
        (",q1\n0,5.5", True),
        ("Ann,Oslo\nBob,Bern", False),
        ("Ann,NA\nBob,5", False),
        ("1,a\n2,3", False),
    ],
)
def test_what_looks_like_a_header(text, is_header):
    first, *others = Syntax().rows(text.split("\n"), set())
    assert looks_like_header(first, others) is is_header


def test_without_detection_the_options_hold_as_they_are():
    rows, notes = read('price,city,id\n1,Oslo,"1,5"\n,,\n3;Bern;4\n', detects=False)
    assert (rows, notes) == (["'price' is '1,5', which is no double", ["", "", ""], "it has 1 cell, not 3"], set())


def test_quoted_empty_text_is_no_null_in_a_row_whose_date_is_decided_later():
    columns = [Column("day", FieldType("date")), Column("note", STRING)]
    found, _ = records('01/02/2024,""\n13/02/2024,""\n', format="csv", columns=columns, nullValue="NA")
    assert [record.text for _, record in found] == [',"2024-02-01",""', ',"2024-02-13",""']
