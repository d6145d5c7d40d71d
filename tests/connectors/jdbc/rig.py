"""A project that writes rows from a CSV file to a table, for the tests that vary only the target."""

from flow_assets.core.runtime import Progress


class Before(Progress):
    """Calls `action` each time that a build comes to the phase."""

    def __init__(self, name, action):
        self._name, self._action = name, action

    def phase(self, report, name):
        if name == self._name:
            self._action()


def define_items(shop, target="", table="partitions: {name: part}"):
    """The table `items` has `id`, `code` and `part`. The job's argument is `$p`."""
    fields = "{name: id, type: int}, {name: code}" + ("" if "partitions" in table else ", {name: part}")
    kind = "" if "kind:" in target else "kind: relation, "
    shop.define(f"""
        relations:
          raw:
            kind: file
            location: $data/raw.csv
            schema: {{fields: [{{name: id, type: int}}, {{name: code}}, {{name: part}}]}}
          items: {{kind: jdbcTable, connection: db, table: items, schema: {{fields: [{fields}]}}, {table}}}
        mappings:
          raw: {{kind: relation, relation: raw}}
        targets:
          items: {{{kind}mapping: raw, relation: items, {target}}}
        jobs:
          main: {{parameters: [{{name: p, default: a}}], targets: items}}
    """)


def write(shop, rows, *arguments, **options):
    shop.put("raw.csv", "".join(f"{row}\n" for row in rows.split()))
    return shop.build(*arguments, **options)


def rows_of(database, table="items"):
    return sorted(database.run(f"SELECT * FROM {table}"), key=repr)
