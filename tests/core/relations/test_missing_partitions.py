"""A partition that is missing inside a range gives no short result."""

import pytest

from flow_assets.common.errors import MissingInput
from loader.errors import FlowAssetsError
from tests.build import commands


def define(shop, folders, partitions, keys="{name: day, type: int}", more="", schema="{fields: {name: n, type: int}}"):
    shop.define(f"""
        relations: {{raw: {{kind: file, location: $data/raw, partitions: [{keys}], schema: {schema}}}}}
        mappings: {{raw: {{kind: relation, relation: raw, partitions: {{{partitions}}}, {more}}}}}
    """)
    for folder in folders:
        shop.put(f"raw/{folder}/a.csv", "1\n")


@pytest.mark.parametrize(
    ("days", "more", "outcome"),
    [
        ([2, 3], "", 2),
        ([1, 4], "", "no data for day=2, day=3, between partitions that exist"),
        ([1, 4], "ifMissing: skip", 2),
        ([1, 4], "ifMissing: empty", 2),
        ([2, 3], "ifMissing: fail", "no data for day=1, day=4"),
        ([1, 2, 3, 4], "ifMissing: fail", 4),
        ([], "ifMissing: skip", "there is no data at"),
        ([], "ifMissing: empty", 0),
    ],
)
def test_if_missing(shop, days, more, outcome):
    define(shop, [f"day={day}" for day in days], "day: {start: 1, end: 5}", more=more)
    if isinstance(outcome, int):
        assert len(shop.rows("raw")) == outcome
    else:
        with pytest.raises(MissingInput, match=outcome):
            shop.rows("raw")


def test_months_run_on_into_the_next_and_have_no_impossible_days(shop):
    keys = "{name: month, type: int}, {name: day, type: int}"
    folders = ["month=2/day=27", "month=2/day=28", *(f"month=3/day={day}" for day in (27, 28))]
    define(shop, folders, "month: [2, 3], day: {start: 27, end: 32}", keys)
    assert len(shop.rows("raw")) == 4
    (shop.data / "raw/month=2/day=28/a.csv").unlink()
    with pytest.raises(MissingInput, match="no data for month=2/day=28,"):
        shop.rows("raw")


def test_names_have_no_order_and_each_has_its_own_range(shop):
    folders = ["land=CH/day=1", "land=CH/day=2", "land=NO/day=3"]
    define(shop, folders, "land: [CH, IT, NO], day: [1, 2, 3]", "{name: land}, {name: day, type: int}")
    assert len(shop.rows("raw")) == 3
    shop.put("raw/land=NO/day=1/a.csv", "1\n")
    with pytest.raises(MissingInput, match="no data for land=NO/day=2,"):
        shop.rows("raw")


def test_no_rows_need_declared_columns(shop):
    define(shop, [], "day: 1", more="ifMissing: empty", schema="null")
    with pytest.raises(FlowAssetsError, match="Give the relation a 'schema', or the mapping 'columns'"):
        shop.rows("raw")
    shop.edit("ifMissing", "columns: {n: long}, ifMissing")
    assert shop.table("raw") == ([("n", "bigint")], [])


def test_a_table_has_the_partitions_that_hold_rows_or_were_written(shop, database):
    shop.define("""
        relations:
          days:
            kind: jdbcTable
            connection: db
            table: days
            partitions: {name: day, type: date}
            schema: {fields: {name: n, type: int}}
          raw: {kind: file, location: "$data/${day}.csv", schema: {fields: {name: n, type: int}}}
        mappings:
          raw: {kind: relation, relation: raw, filter: n > 0}
          days: {kind: relation, relation: days, partitions: {day: {start: 2024-03-01, end: 2024-03-04}}}
        targets:
          days: {kind: relation, mapping: raw, relation: days, partition: {day: $day}}
          copy: {kind: relation, mapping: days, relation: {kind: file, location: $data/copy}}
        jobs:
          main: {parameters: {name: day, type: date, default: 2024-03-03}, targets: [days, copy]}
    """)
    for day, n in [(1, 1), (2, 0), (3, 3)]:
        shop.put(f"2024-03-0{day}.csv", f"{n}\n")
    for day in (1, 3):
        commands.run(shop, f"day=2024-03-0{day}", only=["days"])
    with pytest.raises(MissingInput, match="no data for day=2024-03-02,"):
        shop.rows("days")
    commands.run(shop, "day=2024-03-02", only=["days"])
    shop.put("2024-03-01.csv", "10\n")
    assert commands.build_as_planned(shop) == ["days 2024-03-01", "copy"]
    assert [n for n, _ in shop.rows("days")] == [3, 10]
