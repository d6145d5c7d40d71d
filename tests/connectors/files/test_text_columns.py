"""Columns and keys that come and go, and values that a reader would change."""

from datetime import date
from decimal import Decimal

import pytest

from flow_assets.common.errors import BuildError
from tests.connectors.files import feed
from tests.connectors.files.test_file_detection import define, put_all, read


def test_without_a_schema_all_headers_give_columns(shop):
    put_all(shop, {"a.csv": "id,net\n1,10\n", "b.csv": "NET;code;id\n20;x;2\n", "c.csv": "id, net\n3, 30\n"})
    define(shop, fields=None)
    rows = [("1", "10", None), ("2", "20", "x"), ("3", "30", None)]
    assert read(shop) == (rows, {"a.csv", "b.csv", "c.csv"})
    shop.edit("header: true", "header: true, inferSchema: true")
    assert shop.rows("feed")[1] == (2, 20, "x")
    shop.put("in/d.csv", "id,gross\n4,40\n")
    with pytest.raises(BuildError, match=r"d.csv lacks 'net' and adds 'gross', against .*a.csv"):
        shop.rows("feed")


def test_a_first_row_of_names_needs_the_option(shop):
    shop.put("in/a.csv", "year,orders\n2023,10\n")
    define(shop, "format: csv", None)
    with pytest.raises(BuildError, match=r"(?s)a.csv: line 1, 'year,orders', looks like a header.*option 'header'"):
        shop.rows("feed")
    assert shop.rows("feed", lenient=True) == [("2023", "10"), ("year", "orders")]


def test_line_breaks_in_cells_stay_with_spark(shop):
    cells = ['"a\r\nb"', '"c\nd ""e"""', '"f\rg"', " h "]
    files = {
        name: mark + end.join(['"id",t', *(f"{at},{cell}" for at, cell in enumerate(cells)), ""])
        for name, mark, end in (("unix", "", "\n"), ("windows", "", "\r\n"), ("excel", "\ufeff", "\r\n"))
    }
    put_all(shop, files | {"wide": files["windows"].encode("utf-16")})
    define(shop, fields="[{name: id, type: int}, {name: t}, {name: absent, optional: true}]")
    rows = [(at, text, None) for at, text in enumerate(["a\r\nb", 'c\nd "e"', "f\rg", " h "]) for _ in range(4)]
    assert read(shop) == (rows, set(files))


def test_iso_dates_are_read_beside_a_pattern(shop):
    put_all(shop, {"a.csv": "1,23.01.2013\n2,\n", "b.csv": '3,2013-01-24\n4,25.01.2013\n5,""\n'})
    define(shop, "options: {dateFormat: dd.MM.yyyy, nullValue: NA}", "[{name: id, type: int}, {name: day, type: date}]")
    rows, fast = read(shop)
    assert ([day and day.day for _, day in rows], fast) == ([23, None, 24, 25, None], {"a.csv"})
    assert rows[2][1] == date(2013, 1, 24)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("format: csv", "19.99\n"),
        ("format: csv, detect: false", "19.99\n"),
        ("format: json", '{"price": 19.99}\n'),
    ],
)
def test_a_decimal_is_not_rounded(shop, keys, text):
    shop.put("in/a", text)
    define(shop, keys, "[{name: price, type: decimal}]")
    with pytest.raises(BuildError, match=r"(?s)(?=.*in/a).*price.*'19.99"):
        shop.build()
    assert shop.rows("feed", lenient=True) == [(Decimal(20),)]


def test_keys_in_another_case_are_one_column(shop):
    put_all(shop, {"a": '{"id":1,"city":"Oslo","at":{"x":1}}\n', "b": '{"id":2,"City":"Quito","at":{"X":2.5}}\n'})
    define(shop, "format: json", None)
    assert shop.rows("feed") == [((1.0,), "Oslo", 1), ((2.5,), "Quito", 2)]
    shop.put("in/c", '{"city":"a","City":"b"}\n')
    with pytest.raises(BuildError, match="'city' and 'City' may both be 'city'"):
        shop.rows("feed")


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("format: json", '{"ID":1}\n{"id":2,"amount_eur":5}\n'),
        ("format: xml, options: {rowTag: r}", "<a><r><ID>1</ID></r><r><id>2</id><amount_eur>5</amount_eur></r></a>"),
    ],
)
def test_a_key_that_no_record_has_may_have_been_renamed(shop, keys, text):
    shop.put("in/a", text)
    define(shop, keys, "[{name: id, type: int}, {name: amount}, {name: city}]")
    with pytest.raises(BuildError, match=r"in/a: no record has the key 'amount'. Did you mean 'amount_eur'\?"):
        shop.rows("feed")
    shop.edit("{name: amount}", "{name: amount, optional: true}")
    assert shop.rows("feed") == [(1, None, None), (2, None, None)]


@pytest.mark.parametrize("form", ["csv", "json"])
def test_a_number_or_time_in_text_is_not_rounded(shop, form):
    def put(value):
        quoted = f'"{value}"' if ":" in value else value
        shop.put("in/a", f"1,{value}\n" if form == "csv" else f'{{"n": 1, "v": {quoted}}}\n')

    for wanted, kept, lost in (
        ("double", "1152921504606846976", "9007199254740993"),
        ("float", "16777218", "16777217"),
        ("double", "1e-300", "1e-400"),
        ("timestamp", "2024-01-01T10:00:00.123456000", "2024-01-01T10:00:00.123456789"),
    ):
        feed.define(shop, f"format: {form}, schema: {{fields: [{{name: n}}, {{name: v, type: {wanted}}}]}}")
        put(kept)
        ((_, value),) = shop.rows("feed")
        assert value.microsecond == 123456 if wanted == "timestamp" else value == float(kept)
        put(lost)
        with pytest.raises(BuildError, match=f"'v' is '{lost}', which {wanted} would round"):
            shop.rows("feed")


@pytest.mark.parametrize("layout", ["{}\n{}\n", "[{},\n {}]"])
def test_json_without_a_schema_makes_no_double_of_a_long_integer(shop, layout):
    feed.define(shop, "format: json")
    shop.put("in/a", layout.format('{"v": 7}', '{"v": 1.5}'))
    assert shop.rows("feed") == [(1.5,), (7.0,)]
    shop.put("in/a", layout.format('{"v": 9007199254740993}', '{"v": 1.5}'))
    with pytest.raises(BuildError, match="9007199254740993"):
        shop.rows("feed")


def test_what_has_two_readings_is_refused(shop):
    feed.define(shop, "options: {header: true}, schema: {fields: [{name: latitude}, {name: longitude}]}")
    shop.put("in/a", 'lat,lng\n52.5,"13.4"\n')
    assert shop.rows("feed") == [("52.5", "13.4")]
    for text, said in (
        ("lng,lat\n13.4,52.5\n", "'lng', which points to 'longitude'"),
        ('lat,lng\n"\\\\a",1\n', "'escape'"),
    ):
        shop.put("in/a", text)
        with pytest.raises(BuildError, match=said):
            shop.rows("feed")
