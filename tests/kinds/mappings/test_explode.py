ITEMS = (
    "kind: explode, input: orders, array: items, flatten: true, naming: camelCase,"
    " outerColumns: {keep: [id, items], rename: {who: buyer.fullName}}, innerColumns: {rename: {what: article}}"
)


def test_outer_columns_come_before_the_members_and_a_rename_adds_a_copy(result):
    assert result(ITEMS) == (
        "id int, who string, article string, sizeN int, what string",
        [(1, "Ann", "jam", 1, "jam"), (1, "Ann", "tea", 2, "tea")],
    )


def test_the_extra_output_has_the_element_whole(result):
    assert result(ITEMS, "explode") == (
        "id int, who string, items struct<article:string,size:struct<n:int>>",
        [(1, "Ann", ("jam", (1,))), (1, "Ann", ("tea", (2,)))],
    )


def test_a_plain_element_is_named_after_the_array(result):
    assert result("kind: explode, input: orders, array: tags, outerColumns: {drop: [buyer, items]}") == (
        "id int, tags string",
        [(1, "new"), (1, None), (3, "old")],
    )


def test_an_array_may_be_a_member_of_a_struct(shop, result):
    query = "SELECT named_struct('n', 1, 'list', array(named_struct('a', 2, 'b', 3))) AS s"
    shop.define(f'mappings: {{deep: {{kind: sql, sql: "{query}"}}}}', module="more")
    definition = "kind: explode, input: deep, array: s.list, innerColumns: {drop: a}"
    assert result(definition) == ("s struct<n:int>, b int", [((1,), 3)])
