"""The tables of a made-up wholesaler, with NULL and repeated rows where real data has them."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random

import pyarrow as pa

_MONEY, _INT, _TEXT = pa.decimal128(12, 2), pa.int32(), pa.string()


def trade_tables(orders, seed=1):
    random, customers, parts = Random(seed), orders // 6, orders // 10

    def column(rows, make, kind, missing=0.0):
        return pa.array([None if random.random() < missing else make(row) for row in range(rows)], kind)

    def ids(rows):
        return column(rows, lambda row: row, pa.int64())

    def below(rows, bound, missing=0.0):
        return column(rows, lambda _: random.randrange(bound), _INT, missing)

    def words(rows, choices, missing=0.0):
        return column(rows, lambda _: random.choice(choices.split(",")), _TEXT, missing)

    def money(rows, low, high, missing=0.0):
        return column(rows, lambda _: Decimal(random.randrange(low, high)).scaleb(-2), _MONEY, missing)

    def days(rows, missing=0.0):
        return column(
            rows,
            lambda row: date(1994, 1, 1) + timedelta(row * 900 // rows + random.randrange(60)),
            pa.date32(),
            missing,
        )

    lines, visits, start = orders * 3, orders * 2, datetime(2024, 3, 30, tzinfo=UTC)
    tables = {
        "nation": {
            "n_id": ids(5), "n_name": ["FRANCE", "PERU", "JAPAN", "KENYA", "SPAIN"],
            "region": ["EUROPE", "AMERICA", "ASIA", None, "EUROPE"],
        },
        "customer": {
            "c_id": ids(customers), "c_name": column(customers, "Customer#{:05}".format, _TEXT),
            "c_nation": below(customers, 5, 0.1), "balance": money(customers, -50_000, 900_000, 0.05),
            "segment": words(customers, "BUILDING,MACHINERY,HOUSEHOLD", 0.1),
            "phone": column(customers, lambda row: f"{10 + row % 7}-{row:04}", _TEXT),
        },
        "part": {
            "p_id": ids(parts), "brand": words(parts, "Brand#1,Brand#2,Brand#3"), "size": below(parts, 20),
            "kind": words(parts, "PROMO TIN,PROMO BRASS,SMALL BRASS,LARGE STEEL", 0.05),
            "cost": money(parts, 100, 9000),
        },
        "orders": {
            "o_id": ids(orders), "o_customer": below(orders, customers - 3, 0.03), "o_date": days(orders),
            "status": words(orders, "F,F,O,P"), "priority": words(orders, "1-URGENT,2-HIGH,3-LOW", 0.05),
            "total": money(orders, 0, 5_000_000, 0.03),
        },
        "line": {
            "l_order": column(lines, lambda row: row // 3, pa.int64()),
            "l_number": column(lines, lambda row: row % 3, _INT),
            "l_part": below(lines, parts), "supplier": below(lines, 8), "quantity": below(lines, 50),
            "price": money(lines, 100, 1_000_000), "discount": money(lines, 0, 11), "tax": money(lines, 0, 9, 0.05),
            "flag": words(lines, "A,N,R"), "shipped": days(lines, 0.05), "promised": days(lines),
        },
        "visit": {
            "v_id": ids(visits), "visitor": below(visits, customers, 0.05), "page": words(visits, "home,home,cart,pay"),
            "seen": column(visits, lambda row: start + timedelta(0, row * 600 + row % 7), pa.timestamp("us", "UTC")),
            "seconds": column(visits, lambda _: random.randrange(4000) / 8, pa.float64(), 0.1),
            "tags": column(visits, lambda _: random.sample("abcd", random.randrange(3)), pa.list_(_TEXT), 0.1),
        },
    }  # fmt: skip
    return {name: pa.table(columns) for name, columns in tables.items()}
