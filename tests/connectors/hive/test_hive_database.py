import pytest

from flow_assets.common.errors import BuildError, MissingInput
from tests.support import contents


def test_it_is_not_destroyed_over_the_files_of_an_external_table(shop, hive):
    shop.environment["db"] += "_own"
    shop.define("""
        mappings:
          m: {kind: values, columns: {id: int}, records: [1]}
        targets:
          t:
            kind: relation
            mapping: m
            relation:
              {kind: hiveTable, database: $db, table: t, external: true, format: orc, schema: {fields: [{name: id}]}}
          db: {kind: hiveDatabase, database: $db, location: $data/a b%20c}
    """)
    with pytest.raises(MissingInput, match="there is no database"):
        shop.build(phase="verify", only=["db"])
    assert list(shop.build(phase="create")) == ["db", "t"]
    shop.build()
    with pytest.raises(BuildError, match="would delete the files"):
        shop.build(phase="destroy")
    assert "t/_manifest.json" in contents(shop.data / "a b%20c")
