"""Shapes of project that Flowman's manual shows."""

import pytest

from loader.errors import ProjectError


def test_a_mandatory_date_and_a_variable_derived_from_it(shop):
    shop.define("""
        relations:
          days: {kind: file, format: parquet, location: $data/days, partitions: {name: processing_date}}
        mappings:
          span: {kind: sql, sql: "SELECT '$processing_date' AS first, '$next_date' AS next"}
        targets:
          days: {kind: relation, relation: days, mapping: span, partition: {processing_date: $processing_date}}
        jobs:
          main:
            parameters: {name: processing_date, type: string}
            environment: next_date=$Date.parse($processing_date).plusDays(1)
            targets: days
        """)
    with pytest.raises(ProjectError, match="the parameter 'processing_date' has no value"):
        shop.build()
    assert shop.build("processing_date=2020-02-29") == {"days 2020-02-29": "built"}
    assert shop.stored("days") == [("2020-02-29", "2020-03-01", "2020-02-29")]


def test_a_range_of_years_into_an_unpartitioned_relation_through_a_union(shop):
    for year in range(2010, 2014):
        shop.put(f"yearly/year={year}/a.csv", f"{year % 10}\n")
    shop.define("""
        environment: [start_year=2011, end_year=2013]
        relations:
          yearly:
            kind: file
            location: $data/yearly
            partitions: {name: year, type: int}
            schema: {fields: {name: n, type: int}}
          together: {kind: file, format: parquet, location: $data/together}
        mappings:
          span: {kind: relation, relation: yearly, partitions: {year: {start: $start_year, end: $end_year}}}
          oldest: {kind: relation, relation: yearly, partitions: {year: 2010}}
          both: {kind: sql, sql: SELECT * FROM span UNION ALL SELECT * FROM oldest}
        targets:
          together: {kind: relation, relation: together, mapping: both}
        """)
    assert shop.build() == {"together": "built"}
    assert shop.stored("together") == [(0, 2010), (1, 2011), (2, 2012)]
    shop.put("yearly/year=2013/b.csv", "9\n")
    assert shop.build() == {"together": "skipped"}
    shop.put("yearly/year=2012/b.csv", "9\n")
    assert shop.build() == {"together": "built"}
