"""Positions and distances on the globe, to the same last bit on every engine and machine.

Libraries differ in how they round a sine. So only arithmetic and square roots are used, whose results IEEE 754 fixes.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import reduce
from operator import add

from flow_assets.engines.spark import F, sql

EARTH_RADIUS_KM = 6371.0088
STEPS_PER_KM = 1e9
"""Distances are whole micrometres, so that errors of rounding do not decide a tie."""
AXES = "xyz"
POINT = "_flow_assets_point"
_SINE = [(-1) ** n / math.factorial(2 * n + 1) for n in range(11)]
"""Taylor's coefficients. They are enough up to a right angle."""
_ARC_TANGENT = [(-1) ** n / (2 * n + 1) for n in range(12)]
"""Taylor's coefficients. They are enough up to an eighth of a right angle."""


def with_point(rows: sql.DataFrame, latitude: sql.Column, longitude: sql.Column) -> sql.DataFrame:
    """Add `POINT`: a struct of `lat`, `lon` and the unit vector, or NULL for what is no position on the globe."""
    names = [f"{POINT}{number}" for number in range(7)]
    lat, given, lon = map(F.col, names[:3])
    rows = rows.withColumns({names[0]: latitude.try_cast("double"), names[1]: longitude.try_cast("double")})
    # Each place gets exactly one longitude, also at the poles and the date line.
    rows = rows.withColumn(names[2], F.when(F.abs(lat) == 90, 0.0).when(given >= 180, given - 360).otherwise(given))
    mirrored = F.when(lon > 90, 180 - lon).when(lon < -90, -180 - lon).otherwise(lon)
    angles = dict(zip(names[3:], (lat, 90 - F.abs(lat), mirrored, 90 - F.abs(lon)), strict=True))
    rows = rows.withColumns({name: degrees * (math.pi / 180) for name, degrees in angles.items()})
    rows = rows.withColumns({name: _odd_series(name, _SINE) for name in angles})
    sin_lat, cos_lat, sin_lon, cos_lon = map(F.col, angles)
    fields = {"lat": lat, "lon": lon, "x": cos_lat * cos_lon, "y": cos_lat * sin_lon, "z": sin_lat}
    point = F.struct(*(value.alias(name) for name, value in fields.items()))
    is_on_globe = lat.between(-90, 90) & given.between(-180, 360)
    return rows.withColumn(POINT, once(F.when(is_on_globe, point))).drop(*names)


def length(vector: Iterable[sql.Column]) -> sql.Column:
    return F.sqrt(reduce(add, (each * each for each in vector)))


def chord(one: sql.Column, other: sql.Column) -> sql.Column:
    """The straight line between two points, in earth radii."""
    return length(one[axis] - other[axis] for axis in AXES)


def in_steps(radii: sql.Column) -> sql.Column:
    return F.floor(radii * (EARTH_RADIUS_KM * STEPS_PER_KM) + 0.5)


def with_arc(rows: sql.DataFrame, name: str, straight: sql.Column) -> sql.DataFrame:
    """Add the great-circle distance in steps between two points, whose chord is `straight`."""
    value = F.col(name)
    rows = rows.withColumn(name, once(straight / 2)).withColumn(name, F.when(value > 1, 1.0).otherwise(value))
    # The sine of half the arc becomes the tangent of a quarter, of an eighth and of a sixteenth.
    rows = rows.withColumn(name, value / (1 + F.sqrt((1 - value) * (1 + value))))
    for _ in range(2):
        rows = rows.withColumn(name, value / (1 + F.sqrt(1 + value * value)))
    return rows.withColumn(name, once(in_steps(16 * _odd_series(name, _ARC_TANGENT))))


def once(value: sql.Column) -> sql.Column:
    """Keeps the optimizer from copying a costly expression to each place that uses it, as if it were random."""
    return F.when(F.rand(0) < 2, value)


def _odd_series(name: str, coefficients: list[float]) -> sql.Column:
    """Sum the odd powers of a column by Horner's rule."""
    terms = (f"{each!r}D" for each in reversed(coefficients))
    return F.col(name) * F.expr(reduce(lambda inner, term: f"{term} + {name} * {name} * ({inner})", terms))
