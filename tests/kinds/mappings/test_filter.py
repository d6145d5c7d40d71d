import pytest


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        pytest.param("age < 40", [1, 4], id="null is not true"),
        pytest.param("city = 1", [], id="ansi mode is off"),
        pytest.param("city IN (SELECT city FROM cities)", [1, 2], id="subquery on a mapping"),
        pytest.param("EXISTS (SELECT 1 FROM cities WHERE cities.country = 'PE' AND id = 3)", [3], id="correlated"),
        pytest.param("age > (SELECT avg(age) FROM people)", [3], id="subquery on the input itself"),
    ],
)
def test_keeps_the_rows_that_the_condition_is_true_for(shop, condition, ids):
    shop.define(f'mappings: {{m: {{kind: filter, input: people, condition: "{condition}"}}}}')
    assert [row[0] for row in shop.rows("m")] == ids
