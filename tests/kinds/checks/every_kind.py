"""A project with every kind of check, and rows that pass and that fail all of them."""

PROJECT = """
mappings:
  orders: {kind: sql, sql: "SELECT *, named_struct('zip', zip) AS address FROM VALUES ROWS t(COLUMNS)"}
  cities: {kind: sql, sql: "SELECT * FROM VALUES ('Oslo', 'NO'), ('Rome', 'IT'), (NULL, NULL) t(city, code)"}
relations:
  countries: {kind: file, location: $data/countries, schema: {fields: [{name: iso}]}}
  orders:
    kind: file
    format: parquet
    location: $data/orders
    schema:
      fields:
        - {name: id, type: int}
        - {name: city}
        - {name: country}
        - {name: amount, type: int}
        - {name: parent, type: int}
        - {name: address, type: {kind: struct, fields: [{name: zip}]}}
    columns:
      - name: ID
        checks: [{kind: notNull}, {kind: values, values: [1, 2, 3, 04]}]
      - name: city
        checks: [{kind: length, minimum: 4, maximum: 5}, {kind: foreignKey, mapping: cities}]
      - name: country
        checks:
          - {kind: foreignKey, relation: countries, column: iso}
          - {kind: notNull, filter: city IN (SELECT city FROM cities)}
      - name: amount
        checks: [{kind: range, lower: 9, upper: 100}, {kind: unique}]
      - name: parent
        checks:
          - {kind: foreignKey, relation: orders, column: id}
          - {kind: expression, expression: parent < id, filter: id = 2}
      - name: address
        columns: [{name: zip, checks: [{kind: length, length: 2, maximum: 9}, {kind: unique, filter: id < 3}]}]
    checks:
      - {kind: primaryKey, columns: [city, country]}
      - {kind: foreignKey, columns: [city, country], mapping: cities, references: [city, code]}
      - {kind: expression, expression: id > 0}
      - {kind: sql, name: verdict, query: "SELECT max(amount) <= 100 AS success, max(amount) AS top FROM __this__"}
      - kind: sql
        name: counts
        filter: city IS NOT NULL
        query: SELECT c.code IS NOT NULL AS success, count(*) FROM __this__ LEFT JOIN cities c USING (city) GROUP BY 1
targets:
  orders: {kind: relation, mapping: orders, relation: orders}
"""
COLUMNS = "id, city, country, amount, parent, zip"
# With the bounds, and with NULLs wherever they are skipped.
GOOD = [
    (1, "Oslo", "NO", 9, None, "11"),
    (2, "Rome", "IT", 100, 1, "22"),
    (3, None, None, None, 1, "22"),
    (4, None, None, None, None, None),
    (4, None, "NO", 50, 4, None),
]
BAD = [
    (1, "Oslo", "IT", 8, 7, "1"),
    (2, "Oslo", None, 101, None, "1"),
    (None, "Oslo", None, 101, 1, "333"),
    (5, "Ulm", "DE", 101, 7, None),
    (0, "Berlin", "DE", None, 2, None),
    (3, None, None, None, None, None),
    (3, None, None, None, None, None),
]
# Worked out from the rows above. Keys count values, not rows.
FAILING = {
    "ID.notNull": 1,
    "ID.values": 2,
    "city.length": 2,
    "city.foreignKey": 2,
    "country.foreignKey": 2,
    "country.notNull": 2,
    "amount.range": 4,
    "amount.unique": 1,
    "parent.foreignKey": 2,
    "parent.expression": 1,
    "address.zip.length": 3,
    "address.zip.unique": 1,
    "primaryKey": 1,
    "foreignKey": 3,
    "expression": 2,
    "verdict": None,
    "counts": 2,
}


def values(rows):
    return ", ".join(str(row).replace("None", "NULL") for row in rows)


def define(shop, rows):
    shop.put("countries/a.csv", "NO\nIT\n")
    shop.define(PROJECT.replace("ROWS", values(rows)).replace("COLUMNS", COLUMNS))


def findings(report):
    return {finding.name: finding for finding in report.findings}


def failures(report):
    return {finding.name: finding.failing for finding in report.findings if not finding.passed}
