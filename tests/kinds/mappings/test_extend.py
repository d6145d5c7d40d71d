import pytest

from loader.errors import ProjectError


def test_replaces_in_place_and_applies_a_named_sibling_first(shop):
    shop.define("""
        mappings:
          m:
            kind: extend
            input: people
            columns:
              label: concat(town, '/', age)
              town: upper(city)
              age: age + 1
            filter: id IN (1, 4)
    """)
    columns, rows = shop.table("m")
    assert [name for name, _ in columns] == ["id", "city", "age", "town", "label"]
    assert rows == [(1, "Oslo", 31, "OSLO", "OSLO/31"), (4, None, 21, None, None)]


def test_a_text_or_function_that_is_spelled_like_a_sibling_is_no_reference(shop):
    shop.define("""
        mappings:
          m: {kind: extend, input: people, columns: {a: "upper('upper')", upper: lower(a)}, filter: id = 1}
    """)
    assert shop.rows("m") == [(1, "Oslo", 30, "UPPER", "upper")]


def test_a_swap_is_refused(shop):
    shop.define("mappings: {m: {kind: extend, input: people, columns: {id: age, age: id}}}")
    with pytest.raises(ProjectError, match="id -> age -> id"):
        shop.rows("m")
