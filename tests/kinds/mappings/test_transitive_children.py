def test_each_parent_gets_all_descendants_through_cycles_and_past_nulls(shop):
    shop.define("""
        mappings:
          links:
            kind: values
            columns: {note: string, child: int, parent: int}
            records: [[a, 2, 1], [b, 2, 1], [c, 3, 2], [d, 4, 3], [e, 3, 4], [f, 9, null]]
          m: &m {kind: transitiveChildren, input: links, parentColumns: parent, childColumns: child}
          strict: {<<: *m, includeSelf: false}
          none: {kind: transitiveChildren, input: nobody, parentColumns: [city, id], childColumns: [city, age]}
    """)
    pairs = [(1, 2), (1, 3), (1, 4), (2, 3), (2, 4), (3, 3), (3, 4), (4, 3), (4, 4)]
    assert shop.table("strict") == ([("parent", "int"), ("child", "int")], pairs)
    assert shop.rows("m") == sorted([*pairs, (1, 1), (2, 2), (9, 9)])
    assert shop.rows("none") == []


def test_a_mistake_is_refused_without_spark(early_refusal):
    definition = "kind: transitiveChildren, input: people, parentColumns: id, childColumns: [id, age]"
    assert "names 1 and" in early_refusal(definition)
