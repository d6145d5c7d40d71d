relations:
  raw_customers:
    kind: file
    description: The CRM's export, with a row for each change of a customer.
    format: csv
    location: $srcdir/customers
    options: {header: true}
    schema:
      fields:
        - {name: customer_id, type: long}
        - {name: first_name}
        - {name: last_name}
        - {name: email}
        - {name: country}
        - {name: segment}
        - {name: signup_date, type: date}
        - {name: updated_at, type: timestamp}

  raw_products:
    kind: file
    format: csv
    location: $srcdir/products
    options: {header: true}
    schema:
      fields:
        - {name: product_id, type: int}
        - {name: sku}
        - {name: name}
        - {name: category_path, description: Such as Home/Kitchen.}
        - {name: list_price, type: "decimal(10,2)"}
        - {name: unit_cost, type: "decimal(10,2)"}

  raw_rates:
    kind: file
    description: What one unit of a currency is worth in euros, by month.
    format: csv
    location: $srcdir/rates
    options: {header: true}
    schema:
      fields:
        - {name: currency}
        - {name: month, type: date}
        - {name: rate, type: "decimal(10,6)"}

  raw_orders:
    kind: file
    format: parquet
    location: $srcdir/orders
    schema:
      fields:
        - {name: order_id, type: long}
        - {name: customer_id, type: long}
        - {name: ordered_at, type: timestamp}
        - {name: shipped_on, type: date}
        - {name: status}
        - {name: channel}
        - {name: currency}
        - {name: shipping_fee, type: "decimal(10,2)"}

  raw_order_lines:
    kind: file
    format: parquet
    location: $srcdir/order_lines
    schema:
      fields:
        - {name: order_id, type: long}
        - {name: line_number, type: int}
        - {name: product_id, type: int}
        - {name: quantity, type: int}
        - {name: unit_price, type: "decimal(10,2)", description: In the order's currency.}
        - {name: discount, type: "decimal(4,2)", description: "A share of the price, or NULL."}

  raw_returns:
    kind: file
    format: json
    location: $srcdir/returns
    schema:
      fields:
        - {name: order_id, type: long}
        - {name: line_number, type: int}
        - {name: returned_on, type: date}
        - {name: reason}
