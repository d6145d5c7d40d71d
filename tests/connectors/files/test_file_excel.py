from datetime import date, datetime
from decimal import Decimal

import pytest

from flow_assets.common.errors import BuildError
from loader.errors import FlowAssetsError
from tests.connectors.files.feed import define
from tests.core.parsing.packing import workbook

FIELDS = '[{name: zip}, {name: price, type: "decimal(6,2)"}, {name: day, type: date}]'
ROWS = [["Prices"], ["Day", "Zip", "Price"], [date(2013, 1, 2), "01067", 19.99], ["23.01.2013", 8001, "1.234,50"]]


def test_a_sheet_is_built_and_an_error_cell_stops_that(shop):
    shop.put("in/a.xlsx", workbook(Notes=[["x"]], Data=ROWS))
    shop.put("in/~$a.xlsx", "locked")
    define(shop, f"format: excel, options: {{sheet: Data}}, schema: {{fields: {FIELDS}}}")
    shop.build()
    stored = [("01067", Decimal("19.99"), date(2013, 1, 2)), ("8001", Decimal("1234.50"), date(2013, 1, 23))]
    assert shop.stored("out") == stored
    shop.put("in/b.xlsx", workbook(Data=[ROWS[1], [None, "#N/A", 1]]))
    with pytest.raises(BuildError, match=r"b.xlsx: line 2: 'zip' is '#N/A', which is an error"):
        shop.build()
    shop.put("in/b.xlsx", workbook(Data=[ROWS[1], [None, date(1850, 6, 1), -1]]))
    with pytest.raises(BuildError, match=r"b.xlsx: line 2: 'zip' .* is a date before"):
        shop.build()


def test_without_a_schema_the_header_names_the_columns(shop):
    shop.put("in/a.xlsx", workbook(s=[["id", "at"], [1, datetime(2013, 1, 2, 10, 30)]]))
    define(shop, "format: excel, options: {header: true}")
    assert shop.table("feed") == ([("id", "string"), ("at", "string")], [("1", "2013-01-02 10:30:00")])


@pytest.mark.parametrize("kind", ["file", "local"])
def test_it_is_not_written(shop, kind):
    shop.put("in/a.csv", "a\n")
    define(shop, "schema: {fields: [{name: v}]}")
    shop.edit("kind: file, format: parquet, location: $data/out}", f"kind: {kind}, format: excel, location: $data/o}}")
    with pytest.raises(FlowAssetsError, match="the format 'excel' is only read"):
        shop.build()
