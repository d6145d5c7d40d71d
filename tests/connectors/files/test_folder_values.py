"""Text files that also hold a column of their folders."""

import gzip
import json

import pytest

from flow_assets.common.errors import BuildError
from flow_assets.connectors.files.reading.folder_value_check import FolderValueCheck
from tests.connectors.files.feed import define

SCHEMA = "schema: {fields: [{name: v, type: int}]}"
FILES = {
    "csv": ("csv, options: {header: true}", lambda values: "v,k\n" + "".join(f"5,{each}\n" for each in values)),
    "excel's csv": (
        "csv, options: {header: true}",
        lambda values: ('Report;;\r\n"note";" K";v\r\n' + "".join(f'"a;\nb";"{k}";5\r\n' for k in values)).encode(
            "utf-16"
        ),
    ),
    "json": ("json", lambda values: "".join(json.dumps({"v": 5, "k": each}) + "\n" for each in values)),
    "json array": ("json", lambda values: json.dumps([{"v": 5, "K": str(each)} for each in values], indent=2)),
    "xml": (
        "xml, options: {rowTag: r}",
        lambda values: "<a>" + "".join(f"<r><v>5</v><k>{each}</k></r>" for each in values) + "</a>",
    ),
}


@pytest.mark.parametrize("keys", ["", ", partitions: [{name: k, type: int}]"])
@pytest.mark.parametrize("sort", FILES)
def test_a_folder_does_not_override_another_value_in_the_file(shop, sort, keys):
    file_format, content = FILES[sort]
    define(shop, f"format: {file_format}, {SCHEMA}{keys}")
    shop.put("in/k=01/a", content([1, "01"]))
    assert [(v, int(k)) for v, k in shop.rows("feed")] == [(5, 1)] * 2
    shop.put("in/k=01/b", content([1] * 300 + [17]))
    with pytest.raises(BuildError, match=r"k=01/b has '17' in the column 'k', and its folder says '0?1'"):
        shop.rows("feed")


@pytest.mark.parametrize("sort", ["csv", "json"])
def test_files_that_spell_the_value_as_their_folder_are_not_parsed_again(shop, monkeypatch, sort):
    file_format, content = FILES[sort]
    monkeypatch.delattr(FolderValueCheck, "_values")
    define(shop, f"format: {file_format}, schema: null")
    shop.put("in/k=07/a.gz", gzip.compress(content([7, "07"]).encode()))
    shop.put("in/k=a.b/a", content(["a.b"]))
    assert sorted(k for _, k in shop.rows("feed")) == ["07", "07", "a.b"]


def test_a_day_agrees_with_its_folder_in_any_spelling(shop):
    file_format, content = FILES["csv"]
    define(shop, f"format: {file_format}, {SCHEMA}, partitions: [{{name: k, type: date}}]")
    shop.put("in/k=2013-02-01/a", content(["01.02.2013", "2/1/2013", "20130201", "1 Feb 2013", ""]))
    assert len(shop.rows("feed")) == 5
    shop.put("in/k=2013-02-01/b", content(["03.01.2013"]))
    with pytest.raises(BuildError, match=r"b has '03\.01\.2013' in the column 'k'"):
        shop.rows("feed")


def test_a_file_without_a_header_is_checked_where_the_schema_puts_the_column(shop):
    fields = "schema: {fields: [{name: v, type: int}, {name: k, type: int}]}"
    define(shop, f"format: csv, {fields}, pattern: $k, partitions: [{{name: k, type: int}}]")
    shop.edit("relation: feed}", "relation: feed, partitions: {k: 1}}")
    shop.put("in/1/a", "5,1\n")
    assert shop.rows("feed") == [(5, 1)]
    shop.put("in/1/b", "5,1\n6,2\n")
    with pytest.raises(BuildError, match="b has '2' in the column 'k'"):
        shop.rows("feed")
