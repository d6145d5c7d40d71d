"""A cumulative table by day, with a daily table before it."""

PROJECT = """
    relations:
      raw:
        kind: file
        location: $data/raw
        pattern: $day
        partitions: &days {name: day, type: date}
        schema: &columns {fields: {name: n, type: long}}
      daily: {kind: file, format: json, location: $data/daily, partitions: *days, schema: *columns}
      total: {kind: file, format: json, location: $data/total, partitions: *days, schema: *columns}
    mappings:
      raw: {kind: relation, relation: raw, partitions: {day: $day}}
      scaled: {kind: sql, sql: "SELECT n * $factor AS n FROM raw"}
      daily: {kind: relation, relation: daily, partitions: {day: $day}}
      before: {kind: relation, relation: total, partitions: {day: "$LocalDate.addDays($day, -1)"}, ifMissing: empty}
      total: {kind: sql, sql: "SELECT sum(n) AS n FROM (SELECT n FROM before UNION ALL SELECT n FROM daily)"}
    targets:
      daily: {kind: relation, mapping: scaled, relation: daily, partition: {day: $day}}
      total: {kind: relation, mapping: total, relation: total, partition: {day: $day}}
    jobs:
      main:
        parameters: [{name: day, type: date}, {name: factor, type: int, default: 1}]
        targets: [total, daily]
"""
DAYS = FIRST, SECOND, THIRD = ["2024-03-01", "2024-03-02", "2024-03-03"]
ALL_DAYS = (f"day:start={FIRST}", "day:end=2024-03-04")


def define(shop):
    shop.define(PROJECT)
    for day in DAYS:
        shop.put(f"raw/{day}/a.csv", "1\n1\n1\n")
    return shop


def totals(shop):
    return [n for n, _ in sorted(shop.stored("total"), key=lambda row: row[1])]
