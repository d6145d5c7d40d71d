"""Finds the nearest of many sites on the globe without looking at all of them.

Positions are unit vectors, so the poles and the date line are nothing special. Space is cut into cubes. Each lists
the sites that can be the nearest for some point in it, and is cut into eight while that list is long.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import add

from flow_assets.engines.spark import F, sql

EARTH_RADIUS_KM = 6371.0088
POINT, FOUND = "_flow_assets_point", "_flow_assets_found"
_CUBE, _NODE = "_flow_assets_cube", "_flow_assets_node"
_AXES = "xyz"
_STEPS_PER_KM = 1e9
"""Distances are whole micrometres, so that the rounding of sines does not decide a tie."""
_SLACK = 1e-12
"""A margin, in earth radii, above a micrometre and any rounding error. A site within it stays on the list."""
_LONG_LIST = 24
_SMALLEST_SIDE = 2.0**-20
"""About 6 metres. Sides are powers of two, so a point is in exactly one of the eight parts of its cube."""
_MOST_COPIES = 64
"""How many long lists the average site may be in. This ends the cutting where sites almost coincide."""
_MOST_TO_BROADCAST = 1_000_000


def point(latitude: sql.Column, longitude: sql.Column) -> sql.Column:
    """A struct of `lat`, `lon`, `x`, `y` and `z`, or NULL for what is no position on the globe."""
    lat, given = latitude.try_cast("double"), longitude.try_cast("double")
    # Each place gets exactly one longitude, also at the poles and the date line.
    lon = F.when(F.abs(lat) == 90, 0.0).when(given >= 180, given - 360).otherwise(given)
    north, east = F.radians(lat), F.radians(lon)
    vector = F.cos(north) * F.cos(east), F.cos(north) * F.sin(east), F.sin(north)
    fields = lat.alias("lat"), lon.alias("lon"), *(value.alias(axis) for axis, value in zip(_AXES, vector, strict=True))
    return F.when(lat.between(-90, 90) & given.between(-180, 360), F.struct(*fields))


@dataclass(frozen=True)
class SiteIndex:
    limit_km: float
    sides: list[float]
    """The side lengths of the cubes, from the largest down."""
    cubes: sql.DataFrame
    """Each `cube` with its `sites`, which are NULL if it was cut."""

    @classmethod
    def of(cls, sites: sql.DataFrame, limit_km: float, refine: bool = True) -> SiteIndex:
        """`sites` has distinct `point`s, each with a `rank`: of two at one distance, the lower wins.

        Refining runs a Spark job for each size of cube. It changes no answer.
        """
        limit_km = min(limit_km, 4 * EARTH_RADIUS_KM)
        reach = 2 * math.sin(min(limit_km / EARTH_RADIUS_KM, math.pi) / 2) + _SLACK
        sides = [min(max(2.0 ** math.ceil(math.log2(2 * reach)), _SMALLEST_SIDE), 2.0)]
        level = _pruned(_largest_cubes(sites, sides[0], reach), sides[0], reach)
        if not refine:
            return cls(limit_km, sides, _for_lookup(level, F.lit(False)))
        levels, entries, budget = [], 0, _MOST_COPIES * sites.count()
        length = F.size("sites")
        is_long = length > _LONG_LIST
        while True:
            level = level.localCheckpoint()
            listed, in_long = level.agg(F.sum(length + 1), F.sum(F.when(is_long, length))).collect()[0]
            if not in_long or in_long > budget or sides[-1] <= _SMALLEST_SIDE:
                break
            levels.append(_for_lookup(level, is_long))
            entries += listed - in_long
            sides.append(sides[-1] / 2)
            level = _pruned(_cut(level.where(is_long)), sides[-1], reach)
        cubes = reduce(lambda one, other: one.union(other), levels, _for_lookup(level, F.lit(False)))
        return cls(limit_km, sides, F.broadcast(cubes) if entries + (listed or 0) <= _MOST_TO_BROADCAST else cubes)

    def search(self, rows: sql.DataFrame) -> sql.DataFrame:
        """Each row once, its `POINT` replaced by `FOUND`: the `lat`, `lon` and `km` of its nearest site, or NULL."""
        here, cube, node = F.col(POINT), F.col(_CUBE), F.col(_NODE)
        around = (
            _cube(F.lit(depth), (F.floor(here[a] / side) for a in _AXES)) for depth, side in enumerate(self.sides)
        )
        nodes = self.cubes.select(F.struct("cube", "sites").alias(_NODE))
        # Exactly one cube around a point is uncut, unless no site is within reach of the largest.
        listed = (
            rows.withColumn(_CUBE, F.explode(F.array(*around)))
            .join(nodes, cube == node["cube"], "left")
            .where(node["sites"].isNotNull() | (node.isNull() & (cube["depth"] == 0)))
        )

        def measured(site: sql.Column) -> sql.Column:
            steps = F.rint(_haversine_km(here, site) * _STEPS_PER_KM)
            return F.struct(steps.alias("steps"), *(site[name].alias(name) for name in ("rank", "lat", "lon")))

        best = F.col(FOUND)
        found = F.struct(
            best["lat"].alias("lat"), best["lon"].alias("lon"), (best["steps"] / _STEPS_PER_KM).alias("km")
        )
        return (
            listed.withColumn(FOUND, _once(F.array_min(F.transform(node["sites"], measured))))
            .withColumn(FOUND, F.when(best["steps"] <= round(self.limit_km * _STEPS_PER_KM), found))
            .drop(POINT, _CUBE, _NODE)
        )


def _haversine_km(one: sql.Column, other: sql.Column) -> sql.Column:
    north, east = (F.pow(F.sin(F.radians(other[name] - one[name]) / 2), 2) for name in ("lat", "lon"))
    share = north + F.cos(F.radians(one["lat"])) * F.cos(F.radians(other["lat"])) * east
    return 2 * EARTH_RADIUS_KM * F.asin(F.sqrt(F.least(share, F.lit(1.0))))


def _once(value: sql.Column) -> sql.Column:
    """Keeps the optimizer from copying a costly expression to each place that uses it."""
    return F.explode(F.array(value))


def _cube(depth: sql.Column, corner: Iterable[sql.Column]) -> sql.Column:
    return F.struct(depth.alias("depth"), *(index.alias(axis) for axis, index in zip(_AXES, corner, strict=True)))


def _largest_cubes(sites: sql.DataFrame, side: float, reach: float) -> sql.DataFrame:
    for axis in _AXES:
        ends = (F.floor((F.col("point")[axis] + offset) / side) for offset in (-reach, reach))
        sites = sites.withColumn(axis, F.explode(F.sequence(*ends)))
    cubes = sites.withColumn("cube", _cube(F.lit(0), map(F.col, _AXES))).where(_meets_globe(side))
    return cubes.groupBy("cube").agg(F.collect_list(F.struct("point.*", "rank")).alias("sites"))


def _cut(cubes: sql.DataFrame) -> sql.DataFrame:
    cube = F.col("cube")
    parts = (
        _cube(cube["depth"] + 1, (cube[axis] * 2 + half for axis, half in zip(_AXES, halves, strict=True)))
        for halves in product((0, 1), repeat=3)
    )
    return cubes.withColumn("cube", F.explode(F.array(*parts)))


def _total(terms: Iterable[sql.Column]) -> sql.Column:
    return reduce(add, terms)


def _centre(side: float) -> dict[str, sql.Column]:
    return {axis: (F.col("cube")[axis] + 0.5) * side for axis in _AXES}


def _gap(place: dict[str, sql.Column] | sql.Column, side: float) -> sql.Column:
    """The distance from a place to the closest point of the cube."""
    gaps = (F.greatest(F.abs(place[a] - middle) - side / 2, F.lit(0.0)) for a, middle in _centre(side).items())
    return F.sqrt(_total(F.pow(gap, 2) for gap in gaps))


def _meets_globe(side: float) -> sql.Column:
    farthest = F.sqrt(_total(F.pow(F.abs(middle) + side / 2, 2) for middle in _centre(side).values()))
    return (_gap(dict.fromkeys(_AXES, F.lit(0.0)), side) <= 1 + _SLACK) & (farthest >= 1 - _SLACK)


def _pruned(cubes: sql.DataFrame, side: float, reach: float) -> sql.DataFrame:
    """Drop the sites that are out of reach, or that the site nearest to the centre beats everywhere in the cube."""
    centre, best = _centre(side), F.col("best")

    def scored(site: sql.Column) -> sql.Column:
        return F.struct(_total(centre[a] * site[a] for a in _AXES).alias("score"), *(site[a].alias(a) for a in _AXES))

    def may_win(site: sql.Column) -> sql.Column:
        # The nearer of two sites has the greater dot product with a point. This is its lead at the best corner.
        lead = _total(centre[a] * (site[a] - best[a]) + F.abs(site[a] - best[a]) * (side / 2) for a in _AXES)
        return (lead >= -_SLACK) & (_gap(site, side) <= reach)

    scoring = cubes.where(_meets_globe(side)).withColumn("best", _once(F.array_max(F.transform("sites", scored))))
    return scoring.select("cube", F.filter("sites", may_win).alias("sites"))


def _for_lookup(cubes: sql.DataFrame, is_cut: sql.Column) -> sql.DataFrame:
    sites = F.transform("sites", lambda site: site.dropFields(*_AXES))
    return cubes.select("cube", F.when(~is_cut, sites).alias("sites"))
