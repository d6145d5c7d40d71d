import pytest


def test_updates_replace_add_and_delete(shop):
    shop.define("""
        mappings:
          changes:
            kind: values
            columns: {op: string, CITY: string, id: string}
            records: [[put, null, 7], [delete, Oslo], [put, Lima, 8], [put, Lima, 9]]
          m: {kind: update, input: people, updates: changes, keyColumn: city, filter: op = 'put'}
    """)
    assert shop.table("m") == (
        [("id", "int"), ("city", "string"), ("age", "int")],
        [(3, "Rome", 50), (7, None, None), (8, "Lima", None), (9, "Lima", None)],
    )


@pytest.mark.parametrize(("rows", "updates"), [("people", "people"), ("people", "nobody"), ("nobody", "people")])
def test_either_side_may_be_empty_or_the_other(shop, rows, updates):
    shop.define(f"mappings: {{m: {{kind: upsert, input: {rows}, updates: {updates}, keyColumns: [id, age]}}}}")
    assert shop.rows("m") == [(1, "Oslo", 30), (2, "Oslo", None), (3, "Rome", 50), (4, None, 20)]
