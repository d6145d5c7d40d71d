def test_a_null_version_loses_and_the_filter_can_remove_a_key(shop):
    shop.define("""
        mappings:
          m: &m {kind: latest, keyColumns: city, versionColumns: [age, id], filter: id != 3, input: people}
          none: {<<: *m, input: nobody}
    """)
    assert shop.rows("m") == [(1, "Oslo", 30), (4, None, 20)]
    assert shop.rows("none") == []


def test_a_mistake_is_refused_without_spark(early_refusal):
    assert "is empty" in early_refusal("kind: latest, input: people, keyColumns: id, versionColumns: []")
