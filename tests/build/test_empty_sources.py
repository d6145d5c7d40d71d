"""Source files that hold no record do not empty a partition."""

import pytest

from flow_assets.common.errors import BuildError
from tests.support import contents

PROJECT = """
    relations:
      raw: {kind: file, location: $data/raw, options: {header: true}, schema: {fields: [{name: city}, {name: land}]}}
      out: {kind: file, format: parquet, location: $data/out}
    mappings:
      raw: {kind: relation, relation: raw}
      rows: {kind: sql, sql: SELECT * FROM raw WHERE city != 'Nowhere'}
    targets:
      out: {kind: relation, mapping: rows, relation: out}
"""
HEADER = "city,land\n"


@pytest.fixture
def shop(shop):
    shop.define(PROJECT)
    shop.put("raw/a.csv", f"{HEADER}Oslo,NO\n")
    return shop


@pytest.mark.parametrize("text", [HEADER, "", f"{HEADER}\n\n"])
def test_they_are_refused_even_by_force(shop, text):
    shop.build()
    before = contents(shop.data / "out")
    shop.put("raw/a.csv", text)
    with pytest.raises(
        BuildError, match=r"(?s)would lose its 1 row, since there is no record in .*a\.csv.*--allow-empty"
    ):
        shop.build(force=True)
    assert contents(shop.data / "out") == before


@pytest.mark.parametrize(
    ("prepare", "settings"),
    [
        (lambda shop: None, {"allow_empty": True}),
        (lambda shop: None, {"min_share": 0}),
        (lambda shop: shop.write("assets.yml", "minShare: 0"), {}),
        (lambda shop: shop.edit("mapping: rows", "mapping: rows, allowEmpty: true"), {"min_share": 0.5}),
        (lambda shop: shop.put("raw/a.csv", f"{HEADER}Nowhere,XX\n"), {}),
    ],
)
def test_unless_that_is_allowed_or_the_result_of_the_sql(shop, prepare, settings):
    shop.build()
    shop.put("raw/a.csv", HEADER)
    prepare(shop)
    assert shop.run(**settings)["out"].rows == 0


def test_what_a_build_has_left_empty_empties_its_readers(shop):
    reader = "{kind: relation, mapping: {kind: relation, relation: out}, relation: {kind: file, location: $data/next}}"
    shop.define(f"targets: {{next: {reader}}}", "next")
    shop.build()
    shop.edit("Nowhere", "Oslo")
    assert {label: report.rows for label, report in shop.run().items()} == {"out": 0, "next": 0}


def test_one_empty_file_does_not_remove_its_partition_of_a_dynamic_write(shop):
    shop.edit("$data/out", "$data/out, partitions: {name: land}")
    shop.put("raw/b.csv", f"{HEADER}Bern,CH\n")
    shop.build()
    shop.put("raw/b.csv", HEADER)
    with pytest.raises(BuildError, match=r"land=CH would lose its 1 row, since there is no record in \S*b\.csv,"):
        shop.build()
    shop.put("raw/b.csv", f"{HEADER}Rome,IT\n")
    shop.build()
    assert shop.stored("out") == [("Oslo", "NO"), ("Rome", "IT")]
