import pytest

CASES = {
    "append keeps in the order of the list, then drops": (
        "{keep: id}, {kind: other, path: buyer, keep: [home.*, FULLNAME], drop: home.city}, {path: nope}",
        "id int, home struct<zip:int>, fullName string",
        [(1, (150,), "Ann"), (2, (7,), "Bob"), (3, None, None)],
    ),
    "flatten starts names with the prefix": (
        "{kind: flatten, path: buyer, drop: home.zip, prefix: $b, naming: snakeCaseUpper}, {kind: flatten, path: nope}",
        "$B_FULLNAME string, $B_HOME_CITY string",
        [("Ann", "Oslo"), ("Bob", None), (None, None)],
    ),
    "lift and rename skip unknown columns": (
        "{kind: lift, path: buyer, columns: [home.zip, nope]}, {kind: rename, columns: {who: buyer.fullName, a: nope}}",
        "zip int, who string",
        [(7, "Bob"), (150, "Ann"), (None, None)],
    ),
    "nest and struct": (
        "{kind: nest, name: row, keep: id}, {kind: nest, name: place, path: buyer.home, drop: zip},"
        " {kind: struct, name: s, columns: [{kind: lift, columns: buyer.home.zip}]}",
        "row struct<id:int>, place struct<city:string>, s struct<zip:int>",
        [((1,), ("Oslo",), (150,)), ((2,), None, (7,)), ((3,), None, None)],
    ),
    "explode loses rows without elements": (
        "{keep: id}, {kind: explode, path: items, name: item}",
        "id int, item struct<article:string,size:struct<n:int>>",
        [(1, ("jam", (1,))), (1, ("tea", (2,)))],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_entries(result, case):
    entries, columns, rows = CASES[case]
    assert result(f"kind: assemble, input: orders, columns: [{entries}]") == (columns, rows)


def test_the_filter_sees_the_result(result):
    definition = "kind: assemble, input: orders, columns: {kind: explode, path: tags}, filter: NOT tags <=> 'new'"
    assert result(definition) == ("tags string", [("old",), (None,)])


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{keep: idd}", "there is no column 'idd'"),
        ("{kind: lift, path: nope}", "there is no column 'nope'"),
        ("{kind: explode, path: id}", "only an array can be exploded"),
        ("{kind: nest, path: buyer}", "'name' is missing"),
    ],
)
def test_a_mistake_is_refused(refusal, entry, words):
    assert words in refusal(f"kind: assemble, input: orders, columns: [{entry}]")
