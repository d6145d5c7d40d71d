import pytest

from flow_assets.core.assertions.schema_diff import schema_diff
from loader.field_types import STRING, Column, FieldType

INT = FieldType("int")
A, B = Column("a", INT), Column("b", STRING)


def nested(*members):
    return [Column("s", FieldType.array(FieldType("struct", members=members)))]


@pytest.mark.parametrize(
    ("actual", "option", "difference"),
    [
        ([Column("a", STRING), B], "ignore_types", "column 's.element.a' is of type string, not int"),
        ([Column("a", INT, False), B], "ignore_nullability", "column 's.element.a' is not nullable"),
        ([Column("A", INT), B], "ignore_case", "column 's.element.a' is missing"),
        ([B, A], "ignore_order", "the columns are in the order s.element.b, s.element.a, not s.element.a, s.element.b"),
    ],
)
def test_each_difference_counts_at_any_depth_unless_ignored(actual, option, difference):
    assert schema_diff(nested(*actual), nested(A, B))[0] == difference
    assert schema_diff(nested(*actual), nested(A, B), **{option: True}) == []


def test_extra_and_repeated_columns_count():
    assert schema_diff([A, A, B], [A]) == ["column 'a' is not expected", "column 'b' is not expected"]


def test_ignoring_types_keeps_the_shape():
    assert schema_diff([Column("s", INT)], nested(A), ignore_types=True)
