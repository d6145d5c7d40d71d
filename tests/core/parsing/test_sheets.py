"""Workbooks, without Spark."""

import csv
import io
import sys
from datetime import date, datetime, time, timedelta

import pytest

from flow_assets.connectors.files.formats import Format
from flow_assets.core.parsing.limits import DocumentLimits
from flow_assets.core.parsing.records import Parser
from flow_assets.core.parsing.sheet_records import as_csv
from loader.errors import ProjectError
from loader.field_types import STRING, Column, FieldType
from loader.quantities import Size
from tests.core.parsing.packing import workbook, zipped

ID = Column("id", FieldType("int"))


def read(content, columns=(ID,), limits=None, **options):
    """The cells of each row, or its line and why it is bad."""
    parser = Parser(
        as_csv(Format("excel", {"header": "true"} | options)), DocumentLimits(**limits or {}), reads_sheets=True
    )
    documents = parser.documents("a.xlsx", "/in/a.xlsx", io.BytesIO(content))
    found = [record for document in documents for record in parser.records(document, columns, set())]
    return [f"{r.line}: {r.reason}" if r.reason else next(csv.reader(io.StringIO(r.text)))[1:] for r in found]


def cells(values, type, **options):
    """Of one column."""
    content = workbook(s=[["id", "v"], *([1, value] for value in values)])
    rows = read(content, [ID, Column("v", FieldType(type, (6, 2) if type == "decimal" else ()))], **options)
    return [row if isinstance(row, str) else row[1] for row in rows]


def test_titles_and_headers_go_by_the_rules_of_csv():
    rows = [["Prices"], [], ["Note", "Unit\nprice", " ID"], ["x", ' a,"b"\\\nc ', 1], [], [None, None, "x"]]
    columns = [ID, Column("unit_price", STRING)]
    expected = [
        ["1", ' a,"b"\\\nc '],
        "6: 'id' is 'x', which is no int; if it stands for NULL, set the option 'nullValue'",
    ]
    assert read(workbook(s=rows), columns) == expected
    assert read(workbook(s=[[None, *row] for row in rows]), columns) == expected
    assert read(workbook(s=[[1], [2]]), columns, header="false") == [["1", ""], ["2", ""]]


def test_a_text_column_takes_each_kind_of_cell():
    given = {
        "01067": "01067",
        1067: "1067",
        0.00001: "0.00001",
        123456789012345: "123456789012345",
        True: "true",
        date(2013, 1, 23): "2013-01-23",
        datetime(2013, 1, 23, 10, 30, 0, 250000): "2013-01-23 10:30:00.250000",
        time(10, 30): "10:30:00",
        timedelta(hours=36, seconds=5): "36:00:05",
    }
    assert cells(given, "string") == list(given.values())


def test_a_number_is_not_read_by_the_spelling_of_texts():
    assert cells([1.234, "1,5", "2.000,5"], "double") == ["1.234", "1.5", "2000.5"]
    assert cells([1.234, "1.234"], "double", decimalSeparator=",") == ["1.234", "1234"]
    assert "may or may not have thousands" in cells([1.5, "1,234"], "double")[1]
    assert cells([1.234, 5.0, "1.000.000"], "int") == ["2: 'v' is '1.234', which is no int", "5", "1000000"]
    assert cells([0.7 + 0.1], "decimal") == ["0.8"]
    assert cells([-999, 6.02e23], "double", nullValue="-999") == ["", "6.02e+23"]


@pytest.mark.parametrize(
    ("value", "type", "reason"),
    [
        ("#DIV/0!", "string", "'#DIV/0!', which is an error"),
        ("=1+1", "int", "is a formula without a result"),
        (1234567890123456789, "bigint", "has more digits than a cell keeps"),
        (1234567890123456789, "string", "has more digits than a cell keeps"),
        (datetime(2013, 1, 23, 10, 30), "date", "has a time of day"),
        (41297, "date", "is a number; give the cell the format of a date"),
    ],
)
def test_a_cell_without_its_value_does_not_fit(value, type, reason):
    assert reason in cells([value], type)[0]


def test_an_error_may_stand_for_null_or_in_a_column_that_is_not_read():
    assert cells(["#N/A"], "int", nullValue="#N/A") == [""]
    assert read(workbook(s=[["id", "x"], [1, "#REF!"], [2, "=A1"]])) == [["1"], ["2"]]
    assert "formula without a result" in read(workbook(s=[["id"], [1], ["=A2"]]))[1]


def test_one_of_several_sheets_has_to_be_named():
    two = workbook(Jan=[["id"], [1]], Feb=[["id"], [2]])
    assert read(two, sheet="feb") == [["2"]]
    assert read(two) == ["None: it has the sheets 'Jan', 'Feb'; name one in the option 'sheet'"]
    assert read(two, sheet="Mar") == ["None: it has no sheet 'Mar', only 'Jan', 'Feb'; correct the option 'sheet'"]
    assert read(workbook(Empty=[], Data=[["id"], [1]])) == [["1"]]
    assert read(workbook(Empty=[])) == []
    assert read(zipped({"a.xlsx": two, "b.xlsx": two}), sheet="Jan") == [["1"], ["1"]]


def test_what_is_no_workbook_or_too_large_is_refused():
    assert "is no workbook" in read(b"id\n1\n")[0]
    assert "'limits.unpackedSize'" in read(workbook(s=[["x" * 30_000]]), limits={"unpacked_size": Size(20_000)})[0]
    far = workbook(s=[["id"], *[[]] * 9_998, {"XFD": 1}])
    assert "reaches to row 10,000 and column 16,384" in read(far)[0]


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ProjectError, match=r"pip install 'flow-assets\[excel\]'"):
        read(workbook(s=[]))
