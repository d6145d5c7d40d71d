from tests.kinds.targets.people import with_people


def test_prints_the_count_on_every_build(shop, capsys):
    with_people(shop, "targets: {all: {kind: count, mapping: people}, none: {kind: count, mapping: nobody}}")
    shop.build()
    assert shop.build() == {"all": "built", "none": "built"}
    assert capsys.readouterr().out == "Mapping 'people' contains 2 records\nMapping 'nobody' contains 0 records\n" * 2
