from decimal import Decimal

from flow_assets.core.assertions.row_diff import row_diff


def test_order_is_ignored_and_null_and_nan_equal_themselves():
    actual = [(None, float("nan")), (Decimal("1.50"), [{"a": bytearray(b"x")}])]
    expected = [(Decimal("1.5"), [{"a": b"x"}]), (None, float("nan"))]
    assert row_diff(actual, expected, ["a", "b"]) is None
    assert row_diff([], [], ["a"]) is None


def test_repeats_count():
    assert "0 missing (-), 1 unexpected (+)" in row_diff([(1,), (1,)], [(1,)], ["a"])


def test_a_wrong_row_stands_next_to_the_right_one():
    assert row_diff([(1, "Oslo"), (2, "NULL")], [(1, "Oslo"), (2, None)], ["id", "city"]).splitlines() == [
        "expected 2 rows, found 2: 1 missing (-), 1 unexpected (+)",
        "     id  city",
        "  -  2   NULL",
        '  +  2   "NULL"',
        "  differs in: city",
    ]


def test_a_long_diff_is_cut():
    lines = row_diff([(n,) for n in range(500)], [], ["n"]).splitlines()
    assert (len(lines), lines[-1]) == (13, "  and 490 more")
