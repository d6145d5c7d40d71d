relations:
  dim_customers:
    kind: file
    format: parquet
    location: $basedir/dim_customers
    schema: {kind: mapping, mapping: dim_customers_new}
    columns:
      - name: email
        checks:
          - {kind: expression, expression: "email LIKE '%@%.%'", filter: email IS NOT NULL}
      - name: segment
        checks:
          - {kind: values, values: [consumer, business, unknown]}
    checks:
      - {kind: primaryKey, columns: customer_id}

  dim_products:
    kind: file
    format: parquet
    location: $basedir/dim_products
    schema: {kind: mapping, mapping: dim_products_new}
    columns:
      - name: sku
        checks: [{kind: notNull}, {kind: unique}]
    checks:
      - {kind: primaryKey, columns: product_id}

  fct_order_lines:
    kind: file
    description: One row for each line of an order that was not cancelled. Money is in euros.
    format: parquet
    location: $basedir/fct_order_lines
    schema:
      fields:
        - {name: order_id, type: long, nullable: false}
        - {name: line_number, type: int, nullable: false}
        - {name: customer_id, type: long, nullable: false}
        - {name: product_id, type: int, nullable: false}
        - {name: order_date, type: date, nullable: false}
        - {name: quantity, type: int}
        - {name: gross_amount, type: "decimal(14,2)"}
        - {name: net_amount, type: "decimal(14,2)", nullable: false}
        - {name: cost_amount, type: "decimal(14,2)"}
    columns:
      - name: quantity
        checks:
          - {kind: range, lower: 1, upper: 100}
      - name: product_id
        checks:
          - {kind: foreignKey, relation: dim_products}
    checks:
      - {kind: primaryKey, columns: [order_id, line_number]}
      - {kind: expression, name: discount_within_price, expression: net_amount BETWEEN 0 AND gross_amount}

  fct_orders:
    kind: file
    format: parquet
    location: $basedir/fct_orders
    schema: {kind: mapping, mapping: fct_orders_new}
    columns:
      - name: customer_id
        checks:
          - {kind: foreignKey, relation: dim_customers}
      - name: status
        checks:
          - {kind: values, values: [open, shipped, delivered]}
    checks:
      - {kind: primaryKey, columns: order_id}
      - {kind: expression, name: shipped_after_order, expression: shipped_on >= order_date, filter: shipped_on IS NOT NULL}
