import pytest


@pytest.fixture
def visits(shop):
    for year in (2013, 2014, 2015):
        shop.put(f"visits/year={year}/a.csv", f"{year - 2000},Oslo\n,Rome\n")
    shop.define(
        """
        relations:
          visits:
            kind: file
            location: $data/visits
            schema: {kind: inline, fields: [{name: id, type: int}, {name: city}]}
            partitions: [{name: year, type: int}]
        """,
        module="relations",
    )
    return shop


@pytest.mark.parametrize(
    ("partitions", "years"),
    [
        ("{}", [2013, 2014, 2015]),
        ("{year: 2014}", [2014]),
        ("{year: [2013, 2015]}", [2013, 2015]),
        ("{year: {start: 2013, end: 2015}}", [2013, 2014]),
    ],
)
def test_reads_the_selected_partitions(visits, partitions, years):
    visits.define(f"mappings: {{m: {{kind: relation, relation: visits, partitions: {partitions}, filter: id > 0}}}}")
    assert visits.rows("m") == [(year - 2000, "Oslo", year) for year in years]


def test_columns_pick_and_cast_after_the_filter_and_cut_no_text(visits):
    visits.define("""
        mappings:
          m: {kind: read, relation: visits, filter: year = 2013, columns: {CITY: char(2), id: double, new: date}}
    """)
    assert visits.table("m") == (
        [("CITY", "string"), ("id", "double"), ("new", "date")],
        [("Oslo", 13.0, None), ("Rome", None, None)],
    )
