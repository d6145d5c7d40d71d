mappings:
  customer_value: {kind: relation, relation: customer_value}

  customer_value_new:
    kind: sql
    sql: |
      WITH totals AS (
        SELECT
          customer_id, min(order_date) AS first_order_date, max(order_date) AS last_order_date, count(*) AS orders,
          sum(net_amount) AS lifetime_value, avg(net_amount) AS average_order_value,
          avg(days_since_previous) AS days_between_orders
        FROM fct_orders
        GROUP BY customer_id
      ),
      scored AS (
        SELECT
          t.*, c.country, datediff(DATE '$as_of', t.last_order_date) AS days_inactive,
          ntile(5) OVER (PARTITION BY c.country ORDER BY t.lifetime_value, t.customer_id) AS value_quintile
        FROM totals t
        JOIN dim_customers c ON c.customer_id = t.customer_id
      )
      SELECT
        *,
        CASE
          WHEN value_quintile = 5 AND days_inactive <= 90 THEN 'champion'
          WHEN orders = 1 THEN 'one-off'
          WHEN days_inactive > 180 THEN 'at risk'
          ELSE 'regular'
        END AS tier
      FROM scored

  cohort_retention_new:
    kind: sql
    sql: |
      WITH activity AS (
        SELECT DISTINCT o.customer_id, trunc(v.first_order_date, 'MM') AS cohort, trunc(o.order_date, 'MM') AS month
        FROM fct_orders o
        JOIN customer_value v ON v.customer_id = o.customer_id
      ),
      counted AS (
        SELECT cohort, CAST(months_between(month, cohort) AS int) AS months_since, count(*) AS active_customers
        FROM activity
        GROUP BY 1, 2
      )
      SELECT
        c.*, s.active_customers AS cohort_size,
        round(100.0 * c.active_customers / s.active_customers, 1) AS retention_percent
      FROM counted c
      JOIN counted s ON s.cohort = c.cohort AND s.months_since = 0

  lapsed_customers_new:
    kind: sql
    description: Good customers who have not ordered for three months, for a mailing.
    sql: |
      SELECT c.customer_id, c.full_name, c.email, c.country, v.lifetime_value, v.last_order_date
      FROM dim_customers c
      JOIN customer_value v ON v.customer_id = c.customer_id
      WHERE c.email IS NOT NULL
        AND v.lifetime_value > (SELECT avg(lifetime_value) FROM customer_value)
        AND NOT EXISTS (
          SELECT 1 FROM fct_orders o
          WHERE o.customer_id = c.customer_id AND o.order_date >= add_months(DATE '$as_of', -3)
        )
