"""Edge values of every type, as the columns of one table and as literals."""

import math
import random
import struct
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_type

from tests.engines.sail.draws import SEED

ROWS = 500
NEGATIVE_NAN = struct.unpack(">d", bytes.fromhex("fff8000000000001"))[0]
TEXTS = [
    "", " ", "a", "A", "abc", "b", " a b  c ", "a,b,,c,", "x-y o'neil", "aaa", "ab\n", "a\r\nb", "\ta\t", "é",
    "e\u0301", "Straße", "İıŉÿµſ", "ΟΔΟΣ", "Привет мир", "日本語", "😀a", "\uffff", "\xa0a\u2028", "%_\\", "a\x00b",
    "12", "a.b.c", ",", "YQ==", "YWJj", "0aF1", "élan ÉCOLE", "Aaa,AA", "x" * 40,
]  # fmt: skip
BAD_TEXTS = [
    "abc", "n/a", "N/A", "12x", "none", "null", "NULL", "unknown", "-", "?", "1,5", "1 000", "$5", "12%", "1.2.3",
    "12a", "2020-02-30", "2020-13-01", "31/12/2020", "x1", "--1", "é", "日本", "12 kg", "5€", "2020-02-30 10:00:00",
    "12:xx",
]  # fmt: skip
NUMBER_TEXTS = [
    *BAD_TEXTS, "", " ", "0", "-0", "+0", "-0.0", "1", "-1", "+1", "007", " 12 ", "\t12\n", "12\x00", "\x7f1", "\xa01",
    "1.", ".5", "-.5", ".", "+.", "+", "1.5", "2.5", "-2.5", "1.005", "0.125", "1.999", "1e3", "1E3", "1e-3", "1.5e+2",
    "1e", "e1", "1e38", "1e39", "1e400", "1e-400", "0e99", "1e99999999999", "1d", "1.5F", "1L", "0x1F", "0x1p3",
    "1_000", "NaN", "nan", "-NaN", "+nan", "NAN", " NaN ", "inf", "-INF", "+Infinity", "infinity", "infinit", "127",
    "128", "-128", "-129", "32768", "2147483647", "2147483648", "-2147483648", "-2147483649", "9223372036854775807",
    "9223372036854775808", "-9223372036854775808", "9" * 38, "9" * 39, "9" * 90, "0" * 50 + "1", "0." + "0" * 45 + "1",
    "0." + "9" * 38, "9" * 30 + "." + "9" * 30, "99999999.995", "99999999.994", "-0.004", "-0.005", "16777217",
    "1.00000017881393432617187499", "4.9e-324", "١٢", "\uff11\uff12", "1.x", "- 1", "true", "FALSE", " t ", "Yes", "n",
    "\u017f", "on",
]  # fmt: skip
DATE_TEXTS = [
    *BAD_TEXTS, "", " ", "2020-01-31", "2020-02-29", "2021-02-29", "1969-12-31", "1582-10-10", "0001-01-01",
    "0000-01-01", "9999-12-31", "10000-01-01", "+2020-01-01", "-2020-01-01", "2020", "2020-1", "2020-1-5", "20200131",
    "20200230", "202001", "2020013", " 2020-01-31 ", "2020-01-31\n", "2020-01-31 ", "2020-01-31T", "2020-01-31x",
    "2020-01-31 x", "2020-00-10", "2020-01-00", "2020/01/31", "31.01.2020", "1/2/2020", "01/02/2020", "12-31-2020",
    "2020-01-31 10:20:30", "2020-01-31T10:20:30", "2020-01-31t10:20:30", "2020-01-31 10:20", "2020-01-31 10",
    "2020-01-31 1:2:3", "2020-01-31 24:00:00", "2020-01-31 23:59:60", "2020-01-31 23:60:00", "2020-01-31 10:20:30.5",
    "2020-01-31 10:20:30.123", "2020-01-31 10:20:30.123456", "2020-01-31 10:20:30.1234567", "2020-01-31 10:20:30.",
    "1969-12-31 23:59:59.999999", "1969-12-31 23:59:59.9999999", "2020-01-31T10:20:30Z", "2020-01-31T10:20:30+05:30",
    "2020-01-31 10:20:30.5-17:59", "2020-01-31 10:20:30+19:00", "2020-01-31 10:20:30 UTC", "2020-01-31 10:20:30 CET",
    "2021-03-28 02:30:00", "2021-10-31 02:30:00", "1500-03-01 00:00:00", "0001-01-01 00:00:00+01:00",
    "9999-12-31 23:59:59", "2300-01-01 00:00:00", "20200131102030", "epoch", "today", "Epoch ", "T", "10:20:30", "T10",
    "12", "1.5", "٢٠٢٠-01-01", "31 Jan 2020", "31 JAN 2020", "1/02/2020", "001/2/2020", "+1/2/2020", "-1/2/2020",
    "2020-01-31T10:20:30z", "2020-01-31 10:20:30 ",
]  # fmt: skip
_FLOATS = [
    0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -2.5, 1.005, 0.1, 127.9, -128.9, 300.0, 1e-3, 1.5e-5, 1e7, 123456.789, 2.0**31,
    -(2.0**31) - 0.5, 1e10, 2.0**63, -(2.0**63), 1e23, math.nan, NEGATIVE_NAN, math.inf, -math.inf,
]  # fmt: skip
_HALFWAY = [878937598481106.25, 7.486343383789062e-05, 17 / 2**24, 2.0**-44]
"""Two spellings of the same length are equally near to each."""
_DAYS = [
    "1970-01-01", "1969-12-31", "2020-01-31", "2020-02-29", "2021-02-28", "2021-01-03", "2024-12-30", "2021-03-28",
    "1900-03-01", "1582-10-10", "1500-02-28", "0001-01-01", "9999-12-31", "2300-06-15", "2020-04-30", "0987-11-05",
]  # fmt: skip
_TIMES = [
    *_DAYS[:5], "1969-12-31 23:59:59.999999", "1969-12-31 23:59:58.5", "2020-01-31 10:20:30.120", "2021-03-28 02:30:00",
    "2021-10-31 02:30:00", "2021-03-14 12:00:00", "1582-10-10 13:01:02", "0001-01-01", "9999-12-31 23:59:59.999999",
    "2300-06-15 00:00:00.000001", "2020-02-29 23:00:00",
]  # fmt: skip
FORMAT_PARTS = [
    ["yyyy", "yyyy", "yyyy", "yy"], ["MM", "MM", "M", "MMM", "MMMM"], ["dd", "dd", "d"],
    ["HH", "HH", "H", "hh a", "h a"], ["mm"], ["ss"], ["SSS", "SSSSSS", "S", "XXX", "E", "EEEE", "Q", "D", "m", "s"],
]  # fmt: skip
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Domain:
    name: str
    arrow: pa.DataType
    values: list

    @property
    def type(self):
        return from_arrow_type(self.arrow, prefer_timestamp_ntz=True)

    def column(self, position):
        return f"{self.name}_{position % 3}"

    def literal(self, rng):
        return _spelled(rng.choice([*self.values, None]), self.type)


def _integers(bits):
    limit = 2 ** (bits - 1)
    wider = [each for each in (128, -129, 1500, 2**24 + 1, 2**31, 1600000000, 2**53 + 1) if each < limit > 128]
    return [0, 1, -1, 2, 3, -2, -7, 5, 12, 31, 45, -25, 100, limit - 1, -limit, 1 - limit, *wider]


def _decimals(precision, scale):
    most = 10**precision - 1
    spelled = "1 -1 2 3 .5 2.5 -2.5 1.005 -.15 128 15 2147483648 127.99999999999999999 -128.5"
    usual = [int(Decimal(each).scaleb(scale)) for each in spelled.split()]
    counts = {0, 1, -1, 5, most, -most, most // 7, -(most // 13), most // 2 + 1, *usual}
    return pa.decimal128(precision, scale), [Decimal(f"{n}e-{scale}") for n in sorted(counts) if abs(n) <= most]


def _microseconds():
    counts = [(datetime.fromisoformat(each) - _EPOCH) // timedelta(microseconds=1) for each in _TIMES]
    return [*counts, 3 * 10**17, -(10**17)]


def _drawn(draw):
    rng = random.Random(SEED)
    return [draw(rng) for _ in range(ROWS - 1)]


def _digits(rng, most):
    """Some end in a 5, which is a tie when they are rounded."""
    count = rng.randrange(10 ** rng.randint(1, most))
    return rng.choice([1, -1]) * rng.choice([count, count - count % 10 + 5])


def _fraction(rng):
    short = float(f"{_digits(rng, 9)}e{rng.randint(-9, 2)}")
    return rng.choice([short, short, short / 3, math.nextafter(short, 0), 2.0 ** rng.randint(-80, 52)])


DOMAINS = {
    name: Domain(name, *rest)
    for name, rest in {
        "flag": (pa.bool_(), [True, False]),
        "byte": (pa.int8(), _integers(8)),
        "short": (pa.int16(), _integers(16)),
        "int": (pa.int32(), _integers(32)),
        "long": (pa.int64(), _integers(64)),
        "float": (pa.float32(), [*_FLOATS, 3.4e38, 1.4e-45]),
        "double": (pa.float64(), [*_FLOATS, 1.7e308, 5e-324, 2e-3 / 3, 1e15 / 7, *_HALFWAY, 2e17, 0.49999999999999994]),
        "money": _decimals(10, 2),
        "rate": _decimals(5, 5),
        "whole": _decimals(38, 0),
        "wide": _decimals(38, 18),
        "tiny": _decimals(38, 37),
        "total": _decimals(20, 4),
        "text": (pa.string(), TEXTS),
        "numeral": (pa.string(), NUMBER_TEXTS),
        "datetext": (pa.string(), DATE_TEXTS),
        "bytes": (
            pa.binary(),
            [b"", b"a", b"ab", b"\x00", b"\xff\xfe", "é".encode(), bytes(range(57)), bytes(range(120))],
        ),
        "day": (pa.date32(), [*((date.fromisoformat(each) - _EPOCH.date()).days for each in _DAYS), 3000000, -800000]),
        "time": (pa.timestamp("us", "UTC"), _microseconds()),
        "clock": (pa.timestamp("us"), _microseconds()),
        "ints": (pa.list_(pa.int32()), [[], [None], [1], [3, 1, 2], [2, None, -1, 2], [2**31 - 1, 0]]),
        "texts": (pa.list_(pa.string()), [[], [None], [""], ["b", "a", "B"], ["é", None, "12", ""], ["😀", "\uffff"]]),
        "doubles": (pa.list_(pa.float64()), [[], [0.0, -0.0], [math.nan, 1.0, None, NEGATIVE_NAN, -math.inf]]),
        "days": (pa.list_(pa.date32()), [[], [18000, None, -1, 18000]]),
        "counts": (pa.map_(pa.string(), pa.int32()), [[], [("a", 1)], [("b", None), ("", 2), ("a", 3)]]),
        "anydouble": (pa.float64(), _drawn(_fraction)),
        "anyfloat": (pa.float32(), _drawn(_fraction)),
        "anylong": (pa.int64(), _drawn(lambda rng: _digits(rng, 18))),
        "anydecimal": (pa.decimal128(24, 6), _drawn(lambda rng: Decimal(f"{_digits(rng, 24)}e-6"))),
        "anynumeral": (pa.string(), _drawn(lambda rng: f"{Decimal(_digits(rng, 20)).scaleb(-rng.randint(0, 9)):f}")),
        "anytime": (pa.timestamp("us", "UTC"), _drawn(lambda rng: rng.randrange(-(4 * 10**15), 8 * 10**15))),
        "pairs": (pa.list_(pa.struct({"n": pa.int32()})), [[], [{"n": 1}, None, {"n": None}]]),
        "code": (pa.string(), ["", "YQ==", "YWI=", "YWJj", "/+8A", "20240229", "00ff"]),
        "name": (pa.string(), ["Ann Lee", " bob ", "Zoë Müller", "ann@example.com", "AB-12-x", "Иван", "", "n/a"]),
        "amount": (pa.string(), ["12", "-3", "0", "19.99", "1234567.891", " 7", "", "n/a"]),
        "stamp": (pa.string(), ["2024-02-29", "2024-03-31 02:30:00", "1969-12-31T23:59:59", "9999-12-31", "", "n/a"]),
        "price": (pa.float64(), [0.0, 19.99, -2.5, 1.005, 1234567.891, 0.0004, 3e9]),
        "count": (pa.int32(), [0, 1, 2, 7, -3, 12, 31, 2024]),
        "date": (pa.date32(), [19782, 19813, 19722, 18292, -1, -25567]),
        "moment": (pa.timestamp("us", "UTC"), [1709164800000000, 1711852200123456, 1580466030000000, -1500000]),
        "pair": (pa.struct({"n": pa.int32(), "s": pa.string()}), [{"n": 1, "s": "a"}, {"n": None, "s": None}]),
    }.items()
}


@cache
def edge_table():
    """Three columns of each domain. The first two hold every pair of its values, as far as the rows last."""
    rng, columns = random.Random(0), {"id": pa.array(range(ROWS), pa.int32())}
    for domain in DOMAINS.values():
        values = [*domain.values, None]
        shifts = range(ROWS // len(values) + 1) if len(values) < ROWS else [1]
        pairs = [(each, values[(at + shift) % len(values)]) for shift in shifts for at, each in enumerate(values)]
        rows = [(*pair, rng.choice(values)) for pair in rng.sample(pairs[:ROWS], ROWS)]
        for position, column in enumerate(zip(*rows, strict=True)):
            columns[domain.column(position)] = pa.array(column, domain.arrow)
    return pa.table(columns)


def quoted(text):
    return "'" + "".join(f"\\u{ord(c):04x}" if c < " " or c in "'\\$" else c for c in text) + "'"


def _spelled(value, kind):
    name = kind.simpleString()
    if value is None:
        return f"CAST(NULL AS {name})"
    match kind.typeName():
        case "string":
            return quoted(value)
        case "binary":
            return f"X'{value.hex()}'"
        case "float" | "double":
            return f"{value!r}{name[0]}" if abs(value) < 1e38 else f"{name}('{value}')"
        case "decimal":
            return f"{value:f}BD"
        case "date":
            return f"DATE'{_EPOCH.date() + timedelta(max(min(value, 2932896), -719162))}'"
        case "timestamp" | "timestamp_ntz":
            time = _EPOCH + timedelta(microseconds=value if -(10**17) < value < 3 * 10**17 else 0)
            return f"CAST(TIMESTAMP'{time}' AS {name})"
        case "array":
            if not value:
                return f"CAST(array() AS {name})"
            return f"array({', '.join(_spelled(each, kind.elementType) for each in value)})"
        case "map":
            pairs = [f"{quoted(key)}, {_spelled(each, kind.valueType)}" for key, each in value or [("z", 0)]]
            return f"map({', '.join(pairs)})"
        case "struct":
            return f"struct({', '.join(f'{_spelled(value[f.name], f.dataType)} AS {f.name}' for f in kind)})"
    return f"{value}{ {'tinyint': 'Y', 'smallint': 'S', 'bigint': 'L'}.get(name, '') }"
