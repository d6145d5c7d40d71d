def test_structs_are_expanded_in_place_and_arrays_stay_whole(result):
    assert result("kind: flatten, input: orders, filter: buyer_home_city IS NULL") == (
        "id int, buyer_fullName string, buyer_home_city string, buyer_home_zip int,"
        " items array<struct<article:string,size:struct<n:int>>>, tags array<string>",
        [(2, "Bob", None, 7, [], None), (3, None, None, None, None, ["old"])],
    )


def test_the_naming_joins_the_segments(result):
    columns, _ = result("kind: flatten, input: orders, naming: camelCase")
    assert columns.startswith("id int, buyerFullName string, buyerHomeCity string")
