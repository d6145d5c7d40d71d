environment:
  - srcdir=${project.basedir}/data/raw
  - basedir=${project.basedir}/data/marts
  # The day on which the reports look back.
  - as_of=2025-01-01

targets:
  dim_customers: {kind: relation, mapping: dim_customers_new, relation: dim_customers}
  dim_products: {kind: relation, mapping: dim_products_new, relation: dim_products}
  fct_order_lines: {kind: relation, mapping: fct_order_lines_new, relation: fct_order_lines}
  fct_orders: {kind: relation, mapping: fct_orders_new, relation: fct_orders}
  daily_sales: {kind: relation, mapping: daily_sales_new, relation: daily_sales}
  monthly_category_sales: {kind: relation, mapping: monthly_category_sales_new, relation: monthly_category_sales}
  customer_value: {kind: relation, mapping: customer_value_new, relation: customer_value}
  cohort_retention: {kind: relation, mapping: cohort_retention_new, relation: cohort_retention}
  top_products: {kind: relation, mapping: top_products_new, relation: top_products}
  product_returns: {kind: relation, mapping: product_returns_new, relation: product_returns}
  shipping_performance: {kind: relation, mapping: shipping_performance_new, relation: shipping_performance}
  lapsed_customers: {kind: relation, mapping: lapsed_customers_new, relation: lapsed_customers}

jobs:
  main:
    description: Builds all marts.
    targets:
      - dim_customers
      - dim_products
      - fct_order_lines
      - fct_orders
      - daily_sales
      - monthly_category_sales
      - customer_value
      - cohort_retention
      - top_products
      - product_returns
      - shipping_performance
      - lapsed_customers
