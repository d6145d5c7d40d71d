import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

SHOP = """
relations:
  raw:
    kind: file
    location: $data/raw
    partitions: [{name: year, type: int}]
    schema: {fields: [{name: id, type: int}, {name: price, type: int}]}
  sales:
    kind: file
    format: parquet
    location: $data/sales
    partitions: [{name: year, type: int}]
    schema: {fields: [{name: id, type: int}, {name: price, type: int}], primaryKey: id}
  shops: {kind: file, format: parquet, location: $data/shops}
mappings:
  raw: {kind: relation, relation: raw, partitions: {year: $year}}
  sales: {kind: relation, relation: sales, partitions: {year: $year}}
  shops: {kind: sql, sql: SELECT 1 AS shop}
targets:
  sales: {kind: relation, relation: sales, mapping: raw, partition: {year: $year}}
  shops: {kind: relation, relation: shops, mapping: shops}
  priced:
    kind: validate
    assertions:
      positive: {kind: expression, mapping: raw, expected: price > 0}
  affordable:
    kind: verify
    assertions:
      cheap: {kind: expression, mapping: sales, expected: price < 100}
  turnover:
    kind: measure
    measures:
      sums: {kind: sql, query: SELECT sum(price) AS total FROM sales}
jobs:
  main:
    parameters: [{name: year, type: int, default: 2020}]
    targets: [turnover, affordable, sales, shops, priced]
"""


@pytest.fixture
def sales(shop, connect_url):
    """A job with a gate before its builds, and a judge and a measure after them."""
    shop.define(SHOP)
    shop.put("raw/year=2020/a.csv", "1,10\n2,20\n")
    shop.put("raw/year=2021/a.csv", "3,30\n")
    shop.config["spark.remote"] = connect_url
    return shop


@pytest.fixture
def listener():
    """A web server whose `paths` are the requests so far. It answers 500 below `/broken`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            self.send_response(500 if self.path.startswith("/broken") else 204)
            self.end_headers()

        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
