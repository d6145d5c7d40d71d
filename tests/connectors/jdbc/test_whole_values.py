"""Values that a driver or a database would change arrive whole, or are refused."""

from decimal import Decimal

import pytest
import sqlalchemy as db
from sqlalchemy.dialects import oracle

from flow_assets.common.errors import LostValue
from flow_assets.connectors.jdbc.types import as_reflected, moved_as, sql_type
from loader.errors import FlowAssetsError
from loader.field_types import STRING, Column

# The column's type, its value, the declared type, and the text of what arrives.
WHOLE = {
    "postgresql": [
        ("numeric(50,25)", "0.1234567890123456789012345", "decimal(38,25)", "0.1234567890123456789012345"),
        ("numeric(10,2)", "'NaN'", "double", "NaN"),
        ("date", "'infinity'", "string", "infinity"),
        ("timestamp[]", "'{2024-03-31 02:30,NULL}'", None, "[2024-03-31 02:30:00, null]"),
        ("time", "'24:00'", None, "24:00:00"),
        ("money", "1234567890123456.78", "decimal(18,2)", "1234567890123456.78"),
        ("bit(4)", "B'0101'", None, "0101"),
    ],
    "mariadb": [
        ("tinyint(1)", "9", "int", "9"),
        ("tinyint(1)", "1", None, "true"),
        ("datetime", "'2024-03-31 02:30'", None, "2024-03-31 02:30:00"),
        ("date", "'1985-00-00'", "string", "1985-00-00"),
        ("float", "1.2345678", None, "1.2345678"),
        ("decimal(60,2)", "19.99", "decimal(4,2)", "19.99"),
        ("time", "'-838:59:59'", None, "-838:59:59"),
        ("year", "2020", None, "2020"),
        ("bit(64)", "18446744073709551615", "decimal(20,0)", "18446744073709551615"),
        ("enum('long', 'a')", "'a'", None, "a"),
        ("inet6", "'::1'", None, "::1"),
    ],
}
# The column's type, its value as a message shows it, and the text of what arrives under --lenient.
REFUSED = {
    "postgresql": [
        ("numeric", "250000000000000000000", None),
        ("numeric", "0.0000000000000000015", "2E-18"),
        ("numeric(10,2)", "NaN", None),
        ("date", "infinity", "9999-12-31"),
        ("date", "0044-03-15 BC", None),
    ],
    "mariadb": [
        ("tinyint(1)", "2", "true"),
        ("date", "0000-00-00", None),
        ("datetime", "2024-03-00 10:00:00", None),
        ("decimal(65,0)", "1" + "0" * 40, None),
    ],
}
# The column's type, and Spark's SQL for a value that it would change or refuse.
UNSTORABLE = {
    "postgresql": [
        ("text", "concat('a', chr(0))"),
        ("text[]", "array(chr(0))"),
        ("numeric(10,2)", "1.239"),
        ("numeric(50,2)", "1e-3D"),
        ("real", "0.1D + 0.2D"),
        ("time(0)", "'10:00:00.5'"),
        ("money", "1.239"),
    ],
    "mariadb": [
        ("double", "double('NaN')"),
        ("float(7,2)", "1.239F"),
        ("int unsigned", "-1"),
        ("mediumint", "9000000"),
        ("tinyint(1)", "300"),
        ("year", "24"),
        ("bit(3)", "8"),
        ("enum('b', 'a')", "'1'"),
        ("binary(2)", "X'01'"),
        ("time", "'2020-01-02 03:04:05'"),
        ("date", "DATE'+10000-01-01'"),
    ],
}
STORABLE = {
    "postgresql": ("numeric", "0.1234567890123456789012345", Decimal("0.1234567890123456789012345")),
    "mariadb": ("tinyint(1)", "9", 9),
}


def create(database, types, values=()):
    statements = [f"CREATE TABLE t ({', '.join(f'c{i} {each}' for i, each in enumerate(types))})"]
    statements += [f"INSERT INTO t VALUES ({', '.join(values)})"] if values else []
    database.run(*(["SET sql_mode = ''"] if database.vendor == "mariadb" else []), *statements)


def define_readers(shop, count, fields=""):
    common = "connection: db" + (f", schema: {{fields: [{fields}]}}" if fields else "")
    texts = ", ".join(f"string(c{i})" for i in range(count))
    shop.define(f"""
        relations:
          t: {{kind: jdbcTable, table: t, {common}}}
          q: {{kind: jdbcQuery, sql: SELECT * FROM t, {common}}}
        mappings:
          t: {{kind: relation, relation: t}}
          q: {{kind: relation, relation: q}}
          texts: {{kind: sql, sql: 'SELECT {texts} FROM t'}}
          both: {{kind: sql, sql: 'SELECT {texts} FROM t UNION ALL SELECT {texts} FROM q'}}
    """)


@pytest.fixture
def java_in_berlin(spark):
    """Only an embedded Spark's zone can be changed."""
    if "connect" in type(spark).__module__:
        yield
        return
    zones = spark.sparkContext._jvm.java.util.TimeZone
    before = zones.getDefault()
    zones.setDefault(zones.getTimeZone("Europe/Berlin"))
    yield
    zones.setDefault(before)


@pytest.mark.usefixtures("java_in_berlin")
def test_odd_values_arrive_whole_from_a_table_and_a_query(shop, database):
    types, values, declared, texts = zip(*WHOLE[database.vendor], strict=True)
    create(database, types, values)
    fields = ", ".join(f"{{name: C{i}, type: '{each}'}}" for i, each in enumerate(declared) if each)
    define_readers(shop, len(types), fields)
    assert shop.rows("both") == [texts, texts]


def test_what_spark_cannot_hold_is_refused_by_name(shop, database):
    types, values, texts = zip(*REFUSED[database.vendor], strict=True)
    create(database, types, [f"'{value}'" for value in values])
    define_readers(shop, len(types))
    with pytest.raises(LostValue) as failure:
        shop.rows("t")
    for index, value in enumerate(values):
        failure.match(rf"relation 't': .*1 value of c{index} did not fit \S+ such as '{value}' in the table t")
    assert shop.rows("texts", lenient=True) == [texts]


def test_what_a_column_cannot_hold_is_refused_by_name(shop, database):
    *storable, whole = STORABLE[database.vendor]
    types, values = zip(("int PRIMARY KEY", "7"), storable, *UNSTORABLE[database.vendor], strict=True)
    create(database, types)
    shop.define(f"""
        mappings: {{rows: {{kind: sql, sql: "SELECT {", ".join(f"{v} AS c{i}" for i, v in enumerate(values))}"}}}}
        targets: {{t: {{kind: relation, mapping: rows, relation: {{kind: jdbcTable, connection: db, table: t}}}}}}
    """)
    with pytest.raises(FlowAssetsError) as failure:
        shop.build()
    for index in range(2, len(types)):
        failure.match(rf"1 value of c{index} did not fit [^;]* in the row of t with c0=7")
    assert "of c1 " not in str(failure.value)
    assert database.run("SELECT * FROM t") == []
    shop.build(lenient=True)
    assert database.run("SELECT c1 FROM t") == [(whole,)]


def test_a_character_that_the_charset_lacks_names_its_column(shop, new_database):
    new_database("mariadb").connect(shop).run("CREATE TABLE t (city varchar(9))")
    shop.define("""
        mappings: {rows: {kind: sql, sql: SELECT '東京' AS city}}
        targets: {t: {kind: relation, mapping: rows, relation: {kind: jdbcTable, connection: db, table: t}}}
    """)
    with pytest.raises(FlowAssetsError, match=r"the column 'city' of t cannot hold a value: Incorrect string value"):
        shop.build()


def test_a_declared_column_has_to_exist_unless_it_is_optional(shop, new_database):
    new_database("postgresql").connect(shop).run("CREATE TABLE t AS SELECT 5 AS amount")
    define_readers(shop, 1, "{name: amuont, type: int}")
    with pytest.raises(FlowAssetsError, match=r"(?s)the table t lacks the declared column 'amuont'.*mean 'amount'"):
        shop.rows("t")
    assert shop.rows("t", lenient=True) == [(5, None)]
    shop.edit("type: int", "type: int, optional: true")
    assert shop.table("t") == ([("amount", "int"), ("amuont", "int")], [(5, None)])


def test_every_task_and_pass_sees_the_rows_of_one_moment(shop, database):
    database.run("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 10), (100000, 20)")
    define_readers(shop, 1)
    project = shop.load()
    with shop.runtime(project).execution() as execution:
        frame = execution.outputs(project.scope().entity("mapping", "t"))["main"]
        assert frame.where("id = 1").collect() == [(1, 10)]
        database.run("UPDATE t SET n = 15")
        assert sorted(frame.collect()) == [(1, 10), (100000, 20)]
        if database.vendor == "postgresql":
            database.run("TRUNCATE t")
            with pytest.raises(Exception, match="the table t was truncated or replaced while it was read"):
                frame.select("n").collect()


def test_oracles_numbers_keep_their_digits_and_its_keys_are_no_lobs():
    found = [oracle.NUMBER(10, 2), oracle.NUMBER(19, 0), oracle.NUMBER(), as_reflected(db.INTEGER(), "oracle")]
    assert [str(moved_as(each)) for each in found] == [f"decimal({n})" for n in ("10,2", "19,0", "38,18", "38,0")]
    assert sql_type(Column("code", STRING), "oracle", is_key=True).compile(oracle.dialect()) == "VARCHAR2(255 CHAR)"
