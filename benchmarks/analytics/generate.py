"""Writes two years of a made-up web shop. The same seed gives the same rows.

Usage: python generate.py FOLDER [--rows 5000000] [--seed 1]
"""

import argparse
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

LINES_PER_ORDER, ORDERS_PER_CUSTOMER, LINES_PER_PRODUCT, FILES = 4, 8, 1000, 8

# Each query reads `draws`, which has the row's number `n` and the random numbers `a` to `f`, from 0 up to 1.
CUSTOMERS = """
    SELECT n AS customer_id,
        pick(['Ana', 'Björn', 'Chloé', 'Dmitri', ' Emma', 'Fatma', 'Giulia', '花子'], a) AS first_name,
        pick(['Müller', 'O''Neil', 'Rossi', 'Smith ', 'García', 'Nowak', 'Lee, Jr.'], b) AS last_name,
        if(c < 0.03, NULL, 'User' || n || pick(['@example.com', '@Example.org', '@example.net '], c)) AS email,
        pick(['DE', 'DE', 'de', 'FR', 'GB', 'GB', 'US', 'US', 'PL', 'CH', 'IT'], d) AS country,
        if(version < changes, NULL, pick(['consumer', 'consumer', 'consumer', 'business', NULL], e)) AS segment,
        DATE '2020-01-01' + whole(f, 1095) AS signup_date,
        signup_date + to_hours(1000 * version + n % 24) AS updated_at
    FROM (SELECT *, whole(a * b, 4) AS changes, unnest(range(changes + 1)) AS version FROM draws)
    ORDER BY n, version
"""
PRODUCTS = """
    SELECT n::INT AS product_id, printf('SKU-%06d', n) AS sku,
        pick(['Classic', 'Compact', 'Deluxe', 'Eco'], a) || ' model ' || n AS name,
        pick(['Home/Kitchen', 'Home/Garden', 'Home/Lighting', 'Fashion/Shoes', 'Fashion/Coats', 'Sports/Cycling',
            'Sports/Running', 'Electronics/Audio', 'Electronics/Phones', 'Digital/Books'], b) AS category_path,
        (floor(exp(1 + 5 * c)) + 0.99)::DECIMAL(10, 2) AS list_price,
        (list_price * (0.4 + 0.4 * d))::DECIMAL(10, 2) AS unit_cost
    FROM draws
"""
RATES = """
    SELECT ['USD', 'GBP', 'CHF'][(n - 1) % 3 + 1] AS currency,
        (DATE '2023-01-01' + to_months((n - 1) // 3))::DATE AS month,
        ([0.92, 1.16, 1.04][(n - 1) % 3 + 1] * (0.97 + 0.06 * a))::DECIMAL(10, 6) AS rate
    FROM draws
"""
ORDERS = """
    SELECT n AS order_id, 1 + whole(a * a, {customers})::BIGINT AS customer_id,
        to_timestamp(epoch(DATE '2023-01-01') + whole((n - b) / {orders}, 731 * 86400)) AS ordered_at,
        if(c < 0.07, NULL, ordered_at::DATE + whole(d * d, 9)) AS shipped_on,
        CASE WHEN c < 0.04 THEN 'CANCELLED' WHEN c < 0.07 THEN 'OPEN' WHEN c < 0.2 THEN 'SHIPPED' ELSE 'DELIVERED' END
            AS status,
        pick(['web', 'web', 'app', 'app', 'marketplace', 'phone'], e) AS channel,
        ['EUR', 'EUR', 'EUR', 'USD', 'GBP', 'CHF'][customer_id % 6 + 1] AS currency,
        pick([0, 0, 3.95, 4.99, 12.5], f)::DECIMAL(10, 2) AS shipping_fee
    FROM draws
"""
ORDER_LINES = """
    SELECT order_id, row_number() OVER (PARTITION BY order_id ORDER BY n)::INT AS line_number, product_id,
        1 + whole(c * c * c, 6) AS quantity, list_price AS unit_price,
        if(d < 0.7, NULL, pick([0.05, 0.1, 0.15, 0.25, 0.5], e))::DECIMAL(4, 2) AS discount
    FROM (SELECT *, 1 + whole(a, {orders})::BIGINT AS order_id, 1 + whole(b * b, {products}) AS product_id FROM draws)
    JOIN products USING (product_id)
    ORDER BY order_id, line_number
"""
RETURNS = """
    SELECT order_id, line_number, shipped_on + 2 + whole(b, 28) AS returned_on,
        pick(['wrong size', 'damaged', 'not as described', NULL], c) AS reason
    FROM draws JOIN orders ON order_id = n JOIN order_lines USING (order_id)
    WHERE a < 0.15 AND line_number = 1 + whole(d, 3) AND status = 'DELIVERED'
    ORDER BY order_id
"""


def generate(folder: Path, rows: int = 5_000_000, seed: int = 1) -> None:
    """`rows` counts the lines of orders, and the other tables grow with it. The folder appears whole or not at all."""
    orders = max(rows // LINES_PER_ORDER, 1)
    sizes = {
        "orders": orders,
        "customers": orders // ORDERS_PER_CUSTOMER + 1,
        "products": rows // LINES_PER_PRODUCT + 20,
    }
    tables = [
        ("customers", CUSTOMERS, sizes["customers"], "csv"),
        ("products", PRODUCTS, sizes["products"], "csv"),
        ("rates", RATES, 3 * 24, "csv"),
        ("orders", ORDERS, orders, "parquet"),
        ("order_lines", ORDER_LINES, rows, "parquet"),
        ("returns", RETURNS, orders, "json"),
    ]
    chance = np.random.default_rng(seed)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as database, tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        database.execute("SET TimeZone = 'UTC'")
        database.execute("CREATE MACRO whole(share, bound) AS floor(share * bound)::INT")
        database.execute("CREATE MACRO pick(choices, share) AS choices[1 + whole(share, len(choices))]")
        for name, query, count, extension in tables:
            draws = {"n": np.arange(1, count + 1)} | {column: chance.random(count) for column in "abcdef"}
            database.register("draws", pa.table(draws))
            database.execute(f"CREATE TABLE {name} AS {query.format_map(sizes)}")
            (place := Path(scratch, "raw", name)).mkdir(parents=True)
            files = FILES if extension == "parquet" else 1
            for part in range(files):
                rows_of_part = f"FROM {name} WHERE rowid * {files} // (SELECT count(*) FROM {name}) = {part}"
                database.execute(f"COPY ({rows_of_part} ORDER BY rowid) TO '{place}/part-{part}.{extension}'")
        Path(scratch, "raw").rename(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=5_000_000, help="lines of orders")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists")
    generate(**vars(options))


if __name__ == "__main__":
    main()
