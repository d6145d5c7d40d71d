mappings:
  raw_customers: {kind: relation, relation: raw_customers}
  raw_products: {kind: relation, relation: raw_products}
  raw_orders: {kind: relation, relation: raw_orders}
  order_lines: {kind: relation, relation: raw_order_lines}
  rates: {kind: relation, relation: raw_rates}
  returns: {kind: relation, relation: raw_returns}
  dim_customers: {kind: relation, relation: dim_customers}
  dim_products: {kind: relation, relation: dim_products}
  fct_order_lines: {kind: relation, relation: fct_order_lines}
  fct_orders: {kind: relation, relation: fct_orders}

  current_customers:
    kind: latest
    input: raw_customers
    keyColumns: customer_id
    versionColumns: updated_at

  dim_customers_new:
    kind: select
    input: current_customers
    columns:
      customer_id: customer_id
      full_name: concat_ws(' ', trim(first_name), trim(last_name))
      email: lower(trim(email))
      email_domain: regexp_extract(lower(trim(email)), '@(.+)', 1)
      country: upper(country)
      segment: coalesce(segment, 'unknown')
      signup_date: signup_date

  dim_products_new:
    kind: select
    input: raw_products
    columns:
      product_id: product_id
      sku: sku
      name: name
      department: split(category_path, '/')[0]
      category: split(category_path, '/')[1]
      list_price: list_price
      unit_cost: unit_cost
      list_margin: round((list_price - unit_cost) / list_price, 4)
      price_band: CASE WHEN list_price < 20 THEN 'budget' WHEN list_price < 100 THEN 'standard' ELSE 'premium' END

  orders:
    kind: extend
    input: raw_orders
    columns:
      order_date: to_date(ordered_at)
      status: lower(status)
    filter: status <> 'cancelled'

  orders_with_rate:
    kind: sql
    sql: |
      SELECT o.*, coalesce(r.rate, 1) AS rate
      FROM orders o
      LEFT JOIN rates r ON r.currency = o.currency AND r.month = trunc(o.order_date, 'MM')

  fct_order_lines_new:
    kind: sql
    sql: |
      WITH priced AS (
        SELECT l.*, o.customer_id, o.order_date, round(l.quantity * l.unit_price * o.rate, 2) AS gross_amount
        FROM order_lines l
        JOIN orders_with_rate o ON o.order_id = l.order_id
      )
      SELECT
        l.order_id, l.line_number, l.customer_id, l.product_id, l.order_date, l.quantity, l.gross_amount,
        round(l.gross_amount * (1 - coalesce(l.discount, 0)), 2) AS net_amount,
        l.quantity * p.unit_cost AS cost_amount
      FROM priced l
      JOIN dim_products p ON p.product_id = l.product_id

  order_totals:
    kind: aggregate
    input: fct_order_lines
    dimensions: order_id
    aggregations:
      lines: count(*)
      units: sum(quantity)
      net_amount: sum(net_amount)
      discount_amount: sum(gross_amount - net_amount)

  fct_orders_new:
    kind: sql
    sql: |
      SELECT
        o.order_id, o.customer_id, o.ordered_at, o.order_date, o.shipped_on, o.status, o.channel,
        t.lines, t.units, t.net_amount, t.discount_amount,
        CAST(o.shipping_fee * o.rate AS decimal(10, 2)) AS shipping_amount,
        row_number() OVER history AS order_number,
        datediff(o.order_date, lag(o.order_date) OVER history) AS days_since_previous
      FROM orders_with_rate o
      JOIN order_totals t USING (order_id)
      WINDOW history AS (PARTITION BY o.customer_id ORDER BY o.ordered_at, o.order_id)
