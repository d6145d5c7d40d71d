import pytest

from tests.kinds.targets.people import with_people


@pytest.mark.parametrize(
    ("fields", "printed"),
    [
        ("input: {kind: mapping, mapping: people}", 'id,name\n1,"O\'Hara, Zoë"\n2,\n'),
        ("input: {kind: mapping, mapping: nobody}", "id,name\n"),
        ("input: {kind: relation, relation: people}, limit: 1, columns: [id], header: false", "1\n"),
        ("input: {kind: file, format: json, location: $data/people.json}, columns: id, csv: false", "id\n--\n 1\n 2\n"),
        ("input: {kind: values, columns: {a: int, b: string}, records: [[1, x], [2]]}", "a,b\n1,x\n2,\n"),
        ("input: {kind: values, schema: {fields: [{name: a, type: int}]}}", "a\n"),
    ],
)
def test_prints_each_kind_of_dataset(shop, capsys, fields, printed):
    with_people(shop, f"targets: {{show: {{kind: console, {fields}}}}}")
    assert shop.build() == {"show": "built"}
    assert capsys.readouterr().out == printed
