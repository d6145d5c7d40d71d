import pytest

from flow_assets.connectors.files.formats import Format
from flow_assets.core.parsing.value_parser import ValueParser
from loader.field_types import FieldType

THOUSANDS = "may or may not have thousands; set the option 'decimalSeparator'"
ORDER = "may start with the day or the month; set the option 'dateFormat'"
PATTERN = "is no date that can be read without a pattern; set the option 'dateFormat'"


def read(columns, usual_mark=".", **options):
    """The values of the first column, each as it is read or with what is wrong. A column is a type and its texts."""
    parser = ValueParser(Format("csv", options), set(), detects=True, usual_mark=usual_mark)
    cells = [(text, FieldType.parse(kind), f"c{at}") for at, (kind, texts) in enumerate(columns) for text in texts]
    for cell in cells:
        parser.read(*cell)
    parser.has_seen_all, found = True, []
    for cell in cells[: len(columns[0][1])]:
        parser.next_record()
        found.append(parser.read(*cell) or parser.problems[0].partition(", which ")[2])
    return found


@pytest.mark.parametrize(
    ("kind", "spellings"),
    [
        ("double", {"1,5": "1.5", "1.234,5": "1234.5", "-1 234,5": "-1234.5", "1,234": "1.234", "2.000": "2000"}),
        ("double", {"1,234.5": "1234.5", "1'234.5": "1234.5", "1,234": "1234", "\u22122.125": "-2.125"}),
        ("double", {"1.234": "1.234", " +.5e3 ": "0.5e3", "-inf": "-Infinity", "1d": "is no double"}),
        ("double", {"1,234": THOUSANDS, "7": "7", "12%": "is no double", "1,2,3": "is no double"}),
        ("double", {"1,5": "1.5", "48.137": THOUSANDS}),
        ("float", {"1e39": "is no float"}),
        ("int", {"12.0": "12", "007": "7", "1.5": "is no int", "2147483648": "is no int", "1.2E+5": "is no int"}),
        ("int", {"1,234": "1234", "2,000": "2000"}),
        ("int", {"2,000": THOUSANDS, "1.234": "is no int"}),
        ("boolean", {"Yes": "true", "0": "false", "maybe": "is no boolean"}),
        ("date", dict.fromkeys(["2013/1/23", "20130123", "23 Jan 2013", "January 23rd, 2013"], "2013-01-23")),
        ("date", {"01.02.2013": "2013-02-01", "23.01.2013": "2013-01-23", "2013-01-23 00:00:00": "2013-01-23"}),
        ("date", {"01/02/2013": "2013-01-02", "01/23/2013": "2013-01-23"}),
        ("date", {"01/02/2013": ORDER, "02/02/2013": "2013-02-02", "23.01.13": PATTERN, "2013": PATTERN}),
        ("date", {"01/02/2013": ORDER, "13/01/2013": "2013-01-13", "01/13/2013": "2013-01-13"}),
        ("date", {"2013-02-30": "is no day of the calendar"}),
        ("date", {"2013-01-23 10:00": "has a time of day, and the column is a date"}),
        ("timestamp", {"1/23/2013 12:05 AM": "2013-01-23T00:05:00", "1/23/2013 1:05:09 pm": "2013-01-23T13:05:09"}),
        (
            "timestamp",
            {"23.01.2013, 10:30:01,5 UTC": "2013-01-23T10:30:01.5Z", "2013-01-23 25:00": "is no time of day"},
        ),
    ],
)
def test_a_column_is_read_where_its_values_leave_one_meaning(kind, spellings):
    assert read([(kind, list(spellings))]) == list(spellings.values())


def test_other_columns_prove_a_decimal_mark_but_never_multiply_a_fraction():
    commas = ("double", ["12,50"])
    assert read([("double", ["1,234", "48.137"]), commas], usual_mark=",") == ["1.234", THOUSANDS]
    assert read([("int", ["2.000"]), commas], usual_mark=",") == ["2000"]
    assert read([("double", ["48.137"])], usual_mark=",") == [THOUSANDS]
    assert read([("double", ["48.137"]), ("double", ["0.5"])], usual_mark=",") == ["48.137"]


def test_the_option_decides():
    numbers = [("double", ["1.234", "1,234", "1.5"])]
    assert read(numbers, decimalSeparator=",") == ["1234", "1.234", "is no double"]
    assert read(numbers, decimalSeparator=".") == ["1.234", "1234", "1.5"]
