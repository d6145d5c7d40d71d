from loader.catalog import Catalog
from tests.loader.mistakes import mistakes

PROJECT = """
    mappings:
      rows: {kind: sql, sql: "SELECT * FROM VALUES (1), (NULL) AS t(n)"}
    relations:
      all: {kind: file, format: parquet, location: $data/all, partitions: {name: part, type: string}}
    targets:
      export: {kind: relation, mapping: rows, relation: all, partition: {part: $side$year}}
      north: {kind: template, target: export, environment: side=n, after: south}
      south: {kind: template, target: export, environment: [side=s, "year=${year}0"]}
    jobs:
      main: {parameters: {name: year, type: int, default: 2013}, targets: [north, south]}
"""


def test_each_copy_is_a_target_of_its_own(shop):
    shop.define(PROJECT)
    assert mistakes(shop) == []
    assert list(Catalog(shop.load()).assets) == ["south", "north"]
    assert shop.build(force=True) == {"south 2013": "built", "north 2013": "built"}
    assert shop.stored("all") == [(1, "n2013"), (1, "s20130"), (None, "n2013"), (None, "s20130")]
    assert set(shop.build().values()) == {"skipped"}
