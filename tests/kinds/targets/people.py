"""The rows that the tests of targets write."""

PEOPLE = """
    relations:
      people:
        kind: file
        format: json
        location: $data/people.json
        schema: {fields: [{name: id, type: int}, {name: name, type: string}]}
    mappings:
      people: {kind: relation, relation: people}
      nobody: {kind: filter, input: people, condition: id < 0}
"""
ROWS = [(1, "O'Hara, Zoë"), (2, None)]


def with_people(shop, yaml):
    shop.put("people.json", '{"id": 1, "name": "O\'Hara, Zoë"}\n{"id": 2}\n')
    shop.define(PEOPLE, "people")
    shop.define(yaml)
