relations:
  daily_sales:
    kind: file
    format: parquet
    location: $basedir/daily_sales
    schema: {kind: mapping, mapping: daily_sales_new}
    checks:
      - {kind: primaryKey, columns: [order_date, channel]}
      - {kind: sql, name: not_empty, query: "SELECT count(*) > 0 AS success FROM __this__"}

  monthly_category_sales:
    kind: file
    format: parquet
    location: $basedir/monthly_category_sales
    schema: {kind: mapping, mapping: monthly_category_sales_new}
    checks:
      - {kind: primaryKey, columns: [month, department, category]}
      - {kind: expression, name: share_in_range, expression: revenue_share BETWEEN 0 AND 1}

  customer_value:
    kind: file
    format: parquet
    location: $basedir/customer_value
    schema: {kind: mapping, mapping: customer_value_new}
    checks:
      - {kind: primaryKey, columns: customer_id}
      - {kind: expression, name: dates_in_order, expression: first_order_date <= last_order_date}

  cohort_retention:
    kind: file
    format: parquet
    location: $basedir/cohort_retention
    schema: {kind: mapping, mapping: cohort_retention_new}
    checks:
      - {kind: primaryKey, columns: [cohort, months_since]}
      - {kind: expression, name: within_cohort, expression: active_customers <= cohort_size}

  top_products:
    kind: file
    format: parquet
    location: $basedir/top_products
    schema: {kind: mapping, mapping: top_products_new}
    checks:
      - {kind: primaryKey, columns: [country, quarter, product_id]}
      - {kind: expression, name: has_revenue, expression: revenue > 0}

  product_returns:
    kind: file
    format: parquet
    location: $basedir/product_returns
    schema: {kind: mapping, mapping: product_returns_new}
    checks:
      - {kind: primaryKey, columns: product_id}
      - {kind: expression, name: few_returns, expression: return_rate < 0.5, severity: warn}

  shipping_performance:
    kind: file
    format: parquet
    location: $basedir/shipping_performance
    schema: {kind: mapping, mapping: shipping_performance_new}
    checks:
      - {kind: primaryKey, columns: [week, country]}
      - {kind: expression, name: late_within_shipped, expression: late_orders <= shipped_orders}

  lapsed_customers:
    kind: file
    format: parquet
    location: $basedir/lapsed_customers
    schema: {kind: mapping, mapping: lapsed_customers_new}
    checks:
      - {kind: primaryKey, columns: customer_id}
      - {kind: expression, name: reachable, expression: email IS NOT NULL}
