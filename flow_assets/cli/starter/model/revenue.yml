# Override a variable with: flow-assets -D basedir=... job build
environment:
  - basedir=${project.basedir}/output

# Relations are the places that hold data.
relations:
  orders:
    kind: file
    format: csv
    location: ${project.basedir}/input/orders.csv
    options:
      header: true
    schema:
      kind: inline
      fields:
        - {name: id, type: integer}
        - {name: city, type: string}
        - {name: amount, type: "decimal(12,2)"}

  revenue:
    kind: file
    format: parquet
    location: $basedir/revenue
    # Rows with a NULL or a repeated city are never published.
    schema:
      kind: inline
      primaryKey: city
      fields:
        - {name: city, type: string, nullable: false}
        - {name: revenue, type: "decimal(22,2)"}

# Mappings read and transform rows.
mappings:
  orders:
    kind: relation
    relation: orders

  revenue:
    kind: sql
    sql: SELECT city, sum(amount) AS revenue FROM orders GROUP BY city

# A target writes a mapping's rows to a relation.
targets:
  revenue:
    kind: relation
    mapping: revenue
    relation: revenue

jobs:
  main:
    targets:
      - revenue
