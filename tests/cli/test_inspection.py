import yaml

from tests.cli.scripts import answers
from tests.support import without_java

PROJECT = """
relations:
  orders: {kind: file, location: $data/orders/$day}
  totals: {kind: file, location: $data/totals, partitions: [{name: year, type: int}]}
mappings:
  orders: {kind: relation, relation: orders}
  prices: {kind: values, columns: {token: string, price: int}, records: [[a, 1], {price: 2}]}
  priced: {kind: sql, sql: "SELECT $year FROM orders, prices"}
  totals: {kind: relation, relation: totals, partitions: {year: $year}}
targets:
  totals: {kind: relation, mapping: prices, relation: totals, partition: {year: $year}}
  tally: {kind: count, mapping: totals}
jobs:
  main:
    parameters: [{name: year, type: int, default: 2020}]
    targets: [totals, tally]
  daily:
    extends: main
    parameters: [{name: day, type: date}]
"""


def test_definitions_are_listed_and_shown_rendered_without_spark(shop, monkeypatch):
    shop.define(PROJECT)
    monkeypatch.setenv("JAVA_HOME", without_java(shop.data)["JAVA_HOME"])
    said = answers(
        shop.options(),
        """
        job list
        target list
        model list
        mapping list
        job inspect daily
        project inspect
        target inspect totals
        mapping inspect prices:main
        target deptree tally
        relation inspect orders
        mapping inspect pricd
        job enter daily day=2021-02-03
        job inspect
        model inspect orders
        mapping inspect priced
        mapping deptree priced
        """,
    )
    assert [said[f"{group} list"] for group in ("job", "target", "model", "mapping")] == [
        "daily\nmain\n",
        "tally\ntotals\n",
        "orders\ntotals\n",
        "orders\npriced\nprices\ntotals\n",
    ]
    sheet = {line: yaml.safe_load(text) for line, text in said.items() if "inspect" in line and "error" not in text}
    assert sheet["job inspect"] == (daily := sheet["job inspect daily"])
    assert ([each["name"] for each in daily["parameters"]], daily["targets"]) == (["year", "day"], ["totals", "tally"])
    assert sheet["project inspect"]["environment"] == {"data": str(shop.data)}
    assert sheet["target inspect totals"]["provides"] == [f"{shop.data}/totals/year=2020"]
    assert sheet["mapping inspect prices:main"]["definition"] == {
        "columns": {"token": "string", "price": "int"},
        "records": [["a", "1"], {"price": "2"}],
    }
    assert said["target deptree tally"].splitlines() == [
        "target tally (count)",
        "└─ mapping totals (relation)",
        "   └─ relation totals (file) year=2020",
        "      └─ target totals (relation)",
        "         └─ mapping prices (values)",
    ]
    assert "main.yml:3: relation 'orders': variable '$day' is not defined" in said["relation inspect orders"]
    assert "job enter daily day=..." in said["relation inspect orders"]
    assert "Did you mean 'priced'?" in said["mapping inspect pricd"]
    assert sheet["model inspect orders"]["places"] == [f"{shop.data}/orders/2021-02-03"]
    assert sheet["mapping inspect priced"]["definition"] == {"sql": "SELECT 2020 FROM orders, prices"}
    assert "├─ mapping orders (relation)\n│  └─ relation orders (file)\n" in said["mapping deptree priced"]


def test_no_command_shows_a_secret(shop, tmp_path, monkeypatch):
    (tmp_path / "default-namespace.yml").write_text(
        "name: site\n"
        "environment: [innocent=hidden-1]\n"
        "config: [spark.hadoop.fs.s3a.secret.key=hidden-2, spark.hadoop.fs.azure.account.key.shop=hidden-3]\n"
        "connections: {box: {kind: ssh, host: 127.0.0.1, username: me, password: $innocent}}\n"
    )
    monkeypatch.setenv("FLOWMAN_CONF_DIR", str(tmp_path))
    shop.define(
        """
        environment: [db_pass=hidden-4, "url=jdbc:x://me:hidden-5@db/x", derived=x-$db_pass, token_count=1000]
        relations:
          r: {kind: file, location: $data/r, options: {password: hidden-6}}
        mappings:
          m: {kind: sql, sql: "SELECT '$db_pass', '$innocent', '$url', $token_count"}
        jobs:
          main: {parameters: [{name: api_token, default: hidden-7}], environment: [my_secret=hidden-8]}
        tests:
          t: {environment: [db_pass=hidden-9, innocent=hidden-10]}
        """
    )
    # A process each, since one remembers the secrets that it has met.
    lines = ["info", "namespace inspect", "job inspect", "relation inspect r", "test inspect t", "mapping inspect m"]
    shown = [shop.command(*line.split()).stdout for line in lines]
    shown += answers(shop.options(), "eval $derived $innocent\nproject inspect").values()
    for text in shown:
        assert "***" in text
        assert "hidden" not in text
    assert ", 1000" in shown[5]
