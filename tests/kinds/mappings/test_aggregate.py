import pytest


def test_dimensions_come_first_null_is_a_group_and_the_filter_is_having(shop):
    shop.define("""
        mappings:
          m:
            kind: aggregate
            input: people
            dimensions: lower(city) AS town
            aggregations: {people: count(*), mean: avg(age)}
            partitions: 3
            filter: mean < 40
    """)
    assert shop.table("m") == (
        [("town", "string"), ("people", "bigint"), ("mean", "double")],
        [("oslo", 2, 30.0), (None, 1, 20.0)],
    )


@pytest.mark.parametrize(("dimensions", "rows"), [("[]", [(0, None)]), ("[city]", [])])
def test_empty_input_gives_a_row_only_without_dimensions(shop, dimensions, rows):
    shop.define(f"""
        mappings:
          m: {{kind: aggregate, input: nobody, dimensions: {dimensions}, aggregations: {{n: count(*), top: max(id)}}}}
    """)
    assert shop.rows("m") == rows
