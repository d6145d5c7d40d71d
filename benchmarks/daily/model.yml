environment:
  - srcdir=${project.basedir}/data/raw
  - basedir=${project.basedir}/data/output

relations:
  raw_sales:
    kind: file
    format: csv
    location: $srcdir
    options: {header: true}
    partitions: &by_day
      - {name: day, type: date, granularity: P1D}
    schema:
      fields:
        - {name: sale_id, type: long}
        - {name: store}
        - {name: product, type: int}
        - {name: quantity, type: int}
        - {name: price, type: "decimal(8,2)"}

  sales:
    kind: file
    format: parquet
    location: $basedir/sales
    partitions: *by_day
    schema: {kind: mapping, mapping: cleaned}
    checks:
      - {kind: primaryKey, columns: sale_id}
      - {kind: expression, name: positive_amount, expression: amount > 0}

  by_store:
    kind: file
    format: parquet
    location: $basedir/by_store
    partitions: *by_day
    schema: {kind: mapping, mapping: by_store}
    columns:
      - name: store
        checks:
          - {kind: values, values: [NORTH, SOUTH, EAST, WEST]}

  by_product:
    kind: file
    format: parquet
    location: $basedir/by_product
    partitions: *by_day
    schema: {kind: mapping, mapping: by_product}
    columns:
      - name: product
        checks:
          - {kind: notNull}

mappings:
  cleaned:
    kind: select
    input: {kind: relation, relation: raw_sales, partitions: {day: $day}, filter: quantity > 0}
    columns:
      sale_id: sale_id
      store: upper(store)
      product: product
      quantity: quantity
      amount: quantity * price

  sales: {kind: relation, relation: sales, partitions: {day: $day}}

  by_store:
    kind: aggregate
    input: sales
    dimensions: store
    aggregations: {sales: count(*), revenue: sum(amount)}

  by_product:
    kind: aggregate
    input: sales
    dimensions: product
    aggregations: {units: sum(quantity), revenue: sum(amount)}

targets:
  sales: {kind: relation, mapping: cleaned, relation: sales, partition: {day: $day}}
  by_store: {kind: relation, mapping: by_store, relation: by_store, partition: {day: $day}}
  by_product: {kind: relation, mapping: by_product, relation: by_product, partition: {day: $day}}

jobs:
  main:
    parameters: *by_day
    targets: [sales, by_store, by_product]
