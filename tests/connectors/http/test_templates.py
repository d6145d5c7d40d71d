from urllib.parse import quote

import pytest

from flow_assets.common.http.messages import WebError
from loader.errors import ProjectError

ODD = "../a b?c=1&d#e%2F\"<'\\+$api\né"


@pytest.mark.parametrize("url", ["$api/r/$x?q=$x", "$api/$below?q=$URL.encode($x)"])
def test_an_argument_stays_one_segment_and_one_parameter(api, shop, fetch, url):
    shop.define("environment: [below=r/$x]", "variables")
    api.on(f"/r/{quote(ODD, safe='$')}", [1])
    assert fetch("params: {p: $x, n: [1, 2]}", url, x=ODD) == [1]
    assert api.asked[0].query == {"q": ODD, "p": ODD, "n": "2"}
    assert api.asked[0].target.endswith("&n=1&n=2")


def test_an_argument_stays_text_through_a_template(api, shop):
    shop.define("""
        templates:
          call: {kind: relation, parameters: [{name: path}], template: {kind: http, url: $api/$path}}
        relations:
          r: {kind: template/call, path: runs/$x}
    """)
    assert shop.load().scope(None, {"x": "a/b"}).entity("relation", "r").url == f"{api.url}/runs/a%2Fb"


def test_json_is_typed_by_what_is_written_and_never_by_an_argument(api, fetch):
    api.on("/r", [1])
    body = """
        json:
          written: [1, -2.5, true, null, "1", 'true', 007, no]
          given: [$x, $digits, $year, "$year", $Integer.parse($digits), $year$year]
    """
    fetch(body, x=ODD, digits="12", year=2020)
    assert (api.asked[0].method, api.asked[0].headers["Content-Type"]) == ("POST", "application/json")
    assert api.asked[0].json == {
        "written": [1, -2.5, True, None, "1", "true", "007", "no"],
        "given": [ODD, "12", 2020, "2020", 12, "20202020"],
    }


def test_a_text_body_escapes_by_its_type(api, fetch):
    api.on("/r", [1])
    fetch("""body: '{"a": "$x"}'""", x=ODD)
    fetch("body: a=$x\nheaders: {content-type: application/x-www-form-urlencoded}", x=ODD)
    fetch("body: <a>$x</a>", x="<&")
    assert (api.asked[0].json, api.asked[1].form) == ({"a": ODD}, {"a": ODD})
    assert api.asked[2].body == b"<a>&lt;&amp;</a>"


def test_an_argument_adds_no_header(api, fetch):
    with pytest.raises(WebError, match="the header 'X-Run' holds a line break"):
        fetch("headers: {X-Run: $x}", x="1\r\nX-Admin: 1")
    assert api.asked == []


@pytest.mark.parametrize(
    ("url", "keys", "message"),
    [
        ("$api/runs/$up", "", "a segment '.' or '..'"),
        ("$base/r", "", "no http or https URL\n.*under 'environment'"),
        ("$api/$base.replace('/', '-')", "", "cannot be escaped"),
        ("api/r", "", "'api/r' is no http or https URL"),
        ("http://me:pw-6120-qzv@127.0.0.1/r", "", "the URL holds a login"),
        ("$api", "json: {}\nbody: x", "both 'json' and 'body'"),
        ("$api", "json: {}\nmethod: get", "a GET request has no body"),
        ("$api", "method: DELETE", "not one of GET, POST"),
        ("$api", "records: $.[", "is no JSONPath"),
        ("$api", "format: text\nschema: {fields: [{name: a}]}", "the one column 'body'"),
        ("$api", "paging: cursor", "needs one of 'next' and 'header'"),
        ("$api", "paging: {kind: offset, field: from}", "'field' needs a 'json' body"),
        ("$api", "auth: {kind: bearer, username: me}", "'username' is no key of a bearer login"),
        ("$api", "auth: {kind: oauth2}", "'tokenUrl' is missing"),
        ("$api", "headers: {'a b': c}", "cannot be the name of a header"),
        ("$api", "retries: -1", "'retries' is -1"),
        ("$api", "timeout: 0s", "a time-out of 0"),
    ],
)
def test_a_mistake_is_found_while_loading(api, relation, url, keys, message):
    with pytest.raises(ProjectError, match=rf"main.yml:\d+: relation 'r': .*{message}"):
        relation(keys, url, up="..", base=api.url)


def test_the_fingerprint_follows_the_request_but_not_its_credentials(relation):
    def fingerprint(secret, city):
        keys = f"""
            headers: {{Authorization: Key h{secret}, X-Api-Key: k{secret}}}
            params: {{key: p{secret}, city: {city}}}
            json: {{login: {{password: b{secret}}}}}
        """
        return relation(keys, f"$api/r?sig=u{secret}").fingerprint()

    assert fingerprint("-1-7702-qzv", "Oslo") == fingerprint("-2-7702-qzv", "Oslo") != fingerprint("-1-7702-qzv", "Rio")
