mappings:
  daily_sales_new:
    kind: sql
    sql: |
      WITH days AS (
        SELECT
          order_date, channel, count(*) AS orders, count(DISTINCT customer_id) AS customers,
          sum(CASE WHEN order_number = 1 THEN 1 ELSE 0 END) AS new_customers,
          sum(net_amount) AS revenue, round(avg(net_amount), 2) AS average_order_value
        FROM fct_orders
        GROUP BY order_date, channel
      )
      SELECT
        *,
        dayofweek(order_date) IN (1, 7) AS is_weekend,
        avg(revenue) OVER (PARTITION BY channel ORDER BY order_date ROWS BETWEEN 6 PRECEDING AND CURRENT ROW) AS revenue_7d,
        sum(revenue) OVER (PARTITION BY channel, year(order_date) ORDER BY order_date) AS revenue_ytd
      FROM days

  lines_with_product:
    kind: join
    mode: inner
    inputs: [fct_order_lines, dim_products]
    columns: product_id

  monthly_category_sales_new:
    kind: sql
    sql: |
      WITH months AS (
        SELECT
          date_format(order_date, 'yyyy-MM') AS month, department, category,
          sum(quantity) AS units, sum(net_amount) AS revenue, sum(net_amount - cost_amount) AS margin
        FROM lines_with_product
        GROUP BY 1, 2, 3
      )
      SELECT
        *,
        round(100 * margin / nullif(revenue, 0), 1) AS margin_percent,
        revenue / sum(revenue) OVER (PARTITION BY month) AS revenue_share,
        revenue / lag(revenue) OVER (PARTITION BY department, category ORDER BY month) - 1 AS growth
      FROM months

  top_products_new:
    kind: sql
    sql: |
      SELECT ranked.*, p.name
      FROM (
        SELECT *, rank() OVER (PARTITION BY country, quarter ORDER BY revenue DESC) AS revenue_rank
        FROM (
          SELECT
            c.country, concat(year(l.order_date), '-Q', quarter(l.order_date)) AS quarter, l.product_id,
            sum(l.net_amount) AS revenue
          FROM fct_order_lines l
          JOIN dim_customers c ON c.customer_id = l.customer_id
          GROUP BY 1, 2, 3
        ) sales
      ) ranked
      JOIN dim_products p ON p.product_id = ranked.product_id
      WHERE revenue_rank <= 10

  product_returns_new:
    kind: sql
    sql: |
      SELECT
        l.product_id, count(*) AS lines_sold, count(r.order_id) AS lines_returned,
        count(r.order_id) / count(*) AS return_rate,
        count(*) FILTER (WHERE r.reason = 'damaged') AS lines_damaged,
        sum(if(r.order_id IS NULL, 0, l.net_amount)) AS refunded,
        avg(datediff(r.returned_on, l.order_date)) AS days_to_return
      FROM fct_order_lines l
      LEFT JOIN returns r ON r.order_id = l.order_id AND r.line_number = l.line_number
      WHERE l.product_id IN (SELECT product_id FROM dim_products WHERE department <> 'Digital')
      GROUP BY l.product_id
      HAVING count(*) >= 5

  shipments:
    kind: extend
    input: {kind: join, mode: inner, inputs: [fct_orders, dim_customers], columns: customer_id}
    columns:
      week: CAST(date_trunc('week', ordered_at) AS date)
      days_to_ship: datediff(shipped_on, order_date)
      promised_on: date_add(order_date, if(segment = 'business', 2, 4))
    filter: shipped_on IS NOT NULL

  shipping_performance_new:
    kind: aggregate
    input: shipments
    dimensions: [week, country]
    aggregations:
      shipped_orders: count(*)
      late_orders: count_if(shipped_on > promised_on)
      average_days: round(avg(days_to_ship), 2)
      longest_days: max(days_to_ship)
      shipping_revenue: sum(shipping_amount)
