import pytest

from loader.errors import FlowAssetsError


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT count(*) FROM people", "4"),
        ("SELECT city FROM people", "[null, Oslo, null, Oslo]"),
        ("SELECT id, age FROM people WHERE id < 3", "[[2, ''], [1, 34]]"),
        ("SELECT * FROM nobody", "null"),
        ("SELECT array(1) FROM nobody", "[]"),
        ("SELECT id, id FROM people WHERE id = 1", "[[1, 1]]"),
        ("SELECT '0100', 'NO', '', true", "[[0100, NO, '', TRUE]]"),
        ("SELECT float(0.1), double('NaN'), 1234.50, NULL", "[[0.1, NaN, '1,234.5', null]]"),
        ("SELECT date'2020-02-29', timestamp'2020-01-01 10:00:00.5'", "[[2020-02-29, '2020-01-01T11:00:00.5+01:00']]"),
    ],
)
def test_cells_are_read_with_the_types_of_the_result(judge, query, expected):
    assert judge(f"kind: sql\nquery: {query}\nexpected: {expected}") is None


@pytest.mark.parametrize(
    ("query", "expected", "failure"),
    [
        ("SELECT city FROM people", "[Oslo, null]", "expected 2 rows, found 4: 0 missing (-), 2 unexpected (+)"),
        ("SELECT 1, 2", "[1, 2]", "expected row 1 has 1 value, and the query gives 2 columns"),
        ("SELECT 1 AS n", "1.0", "expected row 1, column 'n': "),
        ("SELECT 1 AS n", "[null]", "1 missing (-), 1 unexpected (+)"),
        ("SELECT double(0.1) + double(0.2)", "0.3", "0.30000000000000004"),
        ("SELECT * FROM range(5000)", "0", "expected 1 row, found 5,000"),
    ],
)
def test_a_difference_is_described(judge, query, expected, failure):
    assert failure in judge(f"kind: sql\nquery: {query}\nexpected: {expected}")


def test_every_listed_query_is_run(judge):
    failure = judge(
        """
        kind: sql
        query: SELECT 1
        expected: 1
        tests:
          - {query: SELECT 2, expected: 0}
          - {query: SELECT 3, expected: 3}
          - {query: SELECT 4}
        """
    )
    assert [line for line in failure.splitlines() if "SELECT" in line] == ["for SELECT 2", "for SELECT 4"]


def test_a_broken_query_is_an_error_with_its_line(judge):
    with pytest.raises(FlowAssetsError, match=r"main.yml:7: .*nothing"):
        judge("kind: sql\nquery: SELECT nothing FROM people")
