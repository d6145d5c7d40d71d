"""Each way to parse a frame of texts gives the same rows, on any version of PySpark."""

import pytest

from flow_assets.common.errors import BuildError
from flow_assets.engines.spark import T, text_reader
from flow_assets.engines.spark.text_reader import read_texts


@pytest.fixture(params=["installed", "4.1", "4.1 through Connect"])
def texts(request, spark, monkeypatch):
    if request.param != "installed":
        monkeypatch.setattr(text_reader, "pyspark_version", lambda: (4, 1))
    if "Connect" in request.param:
        monkeypatch.setattr(text_reader, "is_connect", lambda _: True)
    return lambda *values: spark.sql("SELECT explode(CAST(:given AS array<string>)) AS text", {"given": list(values)})


def test_json_may_span_lines_or_hold_several_records(texts):
    given = texts('{"id": 1,\r\n "city": "Åre"}', '[{"id": 2}, {"id": 3}]', " ", "bro\nken")
    rows = read_texts(given, "json", {"columnNameOfCorruptRecord": "bad", "multiLine": "true"})
    assert rows.dtypes == [("bad", "string"), ("city", "string"), ("id", "bigint")]
    assert list(map(tuple, rows.collect())) == [
        (None, "Åre", 1),
        (None, None, 2),
        (None, None, 3),
        ("bro\nken", None, None),
    ]


def test_the_types_of_csv_are_inferred(texts):
    rows = read_texts(texts('"a\nb",1,2020-01-02', "c,2.5,"), "csv", {"inferSchema": "true"})
    assert [kind for _, kind in rows.dtypes] == ["string", "double", "date"]


def test_no_texts_give_no_rows(texts):
    assert read_texts(texts(), "json", {}).columns == []
    rows = read_texts(texts(), "json", {}, T.StructType().add("id", "integer"))
    assert (rows.dtypes, rows.count()) == ([("id", "int")], 0)


@pytest.mark.parametrize("texts", ["4.1 through Connect"], indirect=True)
def test_what_cannot_pass_through_files_is_refused(texts, monkeypatch):
    with pytest.raises(BuildError, match=r"(?s)U\+001E.*PySpark 4\.2"):
        read_texts(texts("a\x1eb"), "csv", {})
    monkeypatch.setattr(text_reader, "cluster_of", lambda _: "a cluster")
    with pytest.raises(BuildError, match=r"(?s)remote Spark Connect server.*PySpark 4\.2"):
        read_texts(texts("{}"), "json", {})
