"""No encoding is guessed. Without Spark."""

import pytest

from flow_assets.core.parsing import decoding
from tests.core.parsing.packing import station, values

TEXTS = {"csv": "{}\n", "json": '{{"id": "{}"}}\n', "xml": station("{}") + "\n", "text": "{}\n"}


@pytest.mark.parametrize("format", TEXTS)
@pytest.mark.parametrize(
    ("word", "actual", "declared"),
    [
        ("Łódź", "cp1250", None),
        ("Eskişehir", "cp1254", None),
        ("Zürich", "cp1252", "UTF-8"),
        ("Zürich", "utf-8", "US-ASCII"),
        ("Zürich", "utf-8", "UTF-16LE"),
        ("Oslo", "utf-16-le", None),
        ("Oslo", "utf-16-le", "UTF-16"),
        ("Oslo", "utf-16-be", "ISO-8859-1"),
        ("Oslo", "utf-32-le", "UTF-16LE"),
        ("Oslo", "utf-32-be", None),
    ],
)
def test_bytes_in_another_encoding_are_refused(format, word, actual, declared):
    (reason,) = values(TEXTS[format].format(word).encode(actual), format=format, encoding=declared)
    assert reason.startswith(f"line 1 is not in the encoding {declared or 'UTF-8'}: ")
    assert reason.endswith("set the option 'encoding'")


@pytest.mark.parametrize(
    ("content", "declared", "word"),
    [
        (b"\x80", "ISO-8859-1", "\x80"),
        (b"\x80", "windows-1252", "€"),
        (b"\xa1", "windows-874", "ก"),
        (b"\x87\x40", "Windows-31J", "①"),
        (b"\xef\xbf\xbd", None, "\ufffd"),
        (b"a\0b", None, "a\0b"),
    ],
)
def test_a_name_means_what_it_does_in_java(content, declared, word):
    assert values(content, format="text", encoding=declared) == [{"id": word}]


def test_the_line_of_a_late_byte_is_named(monkeypatch):
    monkeypatch.setattr(decoding, "_CHUNK", 7)
    assert values("é\r\n".encode() * 9 + b"\xe9\n", format="text")[0].startswith("line 10 is not")


@pytest.mark.parametrize(
    ("options", "rows"),
    [({}, ["a", "", "b|c"]), ({"lineSep": "|"}, ["a\r\n\rb", "c\n"]), ({"wholetext": "true"}, ["a\r\n\rb|c\n"])],
)
def test_plain_text_is_split_as_by_spark(options, rows):
    assert values("a\r\n\rb|c\n".encode("utf-16"), format="text", **options) == [{"id": row} for row in rows]
