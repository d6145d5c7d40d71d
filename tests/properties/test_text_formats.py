"""Random values, written to a text format by one target and read by the next, come out as they went in."""

import csv
import io
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow
from pyarrow import parquet

PIECES = [*"a ,;\t\"'\\#=-@é😀\n\r", "\r\n", '""', "null", "NA", "1.234", "007", ", "]
TYPES = {
    "id": ("int", pyarrow.int32()),
    "first": ("string", pyarrow.string()),
    "whole": ("bigint", pyarrow.int64()),
    "real": ("double", pyarrow.float64()),
    "exact": ("decimal(30,12)", pyarrow.decimal128(30, 12)),
    "day": ("date", pyarrow.date32()),
    "moment": ("timestamp", pyarrow.timestamp("us", "UTC")),
    "truth": ("boolean", pyarrow.bool_()),
    "last": ("string", pyarrow.string()),
}
FIELDS = ", ".join(f'{{name: {name}, type: "{kind}"}}' for name, (kind, _) in TYPES.items())
WAYS = {
    "csv": "kind: file, options: {header: true}",
    "dialect": """kind: file, options: {sep: ;, quote: "'", nullValue: none, escapeFormulas: true}""",
    "local": "kind: local, options: {header: true}",
    "json": "kind: file, format: json",
}


def random_row(chance, number):
    def text():
        return "".join(chance.choices(PIECES, k=chance.randrange(5)))

    values = [
        text(),
        chance.randrange(-(2**63), 2**63),
        chance.choice([chance.uniform(-1, 1) * 10 ** chance.randrange(-300, 300), float("inf"), 0.1]),
        Decimal(chance.randrange(-(10 ** (digits := chance.randrange(1, 28))), 10**digits)).scaleb(-12),
        date(1600, 1, 1) + timedelta(chance.randrange(300_000)),
        datetime(1900, 1, 1, tzinfo=UTC) + timedelta(microseconds=chance.randrange(10**16)),
        chance.random() < 0.5,
        text(),
    ]
    return dict(zip(TYPES, [number, *(value if chance.random() < 0.85 else None for value in values)], strict=True))


def test_random_values_survive_each_text_format(shop):
    chance = random.Random(15)
    rows = [random_row(chance, number) for number in range(400)]
    schema = pyarrow.schema([(name, kind) for name, (_, kind) in TYPES.items()])
    parquet.write_table(pyarrow.Table.from_pylist(rows, schema), shop.data / "in.parquet")
    for name, keys in WAYS.items():
        shop.define(
            f"""
            relations:
              {name}: {{{keys}, location: $data/{name}, schema: {{fields: [{FIELDS}]}}}}
            mappings:
              from_{name}: {{kind: relation, relation: {name}}}
            targets:
              {name}: {{kind: relation, mapping: source, relation: {name}}}
            """,
            name,
        )
    shop.define("""
        mappings:
          source: {kind: relation, relation: {kind: file, format: parquet, location: $data/in.parquet}}
        """)
    shop.build()
    expected = shop.rows("source")
    assert len(expected) == len(rows)
    for name in WAYS:
        assert shop.rows(f"from_{name}") == expected, name

    # Another program reads the same texts, and so do we where nothing shows that the file is ours.
    content = (shop.data / "local").read_bytes()
    cells = [(row[1], row[-1]) for row in csv.reader(io.StringIO(content.decode(), newline=""))]
    assert cells[1:] == [(row["first"] or "", row["last"] or "") for row in rows]
    shop.put("copy.csv", content)
    shop.edit("$data/local", "$data/copy.csv", "model/local.yml")
    assert shop.rows("from_local") == [tuple(None if cell == "" else cell for cell in row) for row in expected]
