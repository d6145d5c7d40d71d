"""Random values on their way out of a real database, and into one, come out equal or fail the build."""

import random
import re
import struct
from datetime import datetime, timedelta
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from flow_assets.common.errors import LostValue

SEED, ROWS = 1, 3


def integers(low, high):
    return lambda dice: dice.choice([low, high, 1, dice.randint(low, high), dice.randint(0, min(high, 99))])


def decimals(whole, places):
    def draw(dice):
        scale = dice.choice([0, min(places, 2), places])
        return Decimal(f"{dice.choice('+-')}{dice.randrange(10 ** (dice.choice([1, whole]) + scale))}E-{scale}")

    return draw


def doubles(dice):
    return dice.choice([dice.randint(-99, 99) / 4, dice.uniform(-1, 1) * 10 ** dice.randint(-20, 20)])


def as_float(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def times(dice):
    moment = datetime(1000, 1, 1) + timedelta(days=dice.randrange(3_000_000))
    return moment + timedelta(microseconds=dice.choice([0, dice.randrange(86_400 * 10**6)]))


def texts(dice):
    return "".join(dice.choices("aZ7 é日'\"%,", k=dice.randint(0, 5))) + "x"


# Each type with its values, one of ours that holds them all, and others that may not.
BOTH = {
    "bigint": (integers(-(2**63), 2**63 - 1), "decimal(19,0)", "int", "double"),
    "smallint": (integers(-(2**15), 2**15 - 1), "int", "tinyint", "boolean"),
    "decimal(12,4)": (decimals(8, 4), "decimal(14,5)", "decimal(10,2)", "float", "bigint"),
    "decimal(60,25)": (decimals(30, 25), "string", "decimal(38,25)", "double"),
    "double precision": (doubles, "double", "float", "decimal(20,4)"),
    "date": (lambda dice: times(dice).date(), "timestamp"),
    "varchar(9)": (texts, "string", "int"),
}
STORED = {
    "postgresql": BOTH
    | {
        "numeric": (decimals(30, 30), "string", "decimal(38,10)", "bigint"),
        "real": (lambda dice: as_float(doubles(dice)), "double", "int"),
        "timestamp": (times, "timestamp", "date"),
    },
    "mariadb": BOTH
    | {
        "tinyint(1)": (integers(-128, 127), "int", "boolean"),
        "bigint unsigned": (integers(0, 2**64 - 1), "decimal(20,0)", "bigint"),
        "float": (lambda dice: as_float(doubles(dice)), "double", "int"),
        "datetime(6)": (times, "timestamp", "date"),
    },
}


def meanings(value):
    """Values are equal if they share one. A binary fraction also stands for its shortest spelling."""
    if isinstance(value, float):
        short = next((f"{value:.{n}g}" for n in range(1, 10) if as_float(float(f"{value:.{n}g}")) == value), value)
        return {Decimal(value), Decimal(repr(value)), Decimal(short)}
    if isinstance(value, str) and re.fullmatch(r"-?[\d.]+", value):
        return {Decimal(value)}
    if hasattr(value, "year"):
        return {datetime.fromisoformat(value.isoformat()).replace(tzinfo=None)}
    return {value}


def differing(went, came):
    return {
        name for name in went if not all(meanings(a) & meanings(b) for a, b in zip(went[name], came[name], strict=True))
    }


def refused(message):
    return set(re.findall(r"values? of (c\d+) did not fit", message))


def literal(value):
    return "'" + str(value).replace("'", "''") + "'"


def test_what_is_read_through_a_schema_is_equal_or_refused(shop, database):
    dice = random.Random(SEED)
    pairs = [(stored, ours) for stored, (_, *types) in STORED[database.vendor].items() for ours in types]
    types = {f"c{index}": pair for index, pair in enumerate(pairs)}
    went = {
        name: [STORED[database.vendor][stored][0](dice) for _ in range(ROWS)] for name, (stored, _) in types.items()
    }
    charset = " CHARSET utf8mb4" if database.vendor == "mariadb" else ""
    database.run(
        f"CREATE TABLE t (id int, {', '.join(f'{name} {stored}' for name, (stored, _) in types.items())}){charset}",
        *(f"INSERT INTO t VALUES ({i}, {', '.join(literal(each[i]) for each in went.values())})" for i in range(ROWS)),
    )

    def copy(names):
        fields = ", ".join(f"{{name: {name}, type: '{types[name][1]}'}}" for name in names)
        source = (
            "jdbcTable, table: t" if names == list(types) else f"jdbcQuery, sql: 'SELECT id, {', '.join(names)} FROM t'"
        )
        shop.define(f"""
            mappings:
              t: {{kind: relation, relation: {{kind: {source}, connection: db, schema: {{fields: [{fields}]}}}}}}
            targets:
              out: {{kind: relation, mapping: t, relation: {{kind: file, format: parquet, location: $data/out}}}}
        """)
        shop.config["spark.sql.parquet.outputTimestampType"] = "TIMESTAMP_MICROS"
        shop.config["spark.sql.parquet.datetimeRebaseModeInWrite"] = "CORRECTED"
        shop.build()
        return pq.read_table(shop.data / "out").sort_by("id").to_pydict()

    with pytest.raises(LostValue) as failure:
        copy(list(types))
    kept = [name for name in types if name not in refused(str(failure.value))]
    assert {name for name, (stored, ours) in types.items() if ours == STORED[database.vendor][stored][1]} <= set(kept)
    assert not differing({name: went[name] for name in kept}, copy(kept))


def test_what_is_written_is_equal_or_refused(shop, database):
    dice, kinds = random.Random(SEED), STORED[database.vendor]
    numbers = [name for name in kinds if not re.match("date|time|varchar", name)]
    # Each column gets values of its own kind, and another gets those of some other kind of number.
    pairs = [*((name, name) for name in kinds), *((name, dice.choice(numbers)) for name in numbers)]
    types = {f"c{index}": pair for index, pair in enumerate(pairs)}
    went = {name: [kinds[given][0](dice) for _ in range(ROWS)] for name, (_, given) in types.items()}
    charset = " CHARSET utf8mb4" if database.vendor == "mariadb" else ""
    database.run(f"CREATE TABLE t (id int, {', '.join(f'{n} {stored}' for n, (stored, _) in types.items())}){charset}")

    def cell(name, row):
        text = str(went[name][row]).encode().hex()
        return f"cast(cast(X'{text}' AS string) AS {kinds[types[name][1]][1]}) AS {name}"

    selects = (f"SELECT {i} AS id, {', '.join(cell(name, i) for name in types)}" for i in range(ROWS))
    shop.define(f"""
        mappings: {{rows: {{kind: sql, sql: "{" UNION ALL ".join(selects)}"}}}}
        targets: {{t: {{kind: relation, mapping: rows, relation: {{kind: jdbcTable, connection: db, table: t}}}}}}
    """)
    (lossless,) = (finding for finding in shop.run(lenient=True)["t"].findings if finding.name == "lossless")
    # MariaDB spells a float with six digits, and PostgreSQL with the fewest that tell it from others.
    cells = (
        f"cast({n} AS {'double' if t == 'float' else 'float8'})" if t in ("float", "real") else n
        for n, (t, _) in types.items()
    )
    came = dict(
        zip(types, zip(*database.run(f"SELECT {', '.join(cells)} FROM t ORDER BY id"), strict=True), strict=True)
    )
    assert differing(went, came) <= refused(lossless.message)
    assert not {name for name, (stored, given) in types.items() if stored == given} & refused(lossless.message)
