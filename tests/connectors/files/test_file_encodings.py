"""Spark's own readers, which would put U+FFFD in silence."""

import zlib

import pytest

from flow_assets.common.errors import BuildError
from tests.connectors.files.feed import define

CITY = "schema: {fields: [{name: city}]}"
POLISH = "Oslo\nŁódź\n".encode("cp1250")


@pytest.mark.parametrize(
    ("keys", "content"),
    [
        ("detect: false", POLISH),
        ("format: text", POLISH),
        ("options: {sep: '||'}", POLISH),
        ("format: json, detect: false", '{"city": "Oslo"}\n{"city": "Łódź"}\n'.encode("cp1250")),
    ],
    ids=["undetected", "text", "syntax", "json"],
)
def test_bad_bytes_are_refused_whoever_would_read_them(shop, keys, content):
    shop.put("in/a", content)
    define(shop, f"{keys}, {CITY}")
    with pytest.raises(BuildError, match=r"in/a: line 2 is not in the encoding UTF-8.*set the option 'encoding'"):
        shop.rows("feed")


@pytest.mark.parametrize("keys", ["format: text", f"detect: false, {CITY}"])
def test_a_mark_goes_before_the_option(shop, keys):
    shop.put("in/a", POLISH)
    shop.put("in/b", "Köln\n".encode("utf-16"))
    shop.put("in/c", "Év\ufffd\n".encode("utf-8-sig"))
    define(shop, f"{keys}, options: {{encoding: windows-1250}}")
    assert shop.rows("feed") == [("Köln",), ("Oslo",), ("Év\ufffd",), ("Łódź",)]


def test_a_name_that_only_java_knows_is_left_to_spark(shop):
    shop.put("in/a", "Łódź\n".encode("mac-latin2"))
    define(shop, f"{CITY}, options: {{encoding: x-MacCentralEurope}}")
    assert shop.rows("feed") == [("Łódź",)]


def test_what_only_spark_unpacks_is_guarded_there_and_lenient_counts(shop):
    shop.put("in/a.deflate", zlib.compress(POLISH))
    define(shop, CITY)
    with pytest.raises(BuildError, match=r"(?s)a.deflate is not in the encoding UTF-8: '\ufffd.*'encoding'"):
        shop.build()
    shop.put("in/b", POLISH + "\ufffd\n".encode())
    report = shop.run(lenient=True)["out"]
    assert shop.stored("out") == [("Oslo",)] * 2 + [("\ufffd",)] + [("\ufffd\ufffdd\ufffd",)] * 2
    warnings = " ".join(each.message for each in report.findings if not each.passed)
    assert f"1 row of {shop.data}/in/a.deflate did not fit the encoding" in warnings
    assert f"1 line of {shop.data}/in/b, such as line 2, did not fit the encoding" in warnings
