import pytest

from loader.errors import ProjectError
from tests.loader.mistakes import mistakes

CARRYING = """
relations:
  readings:
    kind: file
    location: $data/readings.csv
    schema: {fields: [{name: sensor}, {name: at, type: int}]}
  current:
    kind: file
    format: parquet
    location: $data/current
    partitions: [{name: site}]
    schema: {fields: [{name: sensor, nullable: false}, {name: at, type: int}]}
mappings:
  readings: {kind: relation, relation: readings}
  before: {kind: previous, relation: current, partition: {site: $site}}
  both: {kind: union, inputs: [before, readings]}
  newest: {kind: latest, input: both, keyColumns: sensor, versionColumns: at}
targets:
  current: {kind: relation, mapping: newest, relation: current, partition: {site: $site}}
jobs:
  main: {parameters: [{name: site, default: north}], targets: current}
"""


def test_a_target_carries_rows_over_from_its_own_partition(shop):
    shop.define(CARRYING)
    shop.put("readings.csv", "a,1\nb,5\n")
    shop.build()
    shop.put("readings.csv", "b,4\nc,2\na,30\n")
    assert shop.build() == {"current north": "built"}
    assert shop.build() == {"current north": "skipped"}
    shop.put("readings.csv", "z,9\n")
    shop.build("site=south")
    assert shop.stored("current") == [("a", 30, "north"), ("b", 5, "north"), ("c", 2, "north"), ("z", 9, "south")]

    (file,) = (shop.data / "current" / "site=north").glob("*.parquet")
    file.unlink()
    assert file.name in str(shop.run()["current north"].error)
    shop.build(phase="truncate")
    shop.build()
    assert shop.stored("current", site="north") == [("z", 9, "north")]


def test_it_is_carried_over_in_a_table_too(shop, new_database):
    new_database("postgresql").connect(shop)
    shop.define(CARRYING)
    shop.edit(
        "kind: file\n    format: parquet\n    location: $data/current",
        "kind: jdbcTable\n    connection: db\n    table: t",
    )
    shop.build(phase="create")
    for text in ("a,1\n", "bb,2\n"):
        shop.put("readings.csv", text)
        shop.build()
    assert shop.stored("current") == [("a", 1, "north"), ("bb", 2, "north")]


@pytest.mark.parametrize(
    "other", ["relation: readings", "relation: current", "relation: current, partition: {site: x}"]
)
def test_it_is_no_way_to_read_without_a_dependency(shop, other):
    shop.define(CARRYING)
    shop.edit("previous, relation: current, partition: {site: $site}", f"previous, {other}")
    (mistake,) = mistakes(shop)
    assert "target 'current' uses it, and writes somewhere else" in str(mistake)


def test_the_relation_has_to_declare_its_columns(shop):
    shop.define("mappings: {before: {kind: previous, relation: {kind: file, location: $data/x}}}")
    with pytest.raises(ProjectError, match="declares no columns"):
        shop.rows("before")
