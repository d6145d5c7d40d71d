import pytest

from flow_assets.kinds.mappings.naming import Naming

BUYERS = "mappings: {buyers: {kind: drop, input: orders, columns: [items, tags]}}"


def test_types_and_names_change_inside_structs(shop, result):
    shop.define(BUYERS, module="more")
    assert result("kind: conform, input: buyers, types: {integer: string}, naming: snake_case_upper") == (
        "ID string, BUYER struct<FULL_NAME:string,HOME:struct<CITY:string,ZIP:string>>",
        [("1", ("Ann", ("Oslo", "150"))), ("2", ("Bob", (None, "7"))), ("3", None)],
    )


def test_flattening_follows_the_naming(shop, result):
    shop.define(BUYERS, module="more")
    assert result("kind: conform, input: buyers, naming: snakeCase, flatten: true, filter: buyer_home_zip = 7") == (
        "id int, buyer_full_name string, buyer_home_city string, buyer_home_zip int",
        [(2, "Bob", None, 7)],
    )


def test_a_key_matches_every_precision_and_length(shop, result):
    typed = "{kind: cast, input: people, columns: {id: 'decimal(5,2)', city: varchar(9)}}"
    shop.define(f"mappings: {{typed: {typed}}}", module="more")
    assert result("kind: conform, input: typed, types: {decimal: long, string: binary}, filter: id = 4") == (
        "id bigint, city binary, age int",
        [(4, None, 20)],
    )


def test_arrays_stay_whole_and_cannot_be_cast(result, refusal):
    columns, rows = result("kind: conform, input: orders, types: {date: string}, naming: camelCaseUpper")
    assert columns.endswith("Items array<struct<article:string,size:struct<n:int>>>, Tags array<string>")
    assert rows[2] == (3, None, None, ["old"])
    assert "inside an array or map" in refusal("kind: conform, input: orders, types: {int: long}")
    assert "'flatten' needs 'naming'" in refusal("kind: conform, input: orders, flatten: true")


@pytest.mark.parametrize(
    ("naming", "recased", "joined"),
    [
        ("snakeCase", "my_htmlpage_2nd", "myA_b"),
        ("snakeCaseUpper", "MY_HTMLPAGE_2ND", "MYA_B"),
        ("camelCase", "myHtmlpage2nd", "myAB"),
        ("camelCaseUpper", "MyHtmlpage2nd", "MyAB"),
    ],
)
def test_namings(naming, recased, joined):
    assert Naming.parse(naming).recased("myHTMLPage - 2nd") == recased
    assert Naming.parse(naming).joined(["myA", "b"]) == joined
