from datetime import date

import pytest

from loader.errors import FlowAssetsError


def define(shop, relation="", partitions="{}", keys="[{name: year, type: int}]", schema="[{name: city}]"):
    shop.define(f"""
        relations:
          visits:
            kind: file
            location: $data/visits
            partitions: {keys}
            schema: {f"{{fields: {schema}}}" if schema else "null"}
            {relation}
        mappings:
          visits: {{kind: relation, relation: visits, partitions: {partitions}}}
    """)


@pytest.mark.parametrize(("pattern", "folder"), [("", "year={}"), ("pattern: y$year/", "y{}")])
@pytest.mark.parametrize(
    ("wanted", "years"),
    [
        ("2014", [2014]),
        ("[2013, 2016, 1999]", [2013, 2016]),
        ("{start: 2013, end: 2016}", [2013, 2014, 2015]),
        ("{start: 2013, end: 2017, step: 2}", [2013, 2015]),
        ("[1998, 1999]", []),
    ],
)
def test_a_value_a_list_or_a_range_picks_partitions(shop, pattern, folder, wanted, years):
    for year in range(2013, 2017):
        shop.put(f"visits/{folder.format(year)}/a.csv", f"city{year}\n")
    define(shop, pattern, f"{{YEAR: {wanted}}}")
    assert shop.table("visits") == ([("city", "string"), ("year", "int")], [(f"city{y}", y) for y in years])


def test_folders_are_matched_by_typed_value_and_keep_the_declared_type(shop):
    shop.put("visits/month=01/code=007/a.csv", "Oslo\n")
    shop.put("visits/month=01/code=a%2Fb/a.csv", "Bern\n")
    shop.put("visits/month=02/code=007/a.csv", "Rome\n")
    define(shop, partitions="{month: 1}", keys="[{name: month, type: int}, {name: code}]", schema=None)
    assert shop.rows("visits") == [("Bern", 1, "a/b"), ("Oslo", 1, "007")]


def test_a_pattern_key_without_a_value_takes_the_variable_or_else_matches_all(shop):
    shop.put("visits/2020/01/east_a.csv", "Oslo\n")
    shop.put("visits/2020/01/west_a.csv", "Bern\n")
    pattern = """pattern: "$day.format('yyyy/MM')/${side}_*.csv" """
    define(shop, pattern, "{day: 2020-01-15}", "[{name: day, type: date}, {name: side}]")
    assert shop.rows("visits") == [("Bern", date(2020, 1, 15), None), ("Oslo", date(2020, 1, 15), None)]
    shop.environment["side"] = "west"
    assert shop.rows("visits") == [("Bern", date(2020, 1, 15), None)]


def test_glob_characters_in_file_names_are_plain_text_and_hidden_files_are_no_data(shop):
    for name, city in {
        "b[1].csv": "Oslo",
        "b1.csv": "Bern",
        "{a} é%20.csv": "Rome",
        "_x.csv": "no",
        ".y": "no",
    }.items():
        shop.put(f"visits/{name}", f"{city}\n")
    shop.put("visits/other/c.csv", "no\n")
    define(shop, keys="[]")
    assert shop.rows("visits") == [("Bern",), ("Oslo",), ("Rome",)]


@pytest.mark.parametrize(
    ("location", "cities"), [("a/1.csv", ["a1"]), ("*/1.csv", ["a1", "b1"]), ("{a,c}", ["a1", "a2"])]
)
def test_the_location_may_be_a_file_or_a_glob(shop, location, cities):
    for name in ("a/1", "a/2", "b/1"):
        shop.put(f"visits/{name}.csv", name.replace("/", "") + "\n")
    define(shop, keys="[]")
    shop.edit("$data/visits", f"$data/visits/{location}")
    assert shop.rows("visits") == [(city,) for city in cities]


def test_all_partitions_of_a_date_that_is_spelled_over_several_folders(shop):
    shop.put("visits/days/2020/01/15/a.csv", "Oslo\n")
    define(shop, """pattern: "days/$day.format('yyyy/MM/dd')" """, keys="[{name: day, type: date}]")
    assert shop.rows("visits") == [("Oslo", None)]


def test_a_file_name_may_hold_a_colon(shop):
    shop.put("visits/2024-01-01T10:00.csv", "Oslo\n")
    define(shop, keys="[]")
    assert shop.rows("visits") == [("Oslo",)]


def test_an_empty_folder_is_no_data_unless_a_writer_marked_it(shop):
    (shop.data / "visits").mkdir()
    define(shop, keys="[]")
    with pytest.raises(FlowAssetsError, match="there is no data at"):
        shop.rows("visits")
    shop.put("visits/_SUCCESS", "")
    assert shop.rows("visits") == []


def test_undeclared_partition_folders_are_discovered(shop):
    shop.put("visits/year=2013/a.csv", "Oslo\n")
    define(shop, keys="[]")
    assert shop.rows("visits") == [("Oslo", 2013)]


@pytest.mark.parametrize("made", [None, "visits/year=2013", "visits/year=2014"])
def test_the_one_requested_partition_must_hold_something(shop, made):
    if made:
        (shop.data / made).mkdir(parents=True)
    define(shop, partitions="{year: 2014}")
    with pytest.raises(
        FlowAssetsError, match=f"main.yml:3: relation 'visits': there is no data at {shop.data}/visits/year=2014"
    ):
        shop.rows("visits")


@pytest.mark.parametrize(
    ("file_format", "text"),
    [("csv", "Oslo,1\nBern,many\n"), ("json", '{"city":"Oslo","n":1}\n{"city":"Bern","n":"many"}\n')],
)
def test_a_value_that_does_not_parse_blocks_unless_lenient(shop, file_format, text):
    bad = shop.put("visits/my file.txt", text)
    define(shop, f"format: {file_format}", keys="[]", schema="[{name: city}, {name: n, type: int}]")
    shop.define("targets: {copy: {kind: relation, mapping: visits, relation: {kind: file, location: $data/out}}}", "t")
    with pytest.raises(FlowAssetsError, match=f"(?s){bad}: line 2: 'n' is 'many', which is no int.*--lenient"):
        shop.build()
    assert not (shop.data / "out").exists()

    (lossless,) = shop.run(lenient=True)["copy"].findings
    assert (lossless.passed, lossless.severity, lossless.failing) == (False, "warn", 1)
    written = [row for part in (shop.data / "out").glob("part-*") for row in part.read_text().split()]
    assert sorted(written) == ["Bern,", "Oslo,1"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("$data/visits", "gs://bucket/visits", "the URL scheme 'gs' of gs://bucket/visits is not supported"),
        ("kind: file", "kind: file\n            format: parqet", "(?s)format 'parqet'.*Did you mean 'parquet'"),
        ("partitions: {}", "partitions: {yaer: 1}", "(?s)no partition column 'yaer'.*Did you mean 'year'"),
    ],
)
def test_mistakes_are_refused_by_name(shop, old, new, message):
    define(shop)
    shop.edit(old, new.replace("\n" + " " * 8, "\n"))
    with pytest.raises(FlowAssetsError, match=message):
        shop.rows("visits")
