import pytest

from loader.errors import ProjectError
from tests.support import in_order

MATCHED = [("Oslo", 1, 30, "NO"), ("Oslo", 2, None, "NO")]
ONLY_LEFT = [("Rome", 3, 50, None), (None, 4, 20, None)]
ONLY_RIGHT = [("Lima", None, None, "PE"), (None, None, None, "??")]
MODES = {
    "inner": MATCHED,
    "cross": MATCHED,
    "LEFT_OUTER": MATCHED + ONLY_LEFT,
    "rightouter": MATCHED + ONLY_RIGHT,
    "outer": MATCHED + ONLY_LEFT + ONLY_RIGHT,
    "leftSemi": [row[:3] for row in MATCHED],
    "anti": [row[:3] for row in ONLY_LEFT],
}


@pytest.mark.parametrize("mode", MODES)
def test_keys_come_once_and_first_and_null_matches_nothing(shop, mode):
    shop.define(f"mappings: {{m: {{kind: join, inputs: [people, cities], columns: CITY, mode: {mode}}}}}")
    assert shop.rows("m") == in_order(MODES[mode])


@pytest.mark.parametrize("mode", MODES)
def test_a_condition_finds_the_same_rows(shop, mode):
    shop.define(f"""
        mappings:
          joined: {{kind: join, inputs: [people, cities], condition: people.city = cities.city, mode: {mode}}}
          m: {{kind: select, input: joined, columns: {{id: people.id}}}}
    """)
    assert shop.rows("m") == in_order(row[1:2] for row in MODES[mode])


def test_a_condition_wins_over_columns_and_keeps_both_sides_even_of_one_origin(shop):
    shop.define("""
        mappings:
          next: {kind: filter, input: people, condition: id > 1}
          m:
            kind: join
            inputs: [people, next]
            columns: id
            condition: people.id + 1 = next.id
            filter: people.id > 2
    """)
    assert shop.rows("m") == [(3, "Rome", 50, 4, None, 20), (4, None, 20, None, None, None)]


def test_many_inputs_fold_from_the_left_and_an_empty_one_gives_nulls(shop):
    shop.define("mappings: {m: {kind: join, inputs: [cities, people, nobody], columns: city, filter: country = 'PE'}}")
    assert shop.rows("m") == [("Lima", "PE", None, None, None, None)]


def test_without_keys_all_rows_pair_up_and_a_mapping_in_the_filter_is_not_joined(shop):
    shop.define("""
        mappings:
          m: {kind: join, inputs: [people, cities], mode: cross, filter: NOT EXISTS (SELECT 1 FROM nobody)}
    """)
    assert len(shop.rows("m")) == 12


def test_a_condition_needs_two_inputs(shop):
    shop.define("mappings: {m: {kind: join, inputs: [people, cities, nobody], condition: 'true'}}")
    with pytest.raises(ProjectError, match="exactly two"):
        shop.rows("m")
