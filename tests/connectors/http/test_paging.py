import re

import pytest

from flow_assets.common.http.messages import WebError
from flow_assets.connectors.http.page import as_json
from tests.connectors.http.server import Answer

CURSOR = "a+b/c=&d#$api %41"


def test_links_in_the_header_keep_the_login_until_they_leave_the_server(api, other, fetch):
    api.on("/r", Answer([1], headers={"Link": '</r>; rel="first", </two?at=a,b>; rel="next"'}))
    api.on("/two", Answer([], headers={"Link": f"<{other.url}/three>; rel=next"}))
    other.on("/three", [3])
    keys = "paging: link\nauth: {kind: bearer, token: tk-1904-qzv}\nparams: {api_key: pk-1904-qzv, size: 1}"
    assert fetch(keys) == [1, 3]
    assert [(asked.query, asked.headers["Authorization"]) for asked in (api.asked[1], *other.asked)] == [
        ({"at": "a,b", "api_key": "pk-1904-qzv"}, "Bearer tk-1904-qzv"),
        ({}, None),
    ]


def test_a_link_in_the_body_may_be_relative(api, fetch):
    api.on("/r", {"value": [1], "@odata.nextLink": "?p=2"}, {"value": [2]})
    assert fetch("records: value\npaging:\n  kind: link\n  next: $['@odata.nextLink']") == [1, 2]
    assert api.asked[1].target == "/r?p=2"


@pytest.mark.parametrize("end", [{}, {"next": None}, {"next": ""}, {"next": False}])
def test_a_cursor_stays_text(api, fetch, end):
    api.on("/r", {"items": [1], "next": CURSOR}, {"items": [], "next": 0}, {"items": [2], **end})
    assert fetch("records: items\nparams: {n: 5}\npaging: {kind: cursor, next: next, param: c}") == [1, 2]
    assert [asked.query for asked in api.asked] == [{"n": "5"}, {"n": "5", "c": CURSOR}, {"n": "5", "c": "0"}]


def test_a_cursor_goes_from_a_header_into_the_body(api, fetch):
    api.on("/r", Answer([1], headers={"X-Next": '"},'}), Answer(status=204))
    assert fetch("json: {q: x}\npaging: {kind: cursor, header: x-next, field: page.after}") == [1]
    assert [asked.json for asked in api.asked] == [{"q": "x"}, {"q": "x", "page": {"after": '"},'}}]


def test_an_offset_goes_on_past_short_pages(api, fetch):
    api.on("/r", lambda asked: [0, 1, 2, 3, 4][int(asked.query.get("at") or asked.json.get("at", 0)) :][:2])
    assert fetch("params: {at: 1, limit: 100}\npaging: {kind: offset, param: at}") == [1, 2, 3, 4]
    assert fetch("json: {}\npaging: {kind: offset, field: at}") == [0, 1, 2, 3, 4]
    assert api.asked[-1].json == {"at": 5}


def test_the_bound_and_loops_fail(api, fetch):
    keys = "records: items\npaging: {kind: cursor, next: next, param: c, maxPages: %d}"
    api.on("/r", lambda asked: {"items": [1], "next": {"": "a", "a": "b"}.get(asked.query.get("c", ""))})
    assert fetch(keys % 3) == [1, 1, 1]
    with pytest.raises(WebError, match="has not ended after 2 pages"):
        fetch(keys % 2)
    api.on("/r", lambda asked: {"items": [1], "next": "b" if asked.query.get("c") == "a" else "a"})
    with pytest.raises(WebError, match="form a loop: page 3"):
        fetch(keys % 9)
    with pytest.raises(WebError, match=r"page 2 .* repeats the one before\n.*'skip'"):
        fetch("records: items\npaging: {kind: offset, param: skip}")


@pytest.mark.parametrize(
    ("path", "answer", "records"),
    [
        ("$.a", Answer(status=204), []),
        ("$.a", {}, []),
        ("$.a", {"a": None}, []),
        ("$.a[*]", {"a": []}, []),
        ("$..a", {"kind": "list"}, []),
        ("$.a", {"a": {"b": 1}}, [{"b": 1}]),
        ("$.a[*].b", {"a": [{"b": [1, 2]}, {"b": [3]}]}, [1, 2, 3]),
        ("$", '["é"]'.encode("utf-8-sig"), ["é"]),
        ("$", Answer('["é"]'.encode("utf-16"), headers={"Content-Type": "text/json; charset=ISO-8859-1"}), ["é"]),
        ("$\noptions: {encoding: windows-1250}", '["Łódź"]'.encode("cp1250"), ["Łódź"]),
        ("$", Answer('["é"]'.encode("latin-1"), headers={"Content-Type": "text/json; charset=ISO-8859-1"}), ["é"]),
    ],
)
def test_records_are_found(api, fetch, path, answer, records):
    api.on("/r", answer)
    assert fetch(f"records: {path}") == records


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"item": []}, r"has nothing at .*\n.*'item'"),
        ({"error": "over quota"}, "has nothing at .*over quota"),
        (b"<html>Log in</html>", "is no JSON.*Log in"),
        (b'["\xe9"]', "is no text in UTF-8: it has the byte 0xE9\n.*'encoding'"),
        ("[1]".encode("utf-16-le"), "is no text in UTF-8: its zero bytes"),
    ],
)
def test_another_reply_is_not_taken_for_no_rows(api, fetch, answer, message):
    api.on("/r", answer)
    with pytest.raises(WebError, match=message):
        fetch("records: $.items[*]")


def test_a_record_keeps_every_digit(api, fetch):
    api.on("/r", record := b'{"a":[0.12345678901234567890123,1.10,2.5],"b":123456789012345678901,"c":"\\ud800"}')
    assert as_json(fetch()[0]) == record


@pytest.mark.parametrize(
    ("paging", "answer", "found"),
    [
        ("next: meta.nxet", {"items": [1], "meta": {"next": "a"}}, "$.meta.next"),
        ("next: curser", {"items": [1], "cursor": "a"}, "$.cursor"),
        ("next: after", {"items": [1], "has_more": True}, "$.has_more"),
        ("header: X-Nxt", Answer({"items": [1]}, headers={"X-Next-Page": "a"}), "X-Next-Page"),
        ("next: next", {"items": [1], "has_more": False, "total": 1}, None),
        ("next: next", {"items": [1], "next": None, "next_sync": "a"}, None),
        ("next: $..next", {"items": [1], "next_sync": "a"}, None),
    ],
)
def test_a_misspelled_cursor_does_not_make_the_first_page_the_last(api, fetch, paging, answer, found):
    api.on("/r", answer)
    keys = f"records: items\npaging: {{kind: cursor, param: c, {paging}}}"
    if found:
        with pytest.raises(WebError, match=f"but '{re.escape(found)}' tells of more pages"):
            fetch(keys)
    else:
        assert fetch(keys) == [1]


CURSOR_AT = "paging: {kind: cursor, param: c, next: %s}"


@pytest.mark.parametrize(
    ("keys", "count", "more", "reason"),
    [
        (CURSOR_AT % "tok" + "\nparams: {per_page: 2}", 2, {"after": "a"}, "2 records, which is the size of a page"),
        (CURSOR_AT % "$..tok" + "\njson: {page: {size: 2}}", 2, {}, "2 records, which is the size of a page"),
        (CURSOR_AT % "tok", 3, {"meta": {"pageSize": 3}}, "3 records, which is the size of a page"),
        (CURSOR_AT % "tok", 3, {"total_count": 7}, "3 records of 7"),
        ("paging: link", 50, {}, "50 records, which is a usual size of a page"),
        (CURSOR_AT % "tok" + "\nparams: {limit: 100}", 50, {}, None),
        (CURSOR_AT % "tok" + "\nparams: {limit: 2}", 2, {"tok": None}, None),
        (CURSOR_AT % "tok" + "\nparams: {limit: 2}", 2, {"total": 2}, None),
        (CURSOR_AT % "tok" + "\nparams: {limit: 2}", 2, {"hasMore": False}, None),
        (CURSOR_AT % "tok" + "\nparams: {page: 1}", 1, {}, None),
        (CURSOR_AT % "$..tok", 50, {}, None),
    ],
)
def test_a_full_first_page_needs_the_paging_key(api, fetch, keys, count, more, reason):
    api.on("/r", {"items": list(range(count)), **more})
    if reason:
        with pytest.raises(WebError, match=f"has no '.*', but its page is full: it holds {reason}"):
            fetch(f"records: items\n{keys}")
    else:
        assert len(fetch(f"records: items\n{keys}")) == count
