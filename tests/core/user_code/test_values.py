from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from flow_assets.core.user_code.values import UnfitValue, codec
from loader.field_types import STRING, Column, FieldType

NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)


def through_arrow(kind, value):
    own = codec(asdict(Column("c", FieldType.parse(kind) if isinstance(kind, str) else kind, nullable=False)), "c")
    return own.plain(pa.array([own.fitted(value)], own.arrow)[0].as_py())


@pytest.mark.parametrize(
    ("kind", "value", "stored"),
    [
        ("tinyint", np.int64(-128), -128),
        ("double", 2**60 + 1, 2.0**60),
        ("decimal(4,2)", Decimal("99.990"), Decimal("99.99")),
        ("decimal(4,2)", 7, Decimal(7)),
        ("timestamp", NOON.replace(tzinfo=None), NOON),
        ("timestamp", NOON.astimezone(timezone(timedelta(hours=-5))), NOON),
        (FieldType.array(STRING), ("a", None), ["a", None]),
    ],
)
def test_takes(kind, value, stored):
    assert through_arrow(kind, value) == stored


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        *(("tinyint", value) for value in (128, 1.5, True, "1", None)),
        *(("decimal(4,2)", value) for value in (100, Decimal("0.001"), Decimal("NaN"), Decimal("Inf"), 0.5)),
        *(("timestamp", value) for value in (date(2020, 1, 1), 0, pd.NaT)),
        *(("varchar(2)", value) for value in ("abc", "\ud800", b"a", 1)),
        ("float", 1e39),
        ("double", 10**400),
        ("date", NOON),
        ("boolean", 1),
        ("binary", 3),
        (FieldType.array(STRING), "ab"),
        (FieldType.array(STRING, contains_null=False), [None]),
        (FieldType.map(STRING, STRING), {None: "a"}),
    ],
    ids=lambda value: ascii(str(value))[:20],
)
def test_refuses_what_would_be_changed_or_lost(kind, value):
    with pytest.raises(UnfitValue, match="'c"):
        through_arrow(kind, value)
