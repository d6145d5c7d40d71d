"""Finds the nearest of many sites on the globe without looking at all of them.

Positions are unit vectors, so the poles and the date line are nothing special. Space is cut into cubes. Each lists
the sites that can be the nearest for some point in it, and is cut into eight while that list is long.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import add

from flow_assets.engines.spark import F, sql
from flow_assets.engines.spark.conditions import all_of
from flow_assets.kinds.mappings.sphere import AXES, EARTH_RADIUS_KM, POINT, chord, in_steps, length, once

FOUND = "_flow_assets_found"
_CUBE, _NODE, _LEAST = "_flow_assets_cube", "_flow_assets_node", "_flow_assets_least"
_CENTRE = {axis: f"centre_{axis}" for axis in AXES}
_SCORE_STEPS = 2.0**56
"""Makes a whole number of a dot product, and keeps all digits that matter."""
_SLACK = 1e-12
"""A margin, in earth radii, above a micrometre and any rounding error. A site within it stays on the list."""
_LONG_LIST = 24
_SMALLEST_SIDE = 2.0**-20
"""About 6 metres. Sides are powers of two, so a point is in exactly one of the eight parts of its cube."""
_MOST_COPIES = 64
"""How many long lists the average site may be in. This ends the cutting where sites almost coincide."""
_MOST_TO_BROADCAST = 1_000_000


@dataclass(frozen=True)
class SiteIndex:
    sides: list[float]
    """The side lengths of the cubes, from the largest down."""
    cubes: sql.DataFrame
    """Each `cube` with its `sites`, which are NULL if it was cut."""

    @classmethod
    def of(cls, sites: sql.DataFrame, limit_km: float, refine: bool = True) -> SiteIndex:
        """`sites` has distinct `point`s, each with a `number`: of two at one distance, the lower wins.

        Refining runs a Spark job for each size of cube. It changes no answer.
        """
        reach = 2 * math.sin(min(limit_km / EARTH_RADIUS_KM, math.pi) / 2) + _SLACK
        sides = [min(max(2.0 ** math.ceil(math.log2(2 * reach)), _SMALLEST_SIDE), 2.0)]
        level = _pruned(_largest_cubes(sites, sides[0], reach), sides[0], reach)
        if not refine:
            return cls(sides, _for_lookup(level, F.lit(False)))
        levels, entries, budget = [], 0, _MOST_COPIES * sites.count()
        size = F.size("sites")
        is_long = size > _LONG_LIST
        while True:
            level = level.localCheckpoint()
            listed, in_long = level.agg(F.sum(size + 1), F.sum(F.when(is_long, size))).collect()[0]
            if not in_long or in_long > budget or sides[-1] <= _SMALLEST_SIDE:
                break
            levels.append(_for_lookup(level, is_long))
            entries += listed - in_long
            sides.append(sides[-1] / 2)
            level = _pruned(_cut(level.where(is_long)), sides[-1], reach)
        cubes = reduce(lambda one, other: one.union(other), levels, _for_lookup(level, F.lit(False)))
        return cls(sides, F.broadcast(cubes) if entries + (listed or 0) <= _MOST_TO_BROADCAST else cubes)

    def search(self, rows: sql.DataFrame) -> sql.DataFrame:
        """Each row once, with `FOUND`: the number of the site nearest to its `POINT`, if any may be within reach."""
        here, cube, node, found = F.col(POINT), F.col(_CUBE), F.col(_NODE), F.col(FOUND)
        around = (_cube(F.lit(depth), (F.floor(here[a] / side) for a in AXES)) for depth, side in enumerate(self.sides))
        nodes = self.cubes.select(F.struct("cube.*", "sites").alias(_NODE))
        # Exactly one cube around a point is uncut, unless no site is within reach of the largest.
        listed = (
            rows.withColumn(_CUBE, F.explode(F.array(*around)))
            .join(nodes, all_of(cube[part] == node[part] for part in ("depth", *AXES)), "left")
            .where(node["sites"].isNotNull() | (node.isNull() & (cube["depth"] == 0)))
        )

        def measured(site: sql.Column) -> sql.Column:
            return F.struct(in_steps(chord(here, site)).alias("steps"), site["number"].alias("number"))

        def number_if_nearest(site: sql.Column) -> sql.Column:
            return F.when(site["steps"] == F.col(_LEAST), site["number"])

        return (
            listed.withColumn(FOUND, once(F.transform(node["sites"], measured)))
            .withColumn(_LEAST, once(F.array_min(F.transform(found, lambda site: site["steps"]))))
            .withColumn(FOUND, once(F.array_min(F.transform(found, number_if_nearest))))
            .drop(_CUBE, _NODE, _LEAST)
        )


def _cube(depth: sql.Column, corner: Iterable[sql.Column]) -> sql.Column:
    return F.struct(depth.alias("depth"), *(index.alias(axis) for axis, index in zip(AXES, corner, strict=True)))


def _largest_cubes(sites: sql.DataFrame, side: float, reach: float) -> sql.DataFrame:
    for axis in AXES:
        first, last = (F.floor((F.col("point")[axis] + offset) / side) for offset in (-reach, reach))
        indexes = F.array(*(first + step for step in range(math.ceil(2 * reach / side) + 2)))
        sites = sites.withColumn(axis, F.explode(indexes)).where(F.col(axis) <= last)
    cubes = sites.withColumn("cube", _cube(F.lit(0), map(F.col, AXES)))
    site = F.struct(*(f"point.{axis}" for axis in AXES), "number")
    return cubes.groupBy("cube").agg(F.collect_list(site).alias("sites"))


def _cut(cubes: sql.DataFrame) -> sql.DataFrame:
    cube, part = F.col("cube"), F.col("part")
    corner = (cube[axis] * 2 + (part % 2 ** (bit + 1) >= 2**bit).cast("int") for bit, axis in enumerate(AXES))
    parts = cubes.withColumn("part", F.explode(F.array(*map(F.lit, range(8)))))
    return parts.select(_cube(cube["depth"] + 1, corner).alias("cube"), "sites")


def _total(terms: Iterable[sql.Column]) -> sql.Column:
    return reduce(add, terms)


def _gap(offsets: Iterable[sql.Column], side: float) -> sql.Column:
    """The distance to a cube from a place with these offsets from its centre."""
    beyond = (F.abs(each) - side / 2 for each in offsets)
    return length(each + F.abs(each) for each in beyond) * 0.5


def _on_globe(cubes: sql.DataFrame, side: float) -> sql.DataFrame:
    """Keep the cubes that the surface goes through, and add their centres."""
    cubes = cubes.withColumns({name: (F.col("cube")[axis] + 0.5) * side for axis, name in _CENTRE.items()})
    centre = list(map(F.col, _CENTRE.values()))
    farthest = length(F.abs(middle) + side / 2 for middle in centre)
    return cubes.where((_gap(centre, side) <= 1 + _SLACK) & (farthest >= 1 - _SLACK))


def _pruned(cubes: sql.DataFrame, side: float, reach: float) -> sql.DataFrame:
    """Drop the sites that are out of reach, or that the site nearest to the centre beats everywhere in the cube."""
    centre, best = {axis: F.col(name) for axis, name in _CENTRE.items()}, F.col("best")

    def score(site: sql.Column) -> sql.Column:
        return F.floor(_total(centre[a] * site[a] for a in AXES) * _SCORE_STEPS)

    def may_win(site: sql.Column) -> sql.Column:
        # The nearer of two sites has the greater dot product with a point. This is its lead at the best corner.
        lead = _total(centre[a] * (site[a] - best[a]) + F.abs(site[a] - best[a]) * (side / 2) for a in AXES)
        return (lead >= -_SLACK) & (_gap((site[a] - centre[a] for a in AXES), side) <= reach)

    scoring = _on_globe(cubes, side).withColumn("best", once(F.array_max(F.transform("sites", score))))
    scoring = scoring.withColumn("best", once(F.get(F.filter("sites", lambda site: score(site) == best), 0)))
    return scoring.select("cube", F.filter("sites", may_win).alias("sites"))


def _for_lookup(cubes: sql.DataFrame, is_cut: sql.Column) -> sql.DataFrame:
    return cubes.select("cube", F.when(~is_cut, F.col("sites")).alias("sites"))
