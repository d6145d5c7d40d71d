from flow_assets.documentation.layout import lay_out
from flow_assets.documentation.pages import Name


def test_a_target_that_reads_the_relation_that_it_writes_is_drawn_below_its_inputs():
    stock, read, update = Name("relation", "stock"), Name("mapping", "read"), Name("target", "update")
    drawing = lay_out({stock: [update], read: [stock], update: [read]})
    assert [box.name for box in sorted(drawing.boxes, key=lambda box: box.top)] == [stock, read, update]
    assert len(drawing.edges) == 3
