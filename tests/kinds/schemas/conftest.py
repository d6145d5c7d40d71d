import json

import pytest


@pytest.fixture
def fields(shop):
    """Gives a schema's fields as `name type`, with `!` where one is not nullable. Needs no Spark.

    The schema, and any `document` as its file, belong to the relation `out`. The target `out` writes the mapping `m`.
    """

    def declared(schema, document=None):
        if document is not None:
            shop.write("schema.txt", document if isinstance(document, str) else json.dumps(document))
            schema += ", file: '${project.basedir}/schema.txt'"
        shop.define(f"""
            relations:
              out: {{kind: file, format: parquet, location: $data/out, schema: {{{schema}}}}}
            mappings:
              m: {{kind: values, columns: {{ID: string, city: string}}, records: [[1, Oslo], [2, null]]}}
            targets:
              out: {{kind: relation, mapping: m, relation: out}}
        """)
        columns = shop.load().scope().entity("relation", "out").declared_columns()
        return ", ".join(f"{c.name} {c.type}{'' if c.nullable else '!'}".replace("`", "") for c in columns)

    return declared
