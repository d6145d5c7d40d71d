from datetime import date
from decimal import Decimal

import pytest

from flow_assets.common.errors import BuildError, ChecksFailed, LostValue, MissingInput
from flow_assets.connectors.hive.table_files import TableFiles
from loader.errors import FlowAssetsError
from tests.connectors.files.typed_files import encoded
from tests.support import contents

VISITS = """
    relations:
      source:
        kind: file
        location: $data/in.csv
        schema: {fields: [{name: year, type: int}, {name: city}, {name: id, type: int}]}
      visits:
        kind: hiveTable
        database: $db
        table: Visits
        format: $format
        external: $external
        schema: {fields: [{name: id, type: int, nullable: false}, {name: city}]}
        partitions: [{name: Year, type: int}]
    mappings:
      source: {kind: relation, relation: source}
    targets:
      visits: {kind: relation, mapping: source, relation: visits, mode: $mode, partition: {year: $year}}
"""


@pytest.fixture
def write(shop, hive):
    shop.environment |= {"format": "parquet", "external": "false", "year": "2020", "mode": "overwrite"}

    def write(rows, year=None, mode="overwrite", **options):
        shop.define(VISITS if year else VISITS.replace(", partition: {year: $year}", ""))
        shop.environment |= {"year": str(year), "mode": mode}
        shop.put("in.csv", rows.replace(" ", "\n"))
        return next(iter(shop.build(**options).values()))

    return write


def test_a_static_write_replaces_only_its_partition_once_it_is_verified(shop, hive, write):
    assert [write("0,Oslo,1", 2020), write("0,Lima,2", 2021), write("0,Rome,3", 2020)] == ["built"] * 3
    assert shop.build() == {"visits": "skipped"}
    before = contents(shop.data / "db")
    with pytest.raises(ChecksFailed):
        write("0,Bern,", 2020)
    with pytest.raises(BuildError, match="the mode is 'error'"):
        write("0,Bern,4", 2020, "error")
    assert write("0,Bern,4", 2020, "ignore") == "skipped"
    assert contents(shop.data / "db") == before
    write("0,Bern,4", 2020, "append")
    write("", 2021, allow_empty=True)
    assert hive.rows("visits") == [(3, "Rome", 2020), (4, "Bern", 2020)]
    assert shop.build(phase="verify") == {"visits": "verified"}
    assert shop.stored("visits", year=2021) == []
    with pytest.raises(MissingInput, match=r"no partition hive://\w+/visits/year=1999"):
        shop.stored("visits", year=1999)
    assert shop.build(phase="truncate") == {"visits": "truncated"}
    assert hive.partitions("visits") == ["Year=2020"]
    assert shop.build(phase="destroy") == {"visits": "destroyed"}
    assert (hive.tables(), contents(shop.data / "db")) == ([], {})


@pytest.mark.parametrize("year", [2020, None])
def test_hives_own_files_are_replaced_and_foreign_ones_are_refused(shop, hive, write, year):
    write("2020,Oslo,1", year)
    [part] = (shop.data / "db").rglob("part-*")
    part.with_name("000000_0").write_bytes(part.read_bytes())
    write("2020,Lima,2", year)
    part.with_name(".notes").write_text("kept")
    before = contents(shop.data / "db")
    for phase in ("build", "truncate", "destroy"):
        with pytest.raises(BuildError, match=r"did not write: Year=2020/\.notes"):
            shop.build(phase=phase, force=True)
    assert (contents(shop.data / "db"), hive.rows("visits")) == (before, [(2, "Lima", 2020)])
    shop.build(phase="destroy", take_over=True)
    assert (hive.tables(), contents(shop.data / "db")) == ([], {})


@pytest.mark.parametrize(("form", "external"), [("orc", "false"), ("textfile", "true")])
def test_a_dynamic_write_registers_and_drops_partitions(shop, hive, write, form, external):
    shop.environment |= {"format": form, "external": external}
    write("2019,Oslo,1 2020,Lima,2")
    write("2020,Rome,3 2021,Bern,4", mode="overwrite_dynamic")
    assert hive.rows("visits") == [(1, "Oslo", 2019), (3, "Rome", 2020), (4, "Bern", 2021)]
    write("2021,Kyiv,5")
    assert (hive.rows("visits"), hive.partitions("visits")) == ([(5, "Kyiv", 2021)], ["Year=2021"])
    assert [path.name for path in (shop.data / "db/visits").iterdir() if path.is_dir()] == ["Year=2021"]
    assert shop.build() == {"visits": "skipped"}
    shop.build(phase="destroy")
    assert (hive.tables(), bool(contents(shop.data / "db"))) == ([], external == "true")


@pytest.mark.parametrize("year", [2021, None])
def test_the_next_run_registers_what_a_dead_one_published(shop, hive, write, monkeypatch, year):
    shop.environment["format"] = "textfile"
    write("2020,Oslo,1", 2020)

    def die(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(TableFiles, "_alter", lambda self, verb, separator, specs: specs and die())
        patch.setattr("flow_assets.connectors.hive.staging.StagingTables.drop", lambda self: None)
        with pytest.raises(KeyboardInterrupt):
            write("2021,Lima,2", year)
    assert hive.rows("visits") == ([(1, "Oslo", 2020)] if year else [])
    assert len(hive.tables()) == 2
    assert shop.build() == {"visits": "skipped"}
    assert hive.partitions("visits") == (["Year=2020", "Year=2021"] if year else ["Year=2021"])
    assert (hive.rows("visits")[-1], hive.tables()) == ((2, "Lima", 2021), ["visits"])


def test_rows_go_by_name_into_the_live_table_wherever_its_partition_lies(shop, hive, write):
    hive.sql("CREATE TABLE $db.visits (extra INT, CITY VARCHAR(4), id BIGINT) PARTITIONED BY (year INT) STORED AS ORC")
    hive.sql(f"ALTER TABLE $db.visits ADD PARTITION (year = 2020) LOCATION '{shop.data}/elsewhere'")
    hive.sql("INSERT INTO $db.visits PARTITION (year = 2020) VALUES (9, 'Old', 9)")
    write("0,Oslo,1", 2020)
    assert hive.rows("visits") == [(None, "Oslo", 1, 2020)]
    assert "_manifest.json" in contents(shop.data / "elsewhere")
    with pytest.raises(ChecksFailed, match=r"did not fit varchar\(4\)"):
        write("0,Nairobi,1", 2020)
    with pytest.raises(BuildError, match="lies outside its location"):
        write("2020,Lima,1")
    assert hive.rows("visits") == [(None, "Oslo", 1, 2020)]


@pytest.mark.parametrize("form", ["parquet", "textfile", "avro"])
def test_odd_names_and_values_come_back(shop, hive, form):
    shop.config["spark.sql.session.timeZone"] = "Asia/Kolkata"
    shop.environment["tag"] = tag = """o'b "q" \\ a/b=ü"""
    shop.define(f"""
        relations:
          odd:
            kind: hiveTable
            database: $db
            table: order
            format: {form}
            location: $data/odd place%20ü
            description: It's a \\ test
            schema: {{kind: mapping, mapping: odd}}
            partitions: [{{name: Group}}, {{name: day, type: date}}]
        mappings:
          odd:
            kind: sql
            sql: >
              SELECT 'Zürich 東京' AS `Select`, 12345678901234567890.123456789 AS from, DATE '1999-12-31' AS `Date`,
                TIMESTAMP '2021-03-28 01:30:00.123Z' AS at, named_struct('xs', array(1, 2)) AS s, '' AS none
          back: {{kind: relation, relation: odd, partitions: {{group: $tag, day: 2020-02-29}}}}
          seen: {{kind: sql, sql: "SELECT * EXCEPT (at, s), unix_millis(at), s.xs[1] FROM back"}}
        targets:
          odd: {{kind: relation, mapping: odd, relation: odd, partition: {{group: $tag, day: 2020-02-29}}}}
    """)
    assert [shop.build(phase=phase)["odd"] for phase in ("create", "build", "create")] == [
        "created",
        "built",
        "skipped",
    ]
    columns, rows = shop.table("seen")
    amount, days = Decimal("12345678901234567890.123456789"), (date(1999, 12, 31), date(2020, 2, 29))
    assert rows == [("Zürich 東京", amount, days[0], "", tag, days[1], 1616895000123, 2)]
    assert [name for name, _ in columns[:6]] == ["Select", "from", "Date", "none", "Group", "day"]
    shop.build(phase="destroy")
    assert not (shop.data / "odd place%20ü").exists()


def test_a_value_that_a_text_format_would_break_is_not_published(shop, hive):
    shop.define("""
        mappings:
          m: {kind: values, columns: {text: string}, records: ["a\\nb"]}
        targets:
          t:
            kind: relation
            mapping: m
            relation: {kind: hiveTable, database: $db, table: t, schema: {fields: [{name: text}]}}
    """)
    with pytest.raises(ChecksFailed, match="does not give the rows back"):
        shop.build()
    assert (hive.rows("t"), hive.tables()) == ([], ["t"])
    shop.edit("a\\nb", "a b")
    shop.build()
    assert (hive.rows("t"), shop.build(phase="truncate"), hive.rows("t")) == ([("a b",)], {"t": "truncated"}, [])


def test_create_migrates_and_by_default_loses_nothing(shop, hive):
    shop.define("""
        relations:
          t:
            kind: hiveTable
            database: $db
            table: t
            format: parquet
            properties: {team: a}
            migrationPolicy: relaxed
            schema: {fields: [{name: id, type: int, description: Old}]}
        mappings:
          m: {kind: values, columns: {id: int}, records: [1]}
        targets:
          t: {kind: relation, mapping: m, relation: t}
    """)
    shop.build()
    shop.edit("{name: id, type: int, description: Old}", "{name: Note, description: It's}, {name: ID, type: short}")
    shop.edit("team: a", "team: b")
    assert [(ddl.statement.split()[3], ddl.loses_data) for ddl in hive.ddl("t")] == [("ADD", False), ("SET", False)]
    assert [shop.build(phase="create")["t"] for _ in range(2)] == ["created", "skipped"]
    assert hive.columns("t") == [("id", "int", "Old"), ("Note", "string", "It's")]
    assert ("team", "b") in hive.sql("SHOW TBLPROPERTIES $db.t")
    shop.edit("relaxed", "strict")
    for strategy, words in (("alter", "cannot be altered to fit"), ("fail", "is not as declared")):
        shop.config["flowman.default.relation.migrationStrategy"] = strategy
        with pytest.raises(BuildError, match=f"{words}.*'id' is int, not smallint"):
            shop.build(phase="create")
    shop.config["flowman.default.relation.migrationStrategy"] = "never"
    shop.build(phase="create")
    assert hive.rows("t") == [(1, None)]
    shop.config["flowman.default.relation.migrationStrategy"] = "alter_replace"
    assert [ddl.loses_data for ddl in hive.ddl("t")] == [True, False]
    shop.build(phase="create")
    assert (hive.rows("t"), shop.build(), hive.rows("t")) == ([], {"t": "built"}, [(None, 1)])
    shop.edit("type: short", "type: short, description: New")
    shop.build(phase="create")
    assert (hive.columns("t")[1], hive.rows("t")) == (("ID", "smallint", "New"), [(None, 1)])


def test_a_table_on_the_project_folder_is_neither_written_nor_emptied(shop, hive):
    hive.sql("CREATE TABLE $db.t (id INT) STORED AS PARQUET")
    hive.sql(f"ALTER TABLE $db.t SET LOCATION 'file://{shop.folder}'")
    shop.define("""
        mappings:
          m: {kind: values, columns: {id: int}, records: [1]}
        targets:
          t: {kind: relation, mapping: m, relation: {kind: hiveTable, database: $db, table: t}}
    """)
    for phase in ("build", "truncate", "destroy"):
        with pytest.raises(FlowAssetsError, match=r"refusing to .* which holds the project folder"):
            shop.build(phase=phase)
    assert (shop.folder / "project.yml").exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [("table: a-b", "does not take the name 'a-b'"), ("table: t, format: parqet", "Did you mean 'parquet'")],
)
def test_a_mistake_shows_without_spark(shop, fields, message):
    shop.define(f"relations: {{t: {{kind: hiveTable, {fields}}}}}")
    with pytest.raises(FlowAssetsError, match=message):
        shop.load().scope().entity("relation", "t")


def test_files_of_another_tool_are_read_in_their_own_types(shop, hive):
    hive.sql("CREATE TABLE $db.stock (qty smallint, added string) PARTITIONED BY (year int) STORED AS PARQUET")
    hive.sql("ALTER TABLE $db.stock ADD PARTITION (year = 1) PARTITION (year = 2)")
    for year, qty in ((1, 7), (2, 70000)):
        shop.put(f"db/stock/year={year}/theirs", encoded("parquet", {"qty": [qty]}))
    keys = "[{name: year, type: int}]"
    shop.define(f"relations: {{stock: {{kind: hiveTable, database: $db, table: stock, partitions: {keys}}}}}")
    assert shop.stored("stock", year=1) == [(7, None, 1)]
    with pytest.raises(LostValue, match=r"qty did not fit smallint.*'70000' in .*year=2/theirs"):
        shop.stored("stock")


def test_text_of_another_tool_is_read_as_hive_reads_it_or_stops_the_build(shop, hive):
    hive.sql(r"""
        CREATE TABLE $db.t (
          n int, s string, c char(3), b binary, d date, xs array<int>,
          m map<string,array<int>>, r struct<a:int,b:string>
        ) PARTITIONED BY (y int)
        ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\' COLLECTION ITEMS TERMINATED BY '|'
    """)
    hive.sql(r"""
        INSERT INTO $db.t PARTITION (y = 1) VALUES
          (1, 'a,\\', 'x', X'00FF', DATE '2024-01-31', array(1, NULL), map('k', array(2, 3)), struct(4, 'b|')),
          (2, '', '', X'', NULL, array(), map(), struct(NULL, '')), (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
    """)
    shop.put("db/t/y=1/short", "3,old\n")
    shop.define("relations: {t: {kind: hiveTable, database: $db, table: t}}")
    assert shop.stored("t") == hive.rows("t")
    shop.put("db/t/y=1/short", "n,s\n3,old\n")
    with pytest.raises(LostValue, match=r"n did not fit int, such as 'n' in .*y=1/short"):
        shop.stored("t")
    hive.sql("CREATE TABLE $db.u (n int) STORED AS TEXTFILE TBLPROPERTIES ('skip.header.line.count' = '1')")
    shop.put("db/u/theirs", "1\n3\n1\n")
    shop.edit("table: t", "table: u")
    assert shop.stored("t") == [(1,), (3,)]


@pytest.mark.parametrize("how", ["USING csv", "USING json", "STORED AS AVRO"])
def test_other_formats_of_another_tool_lose_no_value(shop, hive, how):
    hive.sql(f"CREATE TABLE $db.wide (n bigint) {how}")
    hive.sql(f"CREATE TABLE $db.t (n int) {how} LOCATION '{shop.data}/db/wide'")
    shop.define("relations: {t: {kind: hiveTable, database: $db, table: t}}")
    hive.sql("INSERT INTO $db.wide VALUES (7)")
    assert shop.stored("t") == [(7,)]
    hive.sql("INSERT INTO $db.wide VALUES (3000000000)")
    with pytest.raises(BuildError, match="3000000000"):
        shop.stored("t")
