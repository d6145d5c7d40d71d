"""Random values in a file's own type come out of any declared type equal, or stop the build."""

import math
import random
import struct
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pytest

from flow_assets.common.errors import LostValue
from tests.connectors.files.feed import define
from tests.connectors.files.typed_files import FORMATS, encoded

ROWS = 60
NUMBERS = ["tinyint", "smallint", "int", "bigint", "float", "double", "decimal(9,2)", "decimal(38,0)", "string"]
TIMES = ["date", "timestamp", "string"]


def _integer(bits):
    return lambda rng: rng.randrange(-(limit := 2 ** rng.randrange(bits)), limit)


def _double(rng):
    return rng.choice([rng.randrange(-300, 300) / 4, rng.random() * 10 ** rng.randrange(-5, 45), math.nan, -math.inf])


def _moment(rng):
    day = datetime(rng.choice([1, 1500, 1582, 1899, 1969, 2024, 9999]), 10, rng.randrange(1, 31), tzinfo=UTC)
    return day + timedelta(microseconds=rng.choice([0, rng.randrange(86400 * 10**6)]))


STORED = [
    (pa.int16(), _integer(16), NUMBERS),
    (pa.int32(), _integer(32), [*NUMBERS, "date"]),
    (pa.int64(), _integer(64), [*NUMBERS, "timestamp"]),
    (pa.float32(), _double, NUMBERS),
    (pa.float64(), _double, NUMBERS),
    (pa.decimal128(25, 4), lambda rng: Decimal(_integer(64)(rng)).scaleb(-rng.randrange(5)), NUMBERS),
    (pa.date32(), lambda rng: _moment(rng).date(), TIMES),
    (pa.timestamp("us", "UTC"), _moment, TIMES),
    (pa.timestamp("us"), lambda rng: _moment(rng).replace(tzinfo=None), TIMES),
]


def _as_float(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def is_equal(stored, stored_type, text, declared):
    """A float is equal to its exact value, and to the shortest number that spells it."""
    if stored is None or text is None:
        return stored is text
    if isinstance(stored, date):
        moment = stored if isinstance(stored, datetime) else datetime(stored.year, stored.month, stored.day)
        return datetime.fromisoformat(text) == moment.replace(tzinfo=None)
    if declared in ("date", "timestamp"):
        return False
    if not math.isfinite(stored):
        return repr(float(text)) == repr(stored)
    if stored_type == pa.float32() or (declared == "float" and _as_float(float(text)) == stored):
        return _as_float(float(text)) == stored
    return float(text) == stored or Fraction(Decimal(text)) == stored


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_value_comes_out_equal_or_is_refused(shop, file_format):
    rng = random.Random(file_format)
    pairs = [(arrow, make, declared) for arrow, make, choices in STORED for declared in choices]
    random.Random(1).shuffle(pairs)
    pairs = pairs[FORMATS.index(file_format) :: len(FORMATS)]

    def value_of(arrow, make):
        value = pa.array([make(rng)], arrow)[0].as_py()
        # Spark refuses the whole file for such a fraction.
        is_unreadable = file_format == "orc" and isinstance(value, datetime) and value.year < 1970
        return value.replace(microsecond=0) if is_unreadable else value

    # Each row has one value, so that a row which is set aside names the value that did not fit.
    cells = [(at, value_of(arrow, make)) for at, (arrow, make, _) in enumerate(pairs) for _ in range(ROWS)]
    columns = {"id": range(len(cells))} | {
        f"c{at}": pa.array([value if place == at else None for place, value in cells], arrow)
        for at, (arrow, _, _) in enumerate(pairs)
    }
    shop.put("in/a", encoded(file_format, columns))
    fields = ", ".join(f"{{name: c{at}, type: '{declared}'}}" for at, (_, _, declared) in enumerate(pairs))
    define(shop, f"format: {file_format}, schema: {{fields: [{{name: id, type: int}}, {fields}]}}, onError: reject")
    spelled = ", ".join(f"CAST(c{at} AS STRING)" for at in range(len(pairs)))
    shop.define(f"mappings: {{text: {{kind: sql, sql: 'SELECT id, coalesce({spelled}) FROM feed'}}}}", "text")
    arrived = dict(shop.rows("text"))
    changed = [
        (pairs[at][0], pairs[at][2], value, arrived[row])
        for row, (at, value) in enumerate(cells)
        if row in arrived and not is_equal(value, pairs[at][0], arrived[row], pairs[at][2])
    ]
    assert changed == []
    # Refusing everything would not do.
    kept = {cells[row][0] for row in arrived}
    refused = {pairs[at][::2] for at in range(len(pairs)) if at not in kept}
    assert refused <= {(pa.int32(), "date"), (pa.int64(), "timestamp")}

    shop.edit(", onError: reject", "")
    with pytest.raises(LostValue, match=r"values? of c\d+ did not fit .*/in/a"):
        shop.build()
