"""URLs and properties, on their way to both Spark and SQLAlchemy."""

import uuid

import pytest

from flow_assets.connectors.jdbc.url import JdbcUrl
from loader.errors import FlowAssetsError
from tests.connectors.jdbc.servers import PASSWORD, USER

ENCRYPTED = {
    "postgresql": "SELECT count(*) AS n FROM pg_stat_ssl WHERE ssl AND pid = pg_backend_pid()",
    "mariadb": "SELECT count(*) AS n FROM information_schema.session_status "
    "WHERE variable_name = 'SSL_CIPHER' AND variable_value <> ''",
}


def asking(shop, url, query="SELECT 1", more=""):
    """The relation `spark` asks through Spark, and the create phase of `alchemy` runs if SQLAlchemy's answer is 1."""
    connection = f"{{url: '{url}', username: {USER}, password: '{PASSWORD}', {more}}}"
    shop.define(f"""
        relations:
          spark: {{kind: jdbcQuery, connection: {connection}, sql: "{query}"}}
        targets:
          alchemy: {{kind: jdbcCommand, connection: {connection}, create: {{sql: SELECT 1, condition: "{query}"}}}}
    """)


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        (
            "jdbc:postgresql://a:1,[::1]/d%20b?ssl&x=a%26b",
            ([("a", 1), ("::1", None)], "d b", {"ssl": "true", "x": "a&b"}),
        ),
        ("jdbc:mariadb://h/d?password=a+b%41;c", ([("h", None)], "d", {"password": "a+b%41;c"})),
        ("jdbc:postgresql:shop", ([], "shop", {})),
        ("jdbc:mysql://me:p%40ss@h/d", ([("h", None)], "d", {"user": "me", "password": "p@ss"})),
        ("jdbc:sqlserver://h:2;databaseName=d;x={a;}}b}", ([("h", 2)], "", {"databaseName": "d", "x": "a;}b"})),
        ("jdbc:oracle:thin:me/0racle@//h:1/s", ([], "//h:1/s", {"user": "me", "password": "0racle"})),
    ],
)
def test_urls(url, parts):
    address = JdbcUrl.parse(url)
    assert (address.hosts, address.name, address.properties) == parts


def test_tls_settings_reach_both(shop, database):
    certificate, query = database.server.certificate, ENCRYPTED[database.vendor]
    off, on, unknown = {
        "postgresql": ("sslmode=disable", f"ssl=true&sslrootcert={certificate}", "sslmode=verify-full"),
        "mariadb": ("useSSL=false", f"sslMode=VERIFY_IDENTITY&serverSslCert={certificate}", "useSSL=true"),
    }[database.vendor]
    for properties, answers in [(off, ([(0,)], "skipped")), (on, ([(1,)], "created"))]:
        asking(shop, f"{database.url}?{properties}", query)
        assert (shop.stored("spark"), shop.build(phase="create")["alchemy"]) == answers
    asking(shop, f"{database.url}?{unknown}", query)
    for ask in (lambda: shop.stored("spark"), lambda: shop.build(phase="create")):
        with pytest.raises(FlowAssetsError, match=r"(?i)certifica"):
            ask()


def test_a_property_that_sqlalchemy_cannot_take_is_refused_by_name(shop, database):
    asking(shop, database.url, more="properties: {batchsize: 5, socketFactory: com.example.Tunnel}")
    result = shop.command("check")
    assert (result.returncode, "'socketFactory' cannot be passed on" in result.stderr) == (5, True), result.stderr


def test_the_current_schema_reaches_both_and_orders_targets(shop, new_database):
    database = new_database("postgresql").connect(shop)
    database.run('CREATE SCHEMA "sales"')
    shop.define("""
        mappings:
          one: {kind: sql, sql: SELECT 1 AS id}
          read: {kind: relation, relation: {kind: jdbcQuery, connection: db, sql: SELECT * FROM sales.t}}
        targets:
          read: {kind: blackhole, mapping: read}
          t:
            kind: relation
            mapping: one
            relation:
              kind: jdbcTable
              connection: db
              properties: {currentSchema: sales}
              table: t
              schema: {fields: {name: id, type: int}}
    """)
    shop.build(phase="create")
    assert (list(shop.build()), database.run("SELECT * FROM sales.t"), database.tables()) == (["t", "read"], [(1,)], [])


def test_a_wrong_password_is_one_line_without_it(shop, database):
    asking(shop, database.url)
    shop.write("model/main.yml", (shop.folder / "model/main.yml").read_text().replace(PASSWORD, "not-the-password"))
    for ask in (lambda: shop.stored("spark"), lambda: shop.build(phase="create")):
        with pytest.raises(FlowAssetsError, match=r"authentication failed|Access denied") as raised:
            ask()
        assert "not-the-password" not in str(raised.value)


def test_a_database_without_a_dialect_can_be_read_but_not_written(shop, spark):
    url = f"jdbc:derby:memory:{uuid.uuid4().hex};create=true"
    spark.range(3).toDF("N").write.format("jdbc").options(url=url, dbtable="t").save()
    shop.define(f"""
        relations:
          t: {{kind: jdbcTable, connection: {{url: '{url}'}}, table: t, partitions: {{name: n, type: int}}}}
        targets:
          t: {{kind: relation, relation: t}}
    """)
    assert shop.stored("t", n=1) == [(1,)]
    with pytest.raises(FlowAssetsError, match="SQLAlchemy has no dialect 'derby', so this database can only be read"):
        shop.build(phase="create")
