def test_one_row_stays_for_each_key_also_a_nested_or_null_one(shop, planned):
    shop.define("""
        mappings:
          nested: {kind: sql, sql: "SELECT struct(city) AS home FROM people, range(2)"}
          m: {kind: deduplicate, input: nested, columns: HOME.city}
          whole: {kind: deduplicate, input: nested}
          by_city: {kind: deduplicate, input: people, columns: city}
          none: {kind: deduplicate, input: nobody, columns: city}
    """)
    for name in ("m", "whole"):
        assert sorted(str(home.city) for (home,) in planned(name).collect()) == ["None", "Oslo", "Rome"]
    assert [row[1] for row in shop.rows("by_city")] == ["Oslo", "Rome", None]
    assert shop.rows("none") == []
